/* The operations that graphs are made of: the primitives, which every compiler implements, and the
 * nodes that give a graph its structure.
 *
 * A primitive is pure and never traps, so it may be computed for a lane that does not need it.
 * Where a result is "unspecified" it is some value of its dtype, never poison. Floats round to
 * nearest even and keep subnormals; integers wrap. */
#ifndef PWJ_IR_PRIMITIVE_H
#define PWJ_IR_PRIMITIVE_H

#include "ir/dtype.h"

/* How a primitive's result dtype follows from its operands', which are all of one dtype. Any other
 * value in that column is the result dtype itself. */
enum { PWJ_RESULT_SAME = PWJ_DTYPE_COUNT, PWJ_RESULT_GIVEN };

#define PWJ_ONLY_F32 PWJ_SET(PWJ_FLOAT32)

/* clang-format off */
/* The primitives FROM_<dtype> and TO_<dtype> go between float32 and the bits of a narrow float, as
 * narrow.h does. F(X, dtype, name, stored as, cost of widening, cost of narrowing) */
#define PWJ_FLOAT8_FORMATS(F, X) \
    F(X, FLOAT8_E4M3FN, "float8_e4m3fn", PWJ_UINT8, 4, 8) \
    F(X, FLOAT8_E5M2, "float8_e5m2", PWJ_UINT8, 2, 8) \
    F(X, FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", PWJ_UINT8, 4, 8) \
    F(X, FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", PWJ_UINT8, 4, 8) \
    F(X, FLOAT8_E8M0FNU, "float8_e8m0fnu", PWJ_UINT8, 4, 4)
#define PWJ_NARROW_FORMATS(F, X) \
    F(X, FLOAT16, "float16", PWJ_UINT16, 1, 1) \
    F(X, BFLOAT16, "bfloat16", PWJ_UINT16, 1, 4) \
    PWJ_FLOAT8_FORMATS(F, X)
