/* A stand-in for ROCm 6's libamdhip64, with two GPUs. It checks each call against what HIP's
 * documentation asks, and reads a code object as AMD's loader does. It runs no kernel. */
#ifndef PWJ_TESTS_BACKENDS_DEVICES_HIP_MOCK_HIP_H
#define PWJ_TESTS_BACKENDS_DEVICES_HIP_MOCK_HIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The library's variable `mock_hip`. */
typedef struct mock_state {
    /* For a test to set. */
    int version;
    int gpu_count;
    const char *processors[2];
    int current_gpu;
    void *capturing_stream;

    char fault[256];  /* the first call that broke a rule */
    int last_error;   /* as the host would find it */
    int live_objects; /* allocations, modules, streams and events */
    int switches;     /* calls of hipSetDevice */
    int waits, launches, ordered_allocations;
    struct {
        int gpu;
        unsigned blocks, threads;
        void *stream;
        uint64_t words[8]; /* the first arguments */
    } launch;
} mock_state;

#endif
