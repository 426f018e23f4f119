/* Output files that appear together and whole, or not at all. Each is filled under a temporary name
 * beside its own, so it may replace a file that is being read. */
#ifndef PWJ_CLI_OUTPUT_H
#define PWJ_CLI_OUTPUT_H

#include "mapping.h"

typedef struct output output;

/* Adds a file of `size` bytes, at least 1, which the caller fills in at `*bytes`. */
bool output_add(const char *path, size_t size, char **bytes);

/* Adds a file whose new bytes depend on its old ones, which are mapped in `old` if there are any.
 * Another process that updates it waits until this one ends. Call output_reserve next. */
bool output_update(const char *path, output **file, mapping *old);
bool output_reserve(output *file, size_t size, char **bytes);

/* Gives every file its name, and writes to every stream. */
bool outputs_commit(void);

/* Removes what was not committed. It is async-signal-safe. */
void outputs_remove_temporaries(void);

/* Does the same, and releases all else. */
void outputs_close(void);

#endif
