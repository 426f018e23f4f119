/* How a kind of device joins pwjit. The built-in kinds fill in the same table.
 *
 * A plugin is a shared library, named in PWJIT_PLUGINS, that defines `pwj_plugin`. It neither links
 * to libpwjit nor calls it, and it is never unloaded. docs/porting.md walks through one.
 *
 * - Any function may be called from any thread, and several at once.
 * - The structs grow only at their ends, and `size` says how much of one there is. Zero is the
 *   default of every field that is not marked as needed.
 * - A device's addresses are 64-bit numbers that can be added to, and differ from the host's.
 * - PWJ_ERROR_UNSUPPORTED from `link`, `load` or `launch` has the call fall back to the CPU.
 * - A NULL stream is the device's default one. */
#ifndef PWJIT_PLUGIN_H
#define PWJIT_PLUGIN_H

#include <pwjit/pwjit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a plugin built before could no longer work. */
#define PWJ_PLUGIN_VERSION 1

/* The symbol of the kernel in all code that pwjit makes for a device. */
#define PWJ_KERNEL_SYMBOL "pwj_entry"

/* Calls of a library function on one dtype go to a function of the vendor's, which `link` or `load`
 * must resolve. It is pure, takes each argument as a C float or double, and returns one. A call
 * that has a constant among its arguments, or only scalars, keeps the library's function. */
typedef struct pwj_override {
    const char *function; /* such as "tanh" */
    pwj_dtype dtype;      /* float32 or float64 */
    const char *symbol;
} pwj_override;

typedef struct pwj_device_traits {
    size_t size;
    const char *description; /* the model */
    uint64_t memory_bytes;
    uint32_t capabilities; /* PWJ_CAN_* */
    uint32_t processors;   /* how many blocks it takes to give each part of the device one */

    /* The limits of one launch; 0 for none. Past the last two, a call falls back to the CPU. */
    uint32_t max_threads;     /* in a block */
    uint32_t max_local_bytes; /* of memory that a block's threads share */
    uint32_t max_blocks;
    uint32_t max_argument_bytes;

    uint64_t overrun_flag; /* not used; it keeps the members after it in their places */

    /* One of pwjit's GPU targets, such as "spirv64", whose kernels take a grid's arguments as their
     * parameters. NULL asks for portable kernels, which are plain functions for the driver to call
     * once for each thread of each block, in any order:
     *
     *     void pwj_entry(const void *arguments, uint32_t block, uint32_t thread); */
    const char *target;
    /* With a triple, LLVM compiles a portable kernel to a relocatable object. Without, it is handed
     * over as the text of LLVM IR. */
    const char *llvm_triple;
    const char *llvm_processor;
    const char *llvm_features;
    uint32_t llvm_address_space; /* of the pointers among the arguments */

    const pwj_override *overrides;
    size_t override_count;
} pwj_device_traits;

enum {
    /* The device is only being listed: pwjit reads its traits, and then calls nothing but `close`.
     * The driver should create no context and allocate nothing on it. */
    PWJ_OPEN_TO_LIST = 1 << 0,
};

/* What `open` is given. The allocator and the sink last until `close`. */
typedef struct pwj_opening {
    size_t size;
    int32_t index;
    const pwj_allocator *allocator; /* of host memory */
    const pwj_log_sink *log;        /* whose `write` is NULL if nothing is logged */
    uint64_t flags;                 /* PWJ_OPEN_*; pwjit 0.1 gives a `size` that ends before it */
} pwj_opening;

typedef enum pwj_argument_kind {
    PWJ_ARGUMENT_ADDRESS = 0,
    PWJ_ARGUMENT_INT64 = 1,
    PWJ_ARGUMENT_INT32 = 2,
    PWJ_ARGUMENT_LAST_KIND = 255,
} pwj_argument_kind;

/* One launch. Nothing that it points at outlasts the call. */
typedef struct pwj_grid {
    size_t size;
    const char *name; /* the user's for the kernel, to show in a profiler */
    uint32_t blocks;
    uint32_t threads;      /* in each block */
    const void *arguments; /* laid out as the members of a C struct are, with no padding after */
    size_t argument_bytes;
    const uint8_t *argument_kinds; /* a pwj_argument_kind for each */
    size_t argument_count;
} pwj_grid;

/* `device` is whatever `open` gave. */
typedef struct pwj_driver {
    uint32_t version; /* PWJ_PLUGIN_VERSION; first in every version */
    size_t size;

    /* ---- Needed ---- */

    /* Of the kind, as in "name:0": up to 15 of a-z, 0-9 and _, starting with a letter. */
    const char *name;
    /* Goes into the cache key with the traits, so it must change whenever `link` would give another
     * image for the same code: with the toolchain's version, for one. */
    const char *identity;
    /* Why the calling thread's latest failed call into the driver failed. */
    const char *(*error_message)(void);

    /* Fails, saying why, if there are none. */
    pwj_status (*count)(int32_t *count);
    /* Called once for each context that uses the device, and whenever a context that does not use
     * it lists it. The traits last until `close`. */
    pwj_status (*open)(const pwj_opening *opening, void **device, const pwj_device_traits **traits);
    void (*close)(void *device);

    /* `image` is aligned to 8 bytes, is followed by a zero byte, and does not outlast the call. */
    pwj_status (*load)(void *device, const void *image, size_t size, void **kernel);
    /* This and `release` may come while work that needs the kernel or the memory is queued. */
    void (*unload)(void *device, void *kernel);
    pwj_status (*launch)(void *device, void *kernel, const pwj_grid *grid, void *stream);

    /* Aligned to 64 bytes or more. `bytes` is never 0. */
    pwj_status (*allocate)(void *device, size_t bytes, void **memory);
    void (*release)(void *device, void *memory);
    /* As pwj_device_copy and pwj_device_synchronize. */
    pwj_status (*copy)(void *device, void *destination, const void *source, size_t bytes,
                       void *stream);
    pwj_status (*synchronize)(void *device, void *stream);

    /* ---- Optional; the functions of a group come all together or not at all ---- */

    /* Turns pwjit's code, which a zero byte follows, into the image that is cached on disk and
     * given to `load`. Without it the code is the image. */
    pwj_status (*link)(void *device, const void *code, size_t size,
                       void (*write)(void *user, const void *bytes, size_t count), void *user);

    /* Memory for one call's temporary, in the stream's order. Without them, as `allocate`. */
    pwj_status (*allocate_on_stream)(void *device, size_t bytes, void *stream, void **memory);
    void (*release_on_stream)(void *device, void *memory, void *stream);

    /* Without them, pinned memory is plain host memory. */
    pwj_status (*allocate_pinned)(void *device, size_t bytes, void **memory);
    void (*release_pinned)(void *device, void *memory);

    /* Without them, every stream is the default one. */
    pwj_status (*create_stream)(void *device, void **stream);
    void (*destroy_stream)(void *device, void *stream);

    /* Without them, recording an event waits for the stream and reads the host's clock. The last
     * three are given only events that have been recorded, and `time_events` finished ones. */
    pwj_status (*create_event)(void *device, void **event);
    void (*destroy_event)(void *device, void *event);
    pwj_status (*record_event)(void *device, void *event, void *stream);
    pwj_status (*queue_wait)(void *device, void *event, void *stream);
    pwj_status (*query_event)(void *device, void *event, bool wait, bool *finished);
    pwj_status (*time_events)(void *device, void *start, void *end, double *seconds);
} pwj_driver;

/* A plugin's one symbol. */
extern PWJ_API const pwj_driver pwj_plugin;

#ifdef __cplusplus
}
#endif

#endif
