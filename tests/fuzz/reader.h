/* What the targets for the command line's file formats share. */
#ifndef PWJ_TESTS_FUZZ_READER_H
#define PWJ_TESTS_FUZZ_READER_H

#include "cli/array.h"
#include "cli/stream.h"
#include "tests/fuzz/fuzz.h"

/* A file in heap memory, which ASan guards to the byte. */
mapping file_of(const void *head, size_t head_size, const void *tail, size_t tail_size);

typedef struct pipe_contents {
    const uint8_t *bytes;
    size_t left;
} pipe_contents;

/* It gives a few bytes at a time. */
stream pipe_of(pipe_contents *contents);

/* Returns `succeeded`, having required one message since the last call if it is false, and none if
 * it is true. */
bool reported(bool succeeded);

bool are_equal(const array *a, const array *b);

#endif
