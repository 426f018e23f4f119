/* Any views: shapes, strides, addresses, flags and devices, valid or not. A call is always checked
 * and planned. One whose views lie in our memory is also run, and then it either writes nothing or
 * acts as if it read every input first and wrote each byte once. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/element.h"
#include "tests/support/tensor.h"

#include <string.h>

enum { INPUTS = 2, OUTPUTS = 2, VIEWS = INPUTS + OUTPUTS, MEMORY = 512, MOST_ELEMENTS = 256 };

typedef enum subject { PLAIN, PLACED, REDUCING, SUBJECT_COUNT } subject;

static const char *const texts[SUBJECT_COUNT] = {
    "a, b",
    "def f(a, b):\n    return a, b if size(0) + index(0) else b\n",
    "sum(a, -1, keepdim=True), b | b & cast(sum(b, 0, keepdim=True), b.dtype)",
};

static uint8_t memory[MEMORY];

typedef struct call {
    choices choices;
    subject subject;
    int32_t rank;
    int64_t shape[PWJ_MAX_RANK + 1], global_shape[PWJ_MAX_RANK + 1], origin[PWJ_MAX_RANK + 1];
    pwj_view views[VIEWS];
    int64_t shapes[VIEWS][PWJ_MAX_RANK + 1], strides[VIEWS][PWJ_MAX_RANK + 1];
} call;

static bool is_odd(choices *c) {
    return choose(c, 256) >= 240;
}

/* Near a power of two, where sums and products overflow. */
static int64_t choose_huge(choices *c) {
    const uint64_t power = UINT64_C(1) << choose(c, 64);
    const uint64_t near = power + choose(c, 3) - 1;
    return (int64_t)(choose(c, 4) == 3 ? 0 - near : near);
}

static int64_t choose_number(choices *c, int64_t least, unsigned count) {
    return is_odd(c) ? choose_huge(c) : least + choose(c, count);
}

static void choose_oddities(choices *c, pwj_view *view) {
    if (is_odd(c))
        view->dtype = choose(c, TEST_LAST_DTYPE + 3);
    if (is_odd(c))
        view->flags = choose(c, 16);
    if (is_odd(c))
        view->device.kind = choose(c, 8);
    if (is_odd(c))
        view->device.index = (int32_t)choose_number(c, 0, 2);
    if (is_odd(c))
        view->data = (void *)(uintptr_t)choose_huge(c);
    if (is_odd(c))
        view->rank = (int32_t)choose(c, PWJ_MAX_RANK + 3) - 1;
    if (is_odd(c))
        view->shape = NULL;
}

static void choose_view(call *k, size_t i) {
    choices *c = &k->choices;
    pwj_view *view = &k->views[i];
    const int32_t missing = i < INPUTS && is_odd(c) ? (int32_t)choose(c, k->rank + 1) : 0;
    *view = (pwj_view){.rank = k->rank - missing, .shape = k->shapes[i]};
    view->dtype = PWJ_UINT8 + choose(c, 4);
    view->data = memory + (i * MEMORY / VIEWS + choose_bits(c, 2)) % MEMORY;
    view->strides = choose(c, 4) ? k->strides[i] : NULL;
    for (int32_t d = 0; d < view->rank; d++) {
        k->shapes[i][d] = is_odd(c) ? choose_number(c, 0, 3) : k->shape[missing + d];
        k->strides[i][d] = choose_number(c, -32, 96);
    }
    if (k->subject == REDUCING && i == INPUTS && view->rank)
        k->shapes[i][view->rank - 1] = 1;
    if (is_odd(c))
        choose_oddities(c, view);
}

static bool lies_in_memory(const pwj_view *view) {
    if (view->dtype < PWJ_UINT8 || view->dtype > PWJ_UINT64 || view->flags || view->device.kind ||
        view->rank < 0 || !view->shape || (uintptr_t)view->data - (uintptr_t)memory >= MEMORY)
        return false;
    int64_t count = 1;
    for (int32_t d = 0; d < view->rank; d++) {
        if (view->shape[d] < 1 || view->shape[d] > MOST_ELEMENTS / count ||
            (view->strides && (view->strides[d] < -MEMORY || view->strides[d] > MEMORY)))
            return false;
        count *= view->shape[d];
    }
    const test_span span = test_span_of(view);
    const int64_t offset = (uint8_t *)view->data - memory;
    return offset + span.begin >= 0 && offset + span.end <= MEMORY;
}

