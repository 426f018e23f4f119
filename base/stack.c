#include "base/stack.h"

#include "base/error.h"
#include "base/thread.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SAFE_DEPTH = 64, MARGIN = 24 << 10 };

typedef struct bounds {
    uintptr_t lowest;
    size_t size;
} bounds;

/* The process's first stack ends with the page that holds the end of its program's name. The C
 * library would find that out by reading /proc/self/maps, which takes longer than a first call. */
static bounds first_stack(void) {
    const char *name = (const char *)getauxval(AT_EXECFN);
    struct rlimit limit;
    if (!name || syscall(SYS_gettid) != getpid() || getrlimit(RLIMIT_STACK, &limit) != 0 ||
        limit.rlim_cur > (uintptr_t)name)
        return (bounds){0};
    const uintptr_t top = ((uintptr_t)name + strlen(name)) | ((uintptr_t)getpagesize() - 1);
    return (bounds){top + 1 - limit.rlim_cur, limit.rlim_cur};
}

/* Bounds that hold no address if they cannot be found. */
static __attribute__((noinline)) bounds find_bounds(void) {
    const bounds first = first_stack();
    if ((uintptr_t)__builtin_frame_address(0) - first.lowest < first.size)
        return first;
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 1;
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

bool pwj_stack_lacks(size_t bytes) {
    size_t room;
    return find_room(&room) && room < bytes;
}

bool pwj_stack_has(size_t bytes) {
    size_t room;
    return find_room(&room) && room >= bytes;
}

bool pwj_stack_is_short(uint32_t depth) {
    return depth > SAFE_DEPTH && pwj_stack_lacks(MARGIN);
}

typedef struct task {
    pwj_status (*work)(void *argument);
    void *argument;
    pwj_status status;
    int line, column;
    char message[PWJ_MESSAGE_CAPACITY];
} task;

static void *run_task(void *argument) {
    task *e = argument;
    e->status = e->work(e->argument);
    (void)pwj_error_position(&e->line, &e->column);
    (void)snprintf(e->message, sizeof e->message, "%s", pwj_error_message());
    return NULL;
}

static pwj_status await(pthread_t thread, const task *e, pwj_watch *watch) {
    const pwj_status status = pwj_thread_join(thread, watch);
    if (status != PWJ_OK) {
        if (!watch->is_orphaned)
            pthread_join(thread, NULL);
        return status;
    }
    if (e->status != PWJ_OK) {
        pwj_error_set("%s", e->message);
        pwj_error_set_position(e->line, e->column);
    }
    return e->status;
}

pwj_status pwj_run_on_new_stack(size_t bytes, pwj_watch *watch, pwj_status (*work)(void *argument),
                                void *argument) {
    task e = {.work = work, .argument = argument};
    pthread_t thread;
    pwj_watch_share(watch);
    PWJ_TRY(pwj_thread_start(&thread, bytes, run_task, &e));
    int cancellation; /* would take `e` from under the thread */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    const pwj_status status = await(thread, &e, watch);
    pthread_setcancelstate(cancellation, NULL);
    return status;
}
