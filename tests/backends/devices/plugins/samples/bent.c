/* The example's table gives up its symbol to one that can be written. */
#define pwj_plugin example_driver
#include "examples/plugin/sim.c" /* NOLINT(bugprone-suspicious-include) */
#undef pwj_plugin

#include "tests/backends/devices/plugins/samples/bent.h"

PWJ_API bent_plugin pwj_plugin;

static pwj_status open_bent(const pwj_opening *opening, void **device,
                            const pwj_device_traits **traits) {
    const pwj_status status = open_device(opening, device, traits);
    if (status != PWJ_OK)
        return status;
    sim *s = *device;
    s->traits = pwj_plugin.traits;
    return PWJ_OK;
}

static pwj_status launch_and_note(void *device, void *kernel, const pwj_grid *grid, void *stream) {
    pwj_plugin.latest_grid = *grid;
    (void)snprintf(pwj_plugin.latest_name, sizeof pwj_plugin.latest_name, "%s", grid->name);
    return launch(device, kernel, grid, stream);
}

__attribute__((constructor)) static void start_as_the_example(void) {
    void *device = NULL;
    const pwj_device_traits *traits = NULL;
    if (open_device(NULL, &device, &traits) != PWJ_OK || !traits)
        abort();
    pwj_plugin.traits = *traits;
    close_device(device);
    pwj_plugin.driver = pwj_plugin.example = example_driver;
    pwj_plugin.driver.name = "bent";
    pwj_plugin.driver.open = open_bent;
    pwj_plugin.driver.launch = launch_and_note;
}
