/* HIP is NVIDIA's driver API under other names, so it fills in the same table of functions, and
 * backends/devices/cuda/ drives AMD's GPUs too. A test compares all of this with hip_runtime_api.h.
 */
#ifndef PWJ_BACKENDS_DEVICES_HIP_API_H
#define PWJ_BACKENDS_DEVICES_HIP_API_H

#include "backends/devices/cuda/api.h"

/* clang-format off */
/* X(the member of pwj_cuda_api, the function that takes the same parameters) */
#define PWJ_HIP_EQUIVALENTS(X) \
    X(initialize, hipInit) \
    X(driver_version, hipRuntimeGetVersion) \
    X(device_count, hipGetDeviceCount) \
    X(device_at, hipDeviceGet) \
    X(device_name, hipDeviceGetName) \
    X(device_memory, hipDeviceTotalMem) \
    X(device_attribute, hipDeviceGetAttribute) \
    X(exchange_capture_mode, hipThreadExchangeStreamCaptureMode) \
    X(capture_status, hipStreamIsCapturing) \
    X(synchronize, hipStreamSynchronize) \
    X(stream_create, hipStreamCreateWithFlags) \
    X(stream_destroy, hipStreamDestroy) \
    X(stream_wait, hipStreamWaitEvent) \
    X(event_create, hipEventCreateWithFlags) \
    X(event_destroy, hipEventDestroy) \
    X(event_record, hipEventRecord) \
    X(event_query, hipEventQuery) \
    X(event_synchronize, hipEventSynchronize) \
    X(event_elapsed, hipEventElapsedTime) \
    X(module_load, hipModuleLoadData) \
    X(module_function, hipModuleGetFunction) \
    X(module_unload, hipModuleUnload) \
    X(launch, hipModuleLaunchKernel) \
    X(allocate, hipMalloc) \
    X(release, hipFree) \
    X(allocate_in_order, hipMallocAsync) \
    X(release_in_order, hipFreeAsync) \
    X(allocate_on_host, hipHostMalloc) \
    X(release_on_host, hipHostFree)

/* What the other members are made from. X(our name, the symbol, result, parameters) */
#define PWJ_HIP_FUNCTIONS(X) \
    X(error_name, hipGetErrorName, const char *, (pwj_cu_result error)) \
    X(error_text, hipGetErrorString, const char *, (pwj_cu_result error)) \
    X(take_last_error, hipGetLastError, pwj_cu_result, (void)) \
    X(current_device, hipGetDevice, pwj_cu_result, (int *index)) \
    X(choose_device, hipSetDevice, pwj_cu_result, (int index)) \
    X(properties, hipGetDeviceProperties, pwj_cu_result, \
      (pwj_hip_properties *properties, int index)) \
    X(pointer_attributes, hipDrvPointerGetAttributes, pwj_cu_result, \
      (unsigned count, pwj_cu_enum *attributes, void **values, void *address)) \
    X(copy, hipMemcpyAsync, pwj_cu_result, \
      (void *destination, const void *source, size_t bytes, pwj_cu_enum direction, \
       pwj_cu_stream stream))

/* Those whose values are not CUDA's. X(our name, HIP's, value) */
#define PWJ_HIP_CONSTANTS(X) \
    X(MULTIPROCESSOR_COUNT, hipDeviceAttributeMultiprocessorCount, 63) \
    X(MEMORY_POOLS_SUPPORTED, hipDeviceAttributeMemoryPoolsSupported, 88) \
    X(ANY_DIRECTION, hipMemcpyDefault, 4) \
    X(LAUNCH_PARAM_END, HIP_LAUNCH_PARAM_END, 3)
/* clang-format on */

#define PWJ_HIP_ENUMERATOR(name, theirs, value) PWJ_HIP_##name = (value),
enum { PWJ_HIP_CONSTANTS(PWJ_HIP_ENUMERATOR) };

/* As ROCm 5 laid it out. Later releases keep that for the symbol with no suffix. */
typedef struct pwj_hip_properties {
    _Alignas(8) char before[396];
    char processor[256]; /* with its features: "gfx90a:sramecc+:xnack-" */
    char after[140];
} pwj_hip_properties;

/* Finds and initialises HIP, or fails, saying why. After a success the caller must unlock. The host
 * may yet load its own copy of HIP, so each call searches anew, and the table is valid only while
 * it is locked. Once a GPU is in use, unlock with `keep`, which keeps that copy for good. */
pwj_status pwj_hip_api_lock(const pwj_cuda_api **api);
void pwj_hip_api_unlock(bool keep);

/* The API must be locked. */
pwj_cu_result pwj_hip_read_properties(int index, pwj_hip_properties *properties);

#endif
