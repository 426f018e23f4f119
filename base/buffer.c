#include "base/buffer.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

void pwj_buffer_destroy(pwj_buffer *buffer) {
    pwj_release(buffer->allocator, buffer->bytes);
    *buffer = (pwj_buffer){.allocator = buffer->allocator};
}

static bool grow(pwj_buffer *buffer, size_t count) {
    if (count > SIZE_MAX / 4 - buffer->size)
        return false;
    const size_t capacity = 2 * buffer->size + count + 256;
    char *larger = pwj_allocate(buffer->allocator, capacity);
    if (!larger)
        return false;
    if (buffer->size)
        memcpy(larger, buffer->bytes, buffer->size);
    pwj_release(buffer->allocator, buffer->bytes);
    buffer->bytes = larger;
    buffer->capacity = capacity;
    return true;
}

void *pwj_buffer_extend(pwj_buffer *buffer, size_t count) {
    if (buffer->failed || (count >= buffer->capacity - buffer->size && !grow(buffer, count))) {
        buffer->failed = true;
        return NULL;
    }
    char *added = buffer->bytes + buffer->size;
    buffer->size += count;
    added[count] = '\0';
    return added;
}

void pwj_buffer_append(pwj_buffer *buffer, const void *bytes, size_t count) {
    void *added = pwj_buffer_extend(buffer, count);
    if (added && count)
        memcpy(added, bytes, count);
}

void pwj_buffer_print(pwj_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *added = pwj_buffer_extend(buffer, length);
    if (!added)
        return;
    va_start(arguments, format);
    (void)vsnprintf(added, length + 1, format, arguments);
    va_end(arguments);
}

pwj_status pwj_buffer_status(const pwj_buffer *buffer) {
    if (buffer->failed)
        return PWJ_FAIL(PWJ_ERROR_MEMORY, "out of memory after %zu bytes of output", buffer->size);
    return PWJ_OK;
}
