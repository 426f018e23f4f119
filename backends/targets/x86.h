/* x86-64 targets: the levels of the psABI, and a few extensions that help pointwise code. */
#ifndef PWJ_BACKENDS_TARGETS_X86_H
#define PWJ_BACKENDS_TARGETS_X86_H

#include "backends/targets/target.h"

/* A target's features. One with a level has those below it too. */
enum {
    PWJ_X86_V2 = 1 << 0, /* SSE4.2 */
    PWJ_X86_V3 = 1 << 1, /* AVX2, FMA and F16C */
    PWJ_X86_V4 = 1 << 2, /* AVX-512 */
    PWJ_X86_VBMI = 1 << 3,
    PWJ_X86_VPOPCNTDQ = 1 << 4,
    /* A gather beats separate loads: from Intel's Golden Cove on. AMD's cores run it as microcode,
     * and the fix for Downfall makes it several times slower on earlier Intel ones. */
    PWJ_X86_QUICK_GATHER = 1 << 5,
};

/* The target is named after its level. */
pwj_target pwj_x86_target(uint64_t features);

unsigned pwj_x86_register_bytes(const pwj_target *target);

extern const pwj_target_family pwj_x86_family;

#endif
