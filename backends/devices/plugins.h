/* The plugins that PWJIT_PLUGINS names. They are loaded when the process first asks about one. */
#ifndef PWJ_BACKENDS_DEVICES_PLUGINS_H
#define PWJ_BACKENDS_DEVICES_PLUGINS_H

#include "backends/devices/device.h"

/* One entry of the variable. */
typedef struct pwj_plugin_entry {
    pwj_vendor vendor; /* whose driver is NULL if the plugin cannot be used */
    char file[64];     /* without its folder */
    char failure[512];
    pwj_driver driver; /* the plugin's, as this version lays it out */
} pwj_plugin_entry;

/* NULL if no entry has that kind. */
const pwj_plugin_entry *pwj_plugin_of(pwj_device_kind kind);

#endif
