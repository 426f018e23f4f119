#include "backends/targets/spirv.h"

#include "base/memory.h"

#include <string.h>

/* Most of these devices are GPUs, which seldom get to jump over an arm. */
enum { BRANCH_COST = 48 };

static bool find(const char *name, pwj_target *target) {
    *target = (pwj_target){.name = PWJ_SPIRV_TARGET, .architecture = PWJ_ARCHITECTURE_SPIRV};
    return strcmp(name, target->name) == 0;
}

/* Only what every device has and OpenCL defines exactly is used. Its minimum and maximum lose NaN,
 * float16 is an extension, and the errors of its native_ functions have no bound. */
static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    static const pwj_op expanded[] = {
        PWJ_OP_SATURATE,   PWJ_OP_FROM_FLOAT16, PWJ_OP_TO_FLOAT16, PWJ_OP_TO_BFLOAT16,
        PWJ_OP_FAST_RSQRT, PWJ_OP_FAST_EXP2,    PWJ_OP_FAST_LOG2,  PWJ_OP_FAST_SIN,
        PWJ_OP_FAST_COS,   PWJ_OP_FAST_TANH,
    };
    (void)target;
    *capabilities = (pwj_capabilities){.lacks = {PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)},
                                       .branch_cost = BRANCH_COST};
    for (size_t i = 0; i < PWJ_COUNT(expanded); i++)
        capabilities->lacks[expanded[i]] = PWJ_MACHINE_SET;
    capabilities->lacks[PWJ_OP_MINIMUM] = PWJ_FLOAT_SET;
    capabilities->lacks[PWJ_OP_MAXIMUM] = PWJ_FLOAT_SET;
}

const pwj_target_family pwj_opencl_family = {
    .names = PWJ_SPIRV_TARGET,
    .execution = PWJ_EXECUTION_SIMT,
    .find = find,
    .capabilities = find_capabilities,
};
