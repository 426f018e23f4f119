/* pwjit: fuses a scalar function into one native kernel over whole tensors.
 *
 * Rules that hold for every function here:
 * - One that can fail returns a pwj_status, and pwj_error_message() then says why. A failure
 *   does not end the process, except inside LLVM in a build with PWJIT_SHARED_LLVM. The library
 *   prints only what PWJIT_LOG asks for, though a driver may print a device-side assert.
 * - Any thread may call any function, and several at once, except to destroy what is in use.
 * - A struct that starts with `size` may grow in later versions: set it to the struct's sizeof.
 *   Zero is the default of every other field, and NULL stands for a struct of defaults.
 * - An enum with a LAST member may come back with a value that a later version added. That member
 *   is never used: it keeps such values within the type's range.
 * - No pointer passed in is kept after the function returns, unless its comment says so. */
#ifndef PWJIT_PWJIT_H
#define PWJIT_PWJIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define PWJ_API __attribute__((visibility("default")))
#else
#define PWJ_API
#endif

#define PWJ_MAX_RANK 64
/* Inputs and outputs of one kernel together. */
#define PWJ_MAX_OPERANDS 64

/* The library's version, such as "0.1.0". */
PWJ_API const char *pwj_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum pwj_status {
    PWJ_OK = 0,
    PWJ_ERROR_ARGUMENT = 1,     /* a null pointer, an unknown option, a wrong operand count */
    PWJ_ERROR_SOURCE = 2,       /* the text is not in the kernel language */
    PWJ_ERROR_TYPE = 3,         /* the kernel, or `casting`, does not allow these dtypes */
    PWJ_ERROR_SHAPE = 4,        /* shapes that do not broadcast; a view that cannot be addressed */
    PWJ_ERROR_OVERLAP = 5,      /* an output overlaps itself or another output */
    PWJ_ERROR_RANGE = 6,        /* a weak integer has no value, or does not fit its dtype */
    PWJ_ERROR_LIMIT = 7,        /* past one of the documented limits */
    PWJ_ERROR_ITERATIONS = 8,   /* a loop passed max_iterations; outputs are partly written */
    PWJ_ERROR_DEVICE = 9,       /* no such device, operands on several, or a driver's error */
    PWJ_ERROR_COMPILER = 10,    /* the compiler module is missing, of another build, or failed */
    PWJ_ERROR_MEMORY = 11,      /* an allocation failed */
    PWJ_ERROR_DERIVATIVE = 12,  /* a gradient must pass through what has no derivative */
    PWJ_ERROR_UNSUPPORTED = 13, /* the device cannot compute this, and fallback is off */
    PWJ_ERROR_CACHE = 14,       /* the cache folder is unusable, in a call that is about it */
    PWJ_ERROR_ELEMENT = 15,     /* an element has no value; outputs are partly written */
    PWJ_ERROR_INTERRUPTED = 16, /* the host's pwj_interrupt said so; outputs are partly written */
    PWJ_LAST_STATUS = 255,
} pwj_status;

/* Why the calling thread's latest failed call failed. Valid until its next call into pwjit. */
PWJ_API const char *pwj_error_message(void);

/* Where in the kernel's text that failure lies, counting from 1. False if it has no place there. */
PWJ_API bool pwj_error_position(int *line, int *column);

/* ---- Dtypes ---------------------------------------------------------------------------------- */

typedef enum pwj_dtype {
    PWJ_NO_DTYPE = 0,
    PWJ_BOOL = 1,
    PWJ_INT8 = 2,
    PWJ_INT16 = 3,
    PWJ_INT32 = 4,
    PWJ_INT64 = 5,
    PWJ_UINT8 = 6,
    PWJ_UINT16 = 7,
    PWJ_UINT32 = 8,
    PWJ_UINT64 = 9,
    PWJ_FLOAT8_E4M3FN = 10,
    PWJ_FLOAT8_E5M2 = 11,
    PWJ_FLOAT16 = 12,
    PWJ_BFLOAT16 = 13,
    PWJ_FLOAT32 = 14,
    PWJ_FLOAT64 = 15,
    PWJ_COMPLEX32 = 16,
    PWJ_COMPLEX64 = 17,
    PWJ_COMPLEX128 = 18,
    PWJ_FLOAT8_E4M3FNUZ = 19,
    PWJ_FLOAT8_E5M2FNUZ = 20,
    PWJ_FLOAT8_E8M0FNU = 21,
    PWJ_LAST_DTYPE = 255,
} pwj_dtype;

