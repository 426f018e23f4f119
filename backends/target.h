/* What code is compiled for. Knowing a target takes no compiler, so a cache hit needs none. */
#ifndef PWJ_BACKENDS_TARGET_H
#define PWJ_BACKENDS_TARGET_H

#include "lowering/capabilities.h"
#include "lowering/plan.h"

typedef enum pwj_architecture {
    PWJ_ARCHITECTURE_X86_64,
    PWJ_ARCHITECTURE_NVPTX,
    PWJ_ARCHITECTURE_UNSUPPORTED, /* a host that only the interpreter runs on */
} pwj_architecture;

/* Bytes without padding, all of which go into the disk key. */
typedef struct pwj_target {
    char name[24];         /* such as "x86-64-v3" or "sm_90", padded with zeros */
    uint32_t architecture; /* a pwj_architecture */
    uint32_t generation;   /* a GPU's compute capability, 90 for sm_90; a CPU's tuning family */
    uint64_t features;     /* bits that the architecture defines */
} pwj_target;

/* Fails with a message that lists the names there are. */
pwj_status pwj_target_from_name(const char *name, pwj_target *target);

pwj_execution pwj_target_execution(const pwj_target *target);
void pwj_target_capabilities(const pwj_target *target, pwj_capabilities *capabilities);

#endif
