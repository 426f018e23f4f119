/* A function that every one of its cases is refused for would be tested on no target. */
#include "tests/conformance/functions.h"
#include "tests/support/support.h"

#include <string.h>

static bool is_defined(test_runner *on, const kernel_signature *s, char *text, size_t room) {
    FILE *out = fmemopen(text, room, "w");
    write_function_kernel(out, NULL, s);
    fclose(out);
    const pwj_view x = TENSOR(s->dtypes[0], 2);
    const pwj_view inputs[MOST_INPUTS] = {x, x, x, x, x};
    pwj_kernel *kernel = NULL;
    pwj_outputs outputs;
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
    const pwj_status status = pwj_kernel_infer(kernel, inputs, s->input_count, &outputs);
    pwj_kernel_destroy(kernel);
    return status == PWJ_OK;
}

TestOnInterpreter(functions, each_has_a_case_that_it_is_defined_for) {
    const uint64_t count = count_function_cases();
    uint8_t *refusals = test_allocate(count / DTYPE_CLASSES);
    bool *is_covered = test_allocate(count / DTYPE_CLASSES);
    for (uint64_t seed = 0; seed < count; seed++) {
        kernel_signature s = {0};
        char text[256];
        choose_function(seed, &s);
        const uint64_t f = s.subject / DTYPE_CLASSES;
        is_covered[f] = is_covered[f] || is_defined(on, &s, text, sizeof text);
        if (!is_covered[f] && ++refusals[f] == DTYPE_CLASSES)
            cr_expect_fail("%s%s", text, pwj_error_message());
    }
    cr_expect_null(memchr(is_covered, false, count / DTYPE_CLASSES));
}
