/* Dtypes, options and edge values of the exact functions. tests/accuracy/ samples their domains. */
#include "tests/support/support.h"

TestEachBackend(arithmetic, fmod_is_exact_for_any_quotient) {
    EXPECT_VALUES(on, "fmod(a, b)",
                  "float32[5.5, -5.5, -4, 0x1p127, 0x1p100, 3, 3, inf, 1, 0x1.fffffep127] "
                  "float32[2, 2, -2, 3, 0x3p-149, inf, 0, 1, nan, 7]",
                  "float32[1.5, -1.5, -0.0, 2, 0x2p-149, 3, nan, nan, nan, 0]");
    EXPECT_VALUES(on, "fmod(a, b)", "float64[0x1p1023, 1, -0.0] float64[0x3p-1074, 0.1, 1]",
                  "float64[0x2p-1074, 0.09999999999999995, -0.0]");
    EXPECT_VALUES(on, "fmod(a, b)", "int32[7, -7, 5, -2147483648] int32[-2, 2, 0, -1]",
                  "int32[1, -1, 0, 0]");
    EXPECT_VALUES(on, "divmod(a, b)", "int8[7, -7] int8[-2, 2]", "int8[-4, -4] int8[-1, 1]");
}

TestEachBackend(arithmetic, a_logarithm_of_a_sum_underflows_to_positive_zero) {
    EXPECT_VALUES(on, "logaddexp(0, y)", "float32[-104, -104.1, -104.2, -104.3, -104.35, -200]",
                  "float32[0, 0, 0, 0, 0, 0]");
    EXPECT_VALUES(on, "logaddexp(0, y)", "float64[-750, -760, -770, -780, -790, -800, -810, -820]",
                  "float64[0, 0, 0, 0, 0, 0, 0, 0]");
}

TestEachBackend(arithmetic, infinities_are_replaced_once) {
    EXPECT_VALUES(on, "nan_to_num(x, posinf=-inf)", "float16[inf, -inf, nan, -0.0]",
                  "float16[-inf, -65504, 0, -0.0]");
}

TestEachBackend(arithmetic, rounding_goes_to_even) {
    EXPECT_VALUES(on, "round(x)", "float16[0.5, 1.5, 2.5, -0.25]", "float16[0, 2, 2, -0.0]");
    EXPECT_VALUES(on, "round(x, 2)", "float64[0.125, 1.239, 1e308]", "float64[0.12, 1.24, 1e308]");
    EXPECT_VALUES(on, "round(x, n)", "float32[150, 250, -1] -2", "float32[200, 200, -0.0]");
    EXPECT_VALUES(on, "round(x, decimals=-1)", "int16[15, 25, -15, 14]", "int16[20, 20, -20, 10]");
    EXPECT_VALUES(on, "round(x, n)", "int64[15, -7] 1", "int64[15, -7]");
    EXPECT_VALUES(on, "round(x, -50)", "float32[5, -inf]", "float32[0, -inf]");
    EXPECT_VALUES(on, "modf(x)", "float32[-2.5, -3, inf]",
                  "float32[-0.5, -0.0, 0] float32[-2, -3, inf]");
    EXPECT_REFUSAL(on, "round(x, 0.5)", "float32[1]", PWJ_ERROR_TYPE, "must be an integer");
}

TestEachBackend(arithmetic, exponents_reach_the_subnormals) {
    EXPECT_VALUES(on, "frexp(x)", "float32[8, -0x3p-149, -0.0, inf]",
                  "float32[0.5, -0.75, -0.0, inf] int32[4, -147, 0, 0]");
    EXPECT_VALUES(on, "ldexp(x, n)",
                  "float32[0x1p-149, 0x1.8p127, 1, 1, 0] int64[276, -276, 4294967296, -150, 999]",
                  "float32[0x1p127, 0x2p-149, inf, 0, 0]");
    EXPECT_VALUES(on, "ldexp(x, n)", "float32[3] float32[-1]", "float32[1.5]");
    EXPECT_VALUES(on, "ldexp(x, n)", "int32[3] uint8[2]", "float32[12]");
}

