/* The .safetensors format: named row-major tensors behind a header in JSON. */
#ifndef PWJ_CLI_SAFETENSORS_H
#define PWJ_CLI_SAFETENSORS_H

#include "array.h"
#include "selection.h"
#include "stream.h"

/* Appends the rest of the file to `copy`, for safetensors_read, unless its header is damaged. */
bool safetensors_take(const stream *from, mapping *copy);

/* The result points into `file`. */
bool safetensors_read(const request *wanted, const mapping *file, array *result);

typedef struct named_array {
    const char *name;
    array *array;
} named_array;

/* Gives room for a file of `size` bytes. */
typedef bool reserver(void *user, size_t size, char **bytes);

/* Writes a file that has the metadata and tensors of `old`, which may be empty, and these arrays in
 * place of any tensors of their names. It sets each array's `data` for the caller to fill in. */
bool safetensors_write(const char *path, const mapping *old, const named_array *arrays,
                       size_t count, reserver *reserve, void *user);

#endif
