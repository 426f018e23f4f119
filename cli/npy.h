/* NumPy's .npy format, versions 1 to 3. */
#ifndef PWJ_CLI_NPY_H
#define PWJ_CLI_NPY_H

#include "array.h"
#include "stream.h"

/* Describes the array in `file`, and puts its elements in this machine's byte order. `named` is the
 * dtype that the user gave for it, if any. */
bool npy_read(const char *path, const mapping *file, pwj_dtype named, array *result);

/* Appends the rest of one file to `copy`, for npy_read, unless its header is damaged. It reads no
 * byte past that file. */
bool npy_take(const stream *from, pwj_dtype named, mapping *copy);

/* Whether elements that were saved as `stored` may stand for ones of `named`, as integers do for a
 * dtype of their size that NumPy lacks. */
bool npy_can_reinterpret(pwj_dtype stored, pwj_dtype named);

enum { NPY_HEADER_ROOM = 2048 };

/* Writes what comes before the array's elements, and returns its length. */
size_t npy_write_header(const array *a, char header[NPY_HEADER_ROOM]);

#endif
