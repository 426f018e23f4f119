/* Creating a target machine takes a tenth of a small compile, so the latest few are kept. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_MACHINE_CACHE_H
#define PWJ_BACKENDS_COMPILERS_LLVM_MACHINE_CACHE_H

#include "backends/targets/target.h"

#include <llvm-c/TargetMachine.h>

/* Returns NULL if no machine for that target is free. */
LLVMTargetMachineRef pwj_machine_cache_take(const pwj_target *target);

/* Takes over the machine, whether to keep it or to dispose of it. */
void pwj_machine_cache_put(const pwj_target *target, LLVMTargetMachineRef machine, bool is_early);

#endif
