/* Builds programs by hand and runs them straight on the CPU driver, with no front end between. */
#ifndef PWJ_TESTS_BACKENDS_DEVICES_CPU_RIG_H
#define PWJ_TESTS_BACKENDS_DEVICES_CPU_RIG_H

#include "backends/devices/cpu/job.h"
#include "ir/graph_builder.h"
#include "tests/support/support.h"

typedef struct rig_code {
    pwj_layout_key layout;
    pwj_executable *code;
} rig_code;

typedef struct rig {
    pwj_arena arena;
    pwj_graph_builder builder;
    pwj_program program;
    pwj_host host;
    pwj_open_device *device;
    pwj_cpu *cpu;
    PWJ_LIST(rig_code) loaded;
} rig;

/* A space, and where each operand starts. */
typedef struct rig_call {
    pwj_space space;
    uint64_t bases[PWJ_MAX_OPERANDS];
} rig_call;

/* The x86-64 levels, lowest first, and how many of them this processor runs. */
extern const char *const rig_levels[4];
size_t rig_runnable_levels(void);

/* Starts a program with that many outputs, on one thread. */
void rig_open(rig *r, const char *target, uint32_t output_count);
void rig_close(rig *r);

/* Adds an operand and returns its first part's node. */
pwj_ref rig_input(rig *r, pwj_role role, pwj_dtype dtype, uint8_t parts);

/* Ends the program. Each output has `parts` results, and is stored in their dtype. */
void rig_finish(rig *r, const pwj_ref *results, uint8_t parts);

/* A space of one dimension over dense arrays, one for each operand. */
const rig_call *rig_dense_space(const rig *r, void *const *data, int64_t count);

/* Runs compiled code on a space that need not be simplified. */
pwj_status rig_run(rig *r, const rig_call *call);

/* The same by the interpreter, an element at a time; false if a loop passed its limit. */
bool rig_interpret(const rig *r, const rig_call *call);

/* Compiles for any target, and for a CPU links too, so that an imported symbol fails the test. */
const char *rig_assembly(rig *r, const rig_call *call);

#endif
