/* Complex edge values. tests/accuracy/ samples the functions' domains and Annex G's special values.
 */
#include "tests/support/support.h"

TestEachBackend(complex_values, division_does_not_overflow_midway) {
    EXPECT_VALUES(on, "a / b",
                  "complex64[0+0j, 1e20+1e20j, 0.1+0.7j, 0x1p-149+0j] "
                  "complex64[1e-36+0j, 1e20+1e20j, 0.1+0.7j, 0+0x1p-149j]",
                  "complex64[0+0j, 1+0j, 1+0j, 0-1j]");
    EXPECT_VALUES(on, "a / b", "complex128[0x1p1023+0x1p-1023j] complex128[0x1p677+0x1p-677j]",
                  "complex128[0x1p346-0x1p-1008j]");
    EXPECT_VALUES(on, "a / b", "complex64[1-1j, 1+1j, inf+infj] complex64[0+0j, inf+nanj, 1+0j]",
                  "complex64[inf-infj, 0+0j, inf+infj]");
}

/* Vector code reorders the lanes of all three operands. */
TestEachBackend(complex_values, real_operands_stay_in_step_with_complex_ones) {
    EXPECT_VALUES(on, "z * g", "complex64[1+2j, 3+4j, 5+6j] float32[1, 10, 100]",
                  "complex64[1+2j, 30+40j, 500+600j]");
    EXPECT_VALUES(on, "z + 1, z.imag", "complex128[1+2j, 3+4j, 5+6j]",
                  "complex128[2+2j, 4+4j, 6+6j] float64[2, 4, 6]");
}

TestEachBackend(complex_values, the_sign_of_zero_picks_the_side_of_a_cut) {
    EXPECT_VALUES(on, "sqrt(z)", "complex64[-1-0j, -4+0j]", "complex64[0-1j, 0+2j]");
    EXPECT_CLOSE(on, "log(z)", "complex128[-1-0j, -1+0j]",
                 "complex128[0-3.141592653589793j, 0+3.141592653589793j]", 1);
}

TestEachBackend(complex_values, annex_g_fixes_some_signs_beside_a_nan) {
    EXPECT_VALUES(on, "exp(z), sinh(z), tanh(z)", "complex64[nan-0j]",
                  "complex64[nan-0j] complex64[nan-0j] complex64[nan-0j]");
    EXPECT_VALUES(on, "sqrt(z), log(z), acosh(z)", "complex64[nan-infj]",
                  "complex64[inf-infj] complex64[inf+nanj] complex64[inf+nanj]");
    EXPECT_VALUES(on, "asinh(z), cosh(z)", "complex64[-inf+nanj]",
                  "complex64[-inf+nanj] complex64[inf+nanj]");
    EXPECT_VALUES(on, "atanh(z)", "complex64[-inf+nanj, -0+nanj]", "complex64[-0+nanj, -0+nanj]");
}

TestEachBackend(complex_values, the_sign_of_a_nan_does_not_pass_to_a_number) {
    EXPECT_VALUES(on, "sign(z)", "complex64[-inf+nanj, -inf-nanj]", "complex64[-1+0j, -1+0j]");
}

TestEachBackend(complex_values, simple_powers_are_exact) {
    EXPECT_VALUES(on, "z ** w",
                  "complex64[1+1j, nan+0j, 0+0j, 0+0j, inf+2j] "
                  "complex64[2+0j, 0+0j, 0+0j, 1.5+1j, 1+0j]",
                  "complex64[0+2j, 1+0j, 1+0j, 0+0j, inf+2j]");
    EXPECT_VALUES(on, "z ** 0.5, z ** -1", "complex128[0+2j]",
                  "complex128[1+1j] complex128[0-0.5j]");
}

TestEachBackend(complex_values, a_power_of_zero_or_infinity_is_one_of_those) {
    EXPECT_VALUES(on, "abs(complex(x, y) ** w)",
                  "float64[0, 0, 0, inf, nan, 1, inf, nan] "
                  "float64[0, 0, 0, 1, -inf, inf, 1, 1] "
                  "complex128[3+0j, -3+0j, 0+3j, 3+0j, 3+1j, -3+0j, 0+3j, 3+0j]",
                  "float64[0, inf, nan, inf, inf, 0, nan, nan]");
}

