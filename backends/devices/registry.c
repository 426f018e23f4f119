#include "backends/devices/registry.h"

#include "backends/devices/plugins.h"

#define VENDOR_ROW(kind, name) [kind] = &pwj_##name##_vendor,
static const pwj_vendor *const built_in[PWJ_FIRST_PLUGIN_KIND] = {PWJ_BUILT_IN_KINDS(VENDOR_ROW)};

const pwj_vendor *pwj_vendor_of(pwj_device_kind kind) {
    if ((uint32_t)kind < PWJ_FIRST_PLUGIN_KIND)
        return built_in[kind];
    const pwj_plugin_entry *plugin = pwj_plugin_of(kind);
    return plugin && plugin->vendor.driver ? &plugin->vendor : NULL;
}
