/* A line on the terminal that says what a long run is doing: "pwjit: computing, 37%, 12 s". */
#ifndef PWJ_CLI_PROGRESS_H
#define PWJ_CLI_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

/* Does nothing unless standard error is a terminal. The line appears after a second. */
void progress_start(void);

bool progress_is_on(void);

/* `activity` is kept. `total` is 0 if it is not known. */
void progress_set(const char *activity, size_t done, size_t total);

/* Erases the line, until the next progress_set. Call it before anything else is printed. */
void progress_erase(void);

void progress_stop(void);

#endif
