/* Finding and opening devices. They are numbered through all platforms, in the loader's order. */
#include "backends/devices/opencl/device.h"

#include "backends/devices/registry.h"
#include "backends/devices/vendor_library.h"
#include "backends/targets/spirv.h"
#include "base/memory.h"
#include "lowering/traits.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PLATFORMS = 16, MOST_UNITS = 64 };

static struct {
    pwj_opencl_unit units[MOST_UNITS];
    uint32_t count;
    pid_t process;
} found;

/* ---- Finding --------------------------------------------------------------------------------- */

static void find_on_platform(const pwj_opencl_api *api, pwj_cl_platform platform) {
    const uint64_t types =
        PWJ_CL_DEVICE_TYPE_CPU | PWJ_CL_DEVICE_TYPE_GPU | PWJ_CL_DEVICE_TYPE_ACCELERATOR;
    pwj_cl_device handles[MOST_UNITS];
    uint32_t count = 0;
    if (api->list_devices(platform, types, MOST_UNITS, handles, &count) != PWJ_CL_SUCCESS)
        return;
    for (uint32_t i = 0; i < count && found.count < MOST_UNITS; i++)
        found.units[found.count++] =
            (pwj_opencl_unit){.handle = handles[i], .mutex = PTHREAD_MUTEX_INITIALIZER};
}

static pwj_status find_units(void) {
    const pwj_opencl_api *api = NULL;
    pwj_cl_platform platforms[MOST_PLATFORMS];
    uint32_t count = 0;
    PWJ_TRY(pwj_opencl_api_open(&api));
    if (api->list_platforms(MOST_PLATFORMS, platforms, &count) != PWJ_CL_SUCCESS || count == 0)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "no OpenCL driver is installed, or none would load");
    for (uint32_t i = 0; i < count && i < MOST_PLATFORMS; i++)
        find_on_platform(api, platforms[i]);
    found.process = getpid();
    return found.count ? PWJ_OK : PWJ_FAIL(PWJ_ERROR_DEVICE, "no OpenCL driver finds a device");
}

pwj_status pwj_opencl_check_process(void) {
    if (getpid() == found.process)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_DEVICE, "OpenCL cannot be used in a fork of a process that used it");
}

static pwj_status count_devices(int32_t *count) {
    static pwj_first_use use = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    PWJ_TRY(pwj_start_once(&use, find_units));
    *count = (int32_t)found.count;
    return pwj_opencl_check_process();
}

/* ---- Describing ------------------------------------------------------------------------------ */

typedef struct answer {
    char text[512];
} answer;

/* Both give zeros for a question that the device is too old to know. */

static answer ask_text(const pwj_opencl_device *d, uint32_t question) {
    answer a = {""};
    (void)d->api->device_info(d->unit->handle, question, sizeof a.text - 1, a.text, NULL);
    return a;
}

static uint64_t ask(const pwj_opencl_device *d, uint32_t question) {
    uint64_t number = 0; /* whose low bytes come first, for an answer of 32 bits */
    (void)d->api->device_info(d->unit->handle, question, sizeof number, &number, NULL);
    return number;
}

static uint32_t ask_limit(const pwj_opencl_device *d, uint32_t question, uint32_t most) {
    const uint64_t limit = ask(d, question);
    return limit < most ? (uint32_t)limit : most;
}

/* Returns what the device lacks, or NULL if it is usable. */
static const char *find_lack(const pwj_opencl_device *d) {
    if (!strstr(ask_text(d, PWJ_CL_DEVICE_IL_VERSION).text, "SPIR-V"))
        return "takes no SPIR-V";
    if (!ask(d, PWJ_CL_DEVICE_SVM_CAPABILITIES))
        return "has no shared virtual memory";
    if (ask(d, PWJ_CL_DEVICE_ADDRESS_BITS) != 64)
        return "has no 64-bit addresses";
    return NULL;
}

static void add_build_option(pwj_opencl_device *d, const char *option) {
    const size_t used = strlen(d->build_options);
    (void)snprintf(d->build_options + used, sizeof d->build_options - used, "%s%s", used ? " " : "",
                   option);
}

/* Intel's driver for GPUs stops an allocation at 4 GB unless it is given a flag, and its kernels
 * reach memory through 32-bit offsets unless they are built with an option. One kernel serves
 * operands of every size, so each is built with it. Intel's driver for CPUs knows neither, nor do
 * other drivers for these GPUs, which spell the vendor's name differently. */
