#include "bench/trial.h"
#include "tests/support/support.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An odd count of rows, and few enough elements that each is checked. */
enum { ELEMENTS = 37 * 4096 };

static void expect_all_right(const test_runner *on, pwj_math math) {
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++) {
        trial t = {.context = on->context, .device = on->device, .workload = w};
        pwj_kernel *kernel = NULL;
        const bool right = trial_open(&t, ELEMENTS) && trial_spoil_outputs(&t) &&
                           trial_create_kernel(&t, math, &kernel) && trial_run(&t, kernel, 1) &&
                           trial_check(&t, math);
        cr_expect(right, "%s: %s", w->name, t.problem);
        pwj_kernel_destroy(kernel);
        trial_close(&t);
    }
}

TestEachDevice(workloads, match_libm_in_precise_mode) {
    expect_all_right(on, PWJ_MATH_PRECISE);
}

TestEachDevice(workloads, match_libm_in_fast_mode) {
    expect_all_right(on, PWJ_MATH_FAST);
}

TestOnCpu(workloads, an_output_that_was_not_computed_is_caught) {
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++) {
        trial t = {.context = on->context, .workload = w};
        cr_assert(trial_open(&t, 1) && trial_spoil_outputs(&t), "%s: %s", w->name, t.problem);
        cr_expect_not(trial_check(&t, PWJ_MATH_FAST), "%s", w->name);
        trial_close(&t);
    }
}

#ifdef __x86_64__
static void write_to_stream(void *stream, const void *bytes, size_t count) {
    fwrite(bytes, 1, count, stream);
}

static char *emit_assembly(trial *t, const char *target) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    pwj_kernel *kernel = NULL;
    cr_assert(trial_create_kernel(t, PWJ_MATH_PRECISE, &kernel), "%s", t->problem);
    ASSERT_OK(pwj_kernel_emit(kernel, t->inputs, t->input_count, t->outputs, t->output_count,
                              target, PWJ_FORMAT_ASSEMBLY, write_to_stream, stream));
    pwj_kernel_destroy(kernel);
    fclose(stream);
    return text;
}

static int count_matches(const char *text, const char *pattern) {
    regex_t compiled;
    cr_assert_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE), 0);
    int count = 0;
    for (regmatch_t match; regexec(&compiled, text, 1, &match, 0) == 0; text += match.rm_eo)
        count++;
    regfree(&compiled);
    return count;
}

#define ARITHMETIC "\tv(add|sub|mul|div|sqrt|fn?m(add|sub)[0-9]+)"

static void expect_full_width(trial *t, const char *target, const char *wide_arithmetic) {
    char *assembly = emit_assembly(t, target);
    const int wide = count_matches(assembly, wide_arithmetic);
    const int narrower = count_matches(assembly, ARITHMETIC "[ps][sd]\t") - wide;
    cr_expect(wide > 0 && narrower == 0, "%s on %s: %d operations are full-width and %d are not",
              t->workload->name, target, wide, narrower);
    free(assembly);
}

TestOnCpu(workloads, dense_ones_use_full_width_vectors) {
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++) {
        if (!w->dense)
            continue;
        trial t = {.context = on->context, .workload = w};
        cr_assert(trial_open(&t, 1), "%s: %s", w->name, t.problem);
        expect_full_width(&t, "x86-64-v3", ARITHMETIC "p[sd]\t.*ymm");
        expect_full_width(&t, "x86-64-v4", ARITHMETIC "p[sd]\t.*zmm");
        trial_close(&t);
    }
}
#endif
