#include "backends/cuda/capabilities.h"

#include <stdio.h>

/* A warp jumps over an arm only if none of its hundreds of lanes needs it, which is seldom. */
enum { BRANCH_COST = 48 };

pwj_target pwj_cuda_target(uint32_t generation, int driver_version) {
    pwj_target target = {.architecture = PWJ_ARCHITECTURE_NVPTX,
                         .generation = generation,
                         .features = driver_version < 12010 ? PWJ_CUDA_BEFORE_PTX_81 : 0};
    (void)snprintf(target.name, sizeof target.name, "sm_%u", (unsigned)generation);
    return target;
}

void pwj_cuda_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    *capabilities = (pwj_capabilities){.branch_cost = BRANCH_COST};
    pwj_dtype_set *lacks = capabilities->lacks;
    if (target->generation < PWJ_CUDA_AMPERE)
        lacks[PWJ_OP_TO_BFLOAT16] = PWJ_MACHINE_SET;
    if (!pwj_cuda_has_float8(target)) {
        lacks[PWJ_OP_FROM_FLOAT8_E4M3FN] = PWJ_MACHINE_SET;
        lacks[PWJ_OP_TO_FLOAT8_E4M3FN] = PWJ_MACHINE_SET;
        lacks[PWJ_OP_TO_FLOAT8_E5M2] = PWJ_MACHINE_SET;
    }
}
