#include "backends/devices/opencl/api.h"

#include "backends/devices/vendor_library.h"
#include "base/memory.h"

#include <dlfcn.h>

#define SYMBOL_ROW(name, symbol, result, parameters) {#symbol, offsetof(pwj_opencl_api, name)},
static const pwj_symbol symbols[] = {PWJ_OPENCL_FUNCTIONS(SYMBOL_ROW)};

static pwj_opencl_api loader;

static pwj_status open_loader(void) {
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "OpenCL is not installed: %s", dlerror());
    const char *missing = pwj_bind_symbols(library, symbols, PWJ_COUNT(symbols), &loader);
    if (missing)
        return PWJ_FAIL(PWJ_ERROR_DEVICE,
                        "libOpenCL has no %s: one for OpenCL 2.1 or later is needed", missing);
    return PWJ_OK;
}

pwj_status pwj_opencl_api_open(const pwj_opencl_api **api) {
    static pwj_first_use use = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    *api = &loader;
    return pwj_start_once(&use, open_loader);
}
