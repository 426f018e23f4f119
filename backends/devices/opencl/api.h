/* The part of OpenCL that we use, declared from its specification so that building needs no
 * headers. A test compares all of this with CL/cl.h. */
#ifndef PWJ_BACKENDS_DEVICES_OPENCL_API_H
#define PWJ_BACKENDS_DEVICES_OPENCL_API_H

#include "base/error.h"

typedef int32_t pwj_cl_result;
/* NOLINTBEGIN(bugprone-reserved-identifier): the specification's names */
typedef struct _cl_platform_id *pwj_cl_platform;
typedef struct _cl_device_id *pwj_cl_device;
typedef struct _cl_context *pwj_cl_context;
typedef struct _cl_command_queue *pwj_cl_queue;
typedef struct _cl_mem *pwj_cl_buffer;
typedef struct _cl_program *pwj_cl_program;
typedef struct _cl_kernel *pwj_cl_kernel;
typedef struct _cl_event *pwj_cl_event;
/* NOLINTEND(bugprone-reserved-identifier) */

/* clang-format off */
#define PWJ_OPENCL_CONSTANTS(X) \
    X(CL_SUCCESS, 0) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(CL_OUT_OF_HOST_MEMORY, -6) \
    X(CL_INVALID_BUFFER_SIZE, -61) \
    X(CL_DEVICE_TYPE_CPU, 1 << 1) \
    X(CL_DEVICE_TYPE_GPU, 1 << 2) \
    X(CL_DEVICE_TYPE_ACCELERATOR, 1 << 3) \
    X(CL_DEVICE_TYPE, 0x1000) \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    X(CL_DEVICE_ADDRESS_BITS, 0x100d) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017) \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101b) \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f) \
    X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
    X(CL_DEVICE_NAME, 0x102b) \
    X(CL_DEVICE_VENDOR, 0x102c) \
    X(CL_DRIVER_VERSION, 0x102d) \
    X(CL_DEVICE_PLATFORM, 0x1031) \
    X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) \
    X(CL_DEVICE_SVM_CAPABILITIES, 0x1053) \
    X(CL_DEVICE_IL_VERSION, 0x105b) \
    X(CL_FP_DENORM, 1 << 0) \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
    X(CL_CONTEXT_PLATFORM, 0x1084) \
    X(CL_QUEUE_PROPERTIES, 0x1093) \
    X(CL_QUEUE_PROFILING_ENABLE, 1 << 1) \
    X(CL_MEM_READ_WRITE, 1 << 0) \
    X(CL_MEM_ALLOC_HOST_PTR, 1 << 4) \
    X(CL_MAP_READ, 1 << 0) \
    X(CL_MAP_WRITE, 1 << 1) \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
    X(CL_PROGRAM_BINARIES, 0x1166) \
    X(CL_PROGRAM_BUILD_LOG, 0x1183) \
    X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11d3) \
    X(CL_COMPLETE, 0) \
    X(CL_PROFILING_COMMAND_END, 0x1283)

/* How every query ends, and how every command does. */
#define PWJ_CL_QUESTION uint32_t question, size_t room, void *answer, size_t *size
#define PWJ_CL_ORDER uint32_t after_count, const pwj_cl_event *after, pwj_cl_event *event

