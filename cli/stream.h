/* Bytes that can be read only once and in order: a pipe, or a member of a zip archive. A reader
 * takes its header first, so a damaged one is refused without waiting for the rest. */
#ifndef PWJ_CLI_STREAM_H
#define PWJ_CLI_STREAM_H

#include "mapping.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct stream {
    const char *path; /* for messages */
    /* Returns how many bytes it read, 0 at the end, or -1 once it has reported a failure. */
    ssize_t (*read)(const struct stream *from, char *bytes, size_t most);
    void *state;
} stream;

#define WHOLE_STREAM SIZE_MAX

/* Appends to `copy` until that has `size` bytes or the stream ends. `copy` starts as zeros, and its
 * bytes may move. */
bool stream_take(const stream *from, size_t size, mapping *copy);

#endif
