#include "backends/devices/cuda/api.h"

#include "backends/devices/vendor_library.h"
#include "base/memory.h"

#include <dlfcn.h>

enum { FIRST_TO_CAPTURE_EARLY_STARTS = 12030 };

#define SYMBOL_ROW(name, symbol, parameters) {#symbol, offsetof(pwj_cuda_api, name)},
static const pwj_symbol symbols[] = {PWJ_CUDA_FUNCTIONS(SYMBOL_ROW)};

static pwj_cuda_api driver = {.kind = "cuda", .launch_list_end = PWJ_CU_LAUNCH_PARAM_END_AS_INT};

void pwj_cuda_set_error(const pwj_cuda_api *api, pwj_cu_result result, const char *action) {
    const char *name = NULL;
    const char *text = NULL;
    (void)api->error_name(result, &name);
    (void)api->error_text(result, &text);
    if (name && text)
        pwj_error_set("cannot %s: %s (%s)", action, text, name);
    else
        pwj_error_set("cannot %s: %s error %u", action, api->kind, result);
}

static pwj_status open_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "no NVIDIA driver is installed: %s", dlerror());
    const char *missing = pwj_bind_symbols(library, symbols, PWJ_COUNT(symbols), &driver);
    if (missing)
        return PWJ_FAIL(PWJ_ERROR_DEVICE,
                        "the NVIDIA driver has no %s: one for CUDA 11.2 or later is needed",
                        missing);
    PWJ_TRY(pwj_cuda_check(&driver, driver.initialize(0), "start the NVIDIA driver"));
    PWJ_TRY(pwj_cuda_check(&driver, driver.driver_version(&driver.version),
                           "read the NVIDIA driver's version"));
    static const pwj_symbol optional = {"cuLaunchKernelEx",
                                        offsetof(pwj_cuda_api, launch_configured)};
    if (driver.version >= FIRST_TO_CAPTURE_EARLY_STARTS)
        (void)pwj_bind_symbols(library, &optional, 1, &driver);
    return PWJ_OK;
}

pwj_status pwj_cuda_api_open(const pwj_cuda_api **api) {
    static pwj_first_use use = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    *api = &driver;
    return pwj_start_once(&use, open_driver);
}
