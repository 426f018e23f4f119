/* Subscripts of tuples. An index that varies chooses among a few items by comparing, and reads a
 * long tuple of constants from the program's data. */
#include "ir/typing/typer.h"

#include "ir/convert.h"
#include "ir/word.h"

#include <inttypes.h>
#include <string.h>

/* Past this many items, a load is quicker than a comparison for each. */
enum { MOST_COMPARED = 8, MOST_DATA_BYTES = 1 << 22 };

/* ---- Comparing ------------------------------------------------------------------------------- */

static pwj_value is_index(pwj_scope *scope, pwj_value index, uint64_t wanted) {
    return pwj_binary(scope, PWJ_TOKEN_EQUAL, index, pwj_weak_constant(PWJ_INT64, wanted));
}

static pwj_value is_outside(pwj_scope *scope, pwj_value index, uint64_t count) {
    const pwj_value below =
        pwj_binary(scope, PWJ_TOKEN_LESS, index, pwj_weak_constant(PWJ_INT64, -count));
    const pwj_value above =
        pwj_binary(scope, PWJ_TOKEN_GREATER_EQUAL, index, pwj_weak_constant(PWJ_INT64, count));
    return pwj_binary(scope, PWJ_TOKEN_BAR, below, above);
}

/* Makes a number depend on a check, which would otherwise be dropped. */
static pwj_value after_check(pwj_scope *scope, pwj_value number, pwj_value first, void *passed) {
    if (number.ref != first.ref || !pwj_values_alike(number, first))
        return number;
    const pwj_value other = pwj_bool_value(pwj_is_known(number, false));
    return pwj_join(scope, *(pwj_value *)passed, number, other);
}

static pwj_value expect_one_type(const pwj_scope *scope, pwj_value joined) {
    if (joined.kind == PWJ_VALUE_CONFLICT)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "an index that varies can choose only among numbers, or tuples of one length");
    return joined;
}

/* The library's own indices are always in range. */
static pwj_value compare(pwj_scope *scope, pwj_value tuple, pwj_value index) {
    const pwj_value outside = scope->definition->in_library ? pwj_bool_value(false)
                                                            : is_outside(scope, index, tuple.count);
    index = pwj_fail_if(scope, index, outside, PWJ_FAILURE_INDEX);
    pwj_value picked = tuple.items[0];
    for (uint64_t i = 1; i < tuple.count; i++) {
        const pwj_value from_start = is_index(scope, index, i);
        const pwj_value either =
            pwj_binary(scope, PWJ_TOKEN_BAR, from_start, is_index(scope, index, i - tuple.count));
        picked = pwj_join(scope, either, tuple.items[i], picked);
    }
    expect_one_type(scope, picked);
    pwj_value passed = pwj_fail_if(scope, pwj_bool_value(true), outside, PWJ_FAILURE_INDEX);
    return pwj_zip_numbers(scope, picked, pwj_conform(scope, tuple.items[0], picked), after_check,
                           &passed);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* Integers are stored in the narrowest dtype that holds them, which also tells their range. */
static pwj_dtype stored_dtype(const pwj_value *numbers, uint32_t count) {
    static const pwj_dtype narrower[] = {PWJ_UINT8, PWJ_INT8,   PWJ_UINT16,
                                         PWJ_INT16, PWJ_UINT32, PWJ_INT32};
    const pwj_dtype dtype = numbers[0].dtype;
    for (size_t n = 0; pwj_dtype_in(dtype, PWJ_BITS_SET) && n < sizeof narrower / sizeof *narrower;
         n++) {
        uint32_t i = 0;
        while (i < count && pwj_word_fits(dtype, numbers[i].words[0], narrower[n]))
            i++;
        if (i == count)
            return narrower[n];
    }
    return pwj_dtypes[dtype].compute;
}

/* Returns where the numbers start in the kernel's data. Equal tables are stored once. */
static uint64_t store(pwj_scope *scope, const pwj_value *numbers, uint32_t count, pwj_dtype dtype) {
    enum { ALIGNMENT = 8 };
    pwj_typed_kernel *kernel = scope->typer->kernel;
    const size_t parts = pwj_dtype_parts(dtype), size = pwj_dtypes[dtype].size / parts;
    const size_t length = (count * parts * size + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    char *bytes = PWJ_NEW(scope->typer->arena, char, length);
    for (size_t i = 0; i < count * parts; i++)
        memcpy(bytes + i * size, &numbers[i / parts].words[i % parts], size);
    const char *known =
        kernel->data.count ? memmem(kernel->data.items, kernel->data.count, bytes, length) : NULL;
    if (known && (known - kernel->data.items) % ALIGNMENT == 0)
        return (uint64_t)(known - kernel->data.items);
    if (kernel->data.count + length > MOST_DATA_BYTES)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT,
                   "a kernel's constant tables may have %d bytes; pass this one as an array",
                   MOST_DATA_BYTES);
    for (size_t i = 0; i < length; i++)
        PWJ_PUSH(scope->typer->arena, kernel->data, bytes[i]);
    return kernel->data.count - length;
}

/* The items have one type. Tuples among them make a table for each of their places. */
static pwj_value load(pwj_scope *scope, const pwj_value *items, uint32_t count, pwj_value index) {
    pwj_arena *arena = scope->typer->arena;
    pwj_value result = items[0];
    if (result.kind == PWJ_VALUE_TUPLE) {
        pwj_value *loaded = PWJ_NEW(arena, pwj_value, result.count);
        pwj_value *column = PWJ_NEW(arena, pwj_value, count);
        for (uint32_t place = 0; place < result.count; place++) {
            for (uint32_t i = 0; i < count; i++)
                column[i] = items[i].items[place];
            loaded[place] = load(scope, column, count, index);
        }
        result.items = loaded;
    }
    if (result.kind != PWJ_VALUE_NUMBER)
        return result;
    const pwj_dtype dtype = stored_dtype(items, count);
    const pwj_value offset =
        pwj_apply(scope, PWJ_OP_MUL, PWJ_INT32,
                  (pwj_value[]){index, pwj_weak_constant(PWJ_INT32, pwj_dtypes[dtype].size)});
    const pwj_node node = {
        PWJ_OP_LOAD, dtype, 0, {pwj_value_node(scope, offset)}, store(scope, items, count, dtype)};
    pwj_value number =
        pwj_node_value(scope, pwj_graph_add(&scope->builder, node), PWJ_CATEGORY_TENSOR);
    number = pwj_convert_value(scope, PWJ_OP_PROMOTE, number, result.dtype);
    number.category = result.category;
    return number;
}

static bool is_long_table(pwj_value tuple, pwj_value index) {
    return index.ref && index.dtype != PWJ_BOOL && tuple.count > MOST_COMPARED &&
           pwj_is_constant(tuple);
}

pwj_value pwj_tuple_item(pwj_scope *scope, pwj_value tuple, pwj_value index) {
    if (!is_long_table(tuple, index))
        return pwj_subscript_tuple(scope, tuple, index);
    pwj_value unified = tuple.items[0];
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, tuple.count);
    for (uint32_t i = 1; i < tuple.count; i++)
        unified = expect_one_type(scope, pwj_unify(scope, unified, tuple.items[i]));
    for (uint32_t i = 0; i < tuple.count; i++)
        items[i] = pwj_conform(scope, tuple.items[i], unified);
    return load(scope, items, tuple.count, index);
}

