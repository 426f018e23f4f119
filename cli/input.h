/* Where an operand's data comes from: a file, which is mapped, or a pipe, which is read. */
#ifndef PWJ_CLI_INPUT_H
#define PWJ_CLI_INPUT_H

#include "array.h"
#include "mapping.h"

/* Reads `text`, which is PATH[:NAME][:DTYPE], for the input `name`. `file` starts as zeros, and is
 * closed whether or not this succeeds. The result lasts until then, or until inputs_close. */
bool input_read(const char *name, char *text, mapping *file, array *result);

/* Releases the pipes, which inputs share. */
void inputs_close(void);

#endif