/* The dtype's name in the kernel language, such as "float32"; NULL if there is no such dtype. */
PWJ_API const char *pwj_dtype_name(pwj_dtype dtype);

/* The dtype of that name; PWJ_NO_DTYPE if there is none. */
PWJ_API pwj_dtype pwj_dtype_from_name(const char *name);

/* The bytes in one element; 0 if there is no such dtype. */
PWJ_API size_t pwj_dtype_size(pwj_dtype dtype);

/* ---- Contexts -------------------------------------------------------------------------------- */

/* Owns everything that kernels share: devices, threads, caches and counters. */
typedef struct pwj_context pwj_context;

/* Host memory. Both functions may be called from several threads at once. */
typedef struct pwj_allocator {
    void *(*allocate)(void *user, size_t bytes); /* aligned as by malloc; NULL on failure */
    void (*release)(void *user, void *memory);
    void *user;
} pwj_allocator;

/* The host's threads, to use in place of pwjit's own. */
typedef struct pwj_thread_pool {
    /* Calls task(argument, i) once for each i below count, and returns when all have returned. */
    void (*run)(void *user, size_t count, void (*task)(void *argument, size_t i), void *argument);
    void *user;
} pwj_thread_pool;

typedef enum pwj_log_level {
    PWJ_LOG_WARNING = 1, /* something was worked around, such as an unusable cache folder */
    PWJ_LOG_INFO = 2,    /* compiles and disk hits */
    PWJ_LOG_DEBUG = 3,
    PWJ_LOG_LAST_LEVEL = 255,
} pwj_log_level;

typedef struct pwj_log_sink {
    void (*write)(void *user, pwj_log_level level, const char *line);
    void *user;
} pwj_log_sink;

/* Lets the host stop a long call or compile, as on Ctrl-C. Once one has taken a tenth of a second,
 * its calling thread calls `poll` about that often, and true ends it with PWJ_ERROR_INTERRUPTED.
 * No lock is held, so `poll` may call into pwjit. A pwj_thread_pool's threads may call it too. */
typedef struct pwj_interrupt {
    bool (*poll)(void *user);
    void *user;
} pwj_interrupt;

/* The functions and `user` pointers in here are kept until the context is destroyed. */
typedef struct pwj_context_options {
    size_t size;
    const char *cache_dir;       /* default: PWJIT_CACHE_DIR; "" turns the disk cache off */
    int32_t threads;             /* default: PWJIT_NUM_THREADS, else the CPUs we may use */
    pwj_allocator allocator;     /* default: malloc and free */
    pwj_thread_pool thread_pool; /* default: threads of our own, started when first needed */
    pwj_log_sink log;            /* default: standard error, at the level that PWJIT_LOG names */
    pwj_interrupt interrupt;     /* default: nothing is interrupted */
} pwj_context_options;

PWJ_API pwj_status pwj_context_create(const pwj_context_options *options, pwj_context **context);

/* Destroy the context's kernels first. NULL is ignored, as by every destroy function. */
PWJ_API void pwj_context_destroy(pwj_context *context);

/* Sets how many threads a CPU call may use, the caller's included; 0 restores the default. */
PWJ_API pwj_status pwj_context_set_threads(pwj_context *context, int32_t threads);
PWJ_API int32_t pwj_context_threads(const pwj_context *context);

