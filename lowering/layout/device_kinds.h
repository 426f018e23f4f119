/* The kinds of device and their names, which belong to the process as the drivers themselves do. */
#ifndef PWJ_LOWERING_LAYOUT_DEVICE_KINDS_H
#define PWJ_LOWERING_LAYOUT_DEVICE_KINDS_H

#include <pwjit/pwjit.h>

/* X(kind, name). The folder backends/devices/name defines `pwj_name_vendor`. */
/* clang-format off */
#define PWJ_BUILT_IN_KINDS(X) \
    X(PWJ_DEVICE_CPU, cpu) \
    X(PWJ_DEVICE_CUDA, cuda) \
    X(PWJ_DEVICE_HIP, hip) \
    X(PWJ_DEVICE_OPENCL, opencl)
/* clang-format on */

enum {
    PWJ_FIRST_PLUGIN_KIND = PWJ_DEVICE_OPENCL + 1,
    PWJ_MAX_PLUGINS = 8,
    PWJ_DEVICE_KIND_COUNT = PWJ_FIRST_PLUGIN_KIND + PWJ_MAX_PLUGINS,
    PWJ_MAX_DEVICES_OF_A_KIND = 256,
};

/* Whether a machine could have such a device. */
static inline bool pwj_device_is_valid(pwj_device device) {
    return (uint32_t)device.kind < PWJ_DEVICE_KIND_COUNT &&
           (uint32_t)device.index < (device.kind == PWJ_DEVICE_CPU ? 1 : PWJ_MAX_DEVICES_OF_A_KIND);
}

/* NULL if there is no such kind. */
const char *pwj_device_kind_name(pwj_device_kind kind);

/* Names a plugin's kind. The name is kept. */
void pwj_name_device_kind(pwj_device_kind kind, const char *name);

#endif
