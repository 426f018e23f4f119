#include "backends/compilers/llvm/machine_cache.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <string.h>

/* One for each of the compiles that commonly run at once. */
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

void pwj_machine_cache_put(const pwj_target *target, LLVMTargetMachineRef machine) {
    LLVMTargetMachineRef unwanted = machine;
    for (size_t i = 0; i < PWJ_COUNT(cached) && unwanted == machine; i++) {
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
