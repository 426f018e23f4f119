/* The accuracy table: each function's reference, domain and bound. It drives the tests, the long
 * runs and docs/functions.md. Each file of rows/ holds one family:
 *
 *     static const accuracy_row rows[] = {
 *         {"log", .unary = mpfr_log, .screen = logl, .ulps = 2, .domain = {{0, 4, NEAR(1)}}},
 *         {"atan2", .binary = mpfr_atan2, .ulps = 2},
 *         {"frexp", .arguments = "x", .general = frexp_reference},
 *         {"gelu", .call = "gelu(x, approximate='tanh')", .unary = gelu_tanh, .ulps = 4},
 *     };
 *     ACCURACY_FAMILY("Logarithms", rows)
 *
 * A function may have several rows, say one for real and one for complex dtypes. Aliases need
 * none. */
#ifndef PWJ_TESTS_ACCURACY_TABLE_H
#define PWJ_TESTS_ACCURACY_TABLE_H

#include "ir/dtype.h"

#include <math.h>
#include <mpfr.h>

enum { MAX_ARGUMENTS = 4, MAX_RESULTS = 2 };

enum {
    BOOLS = PWJ_SET(PWJ_BOOL),
    INTEGERS = PWJ_INTEGER_SET,
    FLOATS = PWJ_FLOAT_SET | PWJ_SET(PWJ_FLOAT16) | PWJ_SET(PWJ_BFLOAT16) |
             PWJ_SET(PWJ_FLOAT8_E4M3FN) | PWJ_SET(PWJ_FLOAT8_E5M2),
    COMPLEXES = PWJ_SET(PWJ_COMPLEX32) | PWJ_SET(PWJ_COMPLEX64) | PWJ_SET(PWJ_COMPLEX128),
    REALS = BOOLS | INTEGERS | FLOATS,
};

/* Where one argument's samples come from; both parts of a complex one. Unless it is `confined`,
 * they also cover every exponent, both signs, zeros, infinities and NaN. */
typedef struct accuracy_domain {
    double low, high;   /* ordinary inputs, sampled evenly; default: -4 to 4 */
    const double *near; /* zeros, poles and seams, approached at every distance: NEAR(1, 2) */
    size_t near_count;
    double period; /* its multiples are approached likewise */
    bool confined; /* no sample lies outside low..high */
    bool finite;   /* no sample is infinite or NaN */
} accuracy_domain;

#define NEAR(...)                          \
    .near = (const double[]){__VA_ARGS__}, \
    .near_count = sizeof((double[]){__VA_ARGS__}) / sizeof(double)

typedef struct accuracy_row {
    const char *name;
    /* The kernel, over arguments named x, y, z and w, which must first appear in that order.
     * Default: the function applied to them. */
    const char *call;
    /* A letter an argument. x: the dtype under test; n: whole numbers of it; r: its real part's
     * dtype; i: int32; b: bool. Default: an x for each argument of the reference. */
    const char *arguments;
    pwj_dtype_set dtypes; /* the dtypes under test; default: FLOATS */
    pwj_promotion promotion;

    /* The reference, in one of four shapes. It sets results to within a few units of their own
     * precision, which is 20 bits or more beyond the dtype's; guard bits against cancellation are
     * its own business. Arguments are exact. `general` takes arguments and results as flat lists,
     * a complex value being two entries. An integer result has 192 bits and is wrapped to its
     * dtype afterwards; a bool is 0 or 1. */
    int (*unary)(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding);
    int (*binary)(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding);
    int (*ternary)(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_srcptr z,
                   mpfr_rnd_t rounding);
    void (*general)(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype);
    /* A quick estimate of `unary` or `binary`, or NaN where it has none. It only clears samples:
     * any that looks worse than the worst so far, or within a sixteenth of the bound, goes to the
     * reference. So does one in 256 of the rest, to show that the screen is that accurate. */
    long double (*screen)(long double x);
    long double (*binary_screen)(long double x, long double y);
    bool coarse_screen; /* it has too few digits for float64 */
    /* For a function with no reference here: the test file that checks its values. If the row has
     * `arguments`, devices are still compared. */
    const char *tested_in;
    /* For a reference that takes far over 10 microseconds and has no screen: the quick run takes
     * 1/slowness of the samples. */
    unsigned slowness;
    int64_t
        most_samples; /* of the long run, for a reference that takes a good part of a millisecond */

    accuracy_domain domain[MAX_ARGUMENTS];
    /* Moves every second sample to where the arguments together are hard. It gets the flat list,
     * and a random number in 0..1; what it leaves is rounded to the dtypes. */
    void (*steer)(double *arguments, pwj_dtype dtype, double random);

    /* The bound for float32 and float64, in units in the last place of the exact result; 0 asks
     * for the correctly rounded one. Narrow floats are held to 1, or to 0 if this is. Integers,
     * NaN, and the sign of an exact zero or infinity must always match. */
    double ulps;
    double ulps64; /* for float64 and complex128, if it differs */
    /* Where a result cancels, the unit is that of the largest of the exact result, ... */
    double floor;                             /* this, */
    double (*scale)(const double *arguments); /* this, */
    bool normwise;                            /* and the other part of a complex result. */
    bool any_zero_sign;                       /* the sign of a zero result is unspecified */
    /* For these arguments, the sign of a zero or infinite result is unspecified. */
    bool (*any_sign)(const double *arguments);
    const char *note; /* for the docs: says in a few words what `scale` or `confined` means */

    /* For a function that math="fast" changes: its float32 bound and floor over low..high. */
    double fast_ulps;
    double fast_floor;
} accuracy_row;

/* A row's fields with their defaults filled in. */
typedef struct row_text {
    char text[256];
} row_text;
row_text row_kernel(const accuracy_row *row);
const char *row_arguments(const accuracy_row *row);
pwj_dtype row_argument_dtype(const accuracy_row *row, size_t argument, pwj_dtype under_test);
accuracy_domain row_domain(const accuracy_row *row, size_t argument);
bool row_has_reference(const accuracy_row *row);
bool row_covers(const accuracy_row *row, pwj_dtype dtype);
double row_ulps(const accuracy_row *row, pwj_dtype dtype);

static inline int highest_exponent(pwj_dtype dtype) {
    return (1 << (pwj_dtypes[dtype].exponent_bits - 1)) - 1;
}

static inline double largest_float(pwj_dtype dtype) {
    const double significand = 2 - ldexp(1, 1 - pwj_dtypes[dtype].digits);
    return dtype == PWJ_FLOAT8_E4M3FN ? 448 : ldexp(significand, highest_exponent(dtype));
}

typedef struct accuracy_family {
    const char *title;
    const accuracy_row *rows;
    size_t row_count;
    struct accuracy_family *next;
} accuracy_family;

/* The families, in the order of their titles. */
const accuracy_family *accuracy_families(void);

#define EACH_ROW(row, family)                                                                      \
    for (const accuracy_row *(row) = (family)->rows; (row) < (family)->rows + (family)->row_count; \
         (row)++)

void accuracy_register(accuracy_family *family);

#define ACCURACY_FAMILY(title, rows)                                                        \
    __attribute__((constructor)) static void register_##rows(void) {                        \
        static accuracy_family family = {title, rows, sizeof(rows) / sizeof *(rows), NULL}; \
        accuracy_register(&family);                                                         \
    }

#endif
