#ifndef PWJ_CLI_MAPPING_H
#define PWJ_CLI_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

/* A file's bytes, read on demand. All zeros is no file, and also an empty one. */
typedef struct mapping {
    char *bytes;
    size_t size;
} mapping;

bool mapping_open(const char *path, mapping *file);

/* Lets the bytes be changed, which the file never sees. */
bool mapping_make_writable(const char *path, const mapping *file);

void mapping_close(mapping *file);

#endif
