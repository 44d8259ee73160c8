"""The rows of the table. Each module has RUNS, and rows(folder, runs), which yields them."""