/* X(our name, the symbol, result, parameters) */
#define PWJ_OPENCL_FUNCTIONS(X) \
    X(list_platforms, clGetPlatformIDs, pwj_cl_result, \
      (uint32_t room, pwj_cl_platform *platforms, uint32_t *count)) \
    X(list_devices, clGetDeviceIDs, pwj_cl_result, \
      (pwj_cl_platform platform, uint64_t types, uint32_t room, pwj_cl_device *devices, \
       uint32_t *count)) \
    X(device_info, clGetDeviceInfo, pwj_cl_result, (pwj_cl_device device, PWJ_CL_QUESTION)) \
    X(create_context, clCreateContext, pwj_cl_context, \
      (const intptr_t *properties, uint32_t count, const pwj_cl_device *devices, \
       void (*notify)(const char *, const void *, size_t, void *), void *user, \
       pwj_cl_result *result)) \
    X(create_queue, clCreateCommandQueueWithProperties, pwj_cl_queue, \
      (pwj_cl_context context, pwj_cl_device device, const uint64_t *properties, \
       pwj_cl_result *result)) \
    X(release_queue, clReleaseCommandQueue, pwj_cl_result, (pwj_cl_queue queue)) \
    X(flush, clFlush, pwj_cl_result, (pwj_cl_queue queue)) \
    X(finish, clFinish, pwj_cl_result, (pwj_cl_queue queue)) \
    X(program_of_spirv, clCreateProgramWithIL, pwj_cl_program, \
      (pwj_cl_context context, const void *code, size_t size, pwj_cl_result *result)) \
    X(program_of_binary, clCreateProgramWithBinary, pwj_cl_program, \
      (pwj_cl_context context, uint32_t count, const pwj_cl_device *devices, const size_t *sizes, \
       const unsigned char **binaries, pwj_cl_result *results, pwj_cl_result *result)) \
    X(build, clBuildProgram, pwj_cl_result, \
      (pwj_cl_program program, uint32_t count, const pwj_cl_device *devices, const char *options, \
       void (*notify)(pwj_cl_program, void *), void *user)) \
    X(build_info, clGetProgramBuildInfo, pwj_cl_result, \
      (pwj_cl_program program, pwj_cl_device device, PWJ_CL_QUESTION)) \
    X(program_info, clGetProgramInfo, pwj_cl_result, (pwj_cl_program program, PWJ_CL_QUESTION)) \
    X(release_program, clReleaseProgram, pwj_cl_result, (pwj_cl_program program)) \
    X(create_kernel, clCreateKernel, pwj_cl_kernel, \
      (pwj_cl_program program, const char *name, pwj_cl_result *result)) \
    X(release_kernel, clReleaseKernel, pwj_cl_result, (pwj_cl_kernel kernel)) \
    X(set_number, clSetKernelArg, pwj_cl_result, \
      (pwj_cl_kernel kernel, uint32_t index, size_t size, const void *value)) \
    X(set_address, clSetKernelArgSVMPointer, pwj_cl_result, \
      (pwj_cl_kernel kernel, uint32_t index, const void *address)) \
    X(launch, clEnqueueNDRangeKernel, pwj_cl_result, \
      (pwj_cl_queue queue, pwj_cl_kernel kernel, uint32_t dimensions, const size_t *offsets, \
       const size_t *all_threads, const size_t *block_threads, PWJ_CL_ORDER)) \
    X(allocate, clSVMAlloc, void *, \
      (pwj_cl_context context, uint64_t flags, size_t bytes, uint32_t alignment)) \
    X(release, clSVMFree, void, (pwj_cl_context context, void *memory)) \
    X(release_in_order, clEnqueueSVMFree, pwj_cl_result, \
      (pwj_cl_queue queue, uint32_t count, void **memories, \
       void (*release)(pwj_cl_queue, uint32_t, void **, void *), void *user, PWJ_CL_ORDER)) \
    X(copy, clEnqueueSVMMemcpy, pwj_cl_result, \
      (pwj_cl_queue queue, uint32_t waits, void *destination, const void *source, size_t bytes, \
       PWJ_CL_ORDER)) \
    X(create_buffer, clCreateBuffer, pwj_cl_buffer, \
      (pwj_cl_context context, uint64_t flags, size_t bytes, void *memory, pwj_cl_result *result)) \
    X(release_buffer, clReleaseMemObject, pwj_cl_result, (pwj_cl_buffer buffer)) \
    X(map, clEnqueueMapBuffer, void *, \
      (pwj_cl_queue queue, pwj_cl_buffer buffer, uint32_t waits, uint64_t flags, size_t offset, \
       size_t bytes, PWJ_CL_ORDER, pwj_cl_result *result)) \
    X(unmap, clEnqueueUnmapMemObject, pwj_cl_result, \
      (pwj_cl_queue queue, pwj_cl_buffer buffer, void *memory, PWJ_CL_ORDER)) \
    X(marker, clEnqueueMarkerWithWaitList, pwj_cl_result, (pwj_cl_queue queue, PWJ_CL_ORDER)) \
    X(barrier, clEnqueueBarrierWithWaitList, pwj_cl_result, (pwj_cl_queue queue, PWJ_CL_ORDER)) \
    X(wait, clWaitForEvents, pwj_cl_result, (uint32_t count, const pwj_cl_event *events)) \
    X(event_info, clGetEventInfo, pwj_cl_result, (pwj_cl_event event, PWJ_CL_QUESTION)) \
    X(event_time, clGetEventProfilingInfo, pwj_cl_result, (pwj_cl_event event, PWJ_CL_QUESTION)) \
    X(release_event, clReleaseEvent, pwj_cl_result, (pwj_cl_event event))
/* clang-format on */

#define PWJ_OPENCL_ENUMERATOR(name, value) PWJ_##name = (value),
enum { PWJ_OPENCL_CONSTANTS(PWJ_OPENCL_ENUMERATOR) };

/* This one is Intel's own, and is in none of Khronos's headers. */
enum { PWJ_CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL = 1 << 23 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define PWJ_OPENCL_MEMBER(name, symbol, result, parameters) result(*name) parameters;
typedef struct pwj_opencl_api {
    PWJ_OPENCL_FUNCTIONS(PWJ_OPENCL_MEMBER)
} pwj_opencl_api;

/* Opens the system's loader of OpenCL drivers, once for the process. Fails, saying why, if there is
 * none or it is too old. */
pwj_status pwj_opencl_api_open(const pwj_opencl_api **api);

/* Sets the message for a failure; `action` completes "cannot ...". */
static inline pwj_status pwj_opencl_check(pwj_cl_result result, const char *action) {
    if (result == PWJ_CL_SUCCESS)
        return PWJ_OK;
    if (result == PWJ_CL_MEM_OBJECT_ALLOCATION_FAILURE || result == PWJ_CL_OUT_OF_HOST_MEMORY ||
        result == PWJ_CL_INVALID_BUFFER_SIZE)
        return PWJ_FAIL(PWJ_ERROR_MEMORY, "cannot %s: OpenCL is out of memory", action);
    return PWJ_FAIL(PWJ_ERROR_DEVICE, "cannot %s: OpenCL error %d", action, (int)result);
}

#endif