typedef struct pwj_stats {
    size_t size;
    uint64_t compiles;    /* calls whose code had to be compiled */
    uint64_t memory_hits; /* calls whose code was already loaded */
    uint64_t disk_hits;   /* calls whose code came from the disk cache */
    uint64_t launches;    /* kernels started */
    uint64_t fallbacks;   /* calls run on the CPU because their device could not */
} pwj_stats;

/* Fills in the counters since the context was created. */
PWJ_API pwj_status pwj_context_stats(const pwj_context *context, pwj_stats *stats);

typedef struct pwj_cache_info {
    size_t size;
    const char *folder; /* lasts as long as the context; "" if the disk cache is off */
    uint64_t entries;
    uint64_t bytes; /* as the cap and pruning count them: each entry is rounded up to 4 KiB */
    uint64_t max_bytes;
} pwj_cache_info;

/* Counts what is in the disk cache. */
PWJ_API pwj_status pwj_context_cache_info(const pwj_context *context, pwj_cache_info *info);

/* Removes the least recently used entries from the disk until at most `max_bytes` are left; 0
 * removes all. Files that are not pwjit's stay, and other processes may be using the folder. */
PWJ_API pwj_status pwj_context_prune_cache(pwj_context *context, uint64_t max_bytes);

/* ---- Devices --------------------------------------------------------------------------------- */

/* A plugin's kind has a higher number, which pwj_device_find gives. It holds for one process. */
typedef enum pwj_device_kind {
    PWJ_DEVICE_CPU = 0,
    PWJ_DEVICE_CUDA = 1,
    PWJ_DEVICE_HIP = 2,
    PWJ_DEVICE_OPENCL = 3,
    PWJ_DEVICE_LAST_KIND = 255,
} pwj_device_kind;

/* All zeros is the CPU. */
typedef struct pwj_device {
    pwj_device_kind kind;
    int32_t index;
} pwj_device;

/* What a device's hardware does. A call that needs float64 or int64 arithmetic where there is none
 * falls back to the CPU; the others only make code quicker. */
enum {
    PWJ_CAN_FLOAT64 = 1 << 0,
    PWJ_CAN_INT64 = 1 << 1,
    PWJ_CAN_FMA = 1 << 2,     /* a multiply-add that rounds once */
    PWJ_CAN_FLOAT16 = 1 << 3, /* conversions to and from float32 */
    PWJ_CAN_BFLOAT16 = 1 << 4,
};

/* Later versions may add fields at the end. Those after `description` are 0 if unavailable. */
typedef struct pwj_device_info {
    pwj_device device;
    bool available;
    const char *name;        /* "cpu" or "cuda:0"; if there is none, "cuda" or a plugin's file */
    const char *target;      /* what code is compiled for, such as "sm_90"; "" if unavailable */
    const char *description; /* the model, or why the kind is unavailable */
    uint64_t memory_bytes;
    uint64_t dtypes;       /* bit `dtype` is set for each that it computes with itself */
    uint32_t capabilities; /* PWJ_CAN_* */
    uint32_t processors;   /* the CPUs that we may use, or a GPU's multiprocessors */
} pwj_device_info;

/* Calls `visit` for each device, and once for each kind that has none. It leaves no device open
 * that was not open before. `info` and its strings last until `visit` returns. */
PWJ_API pwj_status pwj_list_devices(pwj_context *context,
                                    void (*visit)(void *user, const pwj_device_info *info),
                                    void *user);

/* Finds a device by a name such as "cpu", "cuda" or "cuda:1", and checks that it can be used. */
PWJ_API pwj_status pwj_device_find(pwj_context *context, const char *name, pwj_device *device);

/* The description lasts as long as the context. */
PWJ_API pwj_status pwj_device_describe(pwj_context *context, pwj_device device,
                                       const pwj_device_info **info);

/* Memory on a device, aligned to 64 bytes or more, for hosts with no allocator of their own. */
PWJ_API pwj_status pwj_device_allocate(pwj_context *context, pwj_device device, size_t bytes,
                                       void **memory);
PWJ_API void pwj_device_release(pwj_context *context, pwj_device device, void *memory);

