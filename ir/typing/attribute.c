/* What stands after a dot. */
#include "ir/typing/typer.h"

#include "base/memory.h"
#include "base/suggestion.h"
#include "ir/narrow.h"
#include "ir/word.h"

#include <math.h>

typedef struct attribute {
    const char *name;
    pwj_value value;
} attribute;

static pwj_value real(double value) {
    return pwj_weak_constant(PWJ_FLOAT64, pwj_word_of_double(value));
}

static pwj_value integer(int64_t value) {
    return pwj_weak_constant(PWJ_INT64, (uint64_t)value);
}

static pwj_value choose(const pwj_scope *scope, pwj_value object, const char *name,
                        const attribute *attributes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, attributes[i].name) == 0)
            return attributes[i].value;
    pwj_suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < count; i++)
        pwj_suggest_if_slip(&nearest, attributes[i].name);
    pwj_error_set("%s has no attribute '%.100s'", pwj_value_description(object), name);
    pwj_error_suggest(&nearest);
    pwj_scope_unwind(scope, PWJ_ERROR_SOURCE);
}

static void advise_on_method(pwj_scope *scope, const char *name) {
    if (pwj_look_up_method(scope, name).kind != PWJ_VALUE_NOTHING)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'%s' is a method; call it, as in x.%s()", name, name);
    const char *advice = pwj_advice_on_attribute(name);
    if (advice)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "a kernel's values have no '%s'; %s", name, advice);
    const size_t length = strlen(name) - 1;
    const char *stem = pwj_arena_copy(scope->typer->arena, name, length);
    if (name[length] == '_' && pwj_look_up_method(scope, stem).kind != PWJ_VALUE_NOTHING)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                   "a kernel changes nothing in place; write x = x.%s(...)", stem);
}

static pwj_value number_attribute(pwj_scope *scope, pwj_value number, const char *name) {
    if (strcmp(name, "shape") == 0)
        return pwj_extents_of(scope, number);
    if (strcmp(name, "ndim") == 0)
        return integer(pwj_rank_of(scope, number));
    if (strcmp(name, "size") == 0)
        return pwj_extent_of(scope, number, (pwj_value){.kind = PWJ_VALUE_NONE});
    if (strcmp(name, "real") != 0 && strcmp(name, "imag") != 0 && strcmp(name, "dtype") != 0)
        advise_on_method(scope, name);
    const attribute attributes[] = {
        {"dtype", pwj_dtype_value(number.dtype)},
        {"device", {.kind = PWJ_VALUE_DEVICE}},
        {"itemsize", integer(pwj_dtypes[number.dtype].size)},
        {"real", pwj_part_value(scope, number, 0)},
        {"imag", pwj_keep_shapes(scope, pwj_part_value(scope, number, 1), &number, 1)},
    };
    return choose(scope, number, name, attributes, PWJ_COUNT(attributes));
}

/* The names of the pairs that torch.max, torch.min and torch.aminmax give. */
static pwj_value pair_attribute(const pwj_scope *scope, pwj_value pair, const char *name) {
    const attribute attributes[] = {
        {"values", pair.items[0]},
        {"indices", pair.items[1]},
        {"min", pair.items[0]},
        {"max", pair.items[1]},
    };
    return choose(scope, pair, name, attributes, PWJ_COUNT(attributes));
}

static pwj_value dtype_attribute(const pwj_scope *scope, pwj_value dtype, const char *name) {
    const pwj_dtype_traits *traits = &pwj_dtypes[dtype.dtype];
    const attribute attributes[] = {
        {"kind", pwj_string_value(pwj_kind_letter(traits->kind))},
        {"name", pwj_string_value(traits->name)},
        {"type", pwj_dtype_value(dtype.dtype)},
        {"itemsize", integer(traits->size)},
        {"is_floating_point", pwj_bool_value(traits->kind == PWJ_KIND_FLOAT)},
        {"is_complex", pwj_bool_value(traits->kind == PWJ_KIND_COMPLEX)},
        {"is_signed",
         pwj_bool_value(traits->kind >= PWJ_KIND_SIGNED && traits->encoding != PWJ_ENCODING_FNU)},
    };
    return choose(scope, dtype, name, attributes, PWJ_COUNT(attributes));
}

static pwj_value integer_limit(const pwj_scope *scope, pwj_value limits, const char *name) {
    const pwj_dtype dtype = limits.dtype;
    const attribute attributes[] = {
        {"dtype", pwj_dtype_value(dtype)},
        {"bits", integer(pwj_dtype_bits(dtype))},
        {"min", integer(pwj_dtype_lowest(dtype))},
        {"max",
         pwj_weak_constant(dtype == PWJ_UINT64 ? dtype : PWJ_INT64, pwj_dtype_highest(dtype))},
    };
    return choose(scope, limits, name, attributes, PWJ_COUNT(attributes));
}

static pwj_value float_limit(const pwj_scope *scope, pwj_value limits, const char *name) {
    const pwj_dtype dtype = limits.dtype;
    const int fraction_bits = pwj_dtypes[dtype].digits - 1;
    const int lowest = pwj_float_lowest_exponent(dtype);
    const double largest = pwj_float_largest(dtype);
    const attribute attributes[] = {
        {"dtype", pwj_dtype_value(dtype)},
        {"bits", integer(pwj_dtype_bits(dtype))},
        {"min", real(pwj_dtypes[dtype].encoding == PWJ_ENCODING_FNU ? ldexp(1, lowest) : -largest)},
        {"max", real(largest)},
        {"eps", real(ldexp(1, -fraction_bits))},
        {"tiny", real(ldexp(1, lowest))},
        {"smallest_normal", real(ldexp(1, lowest))},
        {"smallest_subnormal", real(ldexp(1, lowest - fraction_bits))},
        {"nmant", integer(fraction_bits)},
        {"minexp", integer(lowest)},
        {"maxexp", integer(ilogb(largest) + 1)},
    };
    return choose(scope, limits, name, attributes, PWJ_COUNT(attributes));
}

pwj_value pwj_attribute(pwj_scope *scope, pwj_value object, const char *name) {
    pwj_refuse_slice(scope, object);
    if (object.kind == PWJ_VALUE_NUMBER)
        return number_attribute(scope, object, name);
    if (object.kind == PWJ_VALUE_MODULE)
        return pwj_look_up_member(scope, object.dialect, name);
    if (object.kind == PWJ_VALUE_DTYPE)
        return dtype_attribute(scope, object, name);
    if (object.kind == PWJ_VALUE_TUPLE && object.count == 2)
        return pair_attribute(scope, object, name);
    if (object.kind != PWJ_VALUE_LIMITS)
        return choose(scope, object, name, NULL, 0);
    return pwj_dtype_in(object.dtype, PWJ_INTEGER_SET) ? integer_limit(scope, object, name)
                                                       : float_limit(scope, object, name);
}
