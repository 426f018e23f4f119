/* A stand-in for NVIDIA's libcuda, with eight GPUs. It checks each call against what the driver's
 * documentation asks. It runs no kernel, and is for one thread at a time. */
#ifndef PWJ_TESTS_BACKENDS_DEVICES_CUDA_MOCK_CUDA_H
#define PWJ_TESTS_BACKENDS_DEVICES_CUDA_MOCK_CUDA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MOCK_GPUS = 8 };

/* The library's variable `mock_cuda`. */
typedef struct mock_state {
    /* For a test to set. */
    int version;
    int generations[MOCK_GPUS]; /* 90 for sm_90 */
    void *capturing_stream;

    char fault[256];        /* the first call that broke a rule */
    int retains;            /* of any GPU's primary context, ever */
    int holders[MOCK_GPUS]; /* of each GPU's primary context, now */
    int pushed_contexts;    /* that have not been popped */
    int live_objects;       /* allocations, links, modules, streams and events */
    int waits, launches;
    struct {
        int gpu;
        unsigned blocks, threads;
        void *stream;
        bool starts_early;
        const char *ptx; /* lasts as long as the kernel is loaded */
        size_t argument_bytes;
        uint64_t words[512]; /* the first arguments */
    } launch;
} mock_state;

#endif