/* Host memory that the device copies to and from at full speed. */
PWJ_API pwj_status pwj_device_allocate_pinned(pwj_context *context, pwj_device device, size_t bytes,
                                              void **memory);
PWJ_API void pwj_device_release_pinned(pwj_context *context, pwj_device device, void *memory);

/* The bytes that the context holds on a device, for pwj_device_allocate and for temporaries. */
typedef struct pwj_memory_stats {
    size_t size;
    uint64_t in_use;
    uint64_t peak; /* since the context was created, or pwj_device_reset_peak */
} pwj_memory_stats;

PWJ_API pwj_status pwj_device_memory_stats(pwj_context *context, pwj_device device,
                                           pwj_memory_stats *stats);
PWJ_API pwj_status pwj_device_reset_peak(pwj_context *context, pwj_device device);

/* Copies between the host's and `device`'s memory, or within either, after the work already on
 * `stream`. Host memory may be read or reused on return. */
PWJ_API pwj_status pwj_device_copy(pwj_context *context, pwj_device device, void *destination,
                                   const void *source, size_t bytes, void *stream);

/* Waits for the work on `stream`, and reports a fault of the device in it. */
PWJ_API pwj_status pwj_device_synchronize(pwj_context *context, pwj_device device, void *stream);

/* ---- Streams and events ---------------------------------------------------------------------- */

/* A stream is the vendor's own handle, such as a cudaStream_t, so a host may bring its own. NULL is
 * the default stream, and is what creating one gives on a device that has no other. */
PWJ_API pwj_status pwj_stream_create(pwj_context *context, pwj_device device, void **stream);
PWJ_API void pwj_stream_destroy(pwj_context *context, pwj_device device, void *stream);

/* A point in the work on one of a device's streams. One never recorded counts as finished. Destroy
 * a context's events, streams and memory before it. */
typedef struct pwj_event pwj_event;

PWJ_API pwj_status pwj_event_create(pwj_context *context, pwj_device device, pwj_event **event);
PWJ_API void pwj_event_destroy(pwj_event *event);

/* Moves the event to the end of the work now on `stream`. */
PWJ_API pwj_status pwj_event_record(pwj_event *event, void *stream);

/* Holds later work on `stream`, of the event's device, until the event; the host does not wait. */
PWJ_API pwj_status pwj_event_queue_wait(const pwj_event *event, void *stream);

PWJ_API pwj_status pwj_event_query(const pwj_event *event, bool *finished);
PWJ_API pwj_status pwj_event_synchronize(const pwj_event *event);

/* Waits for two recorded events of one device, and gives the time from the first to the second. */
PWJ_API pwj_status pwj_event_elapsed(const pwj_event *start, const pwj_event *end, double *seconds);

/* ---- Views ----------------------------------------------------------------------------------- */

enum {
    PWJ_VIEW_CONJUGATE = 1 << 0, /* the elements are the conjugates of what memory holds */
    PWJ_VIEW_NEGATE = 1 << 1,    /* the elements are the negations of what memory holds */
    /* A scalar that takes its dtype from what it meets, as a Python number does. It is 0-d, on the
     * CPU, and bool, int64, uint64, float64 or complex128. */
    PWJ_VIEW_WEAK = 1 << 2,
    /* JAX's `weak_type`: an input of any shape and device that promotes as a weak scalar does. Only
     * the jax rules heed it. */
    PWJ_VIEW_WEAK_TYPE = 1 << 3,
};

/* An operand. A 0-d input on the CPU is a scalar: it is read during the call and may stand beside
 * operands of any device. An input of PWJ_NO_DTYPE is left out, and takes its default. */
typedef struct pwj_view {
    void *data; /* the element whose coordinates are all 0 */
    pwj_dtype dtype;
    int32_t rank;
    const int64_t *shape;
    const int64_t *strides; /* in bytes, of any sign; NULL for row-major */
    pwj_device device;
    uint32_t flags; /* PWJ_VIEW_* */
} pwj_view;

struct DLTensor;

