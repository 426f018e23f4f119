/* Runs the calls that arrive on standard input, with no compiler, from PWJIT_CACHE_DIR. */
#include "tests/conformance/guarded.h"
#include "tests/conformance/guest/protocol.h"

#include <fenv.h>
#include <stdlib.h>
#include <sys/mman.h>

static void receive(void *bytes, size_t count) {
    if (fread(bytes, 1, count, stdin) != count)
        exit(EXIT_FAILURE);
}

/* A mode that would change results if the library did not set its own. */
static void spoil_mode(void) {
    fesetround(FE_UPWARD);
#if defined(__aarch64__)
    enum { FLUSH_TO_ZERO = 1 << 24, ALTERNATIVE_HALF_PRECISION = 1 << 26 };
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | FLUSH_TO_ZERO |
                               ALTERNATIVE_HALF_PRECISION);
#endif
}

static pwj_status run(pwj_context *context, const guest_call *call, const char *text,
                      char *const *buffers) {
    const call_layout *l = &call->call_layout;
    pwj_view views[MOST_OPERANDS];
    for (size_t i = 0; i < l->operand_count; i++) {
        const layout_operand *o = &l->operands[i];
        views[i] = o->view;
        views[i].data = buffers[o->buffer] + ((char *)o->view.data - l->buffers[o->buffer].bytes);
        views[i].shape = o->shape;
        views[i].strides = o->strides;
    }
    const pwj_kernel_options options = {.size = sizeof options,
                                        .promotion = call->promotion,
                                        .default_float = call->default_float,
                                        .rounding = call->rounding};
    const pwj_call_options call_options = {.size = sizeof call_options,
                                           .casting = call->casting,
                                           .global_shape =
                                               call->is_shard ? call->global_shape : NULL,
                                           .origin = call->is_shard ? call->origin : NULL};
    pwj_kernel *kernel = NULL;
    pwj_status status = pwj_kernel_create(context, text, call->text_length, &options, &kernel);
    if (status == PWJ_OK)
        status = pwj_kernel_run(kernel, views, l->input_count, views + l->input_count,
                                l->operand_count - l->input_count, &call_options);
    pwj_kernel_destroy(kernel);
    return status;
}

static guest_reply answer(const guest_call *call, const char *text, char *const *buffers) {
    guest_reply reply = {.stats = {.size = sizeof reply.stats}};
    const pwj_context_options options = {.size = sizeof options, .threads = 3};
    pwj_context *context = NULL;
    reply.status = pwj_context_create(&options, &context);
    if (reply.status == PWJ_OK)
        reply.status = run(context, call, text, buffers);
    snprintf(reply.message, sizeof reply.message, "%s", pwj_error_message());
    pwj_context_stats(context, &reply.stats);
    pwj_context_destroy(context);
    reply.kept_mode = fegetround() == FE_UPWARD;
    return reply;
}

static void serve(const guest_call *call) {
    const layout_buffer *given = call->call_layout.buffers;
    static char text[TEXT_ROOM];
    char *buffers[MOST_OPERANDS] = {0};
    if (call->text_length > sizeof text)
        exit(EXIT_FAILURE);
    receive(text, call->text_length);
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        if (!given[i].bytes)
            continue;
        buffers[i] = map_guarded(given[i].size);
        receive(buffers[i], given[i].size);
        if (!given[i].has_output)
            mprotect(buffers[i], given[i].size, PROT_READ);
    }
    const guest_reply reply = answer(call, text, buffers);
    fwrite(&reply, sizeof reply, 1, stdout);
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        if (given[i].has_output)
            fwrite(buffers[i], 1, given[i].size, stdout);
        if (given[i].bytes)
            unmap_guarded(buffers[i], given[i].size);
    }
    fflush(stdout);
}

int main(void) {
    spoil_mode();
    for (guest_call call; fread(&call, sizeof call, 1, stdin) == 1;)
        serve(&call);
    return EXIT_SUCCESS;
}
