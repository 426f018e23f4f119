#include "backends/targets/aarch64.h"

#include "backends/targets/vector.h"

#include <string.h>

pwj_target pwj_aarch64_target(uint64_t features) {
    return (pwj_target){
        .name = "aarch64", .architecture = PWJ_ARCHITECTURE_AARCH64, .features = features};
}

static bool find(const char *name, pwj_target *target) {
    *target = pwj_aarch64_target(0);
    return strcmp(name, target->name) == 0;
}

static void find_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    *capabilities = pwj_cpu_capabilities();
    if (!(target->features & PWJ_AARCH64_BF16))
        capabilities->lacks[PWJ_OP_TO_BFLOAT16] = PWJ_MACHINE_SET;
}

static unsigned register_bytes(const pwj_target *target) {
    (void)target;
    return 16;
}

static bool step_down(pwj_target *target) {
    const bool had_features = target->features != 0;
    target->features = 0;
    return had_features;
}

const pwj_target_family pwj_aarch64_family = {
    .names = "aarch64",
    .execution = PWJ_EXECUTION_VECTOR,
    .find = find,
    .capabilities = find_capabilities,
    .register_bytes = register_bytes,
    .step_down = step_down,
};
