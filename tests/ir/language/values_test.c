/* Results that comparable tools have got wrong, for every dtype of their kind. */
#include "tests/support/support.h"

#include <stdio.h>

static const struct {
    const char *name;
    const char *lowest;
    int bits;
} signed_dtypes[] = {
    {"int8", "-128", 8},
    {"int16", "-32768", 16},
    {"int32", "-2147483648", 32},
    {"int64", "-9223372036854775808", 64},
};

static const char *const float_dtypes[] = {"float8_e4m3fn", "float8_e5m2", "float16",
                                           "bfloat16",      "float32",     "float64"};

/* The pattern with `dtype` for each @, and `lowest` for each $. */
typedef struct filled {
    char text[300];
} filled;

static filled fill(const char *pattern, const char *dtype, const char *lowest) {
    filled result = {{0}};
    for (size_t length = 0; *pattern; pattern++) {
        const char *piece = *pattern == '@'   ? dtype
                            : *pattern == '$' ? lowest
                                              : (char[]){*pattern, 0};
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s", piece);
    }
    return result;
}

#define EXPECT_FOR(dtype, lowest, kernel, inputs, outputs) \
    EXPECT_VALUES(on, kernel, fill(inputs, dtype, lowest).text, fill(outputs, dtype, lowest).text)

TestEachBackend(values, integer_division_rounds_down_and_never_traps) {
    for (size_t i = 0; i < TEST_COUNT(signed_dtypes); i++)
        EXPECT_FOR(signed_dtypes[i].name, signed_dtypes[i].lowest,
                   "a // b, a % b, trunc_divide(a, b), fmod(a, b)",
                   "@[7, -7, -7, $, 5] @[-2, 2, -2, -1, 0]",
                   "@[-4, -4, 3, $, 0] @[-1, 1, -1, 0, 0] @[-3, -3, 3, $, 0] @[1, -1, -1, 0, 0]");
    EXPECT_VALUES(on, "a // b, a % b", "uint8[255, 5] uint8[2, 0]", "uint8[127, 0] uint8[1, 0]");
    EXPECT_VALUES(on, "a // b, a % b", "uint64[18446744073709551615, 5] uint64[2, 0]",
                  "uint64[9223372036854775807, 0] uint64[1, 0]");
    EXPECT_VALUES(on, "a // int32(b), a % int32(b)", "int32[-2147483648, 5] 0",
                  "int32[0, 0] int32[0, 0]");
    EXPECT_REFUSAL(on, "a // b", "int32[5] 0", PWJ_ERROR_RANGE, "divided by zero");
    EXPECT_REFUSAL(on, "a % 0", "int32[5]", PWJ_ERROR_RANGE, "divided by zero");
    EXPECT_VALUES(on, "a // -1, a // int32(0)", "int32[-2147483648, 5]",
                  "int32[-2147483648, -5] int32[0, 0]");
}

TestEachBackend(values, a_shift_past_the_width_empties_the_integer) {
    for (size_t i = 0; i < TEST_COUNT(signed_dtypes); i++) {
        char width[8];
        (void)snprintf(width, sizeof width, "%d", signed_dtypes[i].bits);
        EXPECT_FOR(signed_dtypes[i].name, width, "a >> n, a << n",
                   "@[100, -8, 100, -8, -8] @[$, $, -1, -1, 1]",
                   "@[0, -1, 0, -1, -4] @[0, 0, 0, 0, -16]");
    }
    EXPECT_VALUES(on, "a >> 64, a << 64", "int64[1000, -8]", "int64[0, -1] int64[0, 0]");
    EXPECT_VALUES(on, "a >> n", "uint32[4294967295, 4294967295] uint32[32, 31]", "uint32[0, 1]");
}

TestEachBackend(values, nan_and_the_sign_of_zero_are_passed_on) {
    for (size_t i = 0; i < TEST_COUNT(float_dtypes); i++)
        EXPECT_FOR(float_dtypes[i], "", "clamp(0, x, 1), maximum(x, 1), minimum(1, x), -x",
                   "@[nan, 0.0, 0.5]",
                   "@[nan, 0, 0.5] @[nan, 1, 1] @[nan, 0, 0.5] @[nan, -0.0, -0.5]");
    EXPECT_VALUES(on, "-x", "float32[0]", "float32[#80000000]");
    EXPECT_VALUES(on, "x + 0.0, x - 0.0, x * 0.0", "float32[-0.0, inf]",
                  "float32[0, inf] float32[-0.0, inf] float32[-0.0, nan]");
}

TestEachBackend(values, a_cast_rounds_once_and_is_never_dropped) {
    EXPECT_VALUES(on, "float32(bfloat16(x))", "float32[1.00390625, 1.01171875]",
                  "float32[1.0, 1.015625]");
    /* Each lies just past a tie, and would land on it if first rounded to float32. */
    EXPECT_VALUES(on, "float16(x)", "float64[1.0004882812500002]", "float16[1.0009765625]");
    EXPECT_VALUES(on, "bfloat16(x)", "float64[1.0039062500000002]", "bfloat16[1.0078125]");
    EXPECT_VALUES(on, "bfloat16(x)", "int32[1077936129, -1077936129, 257]",
                  "bfloat16[1082130432, -1082130432, 256]");
    EXPECT_VALUES(on, "bfloat16(x)", "int64[4629700416936869889]", "bfloat16[4647714815446351872]");
    EXPECT_VALUES(on, "float32(x)", "int64[4611686293305294849]", "float32[4611686568183201792]");
    EXPECT_VALUES(on, "float32(x * x)", "bfloat16[1.0078125]", "float32[1.015625]");
}

