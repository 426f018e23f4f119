/* Output files that appear together and whole, or not at all. Each is filled under a temporary name
 * beside its own, so it may replace a file that is being read. */
#ifndef PWJ_CLI_OUTPUT_H
#define PWJ_CLI_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

/* Adds a file of `size` bytes, at least 1, which the caller fills in at `*bytes`. */
bool output_add(const char *path, size_t size, char **bytes);

/* Gives every file its name. */
bool outputs_commit(void);

/* Removes what was not committed. So does a signal that ends the process. */
void outputs_close(void);

#endif
