#include "bench/copy.h"

#include <pthread.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LINE = 64, MOST_THREADS = 1024 };

typedef struct slice {
    char *destination;
    const char *source;
    size_t bytes;
    copy_method method;
    int64_t count;
} slice;

#ifdef __x86_64__
static bool has_vector_copies(void) {
    return __builtin_cpu_supports("avx");
}

__attribute__((target("avx"))) static void copy_vectors(const slice *s) {
    const __m256i *source = (const __m256i *)s->source;
    __m256i *destination = (__m256i *)s->destination;
    const size_t count = s->bytes / sizeof *source;
    if (s->method == COPY_STREAMING) {
        for (size_t i = 0; i < count; i++)
            _mm256_stream_si256(destination + i, source[i]);
        _mm_sfence();
    } else {
        /* Without `volatile`, the C compiler turns this loop into a call of memcpy. */
        for (size_t i = 0; i < count; i++)
            ((volatile __m256i *)destination)[i] = source[i];
    }
}
#else
static bool has_vector_copies(void) {
    return false;
}

static void copy_vectors(const slice *s) {
    memcpy(s->destination, s->source, s->bytes);
}
#endif

static void *copy_slice(void *argument) {
    const slice *s = argument;
    for (int64_t i = 0; i < s->count; i++) {
        if (s->method == COPY_LIBRARY)
            memcpy(s->destination, s->source, s->bytes);
        else
            copy_vectors(s);
    }
    return NULL;
}

static void copy_on_threads(const copier *c, copy_method method, int64_t count) {
    size_t threads = (size_t)pwj_context_threads(c->context);
    threads = threads < MOST_THREADS ? threads : MOST_THREADS;
    slice slices[MOST_THREADS];
    pthread_t ids[MOST_THREADS];
    bool started[MOST_THREADS];
    const size_t lines = c->bytes / LINE;
    for (size_t i = 0; i < threads; i++) {
        const size_t begin = lines * i / threads * LINE;
        const size_t end = lines * (i + 1) / threads * LINE;
        slices[i] = (slice){c->destination + begin, c->source + begin, end - begin, method, count};
        started[i] = i + 1 < threads && pthread_create(&ids[i], NULL, copy_slice, &slices[i]) == 0;
        if (!started[i])
            copy_slice(&slices[i]);
    }
    for (size_t i = 0; i < threads; i++)
        if (started[i])
            pthread_join(ids[i], NULL);
}

pwj_status copier_run(const copier *c, copy_method method, int64_t count) {
    if (c->device.kind == PWJ_DEVICE_CPU) {
        copy_on_threads(c, method, count);
        return PWJ_OK;
    }
    pwj_status status = PWJ_OK;
    for (int64_t i = 0; i < count && status == PWJ_OK; i++)
        status = pwj_device_copy(c->context, c->device, c->destination, c->source, c->bytes, NULL);
    return status == PWJ_OK ? pwj_device_synchronize(c->context, c->device, NULL) : status;
}

int copier_method_count(const copier *c) {
    return c->device.kind == PWJ_DEVICE_CPU && has_vector_copies() ? COPY_METHOD_COUNT : 1;
}

pwj_status copier_open(copier *c, size_t bytes) {
    c->bytes = (bytes + LINE - 1) / LINE * LINE;
    void *memory;
    const pwj_status status = pwj_device_allocate(c->context, c->device, 2 * c->bytes, &memory);
    if (status != PWJ_OK)
        return status;
    c->source = memory;
    c->destination = c->source + c->bytes;
    /* Pages that were never written are all one page of zeros, which stays in the cache. */
    if (c->device.kind == PWJ_DEVICE_CPU)
        memset(memory, 1, 2 * c->bytes);
    return PWJ_OK;
}

void copier_close(copier *c) {
    if (c->source)
        pwj_device_release(c->context, c->device, c->source);
    c->source = NULL;
}
