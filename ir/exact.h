/* Python's arithmetic on integers, for the weak ones that the host computes: at compile time, and
 * in the prologue. A result on the way may have 128 bits, or be the fraction that a negative power
 * gives. It must fit a dtype only where something other than this arithmetic reads it. */
#ifndef PWJ_IR_EXACT_H
#define PWJ_IR_EXACT_H

#include "ir/dtype.h"
#include "ir/failure.h"

__extension__ typedef __int128 pwj_wide;

/* X(enum, name). The result of DIV, and of those after it, has the dtype of its node. */
/* clang-format off */
#define PWJ_EXACT_OPS(X) \
    X(ADD, "add") \
    X(SUB, "sub") \
    X(MUL, "mul") \
    X(FLOOR_DIVIDE, "floor_divide") \
    X(REMAINDER, "remainder") \
    X(POW, "pow") \
    X(SHIFT_LEFT, "shift_left") \
    X(SHIFT_RIGHT, "shift_right") \
    X(AND, "and") \
    X(OR, "or") \
    X(XOR, "xor") \
    X(MINIMUM, "minimum") \
    X(MAXIMUM, "maximum") \
    /* Of a float. This, CONVERT, FIT and NARROW ignore their second operand. */ \
    X(TRUNCATE, "truncate") \
    X(DIV, "div") \
    /* To a float; or to an integer dtype by wrapping, from a value of at most 64 bits. */ \
    X(CONVERT, "convert") \
    /* To an integer dtype that must hold the value: the one that it meets, or else its own. */ \
    X(FIT, "fit") \
    X(NARROW, "narrow") \
    /* Gives true. If its first operand is false, it is the failure that the second numbers. */ \
    X(REQUIRE, "require")
/* clang-format on */

#define PWJ_EXACT_ENUMERATOR(op, name) PWJ_EXACT_##op,
typedef enum pwj_exact_op { PWJ_EXACT_OPS(PWJ_EXACT_ENUMERATOR) } pwj_exact_op;

static inline bool pwj_exact_is_wide(pwj_exact_op op) {
    return op < PWJ_EXACT_DIV;
}

const char *pwj_exact_name(pwj_exact_op op);

/* An integer as its two halves, or a float64 in `low` beside a `high` that no integer has. */
typedef struct pwj_exact {
    uint64_t low;
    int64_t high;
} pwj_exact;

static inline bool pwj_exact_is_float(pwj_exact value) {
    return value.high == INT64_MIN;
}

static inline pwj_wide pwj_exact_integer(pwj_exact value) {
    return value.high * ((pwj_wide)1 << 64) + value.low;
}

static inline pwj_exact pwj_exact_of_integer(pwj_wide value) {
    return (pwj_exact){(uint64_t)value, (int64_t)(value >> 64)};
}

/* From a word of a machine dtype. */
pwj_exact pwj_exact_of_word(pwj_dtype dtype, uint64_t word);

/* Whether it is an integer, and one that the integer dtype holds. */
bool pwj_exact_fits(pwj_exact value, pwj_dtype dtype);

/* Unless the operation is wide, the result's `low` is a word of `dtype`. */
pwj_failure pwj_exact_apply(pwj_exact_op op, pwj_dtype dtype, pwj_exact a, pwj_exact b,
                            pwj_exact *result);

#endif
