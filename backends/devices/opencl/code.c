/* From SPIR-V to a running kernel. An image is the binary that the driver made, so a disk hit pays
 * for neither LLVM nor the driver's compiler; or it is SPIR-V, if it was made with no device. */
#include "backends/devices/opencl/device.h"

#include "base/memory.h"

#include <string.h>

static const uint32_t spirv_magic = 0x07230203;

typedef struct opencl_code {
    pwj_cl_kernel kernel;
    pthread_mutex_t mutex; /* a kernel holds its arguments from when they are set to its launch */
} opencl_code;

/* ---- Programs -------------------------------------------------------------------------------- */

static pwj_status fail_with_log(const pwj_opencl_device *d, pwj_cl_program program,
                                pwj_status status) {
    size_t size = 0;
    (void)d->api->build_info(program, d->unit->handle, PWJ_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = size > 1 ? pwj_allocate_zeroed(d->allocator, size + 1) : NULL;
    if (log && d->api->build_info(program, d->unit->handle, PWJ_CL_PROGRAM_BUILD_LOG, size, log,
                                  NULL) == PWJ_CL_SUCCESS)
        pwj_error_set("%s: %.400s", pwj_error_message(), log);
    pwj_release(d->allocator, log);
    return status;
}

static pwj_status build(const pwj_opencl_device *d, const unsigned char *image, size_t size,
                        pwj_cl_program *program) {
    const pwj_opencl_unit *unit = d->unit;
    pwj_cl_result result = PWJ_CL_SUCCESS;
    PWJ_TRY(pwj_opencl_check_process());
    if (size >= sizeof spirv_magic && memcmp(image, &spirv_magic, sizeof spirv_magic) == 0)
        *program = d->api->program_of_spirv(unit->context, image, size, &result);
    else
        *program = d->api->program_of_binary(unit->context, 1, &unit->handle, &size, &image, NULL,
                                             &result);
    PWJ_TRY(pwj_opencl_check(result, "give a kernel to the driver"));
    result = d->api->build(*program, 1, &unit->handle, d->build_options, NULL, NULL);
    if (result == PWJ_CL_SUCCESS)
        return PWJ_OK;
    const pwj_status status =
        fail_with_log(d, *program, pwj_opencl_check(result, "compile a kernel for the device"));
    (void)d->api->release_program(*program);
    return status;
}

/* `*binary` is the caller's to release. */
static pwj_status read_binary(const pwj_opencl_device *d, pwj_cl_program program, void **binary,
                              size_t *size) {
    static const char action[] = "read a compiled kernel back";
    PWJ_TRY(pwj_opencl_check(
        d->api->program_info(program, PWJ_CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL),
        action));
    if (*size == 0)
        return PWJ_OK;
    *binary = pwj_allocate(d->allocator, *size);
    if (!*binary)
        return PWJ_ERROR_MEMORY;
    return pwj_opencl_check(d->api->program_info(program, PWJ_CL_PROGRAM_BINARIES, sizeof *binary,
                                                 (void *)binary, NULL),
                            action);
}

/* A driver may have no binary to give, and then compiles at each load. */
pwj_status pwj_opencl_link(void *device, const void *spirv, size_t size,
                           void (*write)(void *user, const void *bytes, size_t count), void *user) {
    const pwj_opencl_device *d = device;
    pwj_cl_program program = NULL;
    void *binary = NULL;
    size_t binary_size = 0;
    PWJ_TRY(build(d, spirv, size, &program));
    const pwj_status status = read_binary(d, program, &binary, &binary_size);
    if (status == PWJ_OK)
        write(user, binary ? binary : spirv, binary ? binary_size : size);
    pwj_release(d->allocator, binary);
    (void)d->api->release_program(program);
    return status;
}

/* ---- Kernels, each of which keeps its program, and is kept by its queued launches ------------ */

static pwj_status create_kernel(const pwj_opencl_device *d, const void *image, size_t size,
                                pwj_cl_kernel *kernel) {
    pwj_cl_program program = NULL;
    pwj_cl_result result = PWJ_CL_SUCCESS;
    PWJ_TRY(build(d, image, size, &program));
    *kernel = d->api->create_kernel(program, PWJ_KERNEL_SYMBOL, &result);
    (void)d->api->release_program(program);
    return pwj_opencl_check(result, "load a kernel onto the device");
}

pwj_status pwj_opencl_load(void *device, const void *image, size_t size, void **kernel) {
    const pwj_opencl_device *d = device;
    opencl_code *code = pwj_allocate(d->allocator, sizeof *code);
    if (!code)
        return PWJ_ERROR_MEMORY;
    *code = (opencl_code){.mutex = PTHREAD_MUTEX_INITIALIZER};
    const pwj_status status = create_kernel(d, image, size, &code->kernel);
    if (status == PWJ_OK)
        *kernel = code;
    else
        pwj_release(d->allocator, code);
    return status;
}

void pwj_opencl_unload(void *device, void *kernel) {
    const pwj_opencl_device *d = device;
    opencl_code *code = kernel;
    if (pwj_opencl_check_process() == PWJ_OK)
        (void)d->api->release_kernel(code->kernel);
    pwj_release(d->allocator, code);
}

static pwj_cl_result set_address(pwj_opencl_device *d, pwj_cl_kernel kernel, uint32_t index,
                                 const char *argument) {
    const void *address = NULL;
    memcpy((void *)&address, argument, sizeof address);
    return d->api->set_address(kernel, index, address);
}

static pwj_cl_result enqueue(pwj_opencl_device *d, pwj_cl_kernel kernel, const pwj_grid *grid,
                             pwj_cl_queue queue) {
    const char *argument = grid->arguments;
    for (uint32_t i = 0; i < grid->argument_count; i++) {
        const pwj_argument_kind kind = grid->argument_kinds[i];
        const size_t size = kind == PWJ_ARGUMENT_INT32 ? sizeof(uint32_t) : sizeof(uint64_t);
        const pwj_cl_result result = kind == PWJ_ARGUMENT_ADDRESS
                                         ? set_address(d, kernel, i, argument)
                                         : d->api->set_number(kernel, i, size, argument);
        if (result != PWJ_CL_SUCCESS)
            return result;
        argument += size;
    }
    const size_t threads = grid->threads;
    const size_t all_threads = threads * grid->blocks;
    return d->api->launch(queue, kernel, 1, NULL, &all_threads, &threads, 0, NULL, NULL);
}

/* Without the flush, a driver may hold the work back until someone waits for it. */
pwj_status pwj_opencl_launch(void *device, void *kernel, const pwj_grid *grid, void *stream) {
    pwj_opencl_device *d = device;
    opencl_code *code = kernel;
    pwj_cl_queue queue = pwj_opencl_queue(d, stream);
    PWJ_TRY(pwj_opencl_check_process());
    pthread_mutex_lock(&code->mutex);
    const pwj_cl_result result = enqueue(d, code->kernel, grid, queue);
    pthread_mutex_unlock(&code->mutex);
    return pwj_opencl_check(result == PWJ_CL_SUCCESS ? d->api->flush(queue) : result,
                            "launch a kernel");
}
