#include "backends/targets/amd.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A wave jumps over an arm only if none of its hundreds of lanes needs it, which is seldom. */
enum { BRANCH_COST = 48 };

static bool is_generic(const char *version) {
    const size_t length = strspn(version, "0123456789-");
    return length >= 2 && version[length - 1] == '-' && strcmp(version + length, "generic") == 0;
}

/* Which of these names exist is for the compiler to say. */
static bool find(const char *name, pwj_target *target) {
    if (strncmp(name, "gfx", 3) != 0)
        return false;
    *target = (pwj_target){.architecture = PWJ_ARCHITECTURE_AMDGPU};
    const unsigned long generation = strtoul(name + 3, NULL, 16);
    if (is_generic(name + 3)) {
        (void)snprintf(target->name, sizeof target->name, "%s", name);
    } else if (generation >= 0x100 && generation <= 0xffff) {
        target->generation = (uint32_t)generation;
        (void)snprintf(target->name, sizeof target->name, "gfx%lx", generation);
    }
    return strcmp(name, target->name) == 0;
}

/* The hardware's sine is accurate only for small angles. */
static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    static const pwj_op expanded[] = {
        PWJ_OP_SATURATE, PWJ_OP_TO_BFLOAT16, PWJ_OP_FAST_RSQRT,
        PWJ_OP_FAST_SIN, PWJ_OP_FAST_COS,    PWJ_OP_FAST_TANH,
    };
    (void)target;
    *capabilities =
        (pwj_capabilities){.lacks = {PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)},
                           .branch_cost = BRANCH_COST,
                           .inverted_divisors = PWJ_SET(PWJ_INT32) | PWJ_SET(PWJ_UINT32) |
                                                PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64)};
    for (size_t i = 0; i < PWJ_COUNT(expanded); i++)
        capabilities->lacks[expanded[i]] = PWJ_MACHINE_SET;
}

const pwj_target_family pwj_hip_family = {
    .names = "gfxNNN",
    .execution = PWJ_EXECUTION_SIMT,
    .find = find,
    .capabilities = find_capabilities,
};
