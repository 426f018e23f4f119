/* SPIR-V for OpenCL: one target, whatever the device. */
#ifndef PWJ_BACKENDS_TARGETS_SPIRV_H
#define PWJ_BACKENDS_TARGETS_SPIRV_H

#include "backends/targets/target.h"

#define PWJ_SPIRV_TARGET "spirv64"

enum { PWJ_SPIRV_MAX_PARAMETERS = 255 }; /* of a function, as far as every driver allows */

extern const pwj_target_family pwj_opencl_family;

#endif
