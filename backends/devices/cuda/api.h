/* The part of NVIDIA's driver API that we use, declared from its documentation so that building
 * needs no toolkit. A test compares all of this with cuda.h. */
#ifndef PWJ_BACKENDS_DEVICES_CUDA_API_H
#define PWJ_BACKENDS_DEVICES_CUDA_API_H

#include "base/error.h"

typedef unsigned pwj_cu_enum;
typedef pwj_cu_enum pwj_cu_result;
typedef int pwj_cu_device;
typedef unsigned long long pwj_cu_address;
typedef struct CUctx_st *pwj_cu_context;
typedef struct CUstream_st *pwj_cu_stream;
typedef struct CUevent_st *pwj_cu_event;
typedef struct CUmod_st *pwj_cu_module;
typedef struct CUfunc_st *pwj_cu_function;
typedef struct CUlinkState_st *pwj_cu_link;
typedef struct CUmemPoolHandle_st *pwj_cu_pool;

/* What is passed as a struct CUmemPoolProps_st. */
struct CUmemPoolProps_st;
typedef struct pwj_cu_pool_properties {
    pwj_cu_enum allocation_type, handle_types, location_type;
    int location;
    uint64_t zeros[9];
} pwj_cu_pool_properties;

/* The same for a struct CUlaunchConfig_st, and its attributes. */
struct CUlaunchConfig_st;
typedef struct pwj_cu_launch_attribute {
    pwj_cu_enum id;
    uint64_t value[8];
} pwj_cu_launch_attribute;

typedef struct pwj_cu_launch {
    unsigned blocks[3], threads[3], local_bytes;
    pwj_cu_stream stream;
    pwj_cu_launch_attribute *attributes;
    unsigned attribute_count;
} pwj_cu_launch;

/* clang-format off */
#define PWJ_CUDA_CONSTANTS(X) \
    X(CUDA_SUCCESS, 0) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1) \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4) \
    X(CU_JIT_ERROR_LOG_BUFFER, 5) \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
    X(CU_JIT_INPUT_PTX, 1) \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1) \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
    X(CU_LAUNCH_PARAM_END_AS_INT, 0) \
    X(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1) \
    X(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

/* X(our name, the symbol, parameters). Each returns a pwj_cu_result. */
#define PWJ_CUDA_FUNCTIONS(X) \
    X(initialize, cuInit, (unsigned flags)) \
    X(driver_version, cuDriverGetVersion, (int *version)) \
    X(error_name, cuGetErrorName, (pwj_cu_result error, const char **name)) \
    X(error_text, cuGetErrorString, (pwj_cu_result error, const char **text)) \
    X(device_count, cuDeviceGetCount, (int *count)) \
    X(device_at, cuDeviceGet, (pwj_cu_device *device, int index)) \
    X(device_name, cuDeviceGetName, (char *name, int room, pwj_cu_device device)) \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *bytes, pwj_cu_device device)) \
    X(device_attribute, cuDeviceGetAttribute, \
      (int *value, pwj_cu_enum attribute, pwj_cu_device device)) \
    X(retain_context, cuDevicePrimaryCtxRetain, (pwj_cu_context *context, pwj_cu_device device)) \
    X(release_context, cuDevicePrimaryCtxRelease_v2, (pwj_cu_device device)) \
    X(current_context, cuCtxGetCurrent, (pwj_cu_context *context)) \
    X(push_context, cuCtxPushCurrent_v2, (pwj_cu_context context)) \
    X(pop_context, cuCtxPopCurrent_v2, (pwj_cu_context *context)) \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (pwj_cu_enum *mode)) \
    X(capture_status, cuStreamIsCapturing, (pwj_cu_stream stream, pwj_cu_enum *status)) \
    X(synchronize, cuStreamSynchronize, (pwj_cu_stream stream)) \
    X(stream_create, cuStreamCreate, (pwj_cu_stream *stream, unsigned flags)) \
    X(stream_destroy, cuStreamDestroy_v2, (pwj_cu_stream stream)) \
    X(stream_wait, cuStreamWaitEvent, (pwj_cu_stream stream, pwj_cu_event event, unsigned flags)) \
    X(event_create, cuEventCreate, (pwj_cu_event *event, unsigned flags)) \
    X(event_destroy, cuEventDestroy_v2, (pwj_cu_event event)) \
    X(event_record, cuEventRecord, (pwj_cu_event event, pwj_cu_stream stream)) \
    X(event_query, cuEventQuery, (pwj_cu_event event)) \
    X(event_synchronize, cuEventSynchronize, (pwj_cu_event event)) \
    X(event_elapsed, cuEventElapsedTime, \
      (float *milliseconds, pwj_cu_event start, pwj_cu_event end)) \
    X(link_create, cuLinkCreate_v2, \
      (unsigned count, pwj_cu_enum *options, void **values, pwj_cu_link *link)) \
    X(link_add, cuLinkAddData_v2, \
      (pwj_cu_link link, pwj_cu_enum type, void *data, size_t size, const char *name, \
       unsigned count, pwj_cu_enum *options, void **values)) \
    X(link_complete, cuLinkComplete, (pwj_cu_link link, void **cubin, size_t *size)) \
    X(link_destroy, cuLinkDestroy, (pwj_cu_link link)) \
    X(module_load, cuModuleLoadData, (pwj_cu_module *module, const void *image)) \
    X(module_function, cuModuleGetFunction, \
      (pwj_cu_function *function, pwj_cu_module module, const char *name)) \
    X(module_unload, cuModuleUnload, (pwj_cu_module module)) \
    X(launch, cuLaunchKernel, \
      (pwj_cu_function function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, \
       unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned local_bytes, \
       pwj_cu_stream stream, void **parameters, void **extra)) \
    X(allocate, cuMemAlloc_v2, (pwj_cu_address *address, size_t bytes)) \
    X(release, cuMemFree_v2, (pwj_cu_address address)) \
    X(allocate_in_order, cuMemAllocAsync, \
      (pwj_cu_address *address, size_t bytes, pwj_cu_stream stream)) \
    X(pool_create, cuMemPoolCreate, \
      (pwj_cu_pool *pool, const struct CUmemPoolProps_st *properties)) \
    X(pool_set, cuMemPoolSetAttribute, (pwj_cu_pool pool, pwj_cu_enum attribute, void *value)) \
    X(pool_destroy, cuMemPoolDestroy, (pwj_cu_pool pool)) \
    X(allocate_from_pool, cuMemAllocFromPoolAsync, \
      (pwj_cu_address *address, size_t bytes, pwj_cu_pool pool, pwj_cu_stream stream)) \
    X(release_in_order, cuMemFreeAsync, (pwj_cu_address address, pwj_cu_stream stream)) \
    X(allocate_on_host, cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags)) \
    X(release_on_host, cuMemFreeHost, (void *memory)) \
    X(pointer_attributes, cuPointerGetAttributes, \
      (unsigned count, pwj_cu_enum *attributes, void **values, pwj_cu_address address)) \
    X(copy, cuMemcpyAsync, \
      (pwj_cu_address destination, pwj_cu_address source, size_t bytes, pwj_cu_stream stream))
