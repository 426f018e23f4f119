/* From PTX to a running kernel. An image is the schedule and then the cubin that the driver made,
 * so a disk hit pays for neither LLVM nor the driver's compiler. */
#include "backends/cuda/card.h"

#include "base/memory.h"
#include "lowering/simt_launch.h"

#include <string.h>

_Static_assert(sizeof(pwj_simt_schedule) % 8 == 0, "the cubin after it must stay aligned");

typedef struct cuda_code {
    pwj_simt_schedule schedule;
    pwj_cu_module module;
    pwj_cu_function function;
    atomic_bool was_captured;
} cuda_code;

static pwj_cu_result append_cubin(const pwj_cuda_api *api, pwj_cu_link link, const pwj_buffer *ptx,
                                  pwj_buffer *image) {
    /* The size includes the zero byte that ends a buffer's contents. */
    pwj_cu_result result = api->link_add(link, PWJ_CU_JIT_INPUT_PTX, ptx->bytes, ptx->size + 1,
                                         "pwjit", 0, NULL, NULL);
    void *cubin = NULL;
    size_t size = 0;
    if (result == PWJ_CUDA_SUCCESS)
        result = api->link_complete(link, &cubin, &size);
    if (result == PWJ_CUDA_SUCCESS)
        pwj_buffer_append(image, cubin, size);
    return result;
}

pwj_status pwj_cuda_link(pwj_open_device *device, const pwj_compile_request *request,
                         const pwj_buffer *object, pwj_buffer *image) {
    const pwj_card *card = (pwj_card *)device;
    const pwj_simt_schedule schedule = pwj_simt_schedule_choose(request->program, request->plan);
    pwj_buffer_append(image, &schedule, sizeof schedule);

    char log[512] = "";
    pwj_cu_enum options[] = {PWJ_CU_JIT_ERROR_LOG_BUFFER, PWJ_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    pwj_visit visit;
    pwj_cu_link link = NULL;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    pwj_cu_result result = card->api->link_create(PWJ_COUNT(options), options, values, &link);
    if (result == PWJ_CUDA_SUCCESS) {
        result = append_cubin(card->api, link, object, image);
        (void)card->api->link_destroy(link);
    }
    pwj_card_leave(card, &visit);

    const pwj_status status = pwj_cuda_check(card->api, result, "compile PTX for the GPU");
    if (status != PWJ_OK && log[0])
        return PWJ_FAIL(status, "%s: %s", pwj_error_message(), log);
    return status == PWJ_OK ? pwj_buffer_status(image) : status;
}

static pwj_status load_module(const pwj_card *card, const void *cubin, cuda_code *code) {
    const pwj_cuda_api *api = card->api;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    pwj_cu_result result = api->module_load(&code->module, cubin);
    if (result == PWJ_CUDA_SUCCESS) {
        result = api->module_function(&code->function, code->module, PWJ_SIMT_KERNEL_NAME);
        if (result != PWJ_CUDA_SUCCESS)
            (void)api->module_unload(code->module);
    }
    pwj_card_leave(card, &visit);
    return pwj_cuda_check(api, result, "load a kernel onto the GPU");
}

pwj_status pwj_cuda_load(pwj_open_device *device, const void *image, size_t size, pwj_code **code) {
    const pwj_card *card = (pwj_card *)device;
    if (size <= sizeof(pwj_simt_schedule))
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a kernel's image is cut short");
    cuda_code *loaded = pwj_allocate_zeroed(&card->host->allocator, sizeof *loaded);
    if (!loaded)
        return PWJ_ERROR_MEMORY;
    memcpy(&loaded->schedule, image, sizeof loaded->schedule);
    const pwj_status status =
        load_module(card, (const char *)image + sizeof loaded->schedule, loaded);
    if (status == PWJ_OK)
        *code = (pwj_code *)loaded;
    else
        pwj_release(&card->host->allocator, loaded);
    return status;
}

/* Nothing tells us when a graph is gone, so code that one has captured stays for good. */
void pwj_cuda_unload(pwj_open_device *device, pwj_code *code) {
    const pwj_card *card = (pwj_card *)device;
    cuda_code *loaded = (cuda_code *)code;
    pwj_visit visit;
    if (!atomic_load(&loaded->was_captured) && pwj_card_enter_aside(card, &visit) == PWJ_OK) {
        (void)card->api->module_unload(loaded->module);
        pwj_card_leave(card, &visit);
    }
    pwj_release(&card->host->allocator, loaded);
}

/* The legacy default stream cannot be captured. */
static void note_capture(pwj_card *card, cuda_code *code, pwj_cu_stream stream) {
    if (!stream || atomic_load_explicit(&code->was_captured, memory_order_relaxed))
        return;
    pwj_cu_enum status = PWJ_CU_STREAM_CAPTURE_STATUS_NONE;
    (void)card->api->capture_status(stream, &status);
    if (status != PWJ_CU_STREAM_CAPTURE_STATUS_NONE) {
        atomic_store(&code->was_captured, true);
        atomic_store(&card->was_captured, true);
    }
}

static pwj_status queue(pwj_card *card, cuda_code *code, const pwj_launch *launch) {
    uint64_t arguments[PWJ_SIMT_MAX_ARGUMENT_WORDS];
    const pwj_simt_call call = {.space = launch->space,
                                .plan = launch->plan,
                                .schedule = &code->schedule,
                                .uniforms = launch->uniforms,
                                .overrun_flag = (uintptr_t)card->overrun,
                                .least_bulk_blocks = card->multiprocessors};
    const uint64_t blocks = pwj_simt_pack(&call, arguments);
    if (blocks > INT32_MAX)
        return PWJ_FAIL(PWJ_ERROR_LIMIT, "%lld elements are too many for one launch on a GPU",
                        (long long)launch->space->element_count);
    size_t bytes = pwj_simt_argument_bytes(launch->plan, &code->schedule);
    void *extra[] = {(void *)PWJ_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, arguments,
                     (void *)PWJ_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &bytes,
                     (void *)PWJ_CU_LAUNCH_PARAM_END_AS_INT};
    note_capture(card, code, launch->stream);
    const pwj_cu_result result =
        card->api->launch(code->function, (unsigned)blocks, 1, 1, code->schedule.threads, 1, 1, 0,
                          launch->stream, NULL, extra);
    return pwj_cuda_check(card->api, result, "launch a kernel on the GPU");
}

/* The driver is asked first. In a forked child it refuses, and the flag's page is not there. */
pwj_status pwj_cuda_launch(pwj_open_device *device, const pwj_code *code,
                           const pwj_launch *launch) {
    pwj_card *card = (pwj_card *)device;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter(card, &visit));
    pwj_status status = pwj_card_take_overrun(card);
    if (status == PWJ_OK)
        status = queue(card, (cuda_code *)code, launch);
    pwj_card_leave(card, &visit);
    return status;
}
