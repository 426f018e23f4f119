#include "stack.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LEAST_ROOM = 32 << 10, UNKNOWN = 1 };

/* The main thread's stack is large, and slow to look up. */
static uintptr_t find_lowest_address(void) {
    pthread_attr_t attributes;
    if (syscall(SYS_gettid) == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return UNKNOWN;
    void *lowest;
    size_t size;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)lowest;
}

bool pwj_py_measure_stack(void) {
    static _Thread_local uintptr_t lowest;
    if (!lowest)
        lowest = find_lowest_address();
    return (uintptr_t)__builtin_frame_address(0) - lowest >= LEAST_ROOM ||
           PWJ_PY_REFUSE("this thread has too little stack left for a call; give it 128 KiB or "
                         "more with threading.stack_size");
}
