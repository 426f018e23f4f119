#include "backends/targets/vector.h"

#include "base/memory.h"

/* About what a test, a jump and its share of mispredictions cost. */
enum { BRANCH_COST = 24 };

pwj_capabilities pwj_cpu_capabilities(void) {
    static const pwj_op lacking[] = {
        PWJ_OP_FAST_RSQRT, PWJ_OP_FAST_EXP2, PWJ_OP_FAST_LOG2,
        PWJ_OP_FAST_SIN,   PWJ_OP_FAST_COS,  PWJ_OP_FAST_TANH,
    };
    pwj_capabilities capabilities = {.lacks = {PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)},
                                     .branch_cost = BRANCH_COST,
                                     .inverted_divisors = PWJ_INTEGER_SET};
    for (size_t i = 0; i < PWJ_COUNT(lacking); i++)
        capabilities.lacks[lacking[i]] = pwj_ops[lacking[i]].operands;
    return capabilities;
}