#define PWJ_CONVERSIONS(X, dtype, name, stored, widening, narrowing) \
    X(FROM_##dtype, "from_" name, 1, PWJ_SET(stored), PWJ_FLOAT32, false, widening) \
    X(TO_##dtype, "to_" name, 1, PWJ_ONLY_F32, stored, false, narrowing)
#define PWJ_FLOAT8_OPS(X) PWJ_FLOAT8_FORMATS(PWJ_CONVERSIONS, X)
#define PWJ_NARROW_OPS(X) PWJ_NARROW_FORMATS(PWJ_CONVERSIONS, X)

/* X(enum, name, operand count, operand dtypes, result, commutes, cost in simple instructions) */
#define PWJ_PRIMITIVES(X) \
    X(ADD, "add", 2, PWJ_NUMBER_SET, PWJ_RESULT_SAME, true, 1) \
    X(SUB, "sub", 2, PWJ_NUMBER_SET, PWJ_RESULT_SAME, false, 1) \
    X(MUL, "mul", 2, PWJ_NUMBER_SET, PWJ_RESULT_SAME, true, 1) \
    X(DIV, "div", 2, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 6) \
    /* The same, where operands and result are NaN or between 2^-90 and 2^120 in size (2^-900 and \
     * 2^1000 in float64). What is divided by 1, -1 or 2 may be smaller, and what is divided by a \
     * positive number may be zero. */ \
    X(TAME_DIV, "tame_div", 2, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 6) \
    X(NEG, "neg", 1, PWJ_NUMBER_SET, PWJ_RESULT_SAME, false, 1) \
    X(ABS, "abs", 1, PWJ_SIGNED_SET | PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 1) \
    /* IEEE 754's minimum and maximum: NaN is passed on, and -0 is below +0. */ \
    X(MINIMUM, "minimum", 2, PWJ_NUMBER_SET, PWJ_RESULT_SAME, true, 2) \
    X(MAXIMUM, "maximum", 2, PWJ_NUMBER_SET, PWJ_RESULT_SAME, true, 2) \
    /* Rounding toward zero. No lane may divide by 0, or the lowest integer by -1. */ \
    X(QUOTIENT, "quotient", 2, PWJ_INTEGER_SET, PWJ_RESULT_SAME, false, 20) \
    /* The upper half of the double-width product. */ \
    X(MUL_HIGH, "mul_high", 2, PWJ_UNSIGNED_SET, PWJ_RESULT_SAME, true, 4) \
    X(FMA, "fma", 3, PWJ_FLOAT_SET, PWJ_RESULT_SAME, true, 1) \
    X(SQRT, "sqrt", 1, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 6) \
    /* The same, of NaN or a finite number of at least 2^-90 in size. */ \
    X(TAME_SQRT, "tame_sqrt", 1, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 6) \
    X(COPYSIGN, "copysign", 2, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 2) \
    X(FLOOR, "floor", 1, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 1) \
    X(CEIL, "ceil", 1, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 1) \
    X(TRUNC, "trunc", 1, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 1) \
    X(RINT, "rint", 1, PWJ_FLOAT_SET, PWJ_RESULT_SAME, false, 1) \
    X(AND, "and", 2, PWJ_BITS_SET, PWJ_RESULT_SAME, true, 1) \
    X(OR, "or", 2, PWJ_BITS_SET, PWJ_RESULT_SAME, true, 1) \
    X(XOR, "xor", 2, PWJ_BITS_SET, PWJ_RESULT_SAME, true, 1) \
    X(NOT, "not", 1, PWJ_BITS_SET, PWJ_RESULT_SAME, false, 1) \
    /* By the count modulo the width. A signed right shift copies the sign. */ \
    X(SHIFT_LEFT, "shift_left", 2, PWJ_INTEGER_SET, PWJ_RESULT_SAME, false, 1) \
    X(SHIFT_RIGHT, "shift_right", 2, PWJ_INTEGER_SET, PWJ_RESULT_SAME, false, 1) \
    X(COUNT_ONES, "count_ones", 1, PWJ_INTEGER_SET, PWJ_RESULT_SAME, false, 6) \
    /* The width, for 0. */ \
    X(LEADING_ZEROS, "leading_zeros", 1, PWJ_INTEGER_SET, PWJ_RESULT_SAME, false, 6) \
    /* With a NaN, only `ne` holds. */ \
    X(EQ, "eq", 2, PWJ_MACHINE_SET, PWJ_BOOL, true, 1) \
    X(NE, "ne", 2, PWJ_MACHINE_SET, PWJ_BOOL, true, 1) \
    X(LT, "lt", 2, PWJ_NUMBER_SET, PWJ_BOOL, false, 1) \
    X(LE, "le", 2, PWJ_NUMBER_SET, PWJ_BOOL, false, 1) \
    /* The one primitive with operands of two dtypes: the first is the bool that chooses. */ \
    X(SELECT, "select", 3, PWJ_MACHINE_SET, PWJ_RESULT_SAME, false, 1) \
    /* To a number. Rounds once; a float that its integer dtype cannot hold, once truncated, \
     * gives an unspecified result. */ \
    X(CONVERT, "convert", 1, PWJ_MACHINE_SET, PWJ_RESULT_GIVEN, false, 1) \
    /* Float to integer: truncates and saturates, NaN giving 0. */ \
    X(SATURATE, "saturate", 1, PWJ_FLOAT_SET, PWJ_RESULT_GIVEN, false, 4) \
    X(BITCAST, "bitcast", 1, PWJ_NUMBER_SET, PWJ_RESULT_GIVEN, false, 0) \
    PWJ_NARROW_OPS(X) \
    /* For fast math alone, since their bits differ between devices: a product and sum that may \
     * be fused, and the hardware's approximations. */ \
    X(FAST_MULTIPLY_ADD, "fast_multiply_add", 3, PWJ_FLOAT_SET, PWJ_RESULT_SAME, true, 1) \
    X(FAST_DIV, "fast_div", 2, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 3) \
    X(FAST_SQRT, "fast_sqrt", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 3) \
    X(FAST_RSQRT, "fast_rsqrt", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 3) \
    X(FAST_EXP2, "fast_exp2", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 6) \
    X(FAST_LOG2, "fast_log2", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 6) \
    X(FAST_SIN, "fast_sin", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 6) \
    X(FAST_COS, "fast_cos", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 6) \
    X(FAST_TANH, "fast_tanh", 1, PWJ_ONLY_F32, PWJ_RESULT_SAME, false, 6)

/* X(enum, name, operand count). graph.h describes how these fit together. */
#define PWJ_STRUCTURE_OPS(X) \
    X(CONSTANT, "constant", 0) \
    X(PARAMETER, "parameter", 0) \
    X(UNIFORM, "uniform", 0) \
    X(IF, "if", 1) \
    X(END_IF, "end_if", 1) \
    X(PHI, "phi", 3) \
    X(LOOP, "loop", 0) \
    X(CARRY, "carry", 2) \
    X(WHILE, "while", 2) \
    X(NEXT, "next", 2) \
    X(END_LOOP, "end_loop", 1) \
    X(FAIL_IF, "fail_if", 2) \
    X(LOAD, "load", 2) \
    X(ARGUMENT, "argument", 2) \
    X(CALL, "call", 1) \
    X(RESULT, "result", 1)

/* Nodes that lowering removes, so that no compiler meets them. They take any dtype. */
#define PWJ_TYPED_OPS(X) \
    /* convert.h describes these three. */ \
    X(PROMOTE, "promote", 1) \
    X(CAST, "cast", 1) \
    X(REINTERPRET, "reinterpret", 1) \
    X(COMPLEX, "complex", 2) \
    /* `immediate` is 0 for the real part and 1 for the imaginary. */ \
    X(PART, "part", 1) \
    /* `immediate` is the dimension; see typed_kernel.h. */ \
    X(POSITION, "position", 0) \
    X(EXTENT, "extent", 0) \
    /* graph.h describes the rest. These are only in a kernel that is typed with shapes. */ \
    X(BROADCAST, "broadcast", 1) \
    X(REDUCE, "reduce", 1) \
    X(RESHAPE, "reshape", 1) \
    X(ARANGE, "arange", 0) \
    X(TAKE, "take", 2) \
    X(SHIFT, "shift", 3) \
    X(INSIDE, "inside", 2) \
    X(TABLE, "table", 1) \
    /* This one outlasts inlining, and the last two reach the prologue. */ \
    X(BOUND, "bound", 1) \
    X(EXACT, "exact", 3) \
    X(AFTER, "after", 2)
/* clang-format on */

#define PWJ_OP_ENUMERATOR(op, ...) PWJ_OP_##op,
typedef enum pwj_op {
    PWJ_PRIMITIVES(PWJ_OP_ENUMERATOR) PWJ_STRUCTURE_OPS(PWJ_OP_ENUMERATOR)
        PWJ_TYPED_OPS(PWJ_OP_ENUMERATOR)
} pwj_op;
enum { PWJ_PRIMITIVE_COUNT = PWJ_OP_CONSTANT, PWJ_OP_COUNT = PWJ_OP_AFTER + 1 };

/* For exhaustive switches: `PWJ_TYPED_OPS(PWJ_OP_CASE) break;` */
#define PWJ_OP_CASE(op, ...) case PWJ_OP_##op:

/* For a table of dtype sets by primitive: `{PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)}` */
#define PWJ_OP_EVERY_DTYPE(op, ...) [PWJ_OP_##op] = PWJ_MACHINE_SET,

typedef struct pwj_op_traits {
    const char *name;
    uint8_t arity;
    pwj_dtype_set operands;
    uint8_t result;
    bool commutes; /* in its first two operands */
    uint8_t cost;
} pwj_op_traits;

extern const pwj_op_traits pwj_ops[PWJ_OP_COUNT];

/* For each narrow float, its FROM_ and TO_ primitives. */
typedef struct pwj_conversions {
    pwj_op widening, narrowing;
} pwj_conversions;

extern const pwj_conversions pwj_narrow_ops[PWJ_DTYPE_COUNT];

/* For each of those primitives, its narrow float; PWJ_NO_DTYPE for any other operation. */
extern const pwj_dtype pwj_narrow_dtypes[PWJ_OP_COUNT];

static inline bool pwj_op_is_primitive(pwj_op op) {
    return (int)op < PWJ_PRIMITIVE_COUNT;
}

#endif
