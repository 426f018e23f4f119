/* The bits of float16, bfloat16 and the float8 dtypes. */
#ifndef PWJ_IR_NARROW_H
#define PWJ_IR_NARROW_H

#include "ir/dtype.h"

float pwj_narrow_decode(pwj_dtype dtype, uint32_t bits);

/* Rounds as PyTorch does: to nearest even, and then e4m3fn saturates, while the others overflow to
 * infinity, or to NaN if they have none. e8m0fnu takes the magnitude, and rounds a tie upward. */
uint32_t pwj_narrow_encode(pwj_dtype dtype, float value);

/* Of any float or complex dtype, narrow or not. */
double pwj_float_largest(pwj_dtype dtype);
int pwj_float_lowest_exponent(pwj_dtype dtype); /* of a normal number */

#endif
