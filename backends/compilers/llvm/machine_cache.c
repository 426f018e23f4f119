#include "backends/compilers/llvm/machine_cache.h"

#include <stdatomic.h>
#include <string.h>

static struct {
    atomic_flag is_busy; /* never waited for, so a fork cannot leave a child stuck */
    pwj_target target;
    LLVMTargetMachineRef machine;
} spare = {.is_busy = ATOMIC_FLAG_INIT};

LLVMTargetMachineRef pwj_machine_cache_take(const pwj_target *target) {
    if (atomic_flag_test_and_set(&spare.is_busy))
        return NULL;
    LLVMTargetMachineRef machine = NULL;
    if (memcmp(&spare.target, target, sizeof *target) == 0) {
        machine = spare.machine;
        spare.machine = NULL;
    }
    atomic_flag_clear(&spare.is_busy);
    return machine;
}

void pwj_machine_cache_put(const pwj_target *target, LLVMTargetMachineRef machine) {
    LLVMTargetMachineRef unwanted = machine;
    if (!atomic_flag_test_and_set(&spare.is_busy)) {
        unwanted = spare.machine;
        spare.machine = machine;
        spare.target = *target;
        atomic_flag_clear(&spare.is_busy);
    }
    if (unwanted)
        LLVMDisposeTargetMachine(unwanted);
}
