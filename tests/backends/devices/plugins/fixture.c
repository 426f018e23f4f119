#include "tests/backends/devices/plugins/fixture.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

char warnings[1024];

bent_plugin *bend(void) {
    setenv("PWJIT_PLUGINS", BENT_PLUGIN ":" SIM_PLUGIN, true);
    void *library = dlopen(BENT_PLUGIN, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    return dlsym(library, "pwj_plugin");
}

static void gather(void *user, pwj_log_level level, const char *line) {
    (void)user;
    const size_t used = strlen(warnings);
    if (level == PWJ_LOG_WARNING)
        snprintf(warnings + used, sizeof warnings - used, "%s\n", line);
}

void reopen_with_cache(test_runner *on, const char *cache_dir) {
    reopen(on, (pwj_context_options){.cache_dir = cache_dir, .log = {gather, NULL}});
}

test_runner *open_runner(const char *device) {
    static test_runner on;
    setenv("PWJIT_PLUGINS", SIM_PLUGIN, false);
    test_runner_open(&on, TEST_ON_CPU);
    reopen_with_cache(&on, "");
    ASSERT_OK(pwj_device_find(on.context, device, &on.device));
    on.exact_length = true;
    return &on;
}

static size_t bytes_of(pwj_view view) {
    return (size_t)test_element_count(&view) * pwj_dtype_size(view.dtype);
}

pwj_view to_device(const test_runner *on, pwj_view view) {
    const void *host = view.data;
    view.device = on->device;
    ASSERT_OK(pwj_device_allocate(on->context, on->device, bytes_of(view), &view.data));
    ASSERT_OK(pwj_device_copy(on->context, on->device, view.data, host, bytes_of(view), NULL));
    return view;
}

pwj_view to_host(const test_runner *on, pwj_view view) {
    const pwj_view host = test_tensor(view.dtype, view.rank, view.shape);
    ASSERT_OK(pwj_device_copy(on->context, on->device, host.data, view.data, bytes_of(view), NULL));
    pwj_device_release(on->context, on->device, view.data);
    return host;
}
