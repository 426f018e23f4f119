/* Opening a card, and working in one's context without disturbing the caller's. */
#include "backends/devices/cuda/gpu.h"

#include "base/memory.h"

pwj_status pwj_card_enter(const pwj_card *card, pwj_visit *visit) {
    pwj_cu_context current = NULL;
    PWJ_TRY(pwj_cuda_check(card->api, card->api->current_context(&current), "use the GPU"));
    *visit = (pwj_visit){.pushed_context = current != card->context};
    if (!visit->pushed_context)
        return PWJ_OK;
    return pwj_cuda_check(card->api, card->api->push_context(card->context),
                          "make the GPU's context current");
}

pwj_status pwj_card_enter_aside(const pwj_card *card, pwj_visit *visit) {
    PWJ_TRY(pwj_card_enter(card, visit));
    visit->capture_mode = PWJ_CU_STREAM_CAPTURE_MODE_RELAXED;
    visit->relaxed_capture =
        card->api->exchange_capture_mode(&visit->capture_mode) == PWJ_CUDA_SUCCESS;
    return PWJ_OK;
}

void pwj_card_leave(const pwj_card *card, pwj_visit *visit) {
    pwj_cu_context ours = NULL;
    if (visit->relaxed_capture)
        (void)card->api->exchange_capture_mode(&visit->capture_mode);
    if (visit->pushed_context)
        (void)card->api->pop_context(&ours);
}

pwj_status pwj_card_read(const pwj_card *card, pwj_cu_enum attribute, uint32_t *value) {
    int answer = 0;
    const pwj_cu_result result = card->api->device_attribute(&answer, attribute, card->handle);
    *value = (uint32_t)answer;
    return pwj_cuda_check(card->api, result, "read the GPU's properties");
}

static pwj_status identify(pwj_card *card) {
    const pwj_cuda_api *api = card->api;
    size_t memory_bytes = 0;
    PWJ_TRY(pwj_cuda_check(api, api->device_at(&card->handle, card->index), "find the GPU"));
    PWJ_TRY(pwj_cuda_check(
        api, api->device_name(card->description, sizeof card->description, card->handle),
        "read the GPU's name"));
    PWJ_TRY(pwj_cuda_check(api, api->device_memory(&memory_bytes, card->handle),
                           "read the size of the GPU's memory"));
    card->traits = (pwj_device_traits){.size = sizeof card->traits,
                                       .description = card->description,
                                       .memory_bytes = memory_bytes,
                                       .capabilities = PWJ_CAN_ALL,
                                       .target = card->target.name};
    return PWJ_OK;
}

static pwj_status attach(pwj_card *card) {
    const pwj_cuda_api *api = card->api;
    return pwj_cuda_check(api, api->retain_context(&card->context, card->handle),
                          "open the GPU's primary context");
}

pwj_status pwj_card_open(const pwj_cuda_api *api, pwj_status (*describe)(pwj_card *card),
                         const pwj_opening *opening, void **device,
                         const pwj_device_traits **traits) {
    pwj_card *card = pwj_allocate_zeroed(opening->allocator, sizeof *card);
    if (!card)
        return PWJ_ERROR_MEMORY;
    card->allocator = opening->allocator;
    card->index = opening->index;
    card->api = api;
    pwj_status status = identify(card);
    if (status == PWJ_OK)
        status = describe(card);
    if (status == PWJ_OK && !(opening->flags & PWJ_OPEN_TO_LIST))
        status = attach(card);
    if (status != PWJ_OK) {
        pwj_release(opening->allocator, card);
        return status;
    }
    *device = card;
    *traits = &card->traits;
    return PWJ_OK;
}

void pwj_card_close(void *device) {
    pwj_card *card = device;
    if (card->context && !atomic_load(&card->was_captured))
        (void)card->api->release_context(card->handle);
    pwj_release(card->allocator, card);
}