static uint64_t read_before(const pwj_view *input, const void *element, const uint8_t *before) {
    return test_load_bits(input->dtype, before + ((const uint8_t *)element - memory));
}

static uint64_t predict_element(const call *k, size_t i, int64_t n, const uint8_t *before) {
    const pwj_view *input = &k->views[i], *output = &k->views[INPUTS + i];
    if (k->subject != REDUCING || i > 0 || input->rank == 0)
        return read_before(input, test_broadcast_element(input, output, n), before);
    const int64_t length = input->shape[input->rank - 1];
    uint64_t total = 0;
    for (int64_t column = 0; column < length; column++)
        total += read_before(input, test_element(input, n * length + column), before);
    return total;
}

static void predict(const call *k, const uint8_t *before, uint8_t *after) {
    bool written[MEMORY] = {false};
    for (size_t i = 0; i < OUTPUTS; i++) {
        const pwj_view *output = &k->views[INPUTS + i];
        for (int64_t n = test_element_count(output); n--;) {
            const size_t to = (uint8_t *)test_element(output, n) - memory;
            test_store_bits(output->dtype, after + to, predict_element(k, i, n, before));
            for (size_t byte = to; byte < to + test_dtype_size(output->dtype); byte++) {
                REQUIRE(!written[byte]);
                written[byte] = true;
            }
        }
    }
}

static pwj_status run(const call *k, pwj_kernel *kernel, const pwj_call_options *options) {
    uint8_t before[MEMORY], expected[MEMORY];
    for (size_t i = 0; i < MEMORY; i++)
        memory[i] = before[i] = expected[i] = (uint8_t)(i * 37 + i / 256);
    const pwj_status status =
        pwj_kernel_run(kernel, k->views, INPUTS, k->views + INPUTS, OUTPUTS, options);
    if (status == PWJ_OK)
        predict(k, before, expected);
    REQUIRE(memcmp(memory, expected, MEMORY) == 0);
    return status;
}

static pwj_kernel *kernel_of(const char *source, pwj_kernel **kernel) {
    const pwj_kernel_options options = {.size = sizeof options, .backend = "interpreter"};
    if (!*kernel)
        REQUIRE(pwj_kernel_create(fuzz_context(), source, strlen(source), &options, kernel) ==
                PWJ_OK);
    return *kernel;
}

static pwj_call_options choose_call(call *k) {
    choices *c = &k->choices;
    pwj_call_options options = {.size = sizeof options, .casting = PWJ_CASTING_UNSAFE};
    k->rank = (int32_t)choose(c, is_odd(c) ? PWJ_MAX_RANK + 2 : 5);
    for (int32_t d = 0; d < k->rank; d++)
        k->shape[d] = choose_number(c, 1, d < 4 ? 6 : 2);
    for (size_t i = 0; i < VIEWS; i++)
        choose_view(k, i);
    if (is_odd(c)) {
        for (int32_t d = 0; d < k->rank; d++) {
            k->global_shape[d] = choose_number(c, 6, 4);
            k->origin[d] = choose_number(c, 0, 4);
        }
        options.global_shape = k->global_shape;
        options.origin = k->origin;
    }
    return options;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const targets[] = {"host", "sm_90"};
    static pwj_kernel *kernels[SUBJECT_COUNT];
    call k = {.choices = {bytes, size}};
    const unsigned first = choose(&k.choices, 256);
    k.subject = first % 8 >= 5 ? REDUCING : first % 2 ? PLACED : PLAIN;
    const char *target = CHOOSE(&k.choices, targets);
    pwj_kernel *kernel = kernel_of(texts[k.subject], &kernels[k.subject]);
    const pwj_call_options options = choose_call(&k);
    const pwj_view *outputs = k.views + INPUTS;

    pwj_kernel_emit(kernel, k.views, INPUTS, outputs, choose(&k.choices, 2) ? 0 : OUTPUTS, target,
                    PWJ_FORMAT_PLAN, fuzz_discard, NULL);
    pwj_call *prepared;
    const pwj_status status =
        pwj_call_prepare(kernel, k.views, INPUTS, outputs, OUTPUTS, &options, &prepared);
    REQUIRE(status != PWJ_ERROR_MEMORY && (status == PWJ_OK || pwj_error_message()[0]));
    pwj_call_destroy(prepared);

    bool is_safe = true;
    for (size_t i = 0; i < VIEWS; i++)
        is_safe = is_safe && lies_in_memory(&k.views[i]);
    if (is_safe)
        REQUIRE(run(&k, kernel, &options) == status);
    return 0;
}
