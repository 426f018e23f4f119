#include "backends/target.h"

#include "backends/cpu/processor.h"
#include "backends/cpu/x86.h"
#include "backends/cuda/capabilities.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool find_x86_level(const char *name, pwj_target *target) {
    for (uint64_t features = 0; features < 2 * (uint64_t)PWJ_X86_V4; features = 2 * features + 1) {
        *target = pwj_x86_target(features);
        if (strcmp(name, target->name) == 0)
            return true;
    }
    return false;
}

static bool find_nvidia_generation(const char *name, pwj_target *target) {
    if (strncmp(name, "sm_", 3) != 0)
        return false;
    const unsigned long generation = strtoul(name + 3, NULL, 10);
    if (generation < 10 || generation > 999)
        return false;
    *target =
        (pwj_target){.architecture = PWJ_ARCHITECTURE_NVPTX, .generation = (uint32_t)generation};
    (void)snprintf(target->name, sizeof target->name, "sm_%lu", generation);
    return strcmp(name, target->name) == 0;
}

pwj_status pwj_target_from_name(const char *name, pwj_target *target) {
    if (strcmp(name, "host") == 0) {
        *target = pwj_processor_target();
        return PWJ_OK;
    }
    if (find_x86_level(name, target) || find_nvidia_generation(name, target))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                    "unknown target '%s'; the targets are host, x86-64, x86-64-v2, x86-64-v3, "
                    "x86-64-v4 and sm_NN, such as sm_90",
                    name);
}

pwj_execution pwj_target_execution(const pwj_target *target) {
    return target->architecture == PWJ_ARCHITECTURE_NVPTX ? PWJ_EXECUTION_SIMT
                                                          : PWJ_EXECUTION_VECTOR;
}

void pwj_target_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    switch ((pwj_architecture)target->architecture) {
    case PWJ_ARCHITECTURE_X86_64:
        pwj_x86_capabilities(target, capabilities);
        break;
    case PWJ_ARCHITECTURE_NVPTX:
        pwj_cuda_capabilities(target, capabilities);
        break;
    case PWJ_ARCHITECTURE_UNSUPPORTED:
        *capabilities = (pwj_capabilities){0};
        break;
    }
}
