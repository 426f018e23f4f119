/* AMD's processors, and what they can do. */
#ifndef PWJ_BACKENDS_TARGETS_AMD_H
#define PWJ_BACKENDS_TARGETS_AMD_H

#include "backends/targets/target.h"

/* A target's generation is the digits of its name, read as hexadecimal: 0x90a for gfx90a. A
 * generic target, such as gfx10-3-generic, has this in its place. */
enum { PWJ_HIP_GENERIC = 0 };

extern const pwj_target_family pwj_hip_family;

#endif
