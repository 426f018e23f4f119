/* Which dtype an operation has, under PyTorch's rules, NumPy's or JAX's. */
#ifndef PWJ_IR_PROMOTION_H
#define PWJ_IR_PROMOTION_H

#include "ir/dtype.h"

/* How much say a value has in promotion, least first. NumPy and JAX treat the last two alike. */
typedef enum pwj_category {
    PWJ_CATEGORY_WEAK,
    PWJ_CATEGORY_WEAK_ARRAY, /* JAX's alone, such as `mask * 0.5` or a traced number */
    PWJ_CATEGORY_ZERO_DIM,
    PWJ_CATEGORY_TENSOR,
} pwj_category;

typedef struct pwj_type {
    pwj_dtype dtype;
    pwj_category category;
} pwj_type;

typedef struct pwj_rules {
    pwj_promotion promotion;
    pwj_dtype default_float;
    /* Fast math is on, and this is library code whose result is to be a narrow float. */
    bool is_rough;
} pwj_rules;

/* The type of an operation on `count` values, at least one. It is weak if they all are. */
pwj_type pwj_promote(pwj_rules rules, const pwj_type *types, size_t count);

/* The same for an operation that gives floats even for integers, such as `exp`. */
pwj_type pwj_promote_to_float(pwj_rules rules, const pwj_type *types, size_t count);

/* The dtype that a value has in a tensor: its own, unless it is weak. */
pwj_dtype pwj_settle(pwj_rules rules, pwj_type type);

/* The dtype that a result is stored in. JAX has 64-bit arrays only if its default float is one. */
pwj_dtype pwj_stored_dtype(pwj_rules rules, pwj_dtype dtype);

bool pwj_can_cast(pwj_dtype from, pwj_dtype to, pwj_casting casting);

#endif