static void allow_large_allocations(pwj_opencl_device *d) {
    d->allocation_limit = ask(d, PWJ_CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    if (!(ask(d, PWJ_CL_DEVICE_TYPE) & PWJ_CL_DEVICE_TYPE_GPU) ||
        strcmp(ask_text(d, PWJ_CL_DEVICE_VENDOR).text, "Intel(R) Corporation") != 0)
        return;
    d->past_limit_flag = PWJ_CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL;
    add_build_option(d, "-cl-intel-greater-than-4GB-buffer-required");
}

/* OpenCL requires IEEE 754 of float64, and leaves two things open for float32. */
static uint32_t find_capabilities(const pwj_opencl_device *d) {
    const uint64_t float32 = ask(d, PWJ_CL_DEVICE_SINGLE_FP_CONFIG);
    return PWJ_CAN_INT64 | PWJ_CAN_FMA |
           (ask(d, PWJ_CL_DEVICE_DOUBLE_FP_CONFIG) ? PWJ_CAN_FLOAT64 : 0U) |
           (float32 & PWJ_CL_FP_DENORM ? 0U : PWJ_FLOAT32_FLUSHES) |
           (float32 & PWJ_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? 0U : PWJ_FLOAT32_DIVIDES_LOOSELY);
}

/* The description goes into the cache key, which keeps one driver's binaries from another. */
static pwj_status describe(pwj_opencl_device *d) {
    (void)snprintf(d->description, sizeof d->description, "%.160s, driver %.80s",
                   ask_text(d, PWJ_CL_DEVICE_NAME).text, ask_text(d, PWJ_CL_DRIVER_VERSION).text);
    const char *lack = find_lack(d);
    if (lack)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "%s, %s", d->description, lack);
    d->traits = (pwj_device_traits){
        .size = sizeof d->traits,
        .description = d->description,
        .memory_bytes = ask(d, PWJ_CL_DEVICE_GLOBAL_MEM_SIZE),
        .capabilities = find_capabilities(d),
        .processors = ask_limit(d, PWJ_CL_DEVICE_MAX_COMPUTE_UNITS, UINT32_MAX),
        .max_threads = ask_limit(d, PWJ_CL_DEVICE_MAX_WORK_GROUP_SIZE, UINT32_MAX),
        .max_local_bytes = ask_limit(d, PWJ_CL_DEVICE_LOCAL_MEM_SIZE, UINT32_MAX),
        .max_blocks = INT32_MAX,
        .max_argument_bytes = ask_limit(d, PWJ_CL_DEVICE_MAX_PARAMETER_SIZE,
                                        PWJ_SPIRV_MAX_PARAMETERS * sizeof(uint32_t)),
        .target = PWJ_SPIRV_TARGET,
    };
    return PWJ_OK;
}

/* ---- Opening --------------------------------------------------------------------------------- */

static pwj_status start_unit(const pwj_opencl_device *d) {
    pwj_opencl_unit *unit = d->unit;
    pwj_cl_result result = PWJ_CL_SUCCESS;
    const intptr_t properties[] = {PWJ_CL_CONTEXT_PLATFORM,
                                   (intptr_t)ask(d, PWJ_CL_DEVICE_PLATFORM), 0};
    if (!unit->context)
        unit->context = d->api->create_context(properties, 1, &unit->handle, NULL, NULL, &result);
    PWJ_TRY(pwj_opencl_check(result, "create a context"));
    return unit->default_queue ? PWJ_OK : pwj_opencl_create_queue(d, &unit->default_queue);
}

static pwj_status attach(pwj_opencl_device *d, const pwj_opening *opening) {
    int32_t count = 0;
    PWJ_TRY(count_devices(&count));
    PWJ_TRY(pwj_opencl_api_open(&d->api));
    d->unit = &found.units[d->index];
    PWJ_TRY(describe(d));
    if (opening->flags & PWJ_OPEN_TO_LIST)
        return PWJ_OK;
    if (!(d->traits.capabilities & PWJ_FLOAT32_DIVIDES_LOOSELY))
        add_build_option(d, "-cl-fp32-correctly-rounded-divide-sqrt");
    allow_large_allocations(d);
    pthread_mutex_lock(&d->unit->mutex);
    const pwj_status status = start_unit(d);
    pthread_mutex_unlock(&d->unit->mutex);
    return status;
}

static void close_device(void *device) {
    pwj_opencl_device *d = device;
    pwj_release(d->allocator, d);
}

static pwj_status open_device(const pwj_opening *opening, void **device,
                              const pwj_device_traits **traits) {
    pwj_opencl_device *d = pwj_allocate_zeroed(opening->allocator, sizeof *d);
    if (!d)
        return PWJ_ERROR_MEMORY;
    d->allocator = opening->allocator;
    d->index = opening->index;
    const pwj_status status = attach(d, opening);
    if (status != PWJ_OK) {
        close_device(d);
        return status;
    }
    *device = d;
    *traits = &d->traits;
    return PWJ_OK;
}

static const pwj_driver driver = {
    .version = PWJ_PLUGIN_VERSION,
    .size = sizeof driver,
    .name = "opencl",
    .identity = "",
    .error_message = pwj_error_message,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .load = pwj_opencl_load,
    .unload = pwj_opencl_unload,
    .launch = pwj_opencl_launch,
    .allocate = pwj_opencl_allocate,
    .release = pwj_opencl_release,
    .copy = pwj_opencl_copy,
    .synchronize = pwj_opencl_synchronize,
    .link = pwj_opencl_link,
    .allocate_on_stream = pwj_opencl_allocate_on_stream,
    .release_on_stream = pwj_opencl_release_on_stream,
    .allocate_pinned = pwj_opencl_allocate_pinned,
    .release_pinned = pwj_opencl_release_pinned,
    .create_stream = pwj_opencl_create_stream,
    .destroy_stream = pwj_opencl_destroy_stream,
    .create_event = pwj_opencl_create_event,
    .destroy_event = pwj_opencl_destroy_event,
    .record_event = pwj_opencl_record_event,
    .queue_wait = pwj_opencl_queue_wait,
    .query_event = pwj_opencl_query_event,
    .time_events = pwj_opencl_time_events,
};

const pwj_vendor pwj_opencl_vendor = {.driver = &driver};