/* Describes a DLPack tensor. The view points at the tensor's shape and at `strides`, which must
 * have room for one value a dimension. */
PWJ_API pwj_status pwj_view_from_dlpack(const struct DLTensor *tensor, int64_t *strides,
                                        pwj_view *view);

/* ---- Kernels --------------------------------------------------------------------------------- */

/* A scalar function and the code compiled from it so far. */
typedef struct pwj_kernel pwj_kernel;

typedef enum pwj_promotion {
    PWJ_PROMOTION_TORCH = 0,
    PWJ_PROMOTION_NUMPY = 1,
    PWJ_PROMOTION_JAX = 2, /* with a default_float of float64, as under jax_enable_x64 */
} pwj_promotion;
typedef enum pwj_math { PWJ_MATH_PRECISE = 0, PWJ_MATH_FAST = 1 } pwj_math;
typedef enum pwj_rounding { PWJ_ROUNDING_ON_STORE = 0, PWJ_ROUNDING_EACH_OP = 1 } pwj_rounding;

/* What becomes of a call that its device cannot compute. One that falls back to the CPU first waits
 * for its stream. */
typedef enum pwj_fallback { PWJ_FALLBACK_CPU = 0, PWJ_FALLBACK_ERROR = 1 } pwj_fallback;

/* How a GPU call reports an element that fails, such as one whose loop passes max_iterations. A
 * kernel that cannot fail never waits, and a call on a stream that is being captured is ASYNC. */
typedef enum pwj_check {
    PWJ_CHECK_SYNC = 0, /* the call waits for its kernel, and returns the error */
    /* The call does not wait, and a failure stops all the device's work, as a device-side assert
     * does. A device that cannot be stopped, such as OpenCL's or a plugin's, waits all the same. */
    PWJ_CHECK_ASYNC = 1,
} pwj_check;

/* A name bound at compile time. */
typedef struct pwj_constant {
    const char *name;
    const char *value; /* in the kernel language: "3", "'tanh'", "(1.0, 0.5)", "float16", "None" */
} pwj_constant;

typedef struct pwj_kernel_options {
    size_t size;
    const char *function;  /* which function is the kernel; default: the last */
    const char *file_name; /* what messages call the text; default: "<kernel>" */
    /* "llvm", "gccjit" or "interpreter"; default: the one that the text's decorator names, else
     * PWJIT_BACKEND, else the first one installed */
    const char *backend;
    pwj_promotion promotion;
    pwj_dtype default_float; /* of the torch and jax rules; default: float32 */
    pwj_math math;
    pwj_rounding rounding; /* when narrow floats are rounded */
    pwj_fallback fallback;
    uint64_t max_iterations; /* of one loop, and caps the text's own; default: 100,000 */
    const pwj_constant *constants;
    size_t constant_count;
    /* Names that the caller has operands for. In an expression, such a name is an input even if
     * the language has a constant of that name, such as `e`. */
    const char *const *bound_names;
    size_t bound_name_count;
    pwj_check check;
    uint32_t reserved; /* must be 0 */
    /* For a host that maps a kernel over a batch: how many of each operand's last dimensions are
     * the batch's. Reductions neither number nor reduce those, so with 1, sum(x) takes (M, N, B) to
     * (B). They broadcast as any others do, and `index` and `size` do count them. */
    size_t batch_rank;
} pwj_kernel_options;

/* Parses `length` bytes of text. Nothing is compiled until the first call. */
PWJ_API pwj_status pwj_kernel_create(pwj_context *context, const char *text, size_t length,
                                     const pwj_kernel_options *options, pwj_kernel **kernel);

/* Makes the kernel that is another's backward pass, with the same options. It takes `kernel`'s
 * inputs, then the gradient of each output that `given` numbers; those of the other outputs count
 * as zero. It gives the gradient of each input that `wanted` numbers. A missing derivative is
 * reported with the errors that depend on dtypes, at the first call.
 *
 * An output that has the shape of its input gets the gradient summed over the dimensions in which
 * that input was broadcast. If `kernel` reduces, that is the only shape allowed. If not, an output
 * may instead have the call's whole shape, as pwj_kernel_infer says, and is then not summed.
 *
 * Two more outputs follow those for each look-up that may read an element twice: the gradient of
 * the rows that it read, and their numbers. The caller adds those rows into the table's gradient.
 */
