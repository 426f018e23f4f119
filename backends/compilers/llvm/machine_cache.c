#include "backends/compilers/llvm/machine_cache.h"

#include <stdatomic.h>
#include <string.h>

static struct {
    atomic_flag is_busy; /* never waited for, so a fork cannot leave a child stuck */
    pwj_target target;
    LLVMTargetMachineRef machine;
} cached = {.is_busy = ATOMIC_FLAG_INIT};

LLVMTargetMachineRef pwj_machine_cache_take(const pwj_target *target) {
    if (atomic_flag_test_and_set(&cached.is_busy))
        return NULL;
    LLVMTargetMachineRef machine = NULL;
    if (memcmp(&cached.target, target, sizeof *target) == 0) {
        machine = cached.machine;
        cached.machine = NULL;
    }
    atomic_flag_clear(&cached.is_busy);
    return machine;
}

void pwj_machine_cache_put(const pwj_target *target, LLVMTargetMachineRef machine) {
    LLVMTargetMachineRef unwanted = machine;
    if (!atomic_flag_test_and_set(&cached.is_busy)) {
        unwanted = cached.machine;
        cached.machine = machine;
        cached.target = *target;
        atomic_flag_clear(&cached.is_busy);
    }
    if (unwanted)
        LLVMDisposeTargetMachine(unwanted);
}