TestOnInterpreter(complex_values, a_power_whose_exponent_overflows_has_the_right_size) {
    EXPECT_VALUES(on, "abs(z ** w)",
                  "complex64[0+1e16j, 0+1e16j, 1e30+0j] complex64[0+1e38j, 0-1e38j, 1e38+0j]",
                  "float32[0, inf, inf]");
    EXPECT_VALUES(on, "z ** w", "complex64[1e30+0j] complex64[1e38+0j]", "complex64[inf+0j]");
    for (on->options.math = PWJ_MATH_PRECISE; on->options.math <= PWJ_MATH_FAST; on->options.math++)
        EXPECT_VALUES(on, "abs(z ** w)",
                      "complex64[1+1j, -0.5+0j] complex64[3.1e38+3.1e38j, 1.2e38+0j]",
                      "float32[0, 0]");
}

/* In turn: the longest logarithm; an angle whose whole turns must drop out exactly; terms of the
 * modulus that cancel from the square root of the largest float; a common case. From mpmath. */
TestEachBackend(complex_values, a_large_exponent_keeps_the_digits_of_a_power) {
    EXPECT_CLOSE(on, "z ** w",
                 "complex64[2+0j, 0x1p-100+1j, 1+0x1p-32j, 0.6-0.8j] "
                 "complex64[0+3e38j, 0x1p101+1j, 0x1p127+0x1p94j, 5000+0j]",
                 "complex64[0.581587131-0.813484117j, -0.0865084281-0.189024364j, "
                 "0.0745266662-0.956289805j, 0.870531268+0.492355317j]",
                 4);
    EXPECT_CLOSE(on, "z ** w",
                 "complex128[2+0j, 0x1p-1000+1j, 1+0x1p-256j, 0.6-0.8j] "
                 "complex128[0+1.5e308j, 0x1p1001+1j, 0x1p1023+0x1p766j, 1e6+0j]",
                 "complex128[-0.9792036543247473+0.2028797756235468j, "
                 "-0.08650842808112973-0.18902436386536065j, "
                 "0.9463404659748941-0.15647407800573127j, "
                 "-0.7389946331447622+0.6737113122307263j]",
                 4);
}

TestEachBackend(complex_values, a_logarithm_of_a_sum_stays_beside_the_larger_terms_angle) {
    EXPECT_CLOSE(on, "logaddexp(a, b)",
                 "complex64[3.5015646e-40-15265645j] complex64[-4.07568988e-22-2.26971316j]",
                 "complex64[-16.9083961929-15265646.5708j]", 1);
}

TestEachBackend(complex_values, limits_at_infinity) {
    EXPECT_VALUES(on, "sigmoid(z)", "complex64[inf+1j, -inf+1j, 1e30+0j, 0+0j]",
                  "complex64[1+0j, 0+0j, 1+0j, 0.5+0j]");
    EXPECT_VALUES(on, "logaddexp(a, b)",
                  "complex64[-inf+1j, -inf+0j, inf+0j, 1e30+1j] "
                  "complex64[2+3j, -inf+0j, inf+0j, -1e30+2j]",
                  "complex64[2+3j, -inf+0j, inf+0j, 1e30+1j]");
    EXPECT_CLOSE(on, "logaddexp(a, b).imag", "complex64[inf+1j] complex64[inf+1e6j]",
                 "float32[0.321217916]", 4);
    EXPECT_VALUES(on, "exp2(z)", "complex64[inf+0j, -inf+0j, 3+0j, 1e30+0j]",
                  "complex64[inf+0j, 0+0j, 8+0j, inf+0j]");
    EXPECT_VALUES(on, "sgn(z)", "complex64[0+0j, inf+1j, 0-0x1p-149j]",
                  "complex64[0+0j, 1+0j, 0-1j]");
}
