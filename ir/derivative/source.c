/* The source of a gradient kernel: its primal's text, with more inputs and another digest. */
#include "ir/source.h"

#include <stdio.h>
#include <string.h>

typedef struct request {
    pwj_arena *arena;
    const pwj_source *primal;
    const size_t *wanted, *given;
    size_t wanted_count, given_count;
    const pwj_source *gradient;
} request;

static void read_indices(const request *r, const char *what, const size_t *indices, size_t count,
                         size_t limit, uint8_t *into) {
    if (!indices || !count)
        PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT, "a gradient needs at least one %s", what);
    for (size_t i = 0; i < count; i++) {
        if (indices[i] >= limit)
            PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT, "the kernel has no %s %zu", what, indices[i]);
        if (memchr(into, (int)indices[i], i))
            PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT, "%s %zu is listed twice", what, indices[i]);
        into[i] = (uint8_t)indices[i];
    }
}

static bool has_input(const pwj_source *source, const char *name) {
    for (uint32_t i = 0; i < source->input_count; i++)
        if (strcmp(name, source->inputs[i].name) == 0)
            return true;
    return false;
}

/* "grad_N", with underscores after it until no other input has that name. */
static const char *name_gradient(const request *r, unsigned output) {
    char name[sizeof "grad_255" + PWJ_MAX_OPERANDS] = "";
    size_t length = (size_t)snprintf(name, sizeof name, "grad_%u", output);
    while (has_input(r->primal, name))
        name[length++] = '_';
    return pwj_arena_copy(r->arena, name, length);
}

static void derive(void *argument) {
    request *r = argument;
    const pwj_source *primal = r->primal;
    pwj_derivation *derivation = PWJ_NEW(r->arena, pwj_derivation, 1);
    read_indices(r, "input", r->wanted, r->wanted_count, primal->input_count, derivation->wanted);
    read_indices(r, "output", r->given, r->given_count, PWJ_MAX_OPERANDS, derivation->given);
    derivation->primal = primal;
    derivation->wanted_count = (uint32_t)r->wanted_count;
    derivation->given_count = (uint32_t)r->given_count;
    const uint32_t input_count = primal->input_count + derivation->given_count;
    if (input_count + derivation->wanted_count > PWJ_MAX_OPERANDS)
        PWJ_RAISE(r->arena, PWJ_ERROR_LIMIT,
                  "a kernel may have %d operands, but this gradient has %u inputs and %u outputs",
                  PWJ_MAX_OPERANDS, input_count, derivation->wanted_count);

    pwj_input *inputs = PWJ_NEW(r->arena, pwj_input, input_count);
    memcpy(inputs, primal->inputs, primal->input_count * sizeof *inputs);
    for (uint32_t i = 0; i < derivation->given_count; i++)
        inputs[primal->input_count + i].name = name_gradient(r, derivation->given[i]);

    char name[100];
    (void)snprintf(name, sizeof name, "%.90s_gradient", primal->name);
    pwj_source *gradient = pwj_arena_copy(r->arena, primal, sizeof *primal);
    gradient->name = pwj_arena_copy(r->arena, name, strlen(name));
    gradient->inputs = inputs;
    gradient->input_count = input_count;
    gradient->derivation = derivation;
    gradient->digest = pwj_digest_add(gradient->digest, derivation->wanted, r->wanted_count);
    gradient->digest = pwj_digest_add(gradient->digest, derivation->given, r->given_count);
    r->gradient = gradient;
}

pwj_status pwj_source_derive(pwj_arena *arena, const pwj_source *primal, const size_t *wanted,
                             size_t wanted_count, const size_t *given, size_t given_count,
                             const pwj_source **gradient) {
    request r = {arena, primal, wanted, given, wanted_count, given_count, NULL};
    PWJ_TRY(pwj_arena_run(arena, derive, &r));
    *gradient = r.gradient;
    return PWJ_OK;
}
