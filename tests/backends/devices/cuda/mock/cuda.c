#include "tests/backends/devices/cuda/mock/cuda.h"

#include "backends/devices/cuda/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define PROTOTYPE(name, symbol, parameters) pwj_cu_result symbol parameters;
PWJ_CUDA_FUNCTIONS(PROTOTYPE)
__typeof__(*(pwj_cuda_api){0}.launch_configured) cuLaunchKernelEx;

enum { MOST_OBJECTS = 1024, MOST_PUSHES = 8, MEMORY_BYTES = 1 << 30 };
enum { SUCCESS = PWJ_CUDA_SUCCESS, INVALID_VALUE = 1 };

mock_state mock_cuda = {.version = 12080, .generations = {90, 90, 90, 90, 90, 90, 90, 80}};

static pwj_cu_result fault(const char *function, const char *rule) {
    if (!mock_cuda.fault[0])
        (void)snprintf(mock_cuda.fault, sizeof mock_cuda.fault, "%s needs %s", function, rule);
    return INVALID_VALUE;
}

#define REQUIRE(rule) \
    if (!(rule))      \
    return fault(__func__, #rule)

static pwj_cu_result answer(int *place, int value) {
    *place = value;
    return SUCCESS;
}

/* ---- Cards ----------------------------------------------------------------------------------- */

static bool is_gpu(int index) {
    return index >= 0 && index < MOCK_GPUS;
}

pwj_cu_result cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    return SUCCESS;
}

pwj_cu_result cuDriverGetVersion(int *version) {
    return answer(version, mock_cuda.version);
}

pwj_cu_result cuGetErrorName(pwj_cu_result error, const char **name) {
    *name = error == PWJ_CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_OTHER";
    return SUCCESS;
}

pwj_cu_result cuGetErrorString(pwj_cu_result error, const char **text) {
    *text = error == PWJ_CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "it failed";
    return SUCCESS;
}

pwj_cu_result cuDeviceGetCount(int *count) {
    return answer(count, MOCK_GPUS);
}

pwj_cu_result cuDeviceGet(pwj_cu_device *device, int index) {
    REQUIRE(is_gpu(index));
    return answer(device, index);
}

pwj_cu_result cuDeviceGetName(char *name, int room, pwj_cu_device device) {
    (void)snprintf(name, (size_t)room, "Mock card %d", device);
    return SUCCESS;
}

pwj_cu_result cuDeviceTotalMem_v2(size_t *bytes, pwj_cu_device device) {
    REQUIRE(is_gpu(device));
    *bytes = MEMORY_BYTES;
    return SUCCESS;
}

pwj_cu_result cuDeviceGetAttribute(int *value, pwj_cu_enum attribute, pwj_cu_device device) {
    REQUIRE(is_gpu(device));
    switch (attribute) {
    case PWJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return answer(value, mock_cuda.generations[device] / 10);
    case PWJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return answer(value, mock_cuda.generations[device] % 10);
    case PWJ_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return answer(value, 132);
    case PWJ_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        return answer(value, true);
    default:
        return fault(__func__, "an attribute that the mock knows");
    }
}

/* ---- Contexts: a handle is its GPU's number, counted from 1 --------------------------------- */

static pwj_cu_context stack[MOST_PUSHES + 1]; /* the bottom is no context */

/* -1 if no context is current. */
static int current_gpu(void) {
    return (int)(uintptr_t)stack[mock_cuda.pushed_contexts] - 1;
}

static bool has_context(void) {
    return is_gpu(current_gpu()) && mock_cuda.holders[current_gpu()] > 0;
}

pwj_cu_result cuDevicePrimaryCtxRetain(pwj_cu_context *context, pwj_cu_device device) {
    REQUIRE(is_gpu(device));
    mock_cuda.retains++;
    mock_cuda.holders[device]++;
    *context = (pwj_cu_context)((uintptr_t)device + 1);
    return SUCCESS;
}

pwj_cu_result cuDevicePrimaryCtxRelease_v2(pwj_cu_device device) {
    REQUIRE(is_gpu(device) && mock_cuda.holders[device] > 0);
    mock_cuda.holders[device]--;
    return SUCCESS;
}

pwj_cu_result cuCtxGetCurrent(pwj_cu_context *context) {
    *context = stack[mock_cuda.pushed_contexts];
    return SUCCESS;
}