/* clang-format on */

#define PWJ_CUDA_ENUMERATOR(name, value) PWJ_##name = (value),
enum { PWJ_CUDA_CONSTANTS(PWJ_CUDA_ENUMERATOR) };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define PWJ_CUDA_MEMBER(name, symbol, parameters) pwj_cu_result(*name) parameters;
typedef struct pwj_cuda_api {
    PWJ_CUDA_FUNCTIONS(PWJ_CUDA_MEMBER)
    int version; /* 12010 for CUDA 12.1 */
    /* cuLaunchKernelEx; NULL before CUDA 12.3, whose graphs are the first to capture all of it. */
    pwj_cu_result (*launch_configured)(const struct CUlaunchConfig_st *launch,
                                       pwj_cu_function function, void **parameters, void **extra);

    /* Where HIP, which fills in this table too, differs. */
    const char *kind;
    uintptr_t launch_list_end;
    bool borrows_images; /* a module may go on reading the image that it was loaded from */
} pwj_cuda_api;

/* Opens and initialises the driver, once for the process. Fails, saying why, if there is no driver,
 * it is too old, or it has no GPU. */
pwj_status pwj_cuda_api_open(const pwj_cuda_api **api);

/* Sets the message from the driver's; `action` completes "cannot ...". */
void pwj_cuda_set_error(const pwj_cuda_api *api, pwj_cu_result result, const char *action);

static inline pwj_status pwj_cuda_check(const pwj_cuda_api *api, pwj_cu_result result,
                                        const char *action) {
    if (result == PWJ_CUDA_SUCCESS)
        return PWJ_OK;
    pwj_cuda_set_error(api, result, action);
    return result == PWJ_CUDA_ERROR_OUT_OF_MEMORY ? PWJ_ERROR_MEMORY : PWJ_ERROR_DEVICE;
}

#endif
