/* What there is to know about each dtype. */
#ifndef PWJ_IR_DTYPE_H
#define PWJ_IR_DTYPE_H

#include <pwjit/pwjit.h>

enum { PWJ_DTYPE_COUNT = PWJ_FLOAT8_E8M0FNU + 1 };

/* In the order in which NumPy's same_kind casting may move. */
typedef enum pwj_kind {
    PWJ_KIND_BOOL,
    PWJ_KIND_UNSIGNED,
    PWJ_KIND_SIGNED,
    PWJ_KIND_FLOAT,
    PWJ_KIND_COMPLEX,
} pwj_kind;

/* NumPy's letter for the kind, as a string. */
const char *pwj_kind_letter(pwj_kind kind);

/* How a float's codes depart from IEEE 754's, by the suffix of its name. Only IEEE has infinities.
 */
typedef enum pwj_encoding {
    PWJ_ENCODING_IEEE,
    PWJ_ENCODING_FN,   /* the highest magnitude is NaN, and too large a value saturates */
    PWJ_ENCODING_FNUZ, /* the code of -0 is the one NaN, and the bias is one higher */
    PWJ_ENCODING_FNU,  /* an exponent alone, with no sign and no zero; the highest code is NaN */
} pwj_encoding;

typedef struct pwj_dtype_traits {
    const char *name;
    pwj_kind kind;
    uint8_t size;
    uint8_t digits;        /* significant bits: of the magnitude, or of a part's significand */
    uint8_t exponent_bits; /* 0 for bool and integers */
    pwj_dtype part;        /* of a complex dtype's real part; otherwise the dtype itself */
    pwj_dtype compute;     /* what arithmetic on it is done in */
    pwj_dtype stored;      /* the machine dtype that holds one part's bits in memory */
    pwj_encoding encoding;
} pwj_dtype_traits;

extern const pwj_dtype_traits pwj_dtypes[PWJ_DTYPE_COUNT];

/* A set of dtypes, one bit each. The machine dtypes are those that primitives work on. */
typedef uint32_t pwj_dtype_set;
#define PWJ_SET(dtype) ((pwj_dtype_set)1 << (dtype))
enum {
    PWJ_SIGNED_SET =
        PWJ_SET(PWJ_INT8) | PWJ_SET(PWJ_INT16) | PWJ_SET(PWJ_INT32) | PWJ_SET(PWJ_INT64),
    PWJ_UNSIGNED_SET =
        PWJ_SET(PWJ_UINT8) | PWJ_SET(PWJ_UINT16) | PWJ_SET(PWJ_UINT32) | PWJ_SET(PWJ_UINT64),
    PWJ_INTEGER_SET = PWJ_SIGNED_SET | PWJ_UNSIGNED_SET,
    PWJ_FLOAT_SET = PWJ_SET(PWJ_FLOAT32) | PWJ_SET(PWJ_FLOAT64),
    PWJ_NUMBER_SET = PWJ_INTEGER_SET | PWJ_FLOAT_SET,
    PWJ_BITS_SET = PWJ_SET(PWJ_BOOL) | PWJ_INTEGER_SET,
    PWJ_MACHINE_SET = PWJ_SET(PWJ_BOOL) | PWJ_NUMBER_SET,
};

static inline bool pwj_dtype_is_valid(pwj_dtype dtype) {
    return dtype >= PWJ_BOOL && (int)dtype < PWJ_DTYPE_COUNT;
}

static inline bool pwj_dtype_in(pwj_dtype dtype, pwj_dtype_set set) {
    return (PWJ_SET(dtype) & set) != 0;
}

static inline bool pwj_dtype_is_machine_float(pwj_dtype dtype) {
    return pwj_dtype_in(dtype, PWJ_FLOAT_SET);
}

static inline bool pwj_dtype_is_complex(pwj_dtype dtype) {
    return pwj_dtypes[dtype].kind == PWJ_KIND_COMPLEX;
}

/* A float or complex dtype that is computed in a wider one. */
static inline bool pwj_dtype_is_narrow(pwj_dtype dtype) {
    return pwj_dtypes[dtype].compute != dtype;
}

static inline unsigned pwj_dtype_parts(pwj_dtype dtype) {
    return pwj_dtype_is_complex(dtype) ? 2 : 1;
}

static inline unsigned pwj_dtype_bits(pwj_dtype dtype) {
    return 8U * pwj_dtypes[dtype].size;
}

/* The smallest complex dtype whose parts hold that float dtype. */
pwj_dtype pwj_dtype_complex_of(pwj_dtype part);

/* The range of an integer dtype. */
int64_t pwj_dtype_lowest(pwj_dtype dtype);
uint64_t pwj_dtype_highest(pwj_dtype dtype);

#endif
