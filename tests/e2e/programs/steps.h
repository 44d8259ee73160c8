/*
 * The step library that the native, Mono and embedding targets share. A target's command line is
 * a list of steps, each NAME or NAME=ARGUMENT, and runs them in order. A comment of the form
 * "@marker" names a line that a test expects in a report.
 */
#pragma once

/* Calls the exported function NAME, with ARGUMENT as its one string parameter if it has one. */
void run_step(const char *step);

/* Prints "ready PID", then waits for a byte or the end of standard input. */
void gate(void);

/* Blocks for ever. await_parked() returns once `count` more threads have called it. */
void park(void);
void await_parked(int count);

/* Runs `body` on a new thread. The main thread ends at the step retire_main_thread. */
void run_off_main_thread(void *(*body)(void *), void *argument);

void fault_write(void);