TestEachBackend(arithmetic, neighbours_are_those_of_the_narrow_dtype) {
    EXPECT_VALUES(on, "nextafter(x, 1)", "float16[#2e66, 0, 2, 1, inf, -0x1p-24, nan]",
                  "float16[#2e67, 0x1p-24, #3fff, 1, 65504, -0.0, nan]");
    EXPECT_VALUES(on, "nextafter(x, y)", "float8_e4m3fn[448, 0, 0] float8_e4m3fn[0, -1, -0.0]",
                  "float8_e4m3fn[416, -0x1p-9, -0.0]");
    EXPECT_VALUES(on, "spacing(x)", "bfloat16[1, -1, 0, inf]",
                  "bfloat16[0x1p-7, -0x1p-7, 0x1p-133, nan]");
    EXPECT_VALUES(on, "nan_to_num(x)", "float16[nan, inf, -inf, 2]",
                  "float16[0, 65504, -65504, 2]");
    EXPECT_VALUES(on, "nan_to_num(x * x)", "float16[300]", "float16[65504]");
    EXPECT_VALUES(on, "nan_to_num(z, 1, neginf=s)", "complex64[nan-infj] -9", "complex64[1-9j]");
}

TestEachBackend(arithmetic, the_rule_set_picks_the_meaning) {
    EXPECT_VALUES(on, "sign(x), heaviside(x, 0.5), angle(x)", "float32[nan, -0.0, -2]",
                  "float32[0, 0, -1] float32[0, 0.5, 0] float32[nan, 0, 3.14159265359]");
    EXPECT_VALUES(on, "reciprocal(n), rint(n), square(b)", "int32[2, -1] bool[1, 0]",
                  "float32[0.5, -1] int32[2, -1] int64[1, 0]");
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_VALUES(on, "sign(x), heaviside(x, 0.5), angle(x)", "float32[nan, -0.0, -2]",
                  "float32[nan, 0, -1] float32[nan, 0.5, 0] "
                  "float32[nan, 3.14159265359, 3.14159265359]");
    EXPECT_VALUES(on, "reciprocal(n), rint(n), square(b)", "int32[2, -1] bool[1, 0]",
                  "int32[0, -1] float64[2, -1] int8[1, 0]");
}

TestEachBackend(arithmetic, options_apply) {
    EXPECT_VALUES(on, "rsub(x, 10, alpha=2)", "int32[1, 6]", "int32[8, -2]");
    EXPECT_VALUES(on, "addcmul(x, y, y, value=s), addcdiv(x, y, 4, value=s)",
                  "float32[1] float32[2] 0.5", "float32[3] float32[1.25]");
    EXPECT_VALUES(on, "lerp(a, b, w)",
                  "float32[1e10, 1, 0] float32[1, 1e10, 8] float32[1, 0, 0.75]",
                  "float32[1, 1, 6]");
    EXPECT_VALUES(on, "isclose(a, b), isclose(a, b, 0.5, equal_nan=True)",
                  "float32[1, 1, 2.5, inf, 1, nan] float32[1.000001, 2, 1, inf, inf, nan]",
                  "bool[1, 0, 0, 1, 0, 0] bool[1, 1, 0, 1, 0, 1]");
    EXPECT_VALUES(on, "masked_fill(x, m, 2.5)", "int8[1, 1] bool[1, 0]", "int8[2, 1]");
    EXPECT_VALUES(on, "ones_like(x), zeros_like(x, dtype=bool)", "float16[nan]",
                  "float16[1] bool[0]");
    EXPECT_REFUSAL(on, "masked_fill(x, x, 0)", "int8[1]", PWJ_ERROR_TYPE, "must be bool");
}

TestEachBackend(arithmetic, the_lowest_integer_has_a_magnitude) {
    EXPECT_VALUES(on, "gcd(a, b), lcm(a, b)", "int8[-128, 12, 0, 0] int8[6, -18, 5, 0]",
                  "int8[2, 6, 5, 0] int8[-128, 36, 0, 0]");
    EXPECT_VALUES(on, "gcd(a, b)", "uint64[12200160415121876738] uint64[7540113804746346429]",
                  "uint64[1]");
    EXPECT_VALUES(on, "bitwise_count(x)", "int16[-32768, -7, 0]", "uint8[1, 3, 0]");
}

TestOnInterpreter(arithmetic, library_loops_ignore_a_small_iteration_limit) {
    on->options.max_iterations = 2;
    EXPECT_VALUES(on, "gcd(a, b)", "int32[89] int32[55]", "int32[1]");
    EXPECT_VALUES(on, "a % b", "float32[0x1p127] float32[3]", "float32[2]");
}
