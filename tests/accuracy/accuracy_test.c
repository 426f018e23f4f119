/* The quick run of the accuracy table. Its tests take a family each.
 *
 *     PWJIT_TEST_SEED=n          other samples
 *     PWJIT_TEST_FUNCTION=name   only that function's rows
 *     PWJIT_TEST_EVERY_DTYPE=1   compile every row for the CPU in all of its dtypes */
#include "tests/accuracy/sampling.h"
#include "tests/accuracy/verdict.h"
#include "tests/support/support.h"

#include <criterion/parameterized.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDE_SAMPLES = 3000, OTHER_SAMPLES = 800, FEWEST_SAMPLES = 50, MAX_FAMILIES = 64 };

/* Long enough that each thread of a GPU takes several elements. */
enum { GPU_LENGTH = 400003 };

/* Criterion copies a parameter into the test's own process, so it can hold no pointer. */
typedef struct family_title {
    char text[80];
} family_title;

static struct criterion_test_params every_family(void) {
    static family_title titles[MAX_FAMILIES];
    size_t count = 0;
    for (const accuracy_family *family = accuracy_families(); family && count < MAX_FAMILIES;
         family = family->next)
        snprintf(titles[count++].text, sizeof titles->text, "%s", family->title);
    return cr_make_param_array(family_title, titles, count);
}

static bool is_wide(pwj_dtype dtype) {
    return test_is_float(test_part_dtype(dtype)) && !pwj_dtype_is_narrow(dtype);
}

static int64_t quick_length(const accuracy_row *row, pwj_dtype dtype) {
    int64_t length = is_wide(dtype) ? WIDE_SAMPLES : OTHER_SAMPLES;
    const int64_t all = strlen(row_arguments(row)) == 1 ? count_all_inputs(row, dtype) : 0;
    if (all && test_is_float(dtype))
        length = all;
    if (row->slowness > 1)
        length = FEWEST_SAMPLES + length / row->slowness;
    return length;
}

static batch quick_batch(const accuracy_row *row, pwj_dtype dtype, pwj_math math) {
    batch samples = {.row = row, .dtype = dtype, .math = math};
    draw_samples(&samples, quick_length(row, dtype), test_environment_number("PWJIT_TEST_SEED", 1));
    return samples;
}

static row_text label(const batch *samples, const executor *on) {
    row_text name;
    snprintf(name.text, sizeof name.text, "%.160s, %s%s, %s", row_kernel(samples->row).text,
             pwj_dtype_name(samples->dtype), samples->math == PWJ_MATH_FAST ? ", fast" : "",
             on->device.kind == PWJ_DEVICE_CUDA ? "cuda" : on->backend);
    return name;
}

static bool run(const batch *samples, const executor *on, columns *results) {
    const pwj_status status = batch_run(samples, on, results);
    cr_expect_eq(status, PWJ_OK, "%s: %s", label(samples, on).text, pwj_error_message());
    return status == PWJ_OK;
}

static void expect_within_bound(const batch *samples, const executor *on, const columns *results) {
    verdict found = {0};
    judge_batch(&found, samples, results);
    cr_expect_eq(found.failures, 0, "%s: %lld of %lld past %g ULP, by up to %.4g: %s",
                 label(samples, on).text, (long long)found.failures, (long long)found.samples,
                 found.bound, found.worst, found.worst_case);
    cr_expect_eq(found.misjudged, 0, "%s: the screen is off at %s", label(samples, on).text,
                 found.misjudged_case.text);
}

static int64_t first_difference(const columns *a, const columns *b) {
    for (size_t column = 0; column < a->count; column++) {
        const pwj_dtype dtype = a->dtypes[column];
        if (memcmp(a->data[column], b->data[column], (size_t)a->length * test_dtype_size(dtype)) ==
            0)
            continue;
        for (int64_t i = 0; i < a->length; i++)
            if (!test_same_element(dtype, columns_at(a, column, i), columns_at(b, column, i)))
                return i;
    }
    return -1;
}

static void expect_same_bits(const batch *samples, const executor *on, const columns *expected,
                             const columns *results) {
    const int64_t i = first_difference(expected, results);
    if (i >= 0)
        cr_expect_fail("%s: %s gives %s, but %s in the interpreter", label(samples, on).text,
                       columns_show(&samples->arguments, i).text, columns_show(results, i).text,
                       columns_show(expected, i).text);
}

static executor interpreter_beside(const executor *on) {
    return (executor){.context = on->context, .backend = "interpreter"};
}

/* The interpreter is slow, and repeats only the first samples. */
static void expect_interpreter_to_agree(batch first, const executor *on, const columns *results) {
    const executor interpreter = interpreter_beside(on);
    if (first.arguments.length > WIDE_SAMPLES)
        first.arguments.length = WIDE_SAMPLES;
    columns expected;
    if (run(&first, &interpreter, &expected))
        expect_same_bits(&first, on, &expected, results);
    columns_release(&expected);
}

