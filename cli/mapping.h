#ifndef PWJ_CLI_MAPPING_H
#define PWJ_CLI_MAPPING_H

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

/* A file's bytes, read on demand, or a copy of a stream's. All zeros is no file, and also an empty
 * one. */
typedef struct mapping {
    char *bytes;
    size_t size;
    bool is_copy; /* the bytes are from malloc, and the fields below are unused */
    const char *path;
    int descriptor;
    struct timespec modified; /* when it was mapped */
} mapping;

/* `path` is kept. Reading past the end of a file that has since shrunk ends the process, with a
 * message. */
bool mapping_open(const char *path, mapping *file);

/* Lets the bytes be changed, which the file never sees. */
bool mapping_make_writable(const mapping *file);

/* Fails if the file has been written to since it was mapped, so that what was read from it may be a
 * mix of old and new. */
bool mapping_is_unchanged(const mapping *file);

void mapping_close(mapping *file);

#endif
