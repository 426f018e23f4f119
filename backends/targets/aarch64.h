/* AArch64 targets: Armv8.0 with NEON, and the one extension that helps pointwise code. */
#ifndef PWJ_BACKENDS_TARGETS_AARCH64_H
#define PWJ_BACKENDS_TARGETS_AARCH64_H

#include "backends/targets/target.h"

/* A target's features. */
enum { PWJ_AARCH64_BF16 = 1 << 0 };

pwj_target pwj_aarch64_target(uint64_t features);

extern const pwj_target_family pwj_aarch64_family;

#endif