PWJ_API pwj_status pwj_kernel_gradient(pwj_kernel *kernel, const size_t *wanted,
                                       size_t wanted_count, const size_t *given, size_t given_count,
                                       pwj_kernel **gradient);

/* Destroy the kernel's prepared calls and gradients first. */
PWJ_API void pwj_kernel_destroy(pwj_kernel *kernel);

/* The inputs, in the order that calls take them. Names last as long as the kernel; past the last
 * input the name is NULL. */
PWJ_API size_t pwj_kernel_input_count(const pwj_kernel *kernel);
PWJ_API const char *pwj_kernel_input_name(const pwj_kernel *kernel, size_t input);
PWJ_API bool pwj_kernel_input_has_default(const pwj_kernel *kernel, size_t input);

/* With no backend named and no compiler installed, calls succeed in the interpreter, which is slow.
 * Once a call of the context has missed the cache, this fails with PWJ_ERROR_COMPILER for such a
 * kernel, and the message is a warning for the user that says what is missing. */
PWJ_API pwj_status pwj_kernel_check_compiler(const pwj_kernel *kernel);

/* What a call's outputs are to be. They share one device, and unless the kernel reduces, one shape
 * and layout. */
typedef struct pwj_outputs {
    size_t size;
    size_t count;
    pwj_device device;
    int32_t rank;
    bool positional; /* the values depend on the call's shape or on where in it an element is */
    pwj_dtype dtypes[PWJ_MAX_OPERANDS];
    int64_t shape[PWJ_MAX_RANK];
    int64_t element_strides[PWJ_MAX_RANK]; /* dense; times an output's element size gives bytes */
    /* For each output, the number of the first output that is known to hold the same values. */
    uint8_t originals[PWJ_MAX_OPERANDS];
    /* Bit d is set if shape[d] is more than 1 and is the extent of any dimension that the kernel
     * reduces. A host may split the work along an extent that is not, as in softmax(x, -1)'s rows.
     */
    uint64_t reduced_extents;
    /* The kernel reduces, looks up or shifts, all of which this header calls reducing. Each output
     * then has a shape of its own; see pwj_kernel_infer_output. */
    bool reduces;
    uint8_t reserved[7];
} pwj_outputs;

/* Describes the outputs to allocate for these inputs, whose data is not read. Only
 * `outputs->size` need be set. Here and below, trailing inputs that have defaults may be left off.
 */
PWJ_API pwj_status pwj_kernel_infer(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                    pwj_outputs *outputs);

/* The same, but `rank`, `shape`, `element_strides` and `reduced_extents` are those of that output,
 * where pwj_kernel_infer gives the first's. They differ only in a kernel that reduces, such as one
 * that calls `sum` or `softmax`. Its outputs must have exactly these shapes, with any strides. */
PWJ_API pwj_status pwj_kernel_infer_output(pwj_kernel *kernel, const pwj_view *inputs,
                                           size_t input_count, size_t output, pwj_outputs *outputs);

/* Which conversions from a result to its output's dtype are allowed; NumPy's levels. */
typedef enum pwj_casting {
    PWJ_CASTING_SAME_KIND = 0,
    PWJ_CASTING_NO = 1, /* NumPy's "no" and "equiv" */
    PWJ_CASTING_SAFE = 2,
    PWJ_CASTING_UNSAFE = 3,
} pwj_casting;

