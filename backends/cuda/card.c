/* Finding and opening cards, and working in one's context without disturbing the caller's. */
#include "backends/cuda/card.h"

#include "backends/cuda/capabilities.h"
#include "backends/registry.h"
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

pwj_status pwj_card_take_overrun(const pwj_card *card) {
    if (!atomic_load_explicit(card->overrun, memory_order_relaxed) ||
        !atomic_exchange(card->overrun, 0))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_ITERATIONS,
                    "a loop passed max_iterations in an earlier call on cuda:%d", (int)card->index);
}

static pwj_status count_cards(int32_t *count) {
    const pwj_cuda_api *api = NULL;
    PWJ_TRY(pwj_cuda_api_open(&api));
    PWJ_TRY(pwj_cuda_check(api, api->device_count(count), "count the NVIDIA cards"));
    return *count > 0 ? PWJ_OK : PWJ_FAIL(PWJ_ERROR_DEVICE, "the NVIDIA driver finds no card");
}

static pwj_status read_attribute(const pwj_card *card, pwj_cu_enum attribute, uint32_t *value) {
    int answer = 0;
    const pwj_cu_result result = card->api->device_attribute(&answer, attribute, card->handle);
    *value = (uint32_t)answer;
    return pwj_cuda_check(card->api, result, "read the GPU's properties");
}

static pwj_status describe(pwj_card *card) {
    const pwj_cuda_api *api = card->api;
    size_t memory_bytes = 0;
    uint32_t multiprocessors = 0;
    uint32_t major = 0;
    uint32_t minor = 0;
    PWJ_TRY(pwj_cuda_check(api, api->device_at(&card->handle, card->index), "find the GPU"));
    PWJ_TRY(pwj_cuda_check(
        api, api->device_name(card->description, sizeof card->description, card->handle),
        "read the GPU's name"));
    PWJ_TRY(read_attribute(card, PWJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    PWJ_TRY(read_attribute(card, PWJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    PWJ_TRY(read_attribute(card, PWJ_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &multiprocessors));
    PWJ_TRY(read_attribute(card, PWJ_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &card->has_pools));
    PWJ_TRY(pwj_cuda_check(api, api->device_memory(&memory_bytes, card->handle),
                           "read the size of the GPU's memory"));
    const uint32_t generation = 10 * major + minor;
    if (generation < PWJ_CUDA_OLDEST)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "the %s is sm_%u, and sm_%d or later is needed",
                        card->description, (unsigned)generation, PWJ_CUDA_OLDEST);
    card->target = pwj_cuda_target(generation, api->version);
    card->traits = (pwj_device_traits){.size = sizeof card->traits,
                                       .description = card->description,
                                       .memory_bytes = memory_bytes,
                                       .capabilities = PWJ_CAN_ALL,
                                       .processors = multiprocessors,
                                       .max_blocks = INT32_MAX,
                                       .target = card->target.name};
    return PWJ_OK;
}

static pwj_status allocate_flag(pwj_card *card) {
    pwj_visit visit;
    void *flag = NULL;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    const pwj_cu_result result =
        card->api->allocate_on_host(&flag, sizeof *card->overrun, PWJ_CU_MEMHOSTALLOC_DEVICEMAP);
    pwj_card_leave(card, &visit);
    PWJ_TRY(pwj_cuda_check(card->api, result, "allocate pinned memory"));
    card->overrun = flag;
    atomic_init(card->overrun, 0);
    card->traits.overrun_flag = (uintptr_t)flag;
    return PWJ_OK;
}

static pwj_status attach(pwj_card *card) {
    PWJ_TRY(pwj_cuda_api_open(&card->api));
    const pwj_cuda_api *api = card->api;
    PWJ_TRY(describe(card));
    PWJ_TRY(pwj_cuda_check(api, api->retain_context(&card->context, card->handle),
                           "open the GPU's primary context"));
    const pwj_status status = allocate_flag(card);
    if (status != PWJ_OK)
        (void)api->release_context(card->handle);
    return status;
}

static pwj_status open_card(const pwj_opening *opening, void **device,
                            const pwj_device_traits **traits) {
    pwj_card *card = pwj_allocate_zeroed(opening->allocator, sizeof *card);
    if (!card)
        return PWJ_ERROR_MEMORY;
    card->allocator = opening->allocator;
    card->index = opening->index;
    const pwj_status status = attach(card);
    if (status != PWJ_OK) {
        pwj_release(opening->allocator, card);
        return status;
    }
    card->profiler = pwj_nvtx_open();
    *device = card;
    *traits = &card->traits;
    return PWJ_OK;
}

/* The target depends on the driver's version too. */
static void amend(pwj_open_device *device) {
    device->target = ((const pwj_card *)device->state)->target;
}

static void close_card(void *device) {
    pwj_card *card = device;
    pwj_visit visit;
    if (!atomic_load(&card->was_captured) && pwj_card_enter_aside(card, &visit) == PWJ_OK) {
        (void)card->api->release_on_host((void *)card->overrun);
        pwj_card_leave(card, &visit);
        (void)card->api->release_context(card->handle);
    }
    pwj_release(card->allocator, card);
}

static const pwj_driver driver = {
    .version = PWJ_PLUGIN_VERSION,
    .size = sizeof driver,
    .name = "cuda",
    .identity = "",
    .error_message = pwj_error_message,
    .count = count_cards,
    .open = open_card,
    .close = close_card,
    .load = pwj_cuda_load,
    .unload = pwj_cuda_unload,
    .launch = pwj_cuda_launch,
    .allocate = pwj_cuda_allocate,
    .release = pwj_cuda_release,
    .copy = pwj_cuda_copy,
    .synchronize = pwj_cuda_synchronize,
    .link = pwj_cuda_link,
    .allocate_on_stream = pwj_cuda_allocate_on_stream,
    .release_on_stream = pwj_cuda_release_on_stream,
    .allocate_pinned = pwj_cuda_allocate_pinned,
    .release_pinned = pwj_cuda_release_pinned,
    .create_stream = pwj_cuda_create_stream,
    .destroy_stream = pwj_cuda_destroy_stream,
    .create_event = pwj_cuda_create_event,
    .destroy_event = pwj_cuda_destroy_event,
    .record_event = pwj_cuda_record_event,
    .queue_wait = pwj_cuda_queue_wait,
    .query_event = pwj_cuda_query_event,
    .time_events = pwj_cuda_time_events,
};

const pwj_vendor pwj_cuda_vendor = {&driver, amend};
