/* The target of a device that brings a code generator of its own; see pwj_device_traits. */
#ifndef PWJ_BACKENDS_TARGETS_PORTABLE_H
#define PWJ_BACKENDS_TARGETS_PORTABLE_H

#include "backends/targets/target.h"

#define PWJ_PORTABLE_TARGET "portable"

extern const pwj_target_family pwj_portable_family;

#endif
