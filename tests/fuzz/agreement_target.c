/* Any text that the interpreter takes must compile, for the CPU and now and then for a GPU, and the
 * CPU's code must give the interpreter's bits. */
#include "tests/fuzz/specimen.h"

#include "tests/support/element.h"

/* Fast math has no one right answer, and a computed NaN's sign and payload are left open. */
static bool has_fixed_bits(const specimen *s) {
    static const char *const words[] = {"fast", "bitcast", "signbit", "copysign"};
    for (size_t i = 0; i < TEST_COUNT(words); i++)
        if (specimen_mentions(s, words[i]))
            return false;
    return true;
}

static void require_same(const specimen *s, const pwj_view *got, const pwj_view *expected,
                         bool reduces) {
    const int64_t n = test_first_difference(got, expected);
    for (const pwj_view *input = s->inputs;
         n >= 0 && !reduces && input < s->inputs + s->input_count; input++)
        fprintf(stderr, "input: %s %s\n", pwj_dtype_name(input->dtype),
                test_show(input->dtype, test_broadcast_element(input, got, n)).text);
    if (n >= 0)
        fprintf(stderr, "compiled: %s\ninterpreted: %s\n",
                test_show(got->dtype, test_element(got, n)).text,
                test_show(got->dtype, test_element(expected, n)).text);
    REQUIRE(n < 0);
}

/* If elements fail in several ways, backends need not meet the same one first. */
static bool is_failed_element(pwj_status status) {
    return status == PWJ_ERROR_ITERATIONS || status == PWJ_ERROR_ELEMENT;
}

static bool compare(specimen *s, pwj_kernel *interpreted) {
    pwj_outputs inferred = {.size = sizeof inferred};
    pwj_view expected[PWJ_MAX_OPERANDS], got[PWJ_MAX_OPERANDS];
    const int64_t length = (int64_t)s->length;
    specimen_choose_inputs(s, interpreted, 1 + length % 3, 1 + length % 37);
    if (!specimen_passes(pwj_kernel_infer(interpreted, s->inputs, s->input_count, &inferred)))
        return false;
    const pwj_status status = specimen_run(s, interpreted, &inferred, expected);
    if (!specimen_passes(status) && !is_failed_element(status))
        return false;

    pwj_kernel *compiled = specimen_kernel(s, "llvm");
    const pwj_status compiled_status = specimen_run(s, compiled, &inferred, got);
    specimen_passes(compiled_status);
    if (has_fixed_bits(s)) {
        REQUIRE(is_failed_element(status) ? is_failed_element(compiled_status)
                                          : compiled_status == status);
        for (size_t i = 0; status == PWJ_OK && i < inferred.count; i++)
            require_same(s, &got[i], &expected[i], inferred.reduces);
    }
    if (choose(&s->choices, 8) == 0)
        specimen_passes(pwj_kernel_emit(compiled, s->inputs, s->input_count, NULL, 0, "sm_75",
                                        PWJ_FORMAT_OBJECT, fuzz_discard, NULL));
    pwj_kernel_destroy(compiled);
    return true;
}

/* -1 keeps what is never compiled out of the corpus. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    specimen s;
    specimen_read(&s, bytes, size);
    s.options.math = PWJ_MATH_PRECISE;
    pwj_kernel *kernel = specimen_is_brief(&s) ? specimen_kernel(&s, "interpreter") : NULL;
    const bool compared = kernel && compare(&s, kernel);
    pwj_kernel_destroy(kernel);
    test_release_memory();
    return compared ? 0 : -1;
}