TestEachBackend(values, casts_saturate) {
    EXPECT_VALUES(on, "int32(x)", "float32[nan, inf, -inf, -1.9]",
                  "int32[0, 2147483647, -2147483648, -1]");
    EXPECT_VALUES(
        on, "int8(x), uint8(x), uint64(x), int64(x)", "float64[nan, 1e30, -1e30, 200.9]",
        "int8[0, 127, -128, 127] uint8[0, 255, 0, 200] uint64[0, 18446744073709551615, 0, 200] "
        "int64[0, 9223372036854775807, -9223372036854775808, 200]");
    EXPECT_VALUES(
        on, "float8_e4m3fn(x), float8_e5m2(x * 200)", "float32[448, 464, 465, -1000, inf, nan]",
        "float8_e4m3fn[448, 448, 448, -448, 448, nan] float8_e5m2[inf, inf, inf, -inf, inf, nan]");
    EXPECT_VALUES(on, "float32(z), bool(z)", "complex64[2+3j, 0+1j, 0+0j]",
                  "float32[2, 0, 0] bool[1, 1, 0]");
}

TestEachBackend(values, a_scalar_is_converted_once_to_the_compute_type) {
    EXPECT_VALUES(on, "x * s", "float16[0.01] 65536", "float16[655.5]");
    EXPECT_VALUES(on, "x * 65536", "float16[0.01]", "float16[655.5]");
    EXPECT_VALUES(on, "x + s", "float64[0] 0.1", "float64[0.1]");
    EXPECT_VALUES(on, "x * (s - t)", "float32[1] 1.000000001 1.0",
                  "float32[1.000000082740371e-09]");
}

TestEachBackend(values, an_integer_scalar_out_of_range) {
    EXPECT_VALUES(on, "x + s, x + 1000", "int8[1] 1000", "int8[-23] int8[-23]");
    for (on->options.promotion = PWJ_PROMOTION_TORCH; on->options.promotion <= PWJ_PROMOTION_NUMPY;
         on->options.promotion++) {
        EXPECT_VALUES(on, "np.clip(x, -1000, 1000), np.clip(x, -s, s)", "int8[-128, 127] 1000",
                      "int8[-128, 127] int8[-128, 127]");
        EXPECT_VALUES(on, "x < s, x == s, x > -s, x < 1000", "int8[-24, 127] 1000",
                      "bool[1, 1] bool[0, 0] bool[1, 1] bool[1, 1]");
        EXPECT_VALUES(on, "a < b, a == b",
                      "int64[-1, 9007199254740993] uint64[18446744073709551615, 9007199254740992]",
                      "bool[1, 0] bool[0, 0]");
    }
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_REFUSAL(on, "x + 1000", "int8[1]", PWJ_ERROR_RANGE, "the scalar 1000 does not fit int8");
    EXPECT_REFUSAL(on, "x + s", "int8[1] 1000", PWJ_ERROR_RANGE, "'s' = 1000 does not fit int8");
    EXPECT_REFUSAL(on, "x + (1 - s)", "uint8[1] 2", PWJ_ERROR_RANGE,
                   "-1 does not fit uint8; it is computed from 's'");
    EXPECT_VALUES(on, "x + s if s < 100 else x", "int8[1] 1000", "int8[1]");
}

TestEachBackend(values, some_functions_see_the_narrow_dtype) {
    EXPECT_VALUES(on, "x == 0.1, x == s, nextafter(x, 1)", "float16[0.1] 0.1",
                  "bool[1] bool[1] float16[#2e67]");
    EXPECT_VALUES(on, "x * x == y, bitcast(x * x, uint16)",
                  "bfloat16[1.0078125] bfloat16[1.015625]", "bool[1] uint16[16258]");
    EXPECT_VALUES(on, "x * x == y", "bfloat16[1.0078125] float32[1.015625]", "bool[1]");
}

TestEachBackend(values, narrow_floats_round_on_store_or_after_each_op) {
    EXPECT_VALUES(on, "(x + y) - x", "bfloat16[256] bfloat16[1]", "bfloat16[1]");
    on->options.rounding = PWJ_ROUNDING_EACH_OP;
    EXPECT_VALUES(on, "(x + y) - x", "bfloat16[256] bfloat16[1]", "bfloat16[0]");
}

TestEachBackend(values, precise_mode_fuses_nothing) {
    EXPECT_VALUES(on, "a*a - c, fma(a, a, -c)", "float32[1.000244140625] float32[1.00048828125]",
                  "float32[0] float32[5.9604644775390625e-08]");
    EXPECT_VALUES(on, "a*a - c", "float64[1.0000000074505806] float64[1.0000000149011612]",
                  "float64[0]");
}

TestEachBackend(values, complex_functions_keep_their_range_and_cuts) {
    EXPECT_VALUES(on, "a / b", "complex64[0+0j, 1e20+1e20j] complex64[1e-36+0j, 1e20+1e20j]",
                  "complex64[0+0j, 1+0j]");
    EXPECT_VALUES(on, "a / b", "complex128[0+0j, 1e200+1e200j] complex128[1e-300+0j, 1e200+1e200j]",
                  "complex128[0+0j, 1+0j]");
    EXPECT_VALUES(on, "sqrt(z)", "complex64[-1-0j, -1+0j]", "complex64[0-1j, 0+1j]");
    EXPECT_VALUES(on, "sqrt(complex(x, -0.0))", "float64[-1]", "complex128[0-1j]");
}
