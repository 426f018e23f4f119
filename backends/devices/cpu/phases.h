/* A sweep that reduces, on a CPU. phases.c loads the code of its phases and shares its tasks among
 * threads, and worker.h has one thread's part. lowering/plan/vector/tiles.h has the plan. */
#ifndef PWJ_BACKENDS_DEVICES_CPU_PHASES_H
#define PWJ_BACKENDS_DEVICES_CPU_PHASES_H

#include "backends/devices/cpu/combine.h"
#include "backends/devices/cpu/job.h"
#include "lowering/plan/vector/tiles.h"

typedef struct pwj_loaded_phase {
    pwj_phase_operands operands;
    pwj_executable *code; /* the CPU runner's, or the interpreter's */
} pwj_loaded_phase;

typedef struct pwj_phased_code {
    pwj_sweep sweep;
    pwj_temporaries temporaries;
    bool is_interpreted;
    const pwj_combiner *combiners[PWJ_MAX_OPERANDS]; /* of the terms */
    uint32_t count;
    pwj_loaded_phase phases[];
} pwj_phased_code;

/* What the threads of one launch share. */
typedef struct pwj_sweep_job {
    pwj_open_device *device;
    const pwj_phased_code *code;
    const pwj_launch *launch;
    bool across; /* the lanes are */
    bool is_in_place;
    pwj_memory_policy memory_policy;
    int64_t tasks_per_run;
    _Atomic pwj_failure failure;
    _Atomic pwj_status status;
} pwj_sweep_job;

/* A task is one tile's rows, through one run or all their length; with riders, one run of rows. */
int64_t pwj_count_tasks_per_run(const pwj_sweep_job *job);

/* Does the tasks from `first` up to `end`. It leaves any failure in the job. */
void pwj_run_sweep_tasks(pwj_sweep_job *job, int64_t first, int64_t end);

#endif
