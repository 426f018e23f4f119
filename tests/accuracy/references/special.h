/* References for the special functions that MPFR lacks, worked in its arithmetic from series and
 * integrals. None shares a coefficient with the library. At an infinite argument they give what
 * PyTorch does, which is at times NaN where a limit exists. */
#ifndef PWJ_TESTS_ACCURACY_REFERENCES_SPECIAL_H
#define PWJ_TESTS_ACCURACY_REFERENCES_SPECIAL_H

#include "tests/accuracy/table.h"

/* A variable on the stack, with guard bits for ordinary cancellation; and one for long series. */
#define WORKING(name) MPFR_DECL_INIT(name, 128)
#define WORKING_LONG(name) MPFR_DECL_INIT(name, 320)

/* A series ends when its terms fall this far below its sum. */
enum { SERIES_BITS = 100 };

static inline bool is_negligible(mpfr_srcptr term, mpfr_srcptr sum, mpfr_exp_t bits) {
    return !mpfr_regular_p(term) ||
           (mpfr_regular_p(sum) && mpfr_get_exp(term) < mpfr_get_exp(sum) - bits);
}

static inline int set_nan(mpfr_ptr result) {
    mpfr_set_nan(result);
    return 0;
}

typedef int unary_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding);
typedef int binary_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding);

/* error_function.c */
unary_reference erfc_reference, erfcx_reference, erfinv_reference, erfcinv_reference;
unary_reference ndtr_reference, ndtri_reference, log_ndtr_reference;

/* gamma.c */
unary_reference lgamma_reference, digamma_reference;
binary_reference zeta_reference, polygamma_reference, igamma_reference, igammac_reference;
binary_reference gammaincinv_reference;

/* Sets `result` to the logarithm of a density at `point`. */
typedef void log_density_at(mpfr_ptr result, mpfr_srcptr point, const void *parameters);

/* The integral of a density from x away from its peak, over which it falls within a few `width`s.
 * The width's sign gives the direction. Points and logarithms have that precision. */
void integrate_tail(mpfr_ptr tail, mpfr_srcptr x, double width, mpfr_prec_t precision,
                    log_density_at *log_density, const void *parameters);

/* beta.c */
binary_reference beta_reference, betaln_reference, binom_reference;
int betainc_reference(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr x,
                      mpfr_rnd_t rounding);

/* bessel.c */
unary_reference i0_reference, i0e_reference, i1_reference, i1e_reference;
unary_reference k0_reference, k0e_reference, k1_reference, k1e_reference;
unary_reference airy_reference;

#endif
