#include "ir/convert.h"

static pwj_ref is_nonzero(pwj_graph_builder *builder, pwj_ref value) {
    const pwj_ref zero = pwj_graph_constant(builder, pwj_graph_node(builder, value)->dtype, 0);
    return PWJ_ADD(builder, PWJ_OP_NE, PWJ_BOOL, value, zero);
}

pwj_ref pwj_pack(pwj_graph_builder *builder, pwj_dtype dtype, pwj_ref part) {
    const pwj_dtype_traits *traits = &pwj_dtypes[dtype];
    const pwj_op op =
        pwj_dtype_is_narrow(dtype) ? pwj_narrow_ops[traits->part].narrowing : PWJ_OP_CONVERT;
    return PWJ_ADD(builder, op, traits->stored, part);
}

pwj_ref pwj_unpack(pwj_graph_builder *builder, pwj_dtype dtype, pwj_ref stored) {
    if (pwj_dtype_is_narrow(dtype))
        return PWJ_ADD(builder, pwj_narrow_ops[pwj_dtypes[dtype].part].widening, PWJ_FLOAT32,
                       stored);
    return dtype == PWJ_BOOL ? is_nonzero(builder, stored) : stored;
}

static pwj_ref round_part(pwj_graph_builder *builder, pwj_dtype dtype, pwj_ref part) {
    return pwj_dtype_is_narrow(dtype) ? pwj_unpack(builder, dtype, pwj_pack(builder, dtype, part))
                                      : part;
}

/* Rounding twice can differ from rounding once, unless the first is "to odd": toward zero, with the
 * last bit set if anything was lost. The next three functions round that way. */
static pwj_ref float64_to_odd_float32(pwj_graph_builder *builder, pwj_ref value) {
    const pwj_ref nearest = PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_FLOAT32, value);
    const pwj_ref back = PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_FLOAT64, nearest);
    const pwj_ref wanted = PWJ_ADD(builder, PWJ_OP_ABS, PWJ_FLOAT64, value);
    const pwj_ref got = PWJ_ADD(builder, PWJ_OP_ABS, PWJ_FLOAT64, back);
    const pwj_ref grew = PWJ_ADD(builder, PWJ_OP_LT, PWJ_BOOL, wanted, got);
    const pwj_ref lost = PWJ_ADD(builder, PWJ_OP_NE, PWJ_BOOL, wanted, got);

    pwj_ref bits = PWJ_ADD(builder, PWJ_OP_BITCAST, PWJ_UINT32, nearest);
    bits = PWJ_ADD(builder, PWJ_OP_SUB, PWJ_UINT32, bits,
                   PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_UINT32, grew));
    bits = PWJ_ADD(builder, PWJ_OP_OR, PWJ_UINT32, bits,
                   PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_UINT32, lost));
    return PWJ_ADD(builder, PWJ_OP_BITCAST, PWJ_FLOAT32, bits);
}

/* In an integer of more than `digits` digits, folds the `folded` lowest into the one above them. */
static pwj_ref fold_low_digits(pwj_graph_builder *builder, pwj_dtype from, pwj_ref value,
                               unsigned digits, unsigned folded) {
    const uint64_t exact_below = (uint64_t)1 << digits;
    const uint64_t low_bits = ((uint64_t)1 << folded) - 1;
    const pwj_ref low = pwj_graph_constant(builder, from, low_bits);
    const pwj_ref high = pwj_graph_constant(builder, from, ~low_bits);
    const pwj_ref limit = pwj_graph_constant(builder, from, exact_below);

    pwj_ref odd = PWJ_ADD(builder, PWJ_OP_AND, from, value, low);
    odd = PWJ_ADD(builder, PWJ_OP_ADD, from, odd, low);
    odd = PWJ_ADD(builder, PWJ_OP_OR, from, odd, value);
    odd = PWJ_ADD(builder, PWJ_OP_AND, from, odd, high);
    /* The lowest integer is its own magnitude, and passes as exact, which it is. */
    const pwj_ref magnitude =
        pwj_dtype_in(from, PWJ_SIGNED_SET) ? PWJ_ADD(builder, PWJ_OP_ABS, from, value) : value;
    const pwj_ref exact = PWJ_ADD(builder, PWJ_OP_LT, PWJ_BOOL, magnitude, limit);
    return PWJ_ADD(builder, PWJ_OP_SELECT, from, exact, value, odd);
}

