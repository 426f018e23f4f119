#include "backends/devices/hip/api.h"

#include "backends/devices/vendor_library.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

/* From this version on, kinds of memory have CUDA's numbers. */
enum { ROCM_6 = 60000000 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define MEMBER(name, symbol, result, parameters) result(*name) parameters;
static struct own_functions {
    PWJ_HIP_FUNCTIONS(MEMBER)
} hip;

/* ---- Contexts: HIP has only a thread's current device, which a handle here counts from 1 ----- */

static _Thread_local int device_before_push; /* we never push twice */

static pwj_cu_result retain_context(pwj_cu_context *context, pwj_cu_device device) {
    *context = (pwj_cu_context)((uintptr_t)device + 1);
    return PWJ_CUDA_SUCCESS;
}

static pwj_cu_result release_context(pwj_cu_device device) {
    (void)device;
    return PWJ_CUDA_SUCCESS;
}

static pwj_cu_result current_context(pwj_cu_context *context) {
    int index = 0;
    const pwj_cu_result result = hip.current_device(&index);
    return result == PWJ_CUDA_SUCCESS ? retain_context(context, index) : result;
}

static pwj_cu_result push_context(pwj_cu_context context) {
    const pwj_cu_result result = hip.current_device(&device_before_push);
    return result == PWJ_CUDA_SUCCESS ? hip.choose_device((int)((uintptr_t)context - 1)) : result;
}

static pwj_cu_result pop_context(pwj_cu_context *context) {
    *context = NULL;
    return hip.choose_device(device_before_push);
}

/* ---- Errors: HIP keeps a thread's last, where the host would take one of ours for its own ---- */

static pwj_cu_result error_name(pwj_cu_result error, const char **name) {
    (void)hip.take_last_error();
    *name = hip.error_name(error);
    return PWJ_CUDA_SUCCESS;
}

static pwj_cu_result error_text(pwj_cu_result error, const char **text) {
    *text = hip.error_text(error);
    return PWJ_CUDA_SUCCESS;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Asking about memory that HIP does not know is an error. */
static pwj_cu_result pointer_attributes(unsigned count, pwj_cu_enum *attributes, void **values,
                                        pwj_cu_address address) {
    const pwj_cu_result result =
        hip.pointer_attributes(count, attributes, values, (void *)(uintptr_t)address);
    if (result != PWJ_CUDA_SUCCESS)
        (void)hip.take_last_error();
    return result;
}

static pwj_cu_result copy(pwj_cu_address destination, pwj_cu_address source, size_t bytes,
                          pwj_cu_stream stream) {
    return hip.copy((void *)(uintptr_t)destination, (const void *)(uintptr_t)source, bytes,
                    PWJ_HIP_ANY_DIRECTION, stream);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static pwj_cuda_api runtime = {
    .kind = "hip",
    .launch_list_end = PWJ_HIP_LAUNCH_PARAM_END,
    .borrows_images = true,
    .error_name = error_name,
    .error_text = error_text,
    .retain_context = retain_context,
    .release_context = release_context,
    .current_context = current_context,
    .push_context = push_context,
    .pop_context = pop_context,
    .pointer_attributes = pointer_attributes,
    .copy = copy,
};

/* The mutex guards the two variables after it, and the tables until a copy is kept. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct link_map *systems_copy; /* if we loaded it */
static bool is_kept;

/* PyTorch's copy of HIP has no version in its file's name, and is preferred to any other. */
static int note_hosts_copy(struct dl_phdr_info *library, size_t size, void *path) {
    (void)size;
    const char *file = basename(library->dlpi_name);
    if (strncmp(file, "libamdhip64", strlen("libamdhip64")) != 0 ||
        (systems_copy && systems_copy->l_addr == library->dlpi_addr))
        return false;
    (void)snprintf(path, PATH_MAX, "%s", library->dlpi_name);
    return strcmp(file, "libamdhip64.so") == 0;
}

/* PyTorch brings a HIP of its own, and its memory and streams mean nothing to another. So one that
 * the host has loaded comes first. It is found by its path, since two copies may share a soname. */
static void *find_library(void) {
    static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6",
                                        "/opt/rocm/lib/libamdhip64.so"};
    char path[PATH_MAX] = "";
    (void)dl_iterate_phdr(note_hosts_copy, path);
    if (path[0])
        return dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    void *library = NULL;
    for (size_t i = 0; i < PWJ_COUNT(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    if (library)
        (void)dlinfo(library, RTLD_DI_LINKMAP, (void *)&systems_copy);
    return library;
}

#define EQUIVALENT_ROW(name, symbol) {#symbol, offsetof(pwj_cuda_api, name)},
#define OWN_ROW(name, symbol, result, parameters) {#symbol, offsetof(struct own_functions, name)},

static pwj_status open_runtime(void) {
    static const pwj_symbol equivalents[] = {PWJ_HIP_EQUIVALENTS(EQUIVALENT_ROW)};
    static const pwj_symbol own[] = {PWJ_HIP_FUNCTIONS(OWN_ROW)};
    void *library = find_library();
    if (!library)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "ROCm 6 or later is not installed: %s", dlerror());
    const char *missing = pwj_bind_symbols(library, equivalents, PWJ_COUNT(equivalents), &runtime);
    missing = missing ? missing : pwj_bind_symbols(library, own, PWJ_COUNT(own), &hip);
    if (missing)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "HIP has no %s: ROCm 6 or later is needed", missing);
    PWJ_TRY(pwj_cuda_check(&runtime, runtime.initialize(0), "start HIP"));
    PWJ_TRY(
        pwj_cuda_check(&runtime, runtime.driver_version(&runtime.version), "read HIP's version"));
    if (runtime.version < ROCM_6)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "HIP is from ROCm %d, and ROCm 6 or later is needed",
                        runtime.version / (ROCM_6 / 6));
    return PWJ_OK;
}

pwj_status pwj_hip_api_lock(const pwj_cuda_api **api) {
    *api = &runtime;
    pthread_mutex_lock(&mutex);
    const pwj_status status = is_kept ? PWJ_OK : open_runtime();
    if (status != PWJ_OK)
        pthread_mutex_unlock(&mutex);
    return status == PWJ_OK ? PWJ_OK : PWJ_ERROR_DEVICE;
}

void pwj_hip_api_unlock(bool keep) {
    is_kept |= keep;
    pthread_mutex_unlock(&mutex);
}

pwj_cu_result pwj_hip_read_properties(int index, pwj_hip_properties *properties) {
    return hip.properties(properties, index);
}
