/* A growing run of bytes or text. A failed append is remembered, so writers check once, at the
 * end. */
#ifndef PWJ_BASE_BUFFER_H
#define PWJ_BASE_BUFFER_H

#include "base/error.h"

/* Starts as {.allocator = ...}. Once anything is appended, a zero byte follows the contents. */
typedef struct pwj_buffer {
    const pwj_allocator *allocator;
    char *bytes;
    size_t size;
    size_t capacity;
    bool failed;
} pwj_buffer;

void pwj_buffer_destroy(pwj_buffer *buffer);

/* Adds `count` uninitialised bytes and returns them; NULL on failure. */
void *pwj_buffer_extend(pwj_buffer *buffer, size_t count);
void pwj_buffer_append(pwj_buffer *buffer, const void *bytes, size_t count);
void pwj_buffer_print(pwj_buffer *buffer, const char *format, ...) PWJ_PRINTF(2, 3);

/* PWJ_ERROR_MEMORY if any append has failed. */
pwj_status pwj_buffer_status(const pwj_buffer *buffer);

#endif