pwj_cu_result cuCtxPushCurrent_v2(pwj_cu_context context) {
    REQUIRE(context && mock_cuda.pushed_contexts < MOST_PUSHES);
    stack[++mock_cuda.pushed_contexts] = context;
    return SUCCESS;
}

pwj_cu_result cuCtxPopCurrent_v2(pwj_cu_context *context) {
    REQUIRE(mock_cuda.pushed_contexts > 0);
    *context = stack[mock_cuda.pushed_contexts--];
    return SUCCESS;
}

/* ---- Objects, each of the context that was current when it was made -------------------------- */

typedef enum sort { NOTHING, MEMORY, PINNED, LINK, MODULE, STREAM, EVENT } sort;

static struct object {
    sort sort;
    int gpu;
    char *bytes;
    size_t size;
} objects[MOST_OBJECTS];

static pwj_cu_result create(sort k, size_t size, void *handle) {
    REQUIRE(has_context());
    struct object *o = objects;
    while (o < objects + MOST_OBJECTS && o->sort != NOTHING)
        o++;
    if (size > MEMORY_BYTES || o == objects + MOST_OBJECTS)
        return PWJ_CUDA_ERROR_OUT_OF_MEMORY;
    *o = (struct object){k, current_gpu(), aligned_alloc(256, size / 256 * 256 + 256), size};
    memset(o->bytes, 0, size);
    memcpy(handle, (const void *)&o->bytes, sizeof o->bytes);
    mock_cuda.live_objects++;
    return SUCCESS;
}

static struct object *find(sort k, const void *address) {
    for (struct object *o = objects; o < objects + MOST_OBJECTS; o++)
        if (o->sort == k && (uintptr_t)address - (uintptr_t)o->bytes < o->size)
            return o;
    return NULL;
}

static bool is_current(sort k, const void *handle) {
    const struct object *o = find(k, handle);
    return has_context() && (o ? o->gpu == current_gpu() : k == STREAM && !handle);
}

static pwj_cu_result destroy(sort k, void *handle) {
    struct object *o = find(k, handle);
    REQUIRE(o && o->bytes == handle && has_context());
    free(o->bytes);
    o->sort = NOTHING;
    mock_cuda.live_objects--;
    return SUCCESS;
}

/* ---- Streams and events ---------------------------------------------------------------------- */

static pwj_cu_enum capture_mode;

static bool is_capturing(pwj_cu_stream stream) {
    return stream && stream == mock_cuda.capturing_stream;
}

/* What is on no stream would break a capture that is under way. */
static bool may_work_aside(void) {
    return !mock_cuda.capturing_stream || capture_mode == PWJ_CU_STREAM_CAPTURE_MODE_RELAXED;
}

pwj_cu_result cuThreadExchangeStreamCaptureMode(pwj_cu_enum *mode) {
    const pwj_cu_enum before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return SUCCESS;
}

pwj_cu_result cuStreamIsCapturing(pwj_cu_stream stream, pwj_cu_enum *status) {
    REQUIRE(is_current(STREAM, stream));
    *status = is_capturing(stream);
    return SUCCESS;
}

pwj_cu_result cuStreamCreate(pwj_cu_stream *stream, unsigned flags) {
    REQUIRE(flags <= PWJ_CU_STREAM_NON_BLOCKING);
    return create(STREAM, 1, (void *)stream);
}

pwj_cu_result cuStreamDestroy_v2(pwj_cu_stream stream) {
    return destroy(STREAM, stream);
}

pwj_cu_result cuStreamSynchronize(pwj_cu_stream stream) {
    REQUIRE(is_current(STREAM, stream) && !is_capturing(stream));
    return answer(&mock_cuda.waits, mock_cuda.waits + 1);
}

pwj_cu_result cuStreamWaitEvent(pwj_cu_stream stream, pwj_cu_event event, unsigned flags) {
    REQUIRE(is_current(STREAM, stream) && find(EVENT, event) && flags == 0);
    return SUCCESS;
}

/* An event is one byte, and finishes only when it is waited for. */
enum { UNRECORDED, PENDING, FINISHED };

pwj_cu_result cuEventCreate(pwj_cu_event *event, unsigned flags) {
    REQUIRE(flags == 0);
    return create(EVENT, 1, (void *)event);
}

pwj_cu_result cuEventDestroy_v2(pwj_cu_event event) {
    return destroy(EVENT, event);
}

