/* What comparing bits leaves unchecked about the functions' cases. */
#include "jit/api/precompile.h"
#include "tests/conformance/functions.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

typedef struct sample {
    char text[256];
    pwj_kernel *kernel;
    pwj_view inputs[MOST_INPUTS];
} sample;

/* False if the function is not defined on that dtype. The caller destroys the kernel. */
static bool make_sample(const test_runner *on, const kernel_signature *s, sample *made) {
    FILE *out = fmemopen(made->text, sizeof made->text, "w");
    write_function_kernel(out, NULL, s);
    fclose(out);
    for (size_t i = 0; i < s->input_count; i++)
        made->inputs[i] = TENSOR(s->dtypes[i], 2);
    ASSERT_OK(pwj_kernel_create(on->context, made->text, strlen(made->text), &on->options,
                                &made->kernel));
    pwj_outputs outputs = {.size = sizeof outputs};
    return pwj_kernel_infer(made->kernel, made->inputs, s->input_count, &outputs) == PWJ_OK;
}

/* One that is refused in all its cases would be tested on no target. */
TestOnInterpreter(functions, each_has_a_case_that_it_is_defined_for) {
    const uint64_t count = count_function_cases();
    uint8_t *refusals = test_allocate(count / DTYPE_CLASSES);
    bool *is_covered = test_allocate(count / DTYPE_CLASSES);
    for (uint64_t seed = 0; seed < count; seed++) {
        kernel_signature s = {0};
        sample made = {0};
        choose_function(seed, &s);
        const uint64_t f = s.subject / DTYPE_CLASSES;
        is_covered[f] = is_covered[f] || make_sample(on, &s, &made);
        if (!is_covered[f] && ++refusals[f] == DTYPE_CLASSES)
            cr_expect_fail("%s%s", made.text, pwj_error_message());
        pwj_kernel_destroy(made.kernel);
    }
    cr_expect_null(memchr(is_covered, false, count / DTYPE_CLASSES));
}

/* Its bits may differ, so the suite does not run it. The linker refuses an undefined helper. */
Test(functions, fast_math_links_for_every_processor) {
    static const char *const names[] = {"x86-64", "aarch64", "riscv64"};
    setenv("PWJIT_CACHE_DIR", test_temporary_folder(), true);
    test_runner on = {.options = {.size = sizeof on.options, .math = PWJ_MATH_FAST}};
    ASSERT_OK(pwj_context_create(NULL, &on.context));
    const bool is_full = test_environment_number("PWJIT_CONFORMANCE_FULL", 0);
    for (uint64_t seed = 0; seed < (is_full ? count_function_cases() : 48); seed++) {
        kernel_signature s = {0};
        choose_function(seed, &s);
        sample made = {0};
        const bool is_wanted = s.dtypes[0] == PWJ_FLOAT32 && make_sample(&on, &s, &made);
        const pwj_request request = {made.kernel, made.inputs, .input_count = s.input_count};
        for (size_t i = 0; is_wanted && i < TEST_COUNT(names); i++) {
            pwj_target target;
            ASSERT_OK(pwj_target_from_name(names[i], &target));
            cr_expect_eq(pwj_precompile(&request, &target, PWJ_KEYS_OWN), PWJ_OK, "%s%s", made.text,
                         pwj_error_message());
        }
        pwj_kernel_destroy(made.kernel);
    }
    test_runner_close(&on);
    test_release_memory();
}
