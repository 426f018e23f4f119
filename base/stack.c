#include "base/stack.h"

#include <pthread.h>

enum { SAFE_DEPTH = 64, MARGIN = 24 << 10 };

/* 0 if it cannot be found. */
static uintptr_t find_stack_end(void) {
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)lowest;
}

bool pwj_stack_is_short(uint32_t depth) {
    static _Thread_local uintptr_t stack_end;
    if (depth <= SAFE_DEPTH)
        return false;
    if (!stack_end)
        stack_end = find_stack_end();
    /* On a fiber's stack, which lies elsewhere, the difference is huge. */
    return (uintptr_t)__builtin_frame_address(0) - stack_end < MARGIN;
}