typedef struct pwj_call_options {
    size_t size;
    void *stream; /* default: the device's default stream, on CUDA the legacy one */
    pwj_casting casting;
    /* For a call that covers one shard of a larger tensor: that tensor's shape, and the
     * coordinates in it of the shard's first element. Both have the outputs' rank or, if the
     * kernel reduces, that of the inputs broadcast together. A reduction covers this shard alone,
     * so a host that splits a reduced dimension combines the results itself. */
    const int64_t *global_shape;
    const int64_t *origin;
    /* The most threads that this call is to use, unless the context was given a count. It is asked
     * only by a CPU call that is large enough to share, and a prepared call keeps it. */
    int32_t (*thread_limit)(void);
} pwj_call_options;

/* Runs the kernel, compiling it first if need be. On the CPU the outputs are complete on return;
 * on a GPU the work is queued on the stream, and waited for as pwj_check says. A refused call
 * writes nothing. One in which an element fails may leave its outputs partly written, and that
 * includes PWJ_ERROR_RANGE for an integer that varies. */
PWJ_API pwj_status pwj_kernel_run(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                  const pwj_view *outputs, size_t output_count,
                                  const pwj_call_options *options);

/* A call that is checked, planned and compiled once, to be launched many times. */
typedef struct pwj_call pwj_call;

/* Takes what pwj_kernel_run takes, and runs nothing. The options' stream is not used: each launch
 * is given its own. */
PWJ_API pwj_status pwj_call_prepare(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                    const pwj_view *outputs, size_t output_count,
                                    const pwj_call_options *options, pwj_call **call);

/* Runs the call with new `data`: one pointer for each view it was prepared with, inputs then
 * outputs, scalars included. Any addresses serve, but if they overlap or are aligned otherwise than
 * those it was prepared with, this launch is planned again and may compile. Each launch has
 * its own partial sums and other temporaries, so several may run at once. */
PWJ_API pwj_status pwj_call_launch(pwj_call *call, void *const *data, void *stream);
PWJ_API void pwj_call_destroy(pwj_call *call);

/* ---- Lists ----------------------------------------------------------------------------------- */

/* One operand of a call on lists: a view for each entry, or one view that all entries share. */
typedef struct pwj_view_list {
    const pwj_view *views;
    size_t count;
} pwj_view_list;

/* Gives what pwj_kernel_run on each entry in turn would, bit for bit, in as few launches as the
 * device allows. Entries may differ in shape, dtype and layout, and those that overlap each other's
 * outputs run in order. The options may not name a shard.
 *
 * If any entry is refused, nothing is written. If an element fails, the outputs of any entry may be
 * partly written. Either way the message starts with the entry's number, as in "entry 3: ". */
PWJ_API pwj_status pwj_kernel_foreach(pwj_kernel *kernel, size_t entry_count,
                                      const pwj_view_list *inputs, size_t input_count,
                                      const pwj_view_list *outputs, size_t output_count,
                                      const pwj_call_options *options);

/* The arguments of one pwj_call_launch. */
typedef struct pwj_call_entry {
    pwj_call *call;
    void *const *data;
    void *stream;
} pwj_call_entry;

/* The same for prepared calls, of any kernels of one context. One call may serve many entries. */
PWJ_API pwj_status pwj_call_foreach(const pwj_call_entry *entries, size_t entry_count);

/* ---- Builder --------------------------------------------------------------------------------- */

/* Makes a kernel from calls in place of text. A step that fails gives 0, as does every step after
 * it, and pwj_builder_finish reports the first failure. */
typedef struct pwj_builder pwj_builder;
typedef uint32_t pwj_term;

PWJ_API pwj_status pwj_builder_create(pwj_context *context, pwj_builder **builder);
PWJ_API void pwj_builder_destroy(pwj_builder *builder);

/* The kernel's next input. */
PWJ_API pwj_term pwj_builder_input(pwj_builder *builder, const char *name);

/* Compile-time values. Numbers are weak; a dtype serves as the second argument of `cast`. */
PWJ_API pwj_term pwj_builder_none(pwj_builder *builder);
PWJ_API pwj_term pwj_builder_bool(pwj_builder *builder, bool value);
PWJ_API pwj_term pwj_builder_int(pwj_builder *builder, int64_t value);
PWJ_API pwj_term pwj_builder_float(pwj_builder *builder, double value);
PWJ_API pwj_term pwj_builder_dtype(pwj_builder *builder, pwj_dtype dtype);
/* UTF-8 without control characters, such as "tanh". */
PWJ_API pwj_term pwj_builder_string(pwj_builder *builder, const char *value);