/* ---- Subscripts ------------------------------------------------------------------------------ */

pwj_value pwj_subscript_tuple(pwj_scope *scope, pwj_value tuple, pwj_value index) {
    if (index.kind != PWJ_VALUE_NUMBER || !pwj_dtype_in(index.dtype, PWJ_BITS_SET) || !tuple.count)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "an index must be an integer, into a tuple that has items");
    if (is_long_table(tuple, index) && !scope->definition->in_library)
        return pwj_tuple_item(
            scope, tuple, pwj_check_index(scope, index, pwj_weak_constant(PWJ_INT32, tuple.count)));
    if (index.ref)
        return compare(scope, tuple, index);
    const int64_t at = pwj_expect_constant_integer(scope, index, "an index");
    if (at >= tuple.count || at < -(int64_t)tuple.count)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "index %" PRId64 " is outside a tuple of %u items", at,
                   tuple.count);
    return tuple.items[at < 0 ? at + tuple.count : at];
}

static int64_t slice_bound(const pwj_scope *scope, pwj_value given, int64_t count, int64_t step,
                           bool is_start) {
    const int64_t first = step > 0 ? 0 : -1;
    const int64_t last = first + count;
    if (given.kind == PWJ_VALUE_NONE)
        return is_start == (step > 0) ? first : last;
    int64_t bound = pwj_expect_constant_integer(scope, given, "a slice's bound");
    bound += bound < 0 ? count : 0;
    return bound < first ? first : bound > last ? last : bound;
}

pwj_value pwj_slice_tuple(pwj_scope *scope, pwj_value tuple, const pwj_value *bounds) {
    const int64_t step = bounds[2].kind == PWJ_VALUE_NONE
                             ? 1
                             : pwj_expect_constant_integer(scope, bounds[2], "a slice's step");
    if (step == 0)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "a slice's step cannot be 0");
    const int64_t start = slice_bound(scope, bounds[0], tuple.count, step, true);
    const int64_t span = slice_bound(scope, bounds[1], tuple.count, step, false) - start;
    const bool is_empty = span == 0 || (span > 0) != (step > 0);
    const int64_t count = is_empty ? 0 : (span - (step > 0 ? 1 : -1)) / step + 1;
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        items[i] = tuple.items[start + i * step];
    return pwj_tuple(scope, items, (uint32_t)count);
}
