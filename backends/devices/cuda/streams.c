/* A card's streams and events, which are the driver's own handles. */
#include "backends/devices/cuda/gpu.h"

/* Leaves the card, after one call into the driver. */
static pwj_status finish(const pwj_card *card, pwj_visit *visit, pwj_cu_result result,
                         const char *action) {
    pwj_card_leave(card, visit);
    return pwj_cuda_check(card->api, result, action);
}

pwj_status pwj_cuda_synchronize(void *device, void *stream) {
    const pwj_card *card = device;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter(card, &visit));
    return finish(card, &visit, card->api->synchronize(stream), "finish the work on the GPU");
}

pwj_status pwj_cuda_create_stream(void *device, void **stream) {
    const pwj_card *card = device;
    pwj_visit visit;
    pwj_cu_stream made = NULL;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    const pwj_cu_result result = card->api->stream_create(&made, PWJ_CU_STREAM_NON_BLOCKING);
    *stream = made;
    return finish(card, &visit, result, "create a stream");
}

void pwj_cuda_destroy_stream(void *device, void *stream) {
    const pwj_card *card = device;
    pwj_visit visit;
    if (pwj_card_enter_aside(card, &visit) != PWJ_OK)
        return;
    (void)card->api->stream_destroy(stream);
    pwj_card_leave(card, &visit);
}

pwj_status pwj_cuda_create_event(void *device, void **event) {
    const pwj_card *card = device;
    pwj_visit visit;
    pwj_cu_event made = NULL;
    PWJ_TRY(pwj_card_enter_aside(card, &visit));
    const pwj_cu_result result = card->api->event_create(&made, 0);
    *event = made;
    return finish(card, &visit, result, "create an event");
}

void pwj_cuda_destroy_event(void *device, void *event) {
    const pwj_card *card = device;
    pwj_visit visit;
    if (pwj_card_enter_aside(card, &visit) != PWJ_OK)
        return;
    (void)card->api->event_destroy(event);
    pwj_card_leave(card, &visit);
}

pwj_status pwj_cuda_record_event(void *device, void *event, void *stream) {
    const pwj_card *card = device;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter(card, &visit));
    return finish(card, &visit, card->api->event_record(event, stream), "record an event");
}

pwj_status pwj_cuda_queue_wait(void *device, void *event, void *stream) {
    const pwj_card *card = device;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter(card, &visit));
    return finish(card, &visit, card->api->stream_wait(stream, event, 0),
                  "make a stream wait for an event");
}

pwj_status pwj_cuda_query_event(void *device, void *event, bool wait, bool *finished) {
    const pwj_card *card = device;
    pwj_visit visit;
    PWJ_TRY(pwj_card_enter(card, &visit));
    const pwj_cu_result result =
        wait ? card->api->event_synchronize(event) : card->api->event_query(event);
    *finished = result == PWJ_CUDA_SUCCESS;
    return finish(card, &visit, result == PWJ_CUDA_ERROR_NOT_READY ? PWJ_CUDA_SUCCESS : result,
                  "finish the work before an event");
}

pwj_status pwj_cuda_time_events(void *device, void *start, void *end, double *seconds) {
    const pwj_card *card = device;
    pwj_visit visit;
    float milliseconds = 0;
    PWJ_TRY(pwj_card_enter(card, &visit));
    const pwj_cu_result result = card->api->event_elapsed(&milliseconds, start, end);
    *seconds = (double)milliseconds / 1000;
    return finish(card, &visit, result, "time two events");
}
