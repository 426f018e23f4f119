#include "ir/promotion.h"

#include "base/memory.h"

enum {
    FLOAT8_SET = PWJ_SET(PWJ_FLOAT8_E4M3FN) | PWJ_SET(PWJ_FLOAT8_E5M2) |
                 PWJ_SET(PWJ_FLOAT8_E4M3FNUZ) | PWJ_SET(PWJ_FLOAT8_E5M2FNUZ) |
                 PWJ_SET(PWJ_FLOAT8_E8M0FNU),
    WIDE_UNSIGNED_SET = PWJ_UNSIGNED_SET & ~PWJ_SET(PWJ_UINT8),
    COMPLEX_SET = PWJ_SET(PWJ_COMPLEX32) | PWJ_SET(PWJ_COMPLEX64) | PWJ_SET(PWJ_COMPLEX128),
};

/* Bool, integer, float, complex: the levels that decide whether a lesser category has a say. */
static int level(pwj_dtype dtype) {
    const pwj_kind kind = pwj_dtypes[dtype].kind;
    return (int)(kind == PWJ_KIND_UNSIGNED ? PWJ_KIND_SIGNED : kind);
}

static bool is_inexact(pwj_dtype dtype) {
    return pwj_dtypes[dtype].kind >= PWJ_KIND_FLOAT;
}

/* NumPy's "safe" casts, by which float64 counts as holding every integer. */
static bool holds(pwj_dtype to, pwj_dtype from) {
    const pwj_dtype_traits *source = &pwj_dtypes[from];
    const pwj_dtype_traits *target = &pwj_dtypes[to];
    /* Each float8 has a value that every other lacks, and e8m0fnu lacks even 0. */
    if (pwj_dtype_in(to, FLOAT8_SET))
        return from == to || (from == PWJ_BOOL && target->encoding != PWJ_ENCODING_FNU);
    return source->kind <= target->kind && source->exponent_bits <= target->exponent_bits &&
           (source->digits <= target->digits || target->part == PWJ_FLOAT64);
}

/* The smallest dtype of at least that kind to hold every member of the set. */
static pwj_dtype smallest_holding(pwj_dtype_set set, pwj_kind least) {
    static const pwj_dtype by_size[] = {
        PWJ_BOOL,     PWJ_INT8,    PWJ_UINT8,   PWJ_INT16,     PWJ_UINT16,
        PWJ_INT32,    PWJ_UINT32,  PWJ_INT64,   PWJ_UINT64,    PWJ_FLOAT16,
        PWJ_BFLOAT16, PWJ_FLOAT32, PWJ_FLOAT64, PWJ_COMPLEX32, PWJ_COMPLEX64,
    };
    if (set & FLOAT8_SET)
        set |= PWJ_SET(PWJ_FLOAT32);
    for (size_t i = 0; i < PWJ_COUNT(by_size); i++) {
        bool holds_all = pwj_dtypes[by_size[i]].kind >= least;
        for (pwj_dtype_set rest = set; rest && holds_all; rest &= rest - 1)
            holds_all = holds(by_size[i], (pwj_dtype)__builtin_ctz(rest));
        if (holds_all)
            return by_size[i];
    }
    return PWJ_COMPLEX128;
}

/* The common dtype of a set of equals; PWJ_NO_DTYPE if it is empty. */
static pwj_dtype common(pwj_promotion promotion, pwj_dtype_set set) {
    if (!(set & (set - 1)))
        return set ? (pwj_dtype)__builtin_ctz(set) : PWJ_NO_DTYPE;
    /* PyTorch lets any float absorb any integer, but has no rule for these two kinds of pair. */
    const bool has_no_rule =
        (set & FLOAT8_SET) || ((set & WIDE_UNSIGNED_SET) && (set & COMPLEX_SET));
    const pwj_dtype_set inexact = set & ~(pwj_dtype_set)PWJ_BITS_SET;
    if (promotion == PWJ_PROMOTION_JAX && inexact && inexact != set)
        return common(promotion, inexact);
    if (promotion == PWJ_PROMOTION_TORCH && inexact && !has_no_rule)
        set = inexact;
    return smallest_holding(set, PWJ_KIND_BOOL);
}

/* `lesser` is of a lesser category, and counts only if it is of a higher level. */
static pwj_dtype combine(pwj_promotion promotion, pwj_dtype greater, pwj_dtype lesser) {
    if (!greater || !lesser)
        return greater ? greater : lesser;
    if (level(lesser) <= level(greater))
        return greater;
    if (!is_inexact(greater))
        return lesser;
    const pwj_dtype complex = pwj_dtype_complex_of(greater);
    return promotion == PWJ_PROMOTION_TORCH ? complex : pwj_dtypes[complex].compute;
}

