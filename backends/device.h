/* A kind of device is one table of functions. Any of them may be called from several threads. */
#ifndef PWJ_BACKENDS_DEVICE_H
#define PWJ_BACKENDS_DEVICE_H

#include "backends/compiler.h"

#include <stdatomic.h>

/* What a context lends to its devices. It outlives them. */
typedef struct pwj_host {
    pwj_allocator allocator;
    pwj_log_sink log;
    pwj_thread_pool thread_pool; /* the user's, if `run` is set */
    _Atomic int32_t threads;     /* how many a CPU call may use; at least 1 */
} pwj_host;

/* The first member of each kind's own state. */
typedef struct pwj_open_device {
    const struct pwj_driver *driver;
    pwj_device device;
    pwj_target target;
    char description[128];
} pwj_open_device;

/* Code that is ready to launch; each kind has its own. */
typedef struct pwj_code pwj_code;

typedef struct pwj_launch {
    const pwj_space *space; /* simplified */
    const pwj_plan *plan;
    const uint64_t *uniforms;
    void *stream;
} pwj_launch;

typedef struct pwj_driver {
    const char *name; /* "cpu", "cuda" */

    /* Fails, saying why, if there are none. */
    pwj_status (*count)(int32_t *count);
    pwj_status (*open)(const pwj_host *host, int32_t index, pwj_open_device **device);
    void (*close)(pwj_open_device *device);

    /* Turns a compiler's object into an image: all that `load` needs, and what the disk holds. */
    pwj_status (*link)(pwj_open_device *device, const pwj_compile_request *request,
                       const pwj_buffer *object, pwj_buffer *image);
    /* Keeps no pointer into `image`, which is aligned to 8 bytes. */
    pwj_status (*load)(pwj_open_device *device, const void *image, size_t size, pwj_code **code);
    void (*unload)(pwj_open_device *device, pwj_code *code);
    /* PWJ_ERROR_ITERATIONS if a loop passed its limit: in this launch on a CPU, in an earlier one
     * on a GPU. */
    pwj_status (*launch)(pwj_open_device *device, const pwj_code *code, const pwj_launch *launch);

    pwj_status (*allocate)(pwj_open_device *device, size_t bytes, void **memory);
    void (*release)(pwj_open_device *device, void *memory);
    /* The same in a stream's order and with no host wait, for the one call that needs a temporary.
     */
    pwj_status (*allocate_temporary)(pwj_open_device *device, size_t bytes, void *stream,
                                     void **memory);
    void (*release_temporary)(pwj_open_device *device, void *memory, void *stream);
    pwj_status (*copy)(pwj_open_device *device, void *destination, const void *source, size_t bytes,
                       void *stream);
    pwj_status (*synchronize)(pwj_open_device *device, void *stream);
} pwj_driver;

extern const pwj_driver pwj_cpu_driver;
extern const pwj_driver pwj_cuda_driver;

#endif
