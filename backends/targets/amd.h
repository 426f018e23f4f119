/* AMD's processors, and what they can do. */
#ifndef PWJ_BACKENDS_TARGETS_AMD_H
#define PWJ_BACKENDS_TARGETS_AMD_H

#include "backends/targets/target.h"

/* A target's generation is the digits of its name, read as hexadecimal: 0x90a for gfx90a. */
extern const pwj_target_family pwj_hip_family;

#endif
