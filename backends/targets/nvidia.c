#include "backends/targets/nvidia.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A warp jumps over an arm only if none of its hundreds of lanes needs it, which is seldom. */
enum { BRANCH_COST = 48 };

enum { FIRST_WITH_PTX_81 = 12010 };

pwj_target pwj_cuda_target(uint32_t generation, int driver_version) {
    pwj_target target = {.architecture = PWJ_ARCHITECTURE_NVPTX,
                         .generation = generation,
                         .features =
                             driver_version < FIRST_WITH_PTX_81 ? PWJ_CUDA_BEFORE_PTX_81 : 0};
    (void)snprintf(target.name, sizeof target.name, "sm_%u", (unsigned)generation);
    return target;
}

bool pwj_cuda_starts_early(const pwj_target *target, const pwj_program *program) {
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (program->operands[i].entry_size)
            return false;
    return target->architecture == PWJ_ARCHITECTURE_NVPTX && target->generation >= PWJ_CUDA_HOPPER;
}

static bool find(const char *name, pwj_target *target) {
    if (strncmp(name, "sm_", 3) != 0)
        return false;
    const unsigned long generation = strtoul(name + 3, NULL, 10);
    if (generation < 10 || generation > 999)
        return false;
    *target = pwj_cuda_target((uint32_t)generation, FIRST_WITH_PTX_81);
    return strcmp(name, target->name) == 0;
}

/* A driver compiles the PTX of any earlier generation. */
static bool step_down(pwj_target *target) {
    const uint32_t generation = target->features ? target->generation : target->generation - 1;
    *target = pwj_cuda_target(generation, FIRST_WITH_PTX_81);
    return generation >= PWJ_CUDA_OLDEST;
}

static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    *capabilities =
        (pwj_capabilities){.lacks = {PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)},
                           .branch_cost = BRANCH_COST,
                           .inverted_divisors = PWJ_SET(PWJ_INT32) | PWJ_SET(PWJ_UINT32) |
                                                PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64)};
    pwj_dtype_set *lacks = capabilities->lacks;
    if (target->generation < PWJ_CUDA_AMPERE)
        lacks[PWJ_OP_TO_BFLOAT16] = PWJ_MACHINE_SET;
    lacks[PWJ_OP_FROM_FLOAT8_E5M2] = 0;
    if (pwj_cuda_has_float8(target)) {
        lacks[PWJ_OP_FROM_FLOAT8_E4M3FN] = 0;
        lacks[PWJ_OP_TO_FLOAT8_E4M3FN] = 0;
        lacks[PWJ_OP_TO_FLOAT8_E5M2] = 0;
    }
}

const pwj_target_family pwj_cuda_family = {
    .names = "sm_NN",
    .execution = PWJ_EXECUTION_SIMT,
    .find = find,
    .capabilities = find_capabilities,
    .step_down = step_down,
};