/* A tuple of any terms, such as the dimensions of a sum. */
PWJ_API pwj_term pwj_builder_tuple(pwj_builder *builder, const pwj_term *items, size_t item_count);

/* A function of the kernel language, such as "add" or "where", applied to terms. */
PWJ_API pwj_term pwj_builder_call(pwj_builder *builder, const char *function,
                                  const pwj_term *arguments, size_t argument_count);

/* The same, with a keyword for each argument, or NULL for one that goes by position. Those come
 * first: {NULL, "dim", "keepdim"}. */
PWJ_API pwj_term pwj_builder_call_with_keywords(pwj_builder *builder, const char *function,
                                                const pwj_term *arguments,
                                                const char *const *keywords, size_t argument_count);

/* One of the results of a function that has several, or an item of a tuple. */
PWJ_API pwj_term pwj_builder_item(pwj_builder *builder, pwj_term results, size_t index);

/* Makes the kernel whose outputs are those terms. The builder is left as it was. */
PWJ_API pwj_status pwj_builder_finish(pwj_builder *builder, const pwj_term *outputs,
                                      size_t output_count, const pwj_kernel_options *options,
                                      pwj_kernel **kernel);

/* ---- Looking inside -------------------------------------------------------------------------- */

/* The texts are for people: their form may change in any version. */
typedef enum pwj_format {
    PWJ_FORMAT_PLAN = 0,     /* result dtypes and the loop plan */
    PWJ_FORMAT_IR = 1,       /* the typed graph and the program lowered from it */
    PWJ_FORMAT_LLVM = 2,     /* LLVM IR */
    PWJ_FORMAT_ASSEMBLY = 3, /* PTX for an NVIDIA target */
    PWJ_FORMAT_OBJECT = 4,   /* a relocatable object; PTX for an NVIDIA target */
} pwj_format;

/* Hands `write` what a call on these views would compile to; their data is not read. With no
 * outputs, those of pwj_kernel_infer are assumed. `target` is "host", "x86-64", "x86-64-v3",
 * "sm_90" and so on, or NULL for the operands' device. A kernel that reduces may compile to several
 * programs. Their texts then follow one another, and PWJ_FORMAT_OBJECT is PWJ_ERROR_ARGUMENT. */
PWJ_API pwj_status pwj_kernel_emit(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                   const pwj_view *outputs, size_t output_count, const char *target,
                                   pwj_format format,
                                   void (*write)(void *user, const void *bytes, size_t count),
                                   void *user);

/* Writes code to the context's cache folder, for processes that may have no compiler: for the
 * layout of these views, for the common ones, and general code for all others. It serves operands
 * of these dtypes and flags, of any shape, on `target` and on whatever runs its code. The arguments
 * are as for pwj_kernel_emit.
 *
 * A kernel that reduces is served for inputs of these ranks and of other sizes, as long as extents
 * that are 0, 1 or equal in these views are so in the call. docs/precompiling.md has the limits. */
PWJ_API pwj_status pwj_kernel_precompile(pwj_kernel *kernel, const pwj_view *inputs,
                                         size_t input_count, const pwj_view *outputs,
                                         size_t output_count, const char *target);

typedef struct pwj_function_info {
    const char *name;
    const char *alias_of;   /* the function's first name if this is another, else NULL */
    const char *parameters; /* such as "x, negative_slope=0.01" */
    const char *summary;    /* one line */
} pwj_function_info;

/* Calls `visit` for each function and alias of the kernel language, in alphabetical order. */
PWJ_API pwj_status pwj_list_functions(pwj_context *context,
                                      void (*visit)(void *user, const pwj_function_info *info),
                                      void *user);

#ifdef __cplusplus
}
#endif

#endif
