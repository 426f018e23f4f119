#include "backends/targets/x86.h"

#include "backends/targets/vector.h"
#include "base/memory.h"

#include <string.h>

enum { LEVELS = PWJ_X86_V2 | PWJ_X86_V3 | PWJ_X86_V4 };

pwj_target pwj_x86_target(uint64_t features) {
    static const pwj_target levels[] = {
        {.name = "x86-64"}, {.name = "x86-64-v2"}, {.name = "x86-64-v3"}, {.name = "x86-64-v4"}};
    pwj_target target = levels[__builtin_popcountll(features & LEVELS)];
    target.architecture = PWJ_ARCHITECTURE_X86_64;
    target.features = features;
    return target;
}

unsigned pwj_x86_register_bytes(const pwj_target *target) {
    if (target->features & PWJ_X86_V4)
        return 64;
    return target->features & PWJ_X86_V3 ? 32 : 16;
}

static bool find(const char *name, pwj_target *target) {
    for (uint64_t features = 0; features <= LEVELS; features = 2 * features + 1) {
        *target = pwj_x86_target(features);
        if (strcmp(name, target->name) == 0)
            return true;
    }
    return false;
}

static bool step_down(pwj_target *target) {
    const uint64_t features = target->features;
    *target = pwj_x86_target(features & ~(uint64_t)LEVELS ? features & LEVELS : features >> 1);
    return features != 0;
}

static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    /* Without its feature, LLVM would make each a library call or a loop over the lanes. */
    enum { NEVER = 1 << 30 };
    static const struct {
        pwj_op op;
        uint64_t feature;
    } needs[] = {
        {PWJ_OP_FLOOR, PWJ_X86_V2},      {PWJ_OP_CEIL, PWJ_X86_V2},
        {PWJ_OP_TRUNC, PWJ_X86_V2},      {PWJ_OP_RINT, PWJ_X86_V2},
        {PWJ_OP_FMA, PWJ_X86_V3},        {PWJ_OP_FROM_FLOAT16, PWJ_X86_V3},
        {PWJ_OP_TO_FLOAT16, PWJ_X86_V3}, {PWJ_OP_SATURATE, NEVER},
        {PWJ_OP_TO_BFLOAT16, NEVER}, /* vcvtneps2bf16 flushes subnormals */
    };
    *capabilities = pwj_cpu_capabilities();
    capabilities->pipeline_registers = target->features & PWJ_X86_V4 ? 32 : 16;
    capabilities->permutes = target->features & PWJ_X86_V4;
    for (size_t i = 0; i < PWJ_COUNT(needs); i++)
        if (!(target->features & needs[i].feature))
            capabilities->lacks[needs[i].op] = pwj_ops[needs[i].op].operands;
    if (pwj_x86_register_bytes(target) >= 32) {
        capabilities->packs_roundings = true;
        capabilities->lacks[PWJ_OP_TO_FLOAT8_E4M3FN] = capabilities->lacks[PWJ_OP_TO_FLOAT8_E5M2] =
            0;
    }
}

const pwj_target_family pwj_x86_family = {
    .names = "x86-64, x86-64-v2, x86-64-v3, x86-64-v4",
    .execution = PWJ_EXECUTION_VECTOR,
    .find = find,
    .capabilities = find_capabilities,
    .register_bytes = pwj_x86_register_bytes,
    .step_down = step_down,
};
