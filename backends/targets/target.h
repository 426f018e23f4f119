/* What code is compiled for. Knowing a target takes no compiler, so a cache hit needs none. */
#ifndef PWJ_BACKENDS_TARGETS_TARGET_H
#define PWJ_BACKENDS_TARGETS_TARGET_H

#include "lowering/capabilities.h"
#include "lowering/plan/loop_plan.h"

typedef enum pwj_architecture {
    PWJ_ARCHITECTURE_X86_64,
    PWJ_ARCHITECTURE_AARCH64,
    PWJ_ARCHITECTURE_RISCV64,
    PWJ_ARCHITECTURE_NVPTX,
    PWJ_ARCHITECTURE_AMDGPU,
    PWJ_ARCHITECTURE_SPIRV,
    PWJ_ARCHITECTURE_PORTABLE,
    PWJ_ARCHITECTURE_UNSUPPORTED, /* a host that only the interpreter runs on */
    PWJ_ARCHITECTURE_COUNT,
} pwj_architecture;

/* Bytes without padding, all of which go into the disk key. */
typedef struct pwj_target {
    char name[24];         /* such as "x86-64-v3" or "sm_90", padded with zeros */
    uint32_t architecture; /* a pwj_architecture */
    uint32_t generation;   /* a GPU's compute capability, 90 for sm_90; a CPU's tuning family */
    uint64_t features;     /* bits that the architecture defines */
} pwj_target;

/* All that the library knows of an architecture's targets. Each is a row of a table in target.c. */
typedef struct pwj_target_family {
    const char *names; /* for messages: "sm_NN" */
    pwj_execution execution;
    /* False if the name is none of this family's. */
    bool (*find)(const char *name, pwj_target *target);
    void (*capabilities)(const pwj_target *target, pwj_capabilities *capabilities);
    /* Of a vector register; NULL unless the execution is PWJ_EXECUTION_VECTOR. */
    unsigned (*register_bytes)(const pwj_target *target);
    /* As pwj_target_step_down; NULL if a target runs no code but its own. */
    bool (*step_down)(pwj_target *target);
} pwj_target_family;

/* Fails with a message that lists the names there are. */
pwj_status pwj_target_from_name(const char *name, pwj_target *target);

pwj_execution pwj_target_execution(const pwj_target *target);
pwj_loop_style pwj_target_loop_style(const pwj_target *target);

/* For a device of the target with those traits, or with NULL for a typical one. */
pwj_hardware pwj_target_hardware(const pwj_target *target, const struct pwj_device_traits *traits);

void pwj_target_capabilities(const pwj_target *target, pwj_capabilities *capabilities);

/* The target must be a CPU that there is a compiler for. */
unsigned pwj_target_register_bytes(const pwj_target *target);

/* Changes a target to the best other named target whose code it can run: x86-64-v3 becomes
 * x86-64-v2. Returns false if there is none. */
bool pwj_target_step_down(pwj_target *target);

#endif
