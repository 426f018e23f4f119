#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static void *system_allocate(void *user, size_t bytes) {
    (void)user;
    return malloc(bytes);
}

static void system_release(void *user, void *memory) {
    (void)user;
    free(memory);
}

const pwj_allocator pwj_system_allocator = {system_allocate, system_release, NULL};

void *pwj_allocate(const pwj_allocator *allocator, size_t bytes) {
    void *memory = allocator->allocate(allocator->user, bytes ? bytes : 1);
    if (!memory)
        pwj_error_set("out of memory: could not allocate %zu bytes", bytes);
    return memory;
}

void *pwj_allocate_zeroed(const pwj_allocator *allocator, size_t bytes) {
    void *memory = pwj_allocate(allocator, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void pwj_release(const pwj_allocator *allocator, void *memory) {
    if (memory)
        allocator->release(allocator->user, memory);
}

/* The allocator's own pointer is kept just before the aligned one. */
void *pwj_allocate_aligned(const pwj_allocator *allocator, size_t bytes) {
    enum { ALIGNMENT = 64, EXTRA = ALIGNMENT + sizeof(void *) };
    if (bytes > SIZE_MAX / 2) {
        pwj_error_set("out of memory: cannot allocate %zu bytes", bytes);
        return NULL;
    }
    char *start = pwj_allocate(allocator, bytes + EXTRA);
    if (!start)
        return NULL;
    char *aligned = start + EXTRA - (uintptr_t)(start + EXTRA) % ALIGNMENT;
    ((void **)aligned)[-1] = start;
    return aligned;
}

void pwj_release_aligned(const pwj_allocator *allocator, void *memory) {
    if (memory)
        pwj_release(allocator, ((void **)memory)[-1]);
}
