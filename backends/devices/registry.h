/* The kinds of device that the process has: the built-in ones, then those of PWJIT_PLUGINS. */
#ifndef PWJ_BACKENDS_DEVICES_REGISTRY_H
#define PWJ_BACKENDS_DEVICES_REGISTRY_H

#include "backends/devices/device.h"
#include "lowering/layout/device_kinds.h"

#define PWJ_DECLARE_VENDOR(kind, name) extern const pwj_vendor pwj_##name##_vendor;
PWJ_BUILT_IN_KINDS(PWJ_DECLARE_VENDOR)

/* NULL if there is no such kind. */
const pwj_vendor *pwj_vendor_of(pwj_device_kind kind);

#endif
