#include "tests/support/values.h"

#include "tests/support/element.h"
#include "tests/support/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct operand_list {
    pwj_view views[PWJ_MAX_OPERANDS];
    size_t count;
} operand_list;

/* ---- The notation ---------------------------------------------------------------------------- */

static bool take(const char **text, const char *word) {
    *text += strspn(*text, " ");
    if (strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

/* Stores a real or complex number, and returns where it ends. */
static char *parse_inexact(const char *text, pwj_dtype dtype, void *element) {
    char *end;
    double real = strtod(text, &end);
    double imag = 0;
    if (*end == 'j') {
        imag = real;
        real = 0;
    } else if (*end == '+' || *end == '-') {
        imag = strtod(end, &end);
    }
    test_store_complex(dtype, element, real, imag);
    return end + (*end == 'j');
}

static void parse_element(const char **text, pwj_dtype dtype, void *element) {
    const bool is_true = take(text, "True");
    if (is_true || take(text, "False")) {
        test_store(dtype, element, is_true);
        return;
    }
    char *end;
    if (take(text, "#"))
        test_store_bits(dtype, element, strtoull(*text, &end, 16));
    else if (test_is_float(test_part_dtype(dtype)))
        end = parse_inexact(*text, dtype, element);
    else
        test_store_bits(dtype, element, strtoull(*text, &end, 0));
    cr_assert(end != *text, "expected a number at \"%s\"", *text);
    *text = end;
}

static pwj_dtype weak_dtype(const char *word) {
    if (word[0] == 'T' || word[0] == 'F')
        return PWJ_BOOL;
    if (strchr(word, 'j'))
        return PWJ_COMPLEX128;
    char *end;
    const uint64_t bits = strtoull(word, &end, 0);
    if (*end)
        return PWJ_FLOAT64;
    return word[0] != '-' && bits > INT64_MAX ? PWJ_UINT64 : PWJ_INT64;
}

static pwj_view parse_list(const char **text, pwj_dtype dtype) {
    int64_t length = **text != ']';
    for (const char *c = *text; *c && *c != ']'; c++)
        length += *c == ',';
    const pwj_view view = TENSOR(dtype, length);
    for (int64_t i = 0; i < length; i++) {
        parse_element(text, dtype, test_element(&view, i));
        take(text, ",");
    }
    cr_assert(take(text, "]"), "expected ] at \"%s\"", *text);
    return view;
}

static pwj_view parse_operand(const char **text) {
    if (take(text, "_"))
        return (pwj_view){0};
    char word[96];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(*text, "[( "), *text);
    const pwj_dtype dtype = pwj_dtype_from_name(word);
    if (dtype != PWJ_NO_DTYPE)
        take(text, word);
    if (dtype != PWJ_NO_DTYPE && take(text, "["))
        return parse_list(text, dtype);
    pwj_view scalar = test_tensor(dtype == PWJ_NO_DTYPE ? weak_dtype(word) : dtype, 0, NULL);
    scalar.flags = dtype == PWJ_NO_DTYPE ? PWJ_VIEW_WEAK : 0;
    take(text, "(");
    parse_element(text, scalar.dtype, scalar.data);
    take(text, ")");
    return scalar;
}

pwj_view test_operand(const char *text) {
    return parse_operand(&text);
}

static void parse_operands(const char *text, operand_list *list) {
    list->count = 0;
    while (text[strspn(text, " ")]) {
        cr_assert_lt(list->count, PWJ_MAX_OPERANDS);
        list->views[list->count++] = parse_operand(&text);
    }
}

/* ---- Checking -------------------------------------------------------------------------------- */

typedef struct value_test {
    test_runner *on;
    pwj_kernel *kernel;
    operand_list inputs, expected;
    uint64_t ulps;
    char problem[1024];
} value_test;

#define PROBLEM(test, ...) (snprintf((test)->problem, sizeof(test)->problem, __VA_ARGS__), false)

/* `view` repeated or cut to `length`; a length of 0 leaves it as it is. */
static pwj_view repeated(const pwj_view *view, int64_t length) {
    if (length == 0 || view->rank == 0 || view->shape[0] == 0)
        return *view;
    const pwj_view result = TENSOR(view->dtype, length);
    for (int64_t i = 0; i < length; i++)
        memcpy(test_element(&result, i), test_element(view, i % view->shape[0]),
               test_dtype_size(view->dtype));
    return result;
}

static bool part_is_close(pwj_dtype dtype, const void *a, const void *b, uint64_t ulps) {
    if (test_same_element(dtype, a, b))
        return true;
    if (!test_is_float(dtype) || !isfinite(test_load(dtype, a)) || !isfinite(test_load(dtype, b)))
        return false;
    const uint64_t left = test_load_bits(dtype, a);
    const uint64_t right = test_load_bits(dtype, b);
    return (left > right ? left - right : right - left) <= ulps;
}

static bool is_close(pwj_dtype dtype, const char *a, const char *b, uint64_t ulps) {
    const pwj_dtype part = test_part_dtype(dtype);
    const size_t last = test_dtype_size(dtype) - test_dtype_size(part);
    return part_is_close(part, a, b, ulps) && part_is_close(part, a + last, b + last, ulps);
}

static bool output_matches(value_test *test, size_t output, const pwj_view *got, int64_t length) {
    const pwj_view expected = repeated(&test->expected.views[output], length);
    const pwj_dtype dtype = expected.dtype;
    const int64_t count = test_element_count(got);
    if (got->dtype != dtype)
        return PROBLEM(test, "output %zu is %s, not %s", output, pwj_dtype_name(got->dtype),
                       pwj_dtype_name(dtype));
    if (got->rank != expected.rank || count != test_element_count(&expected))
        return PROBLEM(test, "output %zu has rank %d and %" PRId64 " elements", output, got->rank,
                       count);
    for (int64_t i = 0; i < count; i++)
        if (!is_close(dtype, test_element(got, i), test_element(&expected, i), test->ulps))
            return PROBLEM(test, "element %" PRId64 " of %" PRId64 " in output %zu is %s, not %s",
                           i, count, output, test_show(dtype, test_element(got, i)).text,
                           test_show(dtype, test_element(&expected, i)).text);
    return true;
}

static pwj_status evaluate(value_test *test, int64_t length, operand_list *outputs) {
    pwj_view inputs[PWJ_MAX_OPERANDS];
    for (size_t i = 0; i < test->inputs.count; i++)
        inputs[i] = repeated(&test->inputs.views[i], length);
    pwj_outputs inferred = {.size = sizeof inferred};
    const pwj_status status = pwj_kernel_infer(test->kernel, inputs, test->inputs.count, &inferred);
    if (status != PWJ_OK)
        return status;
    for (outputs->count = 0; outputs->count < inferred.count; outputs->count++)
        outputs->views[outputs->count] = test_inferred_tensor(&inferred, outputs->count);
    return test_launch(test->on, test->kernel, inputs, test->inputs.count, outputs->views,
                       outputs->count);
}

static bool matches_at(value_test *test, int64_t length) {
    operand_list outputs;
    if (evaluate(test, length, &outputs) != PWJ_OK)
        return PROBLEM(test, "%s", pwj_error_message());
    if (outputs.count != test->expected.count)
        return PROBLEM(test, "there are %zu outputs", outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        if (!output_matches(test, i, &outputs.views[i], length))
            return false;
    return true;
}

static bool matches(value_test *test, const char *text) {
    if (pwj_kernel_create(test->on->context, text, strlen(text), &test->on->options,
                          &test->kernel) != PWJ_OK)
        return PROBLEM(test, "%s", pwj_error_message());
    if (test->on->exact_length)
        return matches_at(test, 0);
    /* Lengths start at 2, because one element may be planned, and so compiled, on its own. */
    const int64_t given = test_element_count(&test->expected.views[0]);
    return matches_at(test, given < 2 ? 2 : given) && matches_at(test, 64) &&
           matches_at(test, 259 + given);
}

void test_expect_values(test_runner *on, const char *text, const char *inputs, const char *outputs,
                        uint64_t ulps, const char *file, int line) {
    value_test test = {.on = on, .ulps = ulps};
    parse_operands(inputs, &test.inputs);
    parse_operands(outputs, &test.expected);
    const bool passed = matches(&test, text);
    pwj_kernel_destroy(test.kernel);
    cr_expect(passed, "%s:%d: %s\non %s: %s", file, line, text, inputs, test.problem);
}

void test_expect_refusal(test_runner *on, const char *text, const char *inputs, pwj_status expected,
                         const char *fragment, const char *file, int line) {
    value_test test = {.on = on};
    operand_list outputs;
    parse_operands(inputs, &test.inputs);
    pwj_status status =
        pwj_kernel_create(on->context, text, strlen(text), &on->options, &test.kernel);
    if (status == PWJ_OK)
        status = evaluate(&test, 0, &outputs);
    const char *message = status == PWJ_OK ? "" : pwj_error_message();
    cr_expect(status == expected && strstr(message, fragment),
              "%s:%d: %s\non %s: expected status %d and \"%s\", got status %d and \"%s\"", file,
              line, text, inputs, expected, fragment, status, message);
    pwj_kernel_destroy(test.kernel);
}
