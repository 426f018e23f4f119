/* Every primitive that a target does not lack, compiled, against the interpreter. One program for
 * each dtype holds them all, an output each. */
#include "tests/backends/devices/cpu/rig.h"

#include <math.h>
#include <string.h>

enum { ELEMENTS = 2003, INPUTS = 3 };

typedef struct form {
    pwj_op op;
    pwj_dtype result;
} form;

typedef struct form_list {
    form items[PWJ_MAX_OPERANDS - INPUTS];
    uint32_t count;
} form_list;

static bool can_give(pwj_op op, pwj_dtype from, pwj_dtype to) {
    const uint8_t result = pwj_ops[op].result;
    if (result != PWJ_RESULT_GIVEN)
        return to == (result == PWJ_RESULT_SAME ? from : result);
    if (op == PWJ_OP_BITCAST && pwj_dtypes[from].size != pwj_dtypes[to].size)
        return false;
    return to != from && pwj_dtype_in(to, op == PWJ_OP_SATURATE ? PWJ_INTEGER_SET : PWJ_NUMBER_SET);
}

/* The fast_ primitives, which come last, have no bits to compare. */
static form_list native_forms(const char *level, pwj_dtype dtype) {
    pwj_target target;
    pwj_capabilities capabilities;
    ASSERT_OK(pwj_target_from_name(level, &target));
    pwj_target_capabilities(&target, &capabilities);
    const pwj_compiler *compiler = NULL;
    ASSERT_OK(pwj_compiler_open(test_compiler(), &compiler));
    pwj_compiler_restrict(compiler, &capabilities);
    form_list forms = {0};
    for (pwj_op op = 0; op < PWJ_OP_FAST_MULTIPLY_ADD; op++)
        TEST_EACH_DTYPE(result) {
            if (pwj_dtype_in(dtype, pwj_ops[op].operands & ~capabilities.lacks[op]) &&
                can_give(op, dtype, result))
                forms.items[forms.count++] = (form){op, result};
        }
    return forms;
}

static pwj_dtype stored(pwj_dtype dtype) {
    return pwj_dtypes[dtype].stored;
}

static pwj_ref add_form(pwj_graph_builder *builder, form f, pwj_dtype dtype, const pwj_ref *x) {
    pwj_node node = {.op = (uint8_t)f.op, .dtype = (uint8_t)f.result};
    for (unsigned i = 0; i < pwj_ops[f.op].arity; i++)
        node.operands[i] = x[i];
    if (f.op == PWJ_OP_SELECT)
        node.operands[0] =
            PWJ_ADD(builder, dtype == PWJ_BOOL ? PWJ_OP_NE : PWJ_OP_LT, PWJ_BOOL, x[0], x[1]);
    if (f.op == PWJ_OP_QUOTIENT) { /* 0 and -1 are not allowed as divisors, and become 3 */
        const pwj_ref one = pwj_graph_constant(builder, dtype, 1);
        const pwj_ref three = pwj_graph_constant(builder, dtype, 3);
        const pwj_ref next = PWJ_ADD(builder, PWJ_OP_ADD, dtype, x[1], one);
        const pwj_ref halved = PWJ_ADD(builder, PWJ_OP_SHIFT_RIGHT, dtype, next, one);
        const pwj_ref zero = pwj_graph_constant(builder, dtype, 0);
        const pwj_ref barred = PWJ_ADD(builder, PWJ_OP_EQ, PWJ_BOOL, halved, zero);
        node.operands[1] = PWJ_ADD(builder, PWJ_OP_SELECT, dtype, barred, three, x[1]);
    }
    const pwj_ref value = pwj_graph_add(builder, node);
    return f.result == PWJ_BOOL ? PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_UINT8, value) : value;
}

static void build(rig *r, const char *level, pwj_dtype dtype, const form_list *forms) {
    rig_open(r, level, forms->count);
    pwj_ref x[INPUTS];
    for (unsigned i = 0; i < INPUTS; i++) {
        x[i] = rig_input(r, PWJ_ROLE_INPUT, stored(dtype), 1);
        if (dtype == PWJ_BOOL)
            x[i] = PWJ_ADD(&r->builder, PWJ_OP_NE, PWJ_BOOL, x[i],
                           pwj_graph_constant(&r->builder, PWJ_UINT8, 0));
    }
    pwj_ref results[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < forms->count; i++)
        results[i] = add_form(&r->builder, forms->items[i], dtype, x);
    rig_finish(r, results, 1);
}

static bool is_specified(form f, pwj_dtype dtype, const void *x) {
    if (f.op != PWJ_OP_CONVERT || !test_is_float(dtype) || test_is_float(f.result))
        return true;
    const double whole = trunc(test_load(dtype, x));
    return whole >= (double)pwj_dtype_lowest(f.result) &&
           whole < ldexp(1, pwj_dtypes[f.result].digits);
}

