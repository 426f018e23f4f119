/* Screens for the special functions: quick estimates in long double, which spare MPFR the samples
 * that are plainly right (table.h). Their arguments are float64 values. NaN means "ask MPFR". */
#ifndef PWJ_TESTS_ACCURACY_SCREENS_SCREENS_H
#define PWJ_TESTS_ACCURACY_SCREENS_SCREENS_H

#include <float.h>
#include <math.h>
#include <stdbool.h>

#define LONG_PI 3.14159265358979323846264338327950288L
#define LONG_EULER 0.57721566490153286060651209008240243L

/* False for NaN, so that every series ends. */
static inline bool still_counts(long double term, long double sum) {
    return fabsl(term) > 0x1p-66L * fabsl(sum);
}

typedef long double unary_screen(long double x);
typedef long double binary_screen(long double x, long double y);

/* error_function.c */
unary_screen erfcx_screen, erfinv_screen, ndtr_screen, ndtri_screen, log_ndtr_screen;

/* The y >= 0 with erf(y) = value and erfc(y) = complement, of which the smaller must be exact. */
long double estimate_inverse_erf(long double value, long double complement);

/* gamma.c */
unary_screen digamma_screen;
binary_screen zeta_screen, polygamma_screen, igamma_screen, igammac_screen;

/* bessel.c */
unary_screen i0_screen, i0e_screen, i1_screen, i1e_screen;
unary_screen k0_screen, k0e_screen, k1_screen, k1e_screen;

#endif
