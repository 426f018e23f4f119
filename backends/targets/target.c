#include "backends/targets/target.h"

#include "backends/targets/aarch64.h"
#include "backends/targets/amd.h"
#include "backends/targets/nvidia.h"
#include "backends/targets/portable.h"
#include "backends/targets/processor.h"
#include "backends/targets/riscv.h"
#include "backends/targets/spirv.h"
#include "backends/targets/x86.h"
#include "lowering/plan/simt/teams.h"

#include <pwjit/plugin.h>

#include <stdio.h>
#include <string.h>

static void assume_everything(const pwj_target *target, pwj_capabilities *capabilities) {
    (void)target;
    *capabilities = (pwj_capabilities){0};
}

static const pwj_target_family unsupported = {.execution = PWJ_EXECUTION_VECTOR,
                                              .capabilities = assume_everything};

static const pwj_target_family *const families[PWJ_ARCHITECTURE_COUNT] = {
    [PWJ_ARCHITECTURE_X86_64] = &pwj_x86_family,
    [PWJ_ARCHITECTURE_AARCH64] = &pwj_aarch64_family,
    [PWJ_ARCHITECTURE_RISCV64] = &pwj_riscv_family,
    [PWJ_ARCHITECTURE_NVPTX] = &pwj_cuda_family,
    [PWJ_ARCHITECTURE_AMDGPU] = &pwj_hip_family,
    [PWJ_ARCHITECTURE_SPIRV] = &pwj_opencl_family,

    [PWJ_ARCHITECTURE_PORTABLE] = &pwj_portable_family,
    [PWJ_ARCHITECTURE_UNSUPPORTED] = &unsupported,
};

pwj_status pwj_target_from_name(const char *name, pwj_target *target) {
    if (strcmp(name, "host") == 0) {
        *target = pwj_processor_target();
        return PWJ_OK;
    }
    char names[256] = "host";
    for (size_t i = 0; i < PWJ_ARCHITECTURE_COUNT; i++) {
        if (!families[i] || !families[i]->find)
            continue;
        if (families[i]->find(name, target))
            return PWJ_OK;
        const size_t length = strlen(names);
        (void)snprintf(names + length, sizeof names - length, ", %s", families[i]->names);
    }
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "unknown target '%s'; the targets are %s", name, names);
}

pwj_execution pwj_target_execution(const pwj_target *target) {
    return families[target->architecture]->execution;
}

/* A portable kernel has no barrier. */
pwj_loop_style pwj_target_loop_style(const pwj_target *target) {
    if (pwj_target_execution(target) == PWJ_EXECUTION_VECTOR)
        return PWJ_LOOPS_VECTOR;
    return target->architecture == PWJ_ARCHITECTURE_PORTABLE ? PWJ_LOOPS_SIMT_UNTILED
                                                             : PWJ_LOOPS_SIMT;
}

pwj_hardware pwj_target_hardware(const pwj_target *target, const pwj_device_traits *traits) {
    enum { TYPICAL_CORES = 8, TYPICAL_MULTIPROCESSORS = 128 };
    const pwj_loop_style style = pwj_target_loop_style(target);
    const bool has_teams =
        target->architecture == PWJ_ARCHITECTURE_NVPTX &&
        (!traits || !traits->max_threads || traits->max_threads >= PWJ_MOST_ROW_THREADS);
    const uint32_t typical = style == PWJ_LOOPS_VECTOR ? TYPICAL_CORES : TYPICAL_MULTIPROCESSORS;
    return (pwj_hardware){(uint8_t)style,
                          traits && traits->processors ? traits->processors : typical,
                          has_teams ? PWJ_MOST_ROW_THREADS : 1,
                          has_teams && pwj_cuda_has_clusters(target) ? PWJ_MOST_CLUSTER_BLOCKS : 0};
}

void pwj_target_capabilities(const pwj_target *target, pwj_capabilities *capabilities) {
    families[target->architecture]->capabilities(target, capabilities);
}

unsigned pwj_target_register_bytes(const pwj_target *target) {
    return families[target->architecture]->register_bytes(target);
}

bool pwj_target_step_down(pwj_target *target) {
    const pwj_target_family *family = families[target->architecture];
    return family->step_down && family->step_down(target);
}
