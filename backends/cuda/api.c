#include "backends/cuda/api.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define SYMBOL_ROW(name, symbol, parameters) {#symbol, offsetof(pwj_cuda_api, name)},
static const struct {
    const char *name;
    size_t offset;
} symbols[] = {PWJ_CUDA_FUNCTIONS(SYMBOL_ROW)};

/* The driver belongs to the process, not to a context, and is never closed. */
static pwj_cuda_api driver;
static char failure[256];

void pwj_cuda_set_error(const pwj_cuda_api *api, pwj_cu_result result, const char *action) {
    const char *name = NULL;
    const char *text = NULL;
    (void)api->error_name(result, &name);
    (void)api->error_text(result, &text);
    if (name && text)
        pwj_error_set("cannot %s: %s (%s)", action, text, name);
    else
        pwj_error_set("cannot %s: CUDA error %u", action, result);
}

static pwj_status open_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "no NVIDIA driver is installed: %s", dlerror());
    for (size_t i = 0; i < PWJ_COUNT(symbols); i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return PWJ_FAIL(PWJ_ERROR_DEVICE,
                            "the NVIDIA driver has no %s: one for CUDA 11.2 or later is needed",
                            symbols[i].name);
        memcpy((char *)&driver + symbols[i].offset, &function, sizeof function);
    }
    PWJ_TRY(pwj_cuda_check(&driver, driver.initialize(0), "start the NVIDIA driver"));
    return pwj_cuda_check(&driver, driver.driver_version(&driver.version),
                          "read the NVIDIA driver's version");
}

static void open_and_keep_failure(void) {
    if (open_driver() != PWJ_OK)
        (void)snprintf(failure, sizeof failure, "%s", pwj_error_message());
}

pwj_status pwj_cuda_api_open(const pwj_cuda_api **api) {
    static pthread_once_t opened = PTHREAD_ONCE_INIT;
    (void)pthread_once(&opened, open_and_keep_failure);
    *api = &driver;
    return failure[0] ? PWJ_FAIL(PWJ_ERROR_DEVICE, "%s", failure) : PWJ_OK;
}
