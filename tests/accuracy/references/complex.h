/* References for complex functions, in the table's `general` shape.
 *
 * Those that C has are the C library's long double versions, which also settle Annex G's special
 * values. The others are worked in MPFR from their definitions. */
#ifndef PWJ_TESTS_ACCURACY_REFERENCES_COMPLEX_H
#define PWJ_TESTS_ACCURACY_REFERENCES_COMPLEX_H

#include "tests/accuracy/table.h"

/* Begins a reference that sets the list `out` from the list `in`. */
#define GENERAL_REFERENCE(name) \
    void name(mpfr_t *out, mpfr_t *in, __attribute__((unused)) pwj_dtype dtype)

/* A domain that holds all of its samples. */
#define WITHIN(limit) -(limit), limit, .confined = true

/* Every finite number, for a function whose special values no standard fixes. Ours are tested in
 * tests/ir/library/complex_test.c. */
#define FINITE(limit) -(limit), limit, .finite = true

/* As CMPLXL, which not every compiler is given. */
long double _Complex of_parts(long double re, long double im);

typedef void complex_reference(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype);

complex_reference complex_div, complex_reciprocal, complex_sign, complex_polar;
complex_reference complex_sqrt, complex_rsqrt, complex_pow;
complex_reference complex_exp, complex_exp2, complex_expm1, complex_sigmoid;
complex_reference complex_log, complex_log2, complex_log10, complex_log1p, complex_logaddexp;
complex_reference complex_sin, complex_cos, complex_tan, complex_sinc;
complex_reference complex_sinh, complex_cosh, complex_tanh;
complex_reference complex_asin, complex_acos, complex_atan;
complex_reference complex_asinh, complex_acosh, complex_atanh;

#endif
