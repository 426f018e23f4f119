#include "backends/compilers/llvm/machine_cache.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <string.h>

/* Only the early compiles of a sweep's phases fill more than the first, since each holds 730 kB. */
static struct {
    atomic_bool is_busy; /* never waited for, so a fork cannot leave a child stuck */
    pwj_target target;
    LLVMTargetMachineRef machine;
} cached[4];

LLVMTargetMachineRef pwj_machine_cache_take(const pwj_target *target) {
    LLVMTargetMachineRef machine = NULL;
    for (size_t i = 0; i < PWJ_COUNT(cached) && !machine; i++) {
        if (atomic_exchange(&cached[i].is_busy, true))
            continue;
        if (memcmp(&cached[i].target, target, sizeof *target) == 0) {
            machine = cached[i].machine;
            cached[i].machine = NULL;
        }
        cached[i].is_busy = false;
    }
    return machine;
}

void pwj_machine_cache_put(const pwj_target *target, LLVMTargetMachineRef machine, bool is_early) {
    LLVMTargetMachineRef unwanted = machine;
    const size_t end = is_early ? PWJ_COUNT(cached) : 1;
    for (size_t i = is_early; i < end && unwanted == machine; i++) {
        if (atomic_exchange(&cached[i].is_busy, true))
            continue;
        if (!cached[i].machine || memcmp(&cached[i].target, target, sizeof *target) != 0) {
            unwanted = cached[i].machine;
            cached[i].machine = machine;
            cached[i].target = *target;
        }
        cached[i].is_busy = false;
    }
    if (unwanted)
        LLVMDisposeTargetMachine(unwanted);
}