static void check_batch(const accuracy_row *row, pwj_dtype dtype, pwj_math math,
                        const executor *on) {
    batch samples = quick_batch(row, dtype, math);
    columns results;
    if (run(&samples, on, &results)) {
        if (row_has_reference(row))
            expect_within_bound(&samples, on, &results);
        if (math == PWJ_MATH_PRECISE && strcmp(on->backend, "interpreter") != 0)
            expect_interpreter_to_agree(samples, on, &results);
    }
    columns_release(&samples.arguments);
    columns_release(&results);
}

/* Compiling takes most of the time, and the small dtypes differ little from one function to the
 * next. So a row is compiled in the wide floats, in those dtypes that have too many samples to
 * interpret, and in one other, which the seed chooses. */
static pwj_dtype_set dtypes_to_compile(const accuracy_row *row) {
    pwj_dtype_set chosen = 0;
    pwj_dtype others[PWJ_DTYPE_COUNT];
    size_t other_count = 0;
    const bool all = test_environment_number("PWJIT_TEST_EVERY_DTYPE", 0);
    TEST_EACH_DTYPE(dtype) {
        if (row_covers(row, dtype) &&
            (all || is_wide(dtype) || (row->ulps > 0 && quick_length(row, dtype) > WIDE_SAMPLES)))
            chosen |= PWJ_SET(dtype);
        else if (row_covers(row, dtype))
            others[other_count++] = dtype;
    }
    test_random random = {test_environment_number("PWJIT_TEST_SEED", 1)};
    for (const char *letter = row->name; *letter; letter++)
        random.state = random.state * 31 + (unsigned char)*letter;
    return other_count ? chosen | PWJ_SET(others[test_random_below(&random, other_count)]) : chosen;
}

static void check_on_cpu(const accuracy_row *row, const executor *on) {
    const executor interpreter = interpreter_beside(on);
    const pwj_dtype_set compiled = dtypes_to_compile(row);
    TEST_EACH_DTYPE(dtype) {
        if (row_covers(row, dtype))
            check_batch(row, dtype, PWJ_MATH_PRECISE,
                        pwj_dtype_in(dtype, compiled) ? on : &interpreter);
    }
}

static void check_on_gpu(const accuracy_row *row, const executor *on) {
    const executor interpreter = interpreter_beside(on);
    TEST_EACH_DTYPE(dtype) {
        if (!row_covers(row, dtype))
            continue;
        batch samples = quick_batch(row, dtype, PWJ_MATH_PRECISE);
        columns expected = {0};
        columns results = {0};
        if (run(&samples, &interpreter, &expected)) {
            columns_repeat(&samples.arguments, GPU_LENGTH);
            columns_repeat(&expected, GPU_LENGTH);
            if (run(&samples, on, &results))
                expect_same_bits(&samples, on, &expected, &results);
        }
        columns_release(&samples.arguments);
        columns_release(&expected);
        columns_release(&results);
    }
}

static void check_family(const family_title *title, test_backend backend,
                         void (*check)(const accuracy_row *row, const executor *on)) {
    const char *only = getenv("PWJIT_TEST_FUNCTION");
    test_runner runner;
    test_runner_open(&runner, backend);
    const executor on = {runner.context, runner.options.backend, runner.device};
    const accuracy_family *family = accuracy_families();
    while (strcmp(family->title, title->text) != 0)
        family = family->next;
    EACH_ROW(row, family) {
        if (only && strcmp(only, row->name) != 0)
            continue;
        check(row, &on);
        if (row->fast_ulps > 0)
            check_batch(row, PWJ_FLOAT32, PWJ_MATH_FAST, &on);
    }
    test_runner_close(&runner);
}

ParameterizedTestParameters(accuracy, is_within_bounds_and_as_interpreted_cpu) {
    return every_family();
}

ParameterizedTest(const family_title *title, accuracy, is_within_bounds_and_as_interpreted_cpu) {
    check_family(title, TEST_ON_CPU, check_on_cpu);
}

ParameterizedTestParameters(accuracy, is_as_interpreted_cuda) {
    return every_family();
}

ParameterizedTest(const family_title *title, accuracy, is_as_interpreted_cuda) {
    check_family(title, TEST_ON_CUDA, check_on_gpu);
}

static void expect_a_row(void *rows_seen, const pwj_function_info *function) {
    size_t count = 0;
    for (const accuracy_family *family = accuracy_families(); family; family = family->next)
        EACH_ROW(row, family) {
            if (strcmp(row->name, function->name) != 0)
                continue;
            cr_expect(row_has_reference(row) || row->tested_in, "nothing checks %s", row->name);
            count++;
        }
    cr_expect(count > 0 || function->alias_of, "%s has no row in the accuracy table",
              function->name);
    *(size_t *)rows_seen += count;
}

TestOnInterpreter(accuracy, the_table_and_the_library_list_the_same_functions) {
    size_t rows = 0;
    size_t families = 0;
    for (const accuracy_family *family = accuracy_families(); family; family = family->next) {
        rows += family->row_count;
        families++;
    }
    cr_expect_leq(families, MAX_FAMILIES);
    size_t rows_seen = 0;
    ASSERT_OK(pwj_list_functions(on->context, expect_a_row, &rows_seen));
    cr_expect_eq(rows_seen, rows, "%zu rows name no function", rows - rows_seen);
}
