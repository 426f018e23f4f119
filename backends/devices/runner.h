/* A runner takes code from its compiler to the hardware. There are three for pointwise code: the
 * CPU's, which walks a space itself on the host's threads; the one that gives grids to every other
 * device's driver; and the interpreter. */
#ifndef PWJ_BACKENDS_DEVICES_RUNNER_H
#define PWJ_BACKENDS_DEVICES_RUNNER_H

#include "backends/devices/device.h"
#include "lowering/phase.h"

/* A loaded image. Each runner defines its own. */
typedef struct pwj_executable pwj_executable;

/* What one of the CPU's threads runs of a launch that shares a job with others: of `count` equal
 * pieces, those from `first` up to `end`. A sweep that reduces is always one piece. */
typedef struct pwj_part {
    int64_t first, end, count;
    int32_t threads;    /* of the whole job */
    size_t cache_bytes; /* the launch's share of the last-level cache */
} pwj_part;

typedef struct pwj_launch {
    const pwj_space *space;
    const pwj_layout_key *layout; /* that the code was compiled for */
    const pwj_traversal *traversal;
    const pwj_rows *rows; /* of a sweep that reduces */
    const uint64_t *bases;
    void *setup;
    /* These are not set for `set_up`. */
    const uint64_t *uniforms;
    void *stream;
    pwj_check check;
    pwj_watch *watch;              /* may be NULL */
    int32_t (*thread_limit)(void); /* may be NULL */
    const pwj_part *part;          /* NULL for the whole launch, on all the threads it can use */
} pwj_launch;

typedef struct pwj_runner {
    /* Turns a compiler's object into an image: all that `load` needs, and what the disk holds. With
     * no device, the image is one for any device of the request's target. */
    pwj_status (*link)(pwj_open_device *device, const pwj_compile_request *request,
                       const pwj_buffer *object, pwj_buffer *image);
    /* Keeps no pointer into `image`, which is aligned to 8 bytes. */
    pwj_status (*load)(pwj_open_device *device, const void *image, size_t size,
                       pwj_executable **code);
    void (*unload)(pwj_open_device *device, pwj_executable *code);
    /* Works out all of a launch that holds for any addresses that pass the plan's guard. It writes
     * that to `launch->setup`, and its size to `size`. PWJ_ERROR_UNSUPPORTED means that the launch
     * is too large for the device. */
    pwj_status (*set_up)(pwj_open_device *device, const pwj_executable *code,
                         const pwj_launch *launch, size_t *size);
    pwj_status (*launch)(pwj_open_device *device, const pwj_executable *code,
                         const pwj_launch *launch);
} pwj_runner;

extern const pwj_runner pwj_cpu_runner;
extern const pwj_runner pwj_grid_runner;
extern const pwj_runner pwj_interpreter_runner; /* takes a program and no object, on the CPU */

/* The interpreter's launch, which also says which failure an element had. */
pwj_status pwj_interpret_launch(pwj_open_device *device, const pwj_executable *code,
                                const pwj_launch *launch, _Atomic pwj_failure *noted);

/* Runs the phases of a sweep that reduces, through the CPU's runner or the interpreter. It has no
 * `link`: its image is started with the first of these, and each phase's own is then added. */
extern const pwj_runner pwj_phased_runner;
void pwj_phases_start_image(const pwj_sweep *sweep, const pwj_phases *phases, bool is_interpreted,
                            pwj_buffer *image);
void pwj_phases_add_image(const pwj_phase *phase, const pwj_buffer *own, pwj_buffer *image);

static inline bool pwj_runs_in_phases(const pwj_layout_key *layout) {
    return layout->reduction.lanes && layout->execution == PWJ_EXECUTION_VECTOR;
}

static inline const pwj_runner *pwj_runner_for(const pwj_target *target) {
    return pwj_target_execution(target) == PWJ_EXECUTION_SIMT ? &pwj_grid_runner : &pwj_cpu_runner;
}

#endif
