/* A tiny CSV library with a bug: it does not check that the column it looks for exists. */
#include <stddef.h>
#include <string.h>

struct column {
	const char *name;
	int width;
	int index;
};

static const struct column columns[] = { { "item", 20, 0 }, { "quantity", 4, 1 } };

static const struct column *find_column(const char *name)
{
	for (size_t i = 0; i < sizeof(columns) / sizeof(columns[0]); i++)
		if (!strcmp(columns[i].name, name))
			return &columns[i];
	return NULL;
}

static const char *find_cell(const char *row, const struct column *column)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the deliberate fault */
	for (int i = 0; i < column->index; i++)
		row = strchr(row, ',') + 1;
	return row;
}

int csv_cell_length(const char *row, const char *column_name)
{
	return strcspn(find_cell(row, find_column(column_name)), ",");
}
