/* An open NVIDIA card, as the files of the driver share it. */
#ifndef PWJ_BACKENDS_CUDA_CARD_H
#define PWJ_BACKENDS_CUDA_CARD_H

#include "backends/cuda/api.h"
#include "backends/device.h"

typedef struct pwj_card {
    pwj_open_device base;
    const pwj_host *host;
    const pwj_cuda_api *api;
    pwj_cu_device handle;
    pwj_cu_context context; /* the primary one, which PyTorch, JAX and CuPy use too */
    uint32_t multiprocessors;
    uint32_t has_pools; /* memory can be allocated in a stream's order */
    /* Set by a kernel whose loop passes its limit. It is pinned host memory, so that looking at it
     * waits for nothing. */
    _Atomic uint32_t *overrun;
    atomic_bool was_captured; /* a graph may hold our code, and with it the flag's address */
} pwj_card;

/* What must be put back as the calling thread had it. */
typedef struct pwj_visit {
    bool pushed_context;
    bool relaxed_capture;
    pwj_cu_enum capture_mode;
} pwj_visit;

/* Makes the card's context current until pwj_card_leave, which is due only on success. */
pwj_status pwj_card_enter(const pwj_card *card, pwj_visit *visit);

/* The same, for work that is on no stream, such as loading code: it is allowed while a graph is
 * being captured, and forms no part of the graph. */
pwj_status pwj_card_enter_aside(const pwj_card *card, pwj_visit *visit);

void pwj_card_leave(const pwj_card *card, pwj_visit *visit);

/* PWJ_ERROR_ITERATIONS, once, if a loop has passed its limit since the last look. */
pwj_status pwj_card_take_overrun(const pwj_card *card);

/* The driver's functions for code (code.c) and for memory (memory.c). */
pwj_status pwj_cuda_link(pwj_open_device *device, const pwj_compile_request *request,
                         const pwj_buffer *object, pwj_buffer *image);
pwj_status pwj_cuda_load(pwj_open_device *device, const void *image, size_t size, pwj_code **code);
void pwj_cuda_unload(pwj_open_device *device, pwj_code *code);
pwj_status pwj_cuda_launch(pwj_open_device *device, const pwj_code *code, const pwj_launch *launch);

pwj_status pwj_cuda_allocate(pwj_open_device *device, size_t bytes, void **memory);
void pwj_cuda_release(pwj_open_device *device, void *memory);
pwj_status pwj_cuda_allocate_temporary(pwj_open_device *device, size_t bytes, void *stream,
                                       void **memory);
void pwj_cuda_release_temporary(pwj_open_device *device, void *memory, void *stream);
pwj_status pwj_cuda_copy(pwj_open_device *device, void *destination, const void *source,
                         size_t bytes, void *stream);
pwj_status pwj_cuda_synchronize(pwj_open_device *device, void *stream);

#endif
