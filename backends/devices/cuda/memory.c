/* A card's memory. Host and device share one address space, so the driver tells from a pointer
 * which side it is on. */
#include "backends/devices/cuda/gpu.h"

static pwj_status finish_allocation(const pwj_card *card, pwj_cu_result result, size_t bytes) {
    const pwj_status status = pwj_cuda_check(card->api, result, "allocate GPU memory");
    if (status != PWJ_OK)
        return PWJ_FAIL(status, "%s; %zu bytes were asked of %s:%d", pwj_error_message(), bytes,
                        card->api->kind, (int)card->index);
    return PWJ_OK;
}

pwj_status pwj_cuda_allocate(void *device, size_t bytes, void **memory) {
    const pwj_card *card = device;
    pwj_visit visit;
    pwj_cu_address address = 0;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    const pwj_cu_result result = card->api->allocate(&address, bytes);
    pwj_card_leave(card, &visit);
    *memory = (void *)(uintptr_t)address;
    return finish_allocation(card, result, bytes);
}

void pwj_cuda_release(void *device, void *memory) {
    const pwj_card *card = device;
    pwj_visit visit;
    if (pwj_card_enter_aside(card, &visit) != PWJ_OK)
        return;
    (void)card->api->release((uintptr_t)memory);
    pwj_card_leave(card, &visit);
}

/* A card without memory pools, as some virtual ones are, falls back on plain memory and a wait. */
pwj_status pwj_cuda_allocate_on_stream(void *device, size_t bytes, void *stream, void **memory) {
    const pwj_card *card = device;
    pwj_visit visit;
    pwj_cu_address address = 0;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    const pwj_cu_result result = card->has_pools
                                     ? card->api->allocate_in_order(&address, bytes, stream)
                                     : card->api->allocate(&address, bytes);
    pwj_card_leave(card, &visit);
    *memory = (void *)(uintptr_t)address;
    return finish_allocation(card, result, bytes);
}

void pwj_cuda_release_on_stream(void *device, void *memory, void *stream) {
    const pwj_card *card = device;
    pwj_visit visit;
    if (pwj_card_enter_aside(card, &visit) != PWJ_OK)
        return;
    if (card->has_pools) {
        (void)card->api->release_in_order((uintptr_t)memory, stream);
    } else {
        (void)card->api->synchronize(stream);
        (void)card->api->release((uintptr_t)memory);
    }
    pwj_card_leave(card, &visit);
}

pwj_status pwj_cuda_allocate_pinned(void *device, size_t bytes, void **memory) {
    const pwj_card *card = device;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    const pwj_cu_result result =
        card->api->allocate_on_host(memory, bytes, PWJ_CU_MEMHOSTALLOC_PORTABLE);
    pwj_card_leave(card, &visit);
    return pwj_cuda_check(card->api, result, "allocate pinned memory");
}

void pwj_cuda_release_pinned(void *device, void *memory) {
    const pwj_card *card = device;
    pwj_visit visit;
    if (pwj_card_enter_aside(card, &visit) != PWJ_OK)
        return;
    (void)card->api->release_on_host(memory);
    pwj_card_leave(card, &visit);
}

static bool is_on_a_device(const pwj_cuda_api *api, const void *memory) {
    pwj_cu_enum attribute = PWJ_CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    pwj_cu_enum type = 0;
    void *answer = &type;
    (void)api->pointer_attributes(1, &attribute, &answer, (uintptr_t)memory);
    return type == PWJ_CU_MEMORYTYPE_DEVICE;
}

pwj_status pwj_cuda_copy(void *device, void *destination, const void *source, size_t bytes,
                         void *stream) {
    const pwj_card *card = device;
    const pwj_cuda_api *api = card->api;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter(card, &visit));
    pwj_cu_result result = api->copy((uintptr_t)destination, (uintptr_t)source, bytes, stream);
    if (result == PWJ_CUDA_SUCCESS &&
        !(is_on_a_device(api, destination) && is_on_a_device(api, source)))
        result = api->synchronize(stream);
    pwj_card_leave(card, &visit);
    return pwj_cuda_check(api, result, "copy to or from the GPU");
}