pwj_cu_result cuEventRecord(pwj_cu_event event, pwj_cu_stream stream) {
    REQUIRE(is_current(EVENT, event) && is_current(STREAM, stream));
    *(char *)event = PENDING;
    return SUCCESS;
}

pwj_cu_result cuEventQuery(pwj_cu_event event) {
    REQUIRE(find(EVENT, event));
    return *(char *)event == PENDING ? PWJ_CUDA_ERROR_NOT_READY : PWJ_CUDA_SUCCESS;
}

pwj_cu_result cuEventSynchronize(pwj_cu_event event) {
    REQUIRE(find(EVENT, event));
    *(char *)event = FINISHED;
    return SUCCESS;
}

pwj_cu_result cuEventElapsedTime(float *milliseconds, pwj_cu_event start, pwj_cu_event end) {
    REQUIRE(*(char *)start == FINISHED && *(char *)end == FINISHED);
    *milliseconds = 250;
    return SUCCESS;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static void *behind(pwj_cu_address address) {
    return (void *)(uintptr_t)address;
}

pwj_cu_result cuMemAlloc_v2(pwj_cu_address *address, size_t bytes) {
    REQUIRE(may_work_aside());
    return create(MEMORY, bytes, address);
}

pwj_cu_result cuMemFree_v2(pwj_cu_address address) {
    REQUIRE(may_work_aside());
    return destroy(MEMORY, behind(address));
}

pwj_cu_result cuMemAllocAsync(pwj_cu_address *address, size_t bytes, pwj_cu_stream stream) {
    REQUIRE(is_current(STREAM, stream));
    return create(MEMORY, bytes, address);
}

/* A pool's handle is its GPU's number, counted from 1. */
pwj_cu_result cuMemPoolCreate(pwj_cu_pool *pool, const struct CUmemPoolProps_st *properties) {
    const int gpu = ((const pwj_cu_pool_properties *)properties)->location;
    REQUIRE(may_work_aside() && gpu == current_gpu());
    *pool = (pwj_cu_pool)((uintptr_t)gpu + 1);
    return SUCCESS;
}

pwj_cu_result cuMemPoolSetAttribute(pwj_cu_pool pool, pwj_cu_enum attribute, void *value) {
    REQUIRE(pool && attribute == PWJ_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value);
    return SUCCESS;
}

pwj_cu_result cuMemPoolDestroy(pwj_cu_pool pool) {
    REQUIRE(may_work_aside() && (int)(uintptr_t)pool - 1 == current_gpu());
    return SUCCESS;
}

pwj_cu_result cuMemAllocFromPoolAsync(pwj_cu_address *address, size_t bytes, pwj_cu_pool pool,
                                      pwj_cu_stream stream) {
    REQUIRE((int)(uintptr_t)pool - 1 == current_gpu());
    return cuMemAllocAsync(address, bytes, stream);
}

pwj_cu_result cuMemFreeAsync(pwj_cu_address address, pwj_cu_stream stream) {
    REQUIRE(is_current(STREAM, stream));
    return destroy(MEMORY, behind(address));
}

pwj_cu_result cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    REQUIRE(may_work_aside() && flags <= PWJ_CU_MEMHOSTALLOC_PORTABLE);
    return create(PINNED, bytes, (void *)memory);
}

