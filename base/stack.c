#include "base/stack.h"

#include "base/error.h"

#include <pthread.h>
#include <stdio.h>

enum { SAFE_DEPTH = 64, MARGIN = 24 << 10, OWN_STACK_EXTRA = 1 << 20 };

typedef struct bounds {
    uintptr_t lowest;
    size_t size;
} bounds;

/* Zeros if they cannot be found. */
static bounds find_bounds(void) {
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    return (bounds){(uintptr_t)lowest, size};
}

/* False on a fiber's stack, which lies elsewhere. */
static bool find_room(size_t *room) {
    static _Thread_local bounds stack;
    if (!stack.size)
        stack = find_bounds();
    *room = (uintptr_t)__builtin_frame_address(0) - stack.lowest;
    return *room < stack.size;
}

bool pwj_stack_is_short(uint32_t depth) {
    size_t room;
    return depth > SAFE_DEPTH && find_room(&room) && room < MARGIN;
}

typedef struct errand {
    pwj_status (*work)(void *argument);
    void *argument;
    pwj_status status;
    char message[PWJ_MESSAGE_CAPACITY];
} errand;

static void *run_errand(void *argument) {
    errand *e = argument;
    e->status = e->work(e->argument);
    (void)snprintf(e->message, sizeof e->message, "%s", pwj_error_message());
    return NULL;
}

pwj_status pwj_stack_run(size_t bytes, pwj_status (*work)(void *argument), void *argument) {
    size_t room;
    if (find_room(&room) && room >= bytes)
        return work(argument);

    errand e = {.work = work, .argument = argument};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    /* The process's thread-local storage comes out of a thread's stack too. */
    pthread_attr_setstacksize(&attributes, bytes + OWN_STACK_EXTRA);
    const int error = pthread_create(&thread, &attributes, run_errand, &e);
    pthread_attr_destroy(&attributes);
    if (error)
        return PWJ_FAIL(PWJ_ERROR_MEMORY,
                        "out of memory: could not start a thread with %zu bytes of stack", bytes);
    int cancellation; /* would take `e` from under the thread */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancellation, NULL);
    return e.status == PWJ_OK ? PWJ_OK : PWJ_FAIL(e.status, "%s", e.message);
}