/* Each step leaves two digits more than bfloat16 has, or up to all of float32's. Going by way of
 * float64 would take fewer, but not every device has it. */
static pwj_ref integer_to_odd_float32(pwj_graph_builder *builder, pwj_dtype from, pwj_ref value) {
    const unsigned most = pwj_dtypes[PWJ_FLOAT32].digits;
    const unsigned fewest = pwj_dtypes[PWJ_BFLOAT16].digits + 2U;
    for (unsigned digits = most; digits < pwj_dtype_bits(from); digits += most - fewest)
        value = fold_low_digits(builder, from, value, digits, digits - fewest);
    return PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_FLOAT32, value);
}

static pwj_ref promote_part(pwj_graph_builder *builder, pwj_dtype to, pwj_ref part) {
    if (to == PWJ_BOOL)
        return is_nonzero(builder, part);
    const bool saturates = pwj_dtype_in(pwj_graph_node(builder, part)->dtype, PWJ_FLOAT_SET) &&
                           pwj_dtype_in(to, PWJ_INTEGER_SET);
    return PWJ_ADD(builder, saturates ? PWJ_OP_SATURATE : PWJ_OP_CONVERT, pwj_part_dtype(to), part);
}

static pwj_ref cast_part(pwj_graph_builder *builder, pwj_dtype from, pwj_dtype to, pwj_ref part) {
    part = round_part(builder, from, part);
    /* Only these narrow floats reach the integers that float32 cannot hold. */
    if ((to == PWJ_BFLOAT16 || to == PWJ_FLOAT8_E8M0FNU) && pwj_dtype_in(from, PWJ_INTEGER_SET) &&
        pwj_dtypes[from].size >= 4)
        part = integer_to_odd_float32(builder, from, part);
    if (pwj_dtype_is_narrow(to) && pwj_graph_node(builder, part)->dtype == PWJ_FLOAT64)
        part = float64_to_odd_float32(builder, part);
    return round_part(builder, to, promote_part(builder, to, part));
}

static pwj_ref convert_part(pwj_graph_builder *builder, pwj_op op, pwj_dtype from, pwj_dtype to,
                            pwj_ref part) {
    if (op == PWJ_OP_PROMOTE)
        return promote_part(builder, to, part);
    if (op == PWJ_OP_CAST)
        return cast_part(builder, from, to, part);
    const pwj_ref bits = pwj_pack(builder, from, part);
    return pwj_unpack(builder, to, PWJ_ADD(builder, PWJ_OP_BITCAST, pwj_dtypes[to].stored, bits));
}

pwj_parts pwj_convert(pwj_graph_builder *builder, pwj_op op, pwj_dtype from, pwj_dtype to,
                      pwj_parts value) {
    const pwj_ref real = convert_part(builder, op, from, to, value.part[0]);
    if (!pwj_dtype_is_complex(to) && !(to == PWJ_BOOL && value.part[1]))
        return (pwj_parts){{real}};
    const pwj_ref imaginary = value.part[1] ? convert_part(builder, op, from, to, value.part[1])
                                            : pwj_graph_constant(builder, pwj_part_dtype(to), 0);
    if (to == PWJ_BOOL)
        return (pwj_parts){{PWJ_ADD(builder, PWJ_OP_OR, PWJ_BOOL, real, imaginary)}};
    return (pwj_parts){{real, imaginary}};
}
