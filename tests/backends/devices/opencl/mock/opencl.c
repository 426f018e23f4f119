#include "tests/backends/devices/opencl/mock/opencl.h"

#include "backends/devices/opencl/api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-non-const-parameter,misc-unused-parameters): OpenCL's signatures */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define PROTOTYPE(name, symbol, result, parameters) result symbol parameters;
PWJ_OPENCL_FUNCTIONS(PROTOTYPE)

enum { DEVICES = 8, UNRESTRICTED_SIZE = 1 << 23, INVALID_VALUE = -30 };
static const uint64_t allocation_limit = UINT64_C(4) << 30;

mock_state mock_opencl = {
    .vendor = "Intel(R) Corporation",
    .type = PWJ_CL_DEVICE_TYPE_GPU,
    .float32_config = PWJ_CL_FP_DENORM | PWJ_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
};

/* Every handle is this one. */
static void *const handle = &mock_opencl;

/* ---- Devices --------------------------------------------------------------------------------- */

pwj_cl_result clGetPlatformIDs(uint32_t room, pwj_cl_platform *platforms, uint32_t *count) {
    platforms[0] = handle;
    *count = 1;
    return PWJ_CL_SUCCESS;
}

pwj_cl_result clGetDeviceIDs(pwj_cl_platform platform, uint64_t types, uint32_t room,
                             pwj_cl_device *devices, uint32_t *count) {
    for (*count = 0; *count < DEVICES && *count < room; ++*count)
        devices[*count] = handle;
    return PWJ_CL_SUCCESS;
}

pwj_cl_result clGetDeviceInfo(pwj_cl_device device, PWJ_CL_QUESTION) {
    const struct {
        uint32_t question;
        uint64_t number;
        const char *text;
    } facts[] = {
        {PWJ_CL_DEVICE_NAME, .text = "Mock device"},
        {PWJ_CL_DRIVER_VERSION, .text = "1.0"},
        {PWJ_CL_DEVICE_VENDOR, .text = mock_opencl.vendor},
        {PWJ_CL_DEVICE_IL_VERSION, .text = "SPIR-V_1.0"},
        {PWJ_CL_DEVICE_TYPE, .number = mock_opencl.type},
        {PWJ_CL_DEVICE_SINGLE_FP_CONFIG, .number = mock_opencl.float32_config},
        {PWJ_CL_DEVICE_SVM_CAPABILITIES, .number = 1},
        {PWJ_CL_DEVICE_ADDRESS_BITS, .number = 64},
        {PWJ_CL_DEVICE_MAX_COMPUTE_UNITS, .number = 512},
        {PWJ_CL_DEVICE_GLOBAL_MEM_SIZE, .number = 4 * allocation_limit},
        {PWJ_CL_DEVICE_MAX_MEM_ALLOC_SIZE, .number = allocation_limit},
    };
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        if (facts[i].question != question)
            continue;
        if (facts[i].text)
            (void)snprintf(answer, room, "%s", facts[i].text);
        else
            memcpy(answer, &facts[i].number, sizeof facts[i].number);
        return PWJ_CL_SUCCESS;
    }
    return INVALID_VALUE;
}

pwj_cl_context clCreateContext(const intptr_t *properties, uint32_t count,
                               const pwj_cl_device *devices,
                               void (*notify)(const char *, const void *, size_t, void *),
                               void *user, pwj_cl_result *result) {
    mock_opencl.contexts++;
    *result = PWJ_CL_SUCCESS;
    return handle;
}

pwj_cl_queue clCreateCommandQueueWithProperties(pwj_cl_context context, pwj_cl_device device,
                                                const uint64_t *properties, pwj_cl_result *result) {
    mock_opencl.queues++;
    *result = PWJ_CL_SUCCESS;
    return handle;
}

/* ---- Memory: only the first page of an allocation is there ----------------------------------- */

enum { PAGE_BYTES = 4096 };

void *clSVMAlloc(pwj_cl_context context, uint64_t flags, size_t bytes, uint32_t alignment) {
    mock_opencl.flags = flags;
    if (bytes > allocation_limit && !(flags & UNRESTRICTED_SIZE))
        return NULL;
    mock_opencl.allocations++;
    return memset(aligned_alloc(PAGE_BYTES, PAGE_BYTES), 0, PAGE_BYTES);
}

void clSVMFree(pwj_cl_context context, void *memory) {
    free(memory);
}

pwj_cl_result clEnqueueSVMMemcpy(pwj_cl_queue queue, uint32_t waits, void *destination,
                                 const void *source, size_t bytes, PWJ_CL_ORDER) {
    memcpy(destination, source, bytes);
    return PWJ_CL_SUCCESS;
}

pwj_cl_buffer clCreateBuffer(pwj_cl_context context, uint64_t flags, size_t bytes, void *memory,
                             pwj_cl_result *result) {
    pwj_cl_buffer buffer = clSVMAlloc(context, flags, bytes, 0);
    *result = buffer ? PWJ_CL_SUCCESS : PWJ_CL_INVALID_BUFFER_SIZE;
    return buffer;
}

pwj_cl_result clReleaseMemObject(pwj_cl_buffer buffer) {
    free(buffer);
    return PWJ_CL_SUCCESS;
}

void *clEnqueueMapBuffer(pwj_cl_queue queue, pwj_cl_buffer buffer, uint32_t waits, uint64_t flags,
                         size_t offset, size_t bytes, PWJ_CL_ORDER, pwj_cl_result *result) {
    *result = PWJ_CL_SUCCESS;
    return (char *)buffer + offset;
}

/* ---- Kernels: the driver has no binary to give ----------------------------------------------- */

pwj_cl_program clCreateProgramWithIL(pwj_cl_context context, const void *code, size_t size,
                                     pwj_cl_result *result) {
    *result = PWJ_CL_SUCCESS;
    return handle;
}

pwj_cl_result clBuildProgram(pwj_cl_program program, uint32_t count, const pwj_cl_device *devices,
                             const char *options, void (*notify)(pwj_cl_program, void *),
                             void *user) {
    (void)snprintf(mock_opencl.build_options, sizeof mock_opencl.build_options, "%s", options);
    return PWJ_CL_SUCCESS;
}

pwj_cl_result clGetProgramInfo(pwj_cl_program program, PWJ_CL_QUESTION) {
    memset(answer, 0, room);
    return question == PWJ_CL_PROGRAM_BINARY_SIZES ? PWJ_CL_SUCCESS : INVALID_VALUE;
}

pwj_cl_kernel clCreateKernel(pwj_cl_program program, const char *name, pwj_cl_result *result) {
    *result = PWJ_CL_SUCCESS;
    return handle;
}

pwj_cl_result clEnqueueNDRangeKernel(pwj_cl_queue queue, pwj_cl_kernel kernel, uint32_t dimensions,
                                     const size_t *offsets, const size_t *all_threads,
                                     const size_t *block_threads, PWJ_CL_ORDER) {
    mock_opencl.launches++;
    return PWJ_CL_SUCCESS;
}
/* NOLINTEND(readability-non-const-parameter,misc-unused-parameters) */
