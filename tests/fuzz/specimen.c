#include "tests/fuzz/specimen.h"

#include "tests/support/element.h"

#include <string.h>

static void read_constant(specimen *s) {
    enum { START = sizeof "#K=" - 1 };
    const char *end = memchr(s->text, '\n', s->length);
    if (!end || strncmp(s->text, "#K=", START) != 0)
        return;
    snprintf(s->constant_value, sizeof s->constant_value, "%.*s", (int)(end - s->text - START),
             s->text + START);
    s->constant = (pwj_constant){"K", s->constant_value};
    s->options.constants = &s->constant;
    s->options.constant_count = 1;
}

void specimen_read(specimen *s, const uint8_t *bytes, size_t size) {
    static const pwj_dtype floats[] = {PWJ_FLOAT32, PWJ_FLOAT64, PWJ_FLOAT16, PWJ_BFLOAT16};
    *s = (specimen){.text = (const char *)bytes, .length = size, .choices = {bytes, size}};
    const unsigned bits = choose(&s->choices, 32);
    s->options = (pwj_kernel_options){.size = sizeof s->options,
                                      .promotion = bits & 1,
                                      .rounding = bits >> 1 & 1,
                                      .math = bits >> 2 & 1,
                                      .default_float = floats[bits >> 3],
                                      .max_iterations = 12};
    read_constant(s);
}

size_t specimen_mentions(const specimen *s, const char *word) {
    size_t count = 0;
    const size_t length = strlen(word);
    for (size_t i = 0; i + length <= s->length; i++)
        count += s->text[i] == word[0] && memcmp(s->text + i, word, length) == 0;
    return count;
}

/* A zero byte means UTF-16, in which the words would not be found. */
bool specimen_is_brief(const specimen *s) {
    return specimen_mentions(s, "while") + specimen_mentions(s, "range") <= 3 &&
           !specimen_mentions(s, "max_iterations") && !memchr(s->text, 0, s->length);
}

bool specimen_passes(pwj_status status) {
    if (status == PWJ_OK)
        return true;
    int line, column;
    REQUIRE(status != PWJ_ERROR_COMPILER && status != PWJ_ERROR_MEMORY &&
            status != PWJ_ERROR_DEVICE && status != PWJ_ERROR_OVERLAP);
    REQUIRE(pwj_error_message()[0]);
    REQUIRE(!pwj_error_position(&line, &column) || column >= 1);
    return false;
}

pwj_kernel *specimen_kernel(const specimen *s, const char *backend) {
    pwj_kernel_options options = s->options;
    pwj_kernel *kernel;
    options.backend = backend;
    const pwj_status status =
        pwj_kernel_create(fuzz_context(), s->text, s->length, &options, &kernel);
    REQUIRE(specimen_passes(status) == (kernel != NULL));
    return kernel;
}

static pwj_view choose_input(choices *c, int64_t rows, int64_t columns) {
    static const pwj_dtype weak[] = {PWJ_BOOL, PWJ_INT64, PWJ_FLOAT64, PWJ_COMPLEX128};
    const pwj_dtype dtype = PWJ_BOOL + choose(c, TEST_LAST_DTYPE);
    pwj_view view = TENSOR(dtype, rows, columns);
    switch (choose(c, 16)) {
    case 0:
        view = test_tensor(weak[dtype % TEST_COUNT(weak)], 0, NULL);
        view.flags = PWJ_VIEW_WEAK;
        return view;
    case 1:
        return test_tensor(dtype, 0, NULL);
    case 2:
        return TENSOR(dtype, rows, 1);
    case 3:
        return TENSOR(dtype, columns);
    case 4: /* column-major */
        ((int64_t *)view.strides)[0] = view.strides[1];
        ((int64_t *)view.strides)[1] *= rows;
        return view;
    case 5: /* every other column, from the last */
        view = TENSOR(dtype, rows, 2 * columns);
        view.data = test_element(&view, 2 * columns - 1);
        ((int64_t *)view.shape)[1] = columns;
        ((int64_t *)view.strides)[1] *= -2;
        return view;
    case 6:
        view.flags = dtype == PWJ_BOOL ? 0 : PWJ_VIEW_CONJUGATE | PWJ_VIEW_NEGATE;
        return view;
    case 13: /* which only a kernel that reduces may be able to take */
        return TENSOR(dtype, rows);
    case 14:
        return TENSOR(dtype, 2, 1, columns);
    case 15:
        return TENSOR(dtype, choose(c, 2), 1, 1);
    default:
        return view;
    }
}

void specimen_choose_inputs(specimen *s, const pwj_kernel *kernel, int64_t rows, int64_t columns) {
    test_random random = {s->length};
    s->input_count = pwj_kernel_input_count(kernel);
    if (choose(&s->choices, 2))
        while (s->input_count && pwj_kernel_input_has_default(kernel, s->input_count - 1))
            s->input_count--;
    for (size_t i = 0; i < s->input_count; i++) {
        const pwj_view view = s->inputs[i] = choose_input(&s->choices, rows, columns);
        for (int64_t n = test_element_count(&view); n--;)
            test_random_element(&random, view.dtype, test_element(&view, n));
    }
}

pwj_status specimen_run(const specimen *s, pwj_kernel *kernel, const pwj_outputs *inferred,
                        pwj_view *outputs) {
    for (size_t i = 0; i < inferred->count; i++) {
        pwj_outputs own = {.size = sizeof own};
        REQUIRE(pwj_kernel_infer_output(kernel, s->inputs, s->input_count, i, &own) == PWJ_OK);
        outputs[i] = test_inferred_tensor(&own, i);
    }
    return pwj_kernel_run(kernel, s->inputs, s->input_count, outputs, inferred->count, NULL);
}
