/* RISC-V targets: RV64GC with the V extension. Code for one length of register runs on any longer.
 */
#ifndef PWJ_BACKENDS_TARGETS_RISCV_H
#define PWJ_BACKENDS_TARGETS_RISCV_H

#include "backends/targets/target.h"

/* For a processor whose vector registers are that long: 16 bytes for the target of that name. */
pwj_target pwj_riscv_target(unsigned register_bytes);

extern const pwj_target_family pwj_riscv_family;

#endif
