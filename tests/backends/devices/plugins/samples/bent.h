/* A plugin that starts as the example under the name "bent". A test opens it before pwjit does, and
 * changes what it likes. */
#ifndef PWJ_TESTS_BACKENDS_DEVICES_PLUGINS_SAMPLES_BENT_H
#define PWJ_TESTS_BACKENDS_DEVICES_PLUGINS_SAMPLES_BENT_H

#include <pwjit/plugin.h>

typedef struct bent_plugin {
    pwj_driver driver;
    void *from_a_later_version[2];
    pwj_driver example;
    pwj_device_traits traits; /* of each device, but for the flag's address */
    pwj_grid latest_grid;     /* whose pointers dangle */
    char latest_name[64];
} bent_plugin;

#endif
