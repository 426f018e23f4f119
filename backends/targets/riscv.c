/* A target's `features` is the length of register that its code counts on, in bytes. */
#include "backends/targets/riscv.h"

#include "backends/targets/block.h"
#include "backends/targets/vector.h"

#include <string.h>

enum { SHORTEST_REGISTER = 16, LONGEST_REGISTER_USED = PWJ_MAX_LANES };

pwj_target pwj_riscv_target(unsigned register_bytes) {
    return (pwj_target){.name = "riscv64",
                        .architecture = PWJ_ARCHITECTURE_RISCV64,
                        .features = register_bytes < LONGEST_REGISTER_USED ? register_bytes
                                                                           : LONGEST_REGISTER_USED};
}

static bool find(const char *name, pwj_target *target) {
    *target = pwj_riscv_target(SHORTEST_REGISTER);
    return strcmp(name, target->name) == 0;
}

/* Narrow floats are in extensions that V does not bring, and LLVM would saturate by instructions
 * that backends/compilers/llvm/targets/riscv.c avoids. */
static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    (void)target;
    *capabilities = pwj_cpu_capabilities();
    capabilities->lacks[PWJ_OP_SATURATE] = PWJ_MACHINE_SET;
    capabilities->lacks[PWJ_OP_FROM_FLOAT16] = PWJ_MACHINE_SET;
    capabilities->lacks[PWJ_OP_TO_FLOAT16] = PWJ_MACHINE_SET;
    capabilities->lacks[PWJ_OP_TO_BFLOAT16] = PWJ_MACHINE_SET;
}

static unsigned register_bytes(const pwj_target *target) {
    return (unsigned)target->features;
}

static bool step_down(pwj_target *target) {
    const bool was_longer = target->features > SHORTEST_REGISTER;
    target->features = SHORTEST_REGISTER;
    return was_longer;
}

const pwj_target_family pwj_riscv_family = {
    .names = "riscv64",
    .execution = PWJ_EXECUTION_VECTOR,
    .find = find,
    .capabilities = find_capabilities,
    .register_bytes = register_bytes,
    .step_down = step_down,
};