pwj_cu_result cuMemFreeHost(void *memory) {
    return destroy(PINNED, memory);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature */
pwj_cu_result cuPointerGetAttributes(unsigned count, pwj_cu_enum *attributes, void **values,
                                     pwj_cu_address address) {
    REQUIRE(count == 1 && *attributes == PWJ_CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
    return answer(*values, find(MEMORY, behind(address)) ? PWJ_CU_MEMORYTYPE_DEVICE : 0);
}

pwj_cu_result cuMemcpyAsync(pwj_cu_address destination, pwj_cu_address source, size_t bytes,
                            pwj_cu_stream stream) {
    REQUIRE(is_current(STREAM, stream));
    memcpy(behind(destination), behind(source), bytes);
    return SUCCESS;
}

/* ---- Kernels: a cubin is its PTX, and a module is that text and also its one function -------- */

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature */
pwj_cu_result cuLinkCreate_v2(unsigned count, pwj_cu_enum *options, void **values,
                              pwj_cu_link *link) {
    REQUIRE(count == 0 || (options && values));
    return create(LINK, sizeof(char *), (void *)link);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature */
pwj_cu_result cuLinkAddData_v2(pwj_cu_link link, pwj_cu_enum type, void *data, size_t size,
                               const char *name, unsigned count, pwj_cu_enum *options,
                               void **values) {
    REQUIRE(is_current(LINK, link) && name && (count == 0 || (options && values)));
    REQUIRE(type == PWJ_CU_JIT_INPUT_PTX && size == strlen(data) + 1);
    *(char **)link = strdup(data);
    return SUCCESS;
}

pwj_cu_result cuLinkComplete(pwj_cu_link link, void **cubin, size_t *size) {
    REQUIRE(is_current(LINK, link) && *(char **)link);
    *cubin = *(char **)link;
    *size = strlen(*cubin) + 1;
    return SUCCESS;
}

pwj_cu_result cuLinkDestroy(pwj_cu_link link) {
    REQUIRE(is_current(LINK, link));
    free(*(char **)link);
    return destroy(LINK, link);
}

pwj_cu_result cuModuleLoadData(pwj_cu_module *module, const void *image) {
    static const char directive[] = ".target sm_";
    const char *target = strstr(image, directive);
    REQUIRE(may_work_aside() && has_context() && target);
    REQUIRE(strtol(target + strlen(directive), NULL, 10) <= mock_cuda.generations[current_gpu()]);
    const size_t size = strlen(image) + 1;
    const pwj_cu_result result = create(MODULE, size, (void *)module);
    if (result == SUCCESS)
        memcpy(*module, image, size);
    return result;
}

pwj_cu_result cuModuleGetFunction(pwj_cu_function *function, pwj_cu_module module,
                                  const char *name) {
    REQUIRE(is_current(MODULE, module) && strstr((const char *)module, name));
    *function = (pwj_cu_function)module;
    return SUCCESS;
}

pwj_cu_result cuModuleUnload(pwj_cu_module module) {
    return destroy(MODULE, module);
}

pwj_cu_result cuLaunchKernel(pwj_cu_function function, unsigned blocks_x, unsigned blocks_y,
                             unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                             unsigned threads_z, unsigned local_bytes, pwj_cu_stream stream,
                             void **parameters, void **extra) {
    REQUIRE(is_current(MODULE, function) && is_current(STREAM, stream));
    REQUIRE(blocks_x > 0 && blocks_x <= INT32_MAX && threads_x > 0 && threads_x <= 1024);
    REQUIRE(blocks_y * blocks_z * threads_y * threads_z == 1 && local_bytes == 0);
    REQUIRE(!parameters && (uintptr_t)extra[0] == PWJ_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT &&
            (uintptr_t)extra[2] == PWJ_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT &&
            (uintptr_t)extra[4] == PWJ_CU_LAUNCH_PARAM_END_AS_INT);
    const size_t bytes = *(size_t *)extra[3];
    REQUIRE(bytes <= (mock_cuda.version < 12010 ? 4096 : 32764));
    mock_cuda.launches++;
    mock_cuda.launch.argument_bytes = bytes;
    mock_cuda.launch.gpu = current_gpu();
    mock_cuda.launch.blocks = blocks_x;
    mock_cuda.launch.threads = threads_x;
    mock_cuda.launch.stream = stream;
    mock_cuda.launch.starts_early = false;
    mock_cuda.launch.ptx = (const char *)function;
    memcpy(mock_cuda.launch.words, extra[1],
           bytes < sizeof mock_cuda.launch.words ? bytes : sizeof mock_cuda.launch.words);
    return SUCCESS;
}

pwj_cu_result cuLaunchKernelEx(const struct CUlaunchConfig_st *configuration,
                               pwj_cu_function function, void **parameters, void **extra) {
    const pwj_cu_launch *l = (const void *)configuration;
    REQUIRE(l->attribute_count == 1 && l->attributes->value[0] == 1 &&
            l->attributes->id == PWJ_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    REQUIRE(is_current(MODULE, function) &&
            strstr((const char *)function, "{\n\tgriddepcontrol.wait;"));
    const pwj_cu_result result =
        cuLaunchKernel(function, l->blocks[0], l->blocks[1], l->blocks[2], l->threads[0],
                       l->threads[1], l->threads[2], l->local_bytes, l->stream, parameters, extra);
    mock_cuda.launch.starts_early = true;
    return result;
}
