/* NumPy's .npy format, versions 1 to 3. */
#ifndef PWJ_CLI_NPY_H
#define PWJ_CLI_NPY_H

#include "array.h"
#include "mapping.h"

/* Describes the array in `file`, and puts its elements in this machine's byte order. `named` is the
 * dtype that the user gave for it, if any. */
bool npy_read(const char *path, const mapping *file, pwj_dtype named, array *result);

enum { NPY_HEADER_ROOM = 2048 };

/* Writes what comes before the array's elements, and returns its length. */
size_t npy_write_header(const array *a, char header[NPY_HEADER_ROOM]);

#endif
