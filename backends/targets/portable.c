#include "backends/targets/portable.h"

#include <string.h>

/* As for the GPUs that we know. */
enum { BRANCH_COST = 48 };

static bool find(const char *name, pwj_target *target) {
    *target = (pwj_target){.name = PWJ_PORTABLE_TARGET, .architecture = PWJ_ARCHITECTURE_PORTABLE};
    return strcmp(name, target->name) == 0;
}

/* Whatever a toolchain is likely to lack, or to get wrong, is expanded. */
static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    (void)target;
    *capabilities = (pwj_capabilities){.lacks = {[PWJ_OP_MINIMUM] = PWJ_FLOAT_SET,
                                                 [PWJ_OP_MAXIMUM] = PWJ_FLOAT_SET,
                                                 [PWJ_OP_MUL_HIGH] = PWJ_SET(PWJ_UINT64),
                                                 [PWJ_OP_SATURATE] = PWJ_FLOAT_SET,
                                                 PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)},
                                       .branch_cost = BRANCH_COST};
    for (pwj_op op = PWJ_OP_FAST_RSQRT; op <= PWJ_OP_FAST_TANH; op++)
        capabilities->lacks[op] = PWJ_MACHINE_SET;
}

const pwj_target_family pwj_portable_family = {
    .names = PWJ_PORTABLE_TARGET,
    .execution = PWJ_EXECUTION_SIMT,
    .find = find,
    .capabilities = find_capabilities,
};