static void expect_interpreters_bits(const char *level, pwj_dtype dtype) {
    const form_list forms = native_forms(level, dtype);
    rig r;
    build(&r, level, dtype, &forms);
    test_random random = {dtype};
    const size_t size = pwj_dtypes[dtype].size;
    void **got = test_allocate(PWJ_MAX_OPERANDS * sizeof *got);
    void **wanted = test_allocate(PWJ_MAX_OPERANDS * sizeof *wanted);
    for (uint32_t i = 0; i < forms.count + INPUTS; i++) {
        got[i] = test_allocate((size_t)8 * ELEMENTS);
        wanted[i] = i < forms.count ? test_allocate((size_t)8 * ELEMENTS) : got[i];
        for (size_t k = 0; i >= forms.count && k < ELEMENTS; k++)
            test_random_element(&random, dtype, (char *)got[i] + k * size);
    }
    ASSERT_OK(rig_run(&r, rig_dense_space(&r, got, ELEMENTS)));
    cr_assert(rig_interpret(&r, rig_dense_space(&r, wanted, ELEMENTS)));

    for (uint32_t i = 0; i < forms.count; i++) {
        const form f = forms.items[i];
        const pwj_dtype narrow = pwj_narrow_dtypes[f.op];
        const pwj_dtype seen = narrow && f.result != PWJ_FLOAT32 ? narrow : stored(f.result);
        for (size_t k = 0; k < ELEMENTS; k++) {
            const char *x = (char *)got[forms.count] + k * size;
            const char *y = (char *)got[forms.count + 1] + k * size;
            const char *result = (char *)got[i] + k * pwj_dtypes[seen].size;
            const char *reference = (char *)wanted[i] + k * pwj_dtypes[seen].size;
            if (is_specified(f, dtype, x) && !test_same_element(seen, result, reference))
                cr_assert_fail("%s: %s of %s %s, %s to %s gives %s, not %s", level,
                               pwj_ops[f.op].name, pwj_dtypes[dtype].name, test_show(dtype, x).text,
                               test_show(dtype, y).text, pwj_dtypes[seen].name,
                               test_show(seen, result).text, test_show(seen, reference).text);
        }
    }
    rig_close(&r);
    test_release_memory();
}

Test(primitives, give_the_interpreters_bits_at_each_level_that_this_processor_runs) {
    for (size_t level = 0; level < rig_runnable_levels(); level++)
        TEST_EACH_DTYPE(dtype) {
            if (pwj_dtype_in(dtype, PWJ_MACHINE_SET))
                expect_interpreters_bits(rig_levels[level], dtype);
        }
}

/* Whole vectors of operands near 2^51 fall on either side of the test for dividing as floats. */
Test(primitives, wide_quotients_are_exact_around_the_limit_of_float_division) {
    enum { RUN = 64, COUNT = 100 * RUN };
    for (int is_signed = 0; is_signed < 2; is_signed++) {
        const pwj_dtype dtype = is_signed ? PWJ_INT64 : PWJ_UINT64;
        rig r;
        rig_open(&r, "host", 1);
        const pwj_ref x = rig_input(&r, PWJ_ROLE_INPUT, dtype, 1);
        const pwj_ref y = rig_input(&r, PWJ_ROLE_INPUT, dtype, 1);
        const pwj_ref quotient = PWJ_ADD(&r.builder, PWJ_OP_QUOTIENT, dtype, x, y);
        rig_finish(&r, &quotient, 1);
        static int64_t a[COUNT], b[COUNT], q[COUNT];
        test_random random = {3};
        for (int i = 0; i < COUNT; i++) {
            const int64_t limit = ((int64_t)1 << (49 + i / RUN % 7)) - 1;
            b[i] = test_random_between(&random, 1, limit >> test_random_below(&random, 48));
            a[i] = limit / b[i] * b[i] - (int64_t)test_random_below(&random, 2);
            a[i] *= is_signed && test_random_chance(&random, 50) ? -1 : 1;
            b[i] *= is_signed && test_random_chance(&random, 50) ? -1 : 1;
        }
        ASSERT_OK(rig_run(&r, rig_dense_space(&r, (void *[]){q, a, b}, COUNT)));
        for (int i = 0; i < COUNT; i++)
            cr_assert_eq(q[i], a[i] / b[i], "%lld / %lld", (long long)a[i], (long long)b[i]);
        rig_close(&r);
    }
}

Test(primitives, compile_and_link_for_avx512_without_being_run) {
    TEST_EACH_DTYPE(dtype) {
        if (!pwj_dtype_in(dtype, PWJ_MACHINE_SET))
            continue;
        const form_list forms = native_forms("x86-64-v4", dtype);
        rig r;
        build(&r, "x86-64-v4", dtype, &forms);
        cr_expect(strstr(rig_assembly(&r, rig_dense_space(&r, NULL, 1000)), "%zmm"), "%s",
                  pwj_dtypes[dtype].name);
        rig_close(&r);
    }
}
