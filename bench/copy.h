/* Plain copies that owe nothing to the compiler under test. The quickest sets the floor. */
#ifndef PWJ_BENCH_COPY_H
#define PWJ_BENCH_COPY_H

#include <pwjit/pwjit.h>

typedef enum copy_method {
    COPY_LIBRARY,   /* memcpy, or the GPU driver's copy */
    COPY_CACHED,    /* a loop of vector loads and stores */
    COPY_STREAMING, /* the same, with stores that bypass the caches */
} copy_method;
enum { COPY_METHOD_COUNT = COPY_STREAMING + 1 };

typedef struct copier {
    pwj_context *context;
    pwj_device device;
    char *source, *destination;
    size_t bytes;
} copier;

/* `c` has its context and device. Close it even if this fails. */
pwj_status copier_open(copier *c, size_t bytes);
void copier_close(copier *c);

/* The methods below this number work on the copier's device. */
int copier_method_count(const copier *c);

/* Copies `count` times, on as many threads as the context has, and waits. */
pwj_status copier_run(const copier *c, copy_method method, int64_t count);

#endif