pwj_dtype pwj_settle(pwj_rules rules, pwj_type type) {
    if (type.category != PWJ_CATEGORY_WEAK || rules.promotion == PWJ_PROMOTION_NUMPY ||
        !is_inexact(type.dtype))
        return type.dtype;
    return pwj_dtype_is_complex(type.dtype) ? pwj_dtype_complex_of(rules.default_float)
                                            : rules.default_float;
}

pwj_type pwj_promote(pwj_rules rules, const pwj_type *types, size_t count) {
    pwj_type weak = {PWJ_NO_DTYPE, PWJ_CATEGORY_WEAK};
    const pwj_category middle = /* between weak scalars and tensors */
        rules.promotion == PWJ_PROMOTION_TORCH ? PWJ_CATEGORY_ZERO_DIM : PWJ_CATEGORY_WEAK_ARRAY;
    pwj_dtype_set middles = 0;
    pwj_dtype_set tensors = 0;
    pwj_category category = PWJ_CATEGORY_WEAK;
    for (const pwj_type *type = types; type < types + count; type++) {
        if (type->category > category)
            category = type->category;
        if (type->category == PWJ_CATEGORY_WEAK) /* bool < int64 < uint64 < float64 < complex128 */
            weak.dtype = type->dtype > weak.dtype ? type->dtype : weak.dtype;
        else if (type->category <= middle)
            middles |= PWJ_SET(type->dtype);
        else
            tensors |= PWJ_SET(type->dtype);
    }
    if (category == PWJ_CATEGORY_WEAK)
        return weak;
    const pwj_promotion promotion = rules.promotion;
    const pwj_dtype lesser =
        combine(promotion, common(promotion, middles), pwj_settle(rules, weak));
    const pwj_dtype greater = common(promotion, tensors);
    const pwj_dtype dtype = combine(promotion, greater, lesser);
    const bool stays_weak =
        promotion == PWJ_PROMOTION_JAX && dtype != greater && !is_inexact(greater);
    return (pwj_type){dtype, stays_weak ? PWJ_CATEGORY_WEAK_ARRAY : category};
}

pwj_type pwj_promote_to_float(pwj_rules rules, const pwj_type *types, size_t count) {
    pwj_type type = pwj_promote(rules, types, count);
    if (is_inexact(type.dtype))
        return type;
    if (type.category == PWJ_CATEGORY_WEAK)
        return (pwj_type){PWJ_FLOAT64, PWJ_CATEGORY_WEAK};
    if (rules.promotion == PWJ_PROMOTION_TORCH)
        return (pwj_type){rules.default_float, type.category};
    if (rules.promotion == PWJ_PROMOTION_JAX)
        return (pwj_type){pwj_dtypes[type.dtype].size == 8 ? rules.default_float : PWJ_FLOAT32,
                          type.category};
    /* NumPy picks the first float loop that takes each operand, so int8 with uint8 is float16. */
    pwj_dtype_set set = 0;
    for (size_t i = 0; i < count; i++)
        if (types[i].category != PWJ_CATEGORY_WEAK)
            set |= PWJ_SET(types[i].dtype);
    if (set == PWJ_SET(PWJ_BOOL))
        set = PWJ_SET(type.dtype);
    return (pwj_type){smallest_holding(set, PWJ_KIND_FLOAT), type.category};
}

pwj_dtype pwj_stored_dtype(pwj_rules rules, pwj_dtype dtype) {
    static const pwj_dtype halved[PWJ_DTYPE_COUNT] = {[PWJ_INT64] = PWJ_INT32,
                                                      [PWJ_UINT64] = PWJ_UINT32,
                                                      [PWJ_FLOAT64] = PWJ_FLOAT32,
                                                      [PWJ_COMPLEX128] = PWJ_COMPLEX64};
    const bool halves = rules.promotion == PWJ_PROMOTION_JAX && rules.default_float != PWJ_FLOAT64;
    return halves && halved[dtype] ? halved[dtype] : dtype;
}

bool pwj_can_cast(pwj_dtype from, pwj_dtype to, pwj_casting casting) {
    switch (casting) {
    case PWJ_CASTING_NO:
        return from == to;
    case PWJ_CASTING_SAFE:
        return holds(to, from);
    case PWJ_CASTING_SAME_KIND:
        return pwj_dtypes[from].kind <= pwj_dtypes[to].kind;
    case PWJ_CASTING_UNSAFE:
        return true;
    }
    return false;
}
