#ifndef PWJ_TESTS_BACKENDS_DEVICES_PLUGINS_FIXTURE_H
#define PWJ_TESTS_BACKENDS_DEVICES_PLUGINS_FIXTURE_H

#include "tests/backends/devices/plugins/samples/bent.h"
#include "tests/jit/fixture.h"

/* Names the bent plugin, and after it the example, in PWJIT_PLUGINS. Change it before any use. */
bent_plugin *bend(void);

/* A runner on that device, which lasts to the end of the test. */
test_runner *open_runner(const char *device);

/* Gives the runner a new context, on the same device, whose warnings `warnings` gathers. */
void reopen_with_cache(test_runner *on, const char *cache_dir);
extern char warnings[1024];

/* A copy on the runner's device of a row-major view, and back. */
pwj_view to_device(const test_runner *on, pwj_view view);
pwj_view to_host(const test_runner *on, pwj_view view);

#endif
