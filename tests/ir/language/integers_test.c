/* Python's integers, negative powers and tuple indices: values, and failures on every backend. */
#include "tests/support/support.h"

#define LOOP(first, body) "def f(n):\n k = " first "\n for i in range(n):\n  " body "\n return k"

TestEachBackend(python_integers, scalars_keep_their_value) {
    EXPECT_VALUES(on, "a * 2 ** -bits", "float32[6] 3", "float32[0.75]");
    EXPECT_VALUES(on, "a / (n * n * n)", "float64[27] 3000000", "float64[1e-18]");
    EXPECT_VALUES(on, "x ^ (1 << t)", "uint64[5] 63", "uint64[9223372036854775813]");
    EXPECT_REFUSAL(on, "x + n * n * n", "int64[1] 3000000", PWJ_ERROR_RANGE, "computed from 'n'");
}

TestEachBackend(python_integers, one_that_varies_is_checked_to_its_last_bit) {
    EXPECT_VALUES(on, LOOP("1", "k *= 3"), "int32[2, 39]", "int64[9, 4052555153018976267]");
    EXPECT_REFUSAL(on, LOOP("1", "k *= 3"), "int32[2, 40]", PWJ_ERROR_RANGE, "overflowed");
    EXPECT_VALUES(on, LOOP("0", "k = (-2) ** i"), "int32[1, 64]", "int64[1, -9223372036854775808]");
    EXPECT_REFUSAL(on, LOOP("0", "k = 2 ** i"), "int32[1, 64]", PWJ_ERROR_RANGE, "overflowed");
    EXPECT_VALUES(on, LOOP("0", "k += 1 << i"), "int32[1, 63]", "int64[1, 9223372036854775807]");
    EXPECT_REFUSAL(on, LOOP("1", "k += 1 << i"), "int32[1, 63]", PWJ_ERROR_RANGE, "overflowed");
    EXPECT_VALUES(on, LOOP("1", "k = (k * 6364136223846793005 + 1) & 0xFFFF"), "int32[0, 1]",
                  "int64[1, 32558]");
    EXPECT_VALUES(on, LOOP("int64(1)", "k *= 2"), "int32[63, 64]",
                  "int64[-9223372036854775808, 0]");
}

TestEachBackend(python_integers, one_that_varies_may_have_no_value) {
    EXPECT_VALUES(on, LOOP("0", "k += 6 // (3 - i)"), "int32[1, 3]", "int64[2, 11]");
    EXPECT_REFUSAL(on, LOOP("0", "k += 6 // (3 - i)"), "int32[1, 4]", PWJ_ERROR_RANGE, "by zero");
    EXPECT_REFUSAL(on, LOOP("0", "k += 1 >> (1 - i)"), "int32[1, 3]", PWJ_ERROR_RANGE, "negative");
    EXPECT_REFUSAL(on, LOOP("0", "k += 2 ** -i"), "int32[1, 2]", PWJ_ERROR_RANGE, "as a float");
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_VALUES(on, LOOP("int8(0)", "k |= i"), "int32[2, 128]", "int8[1, 127]");
    EXPECT_REFUSAL(on, LOOP("int8(0)", "k |= i"), "int32[2, 129]", PWJ_ERROR_RANGE, "does not fit");
}

TestEachBackend(integer_power, a_negative_exponent_is_refused_where_the_library_refuses_it) {
    EXPECT_VALUES(on, "r ** n", "int32[2, -1] int32[-2, -3]", "int32[0, -1]");
    EXPECT_REFUSAL(on, "r ** n", "int32[2] -2", PWJ_ERROR_ELEMENT, "negative integer power");
    EXPECT_REFUSAL(on, "np.power(r, n)", "int32[2] int32[-2]", PWJ_ERROR_ELEMENT, "negative");
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_REFUSAL(on, "r ** -2", "int32[2]", PWJ_ERROR_ELEMENT, "negative integer power");
    EXPECT_REFUSAL(on, "r ** n", "int32[2] -2", PWJ_ERROR_ELEMENT, "negative integer power");
    EXPECT_REFUSAL(on, "pow(r, n)", "int8[2, 1] int8[2, -1]", PWJ_ERROR_ELEMENT, "negative");
    EXPECT_REFUSAL(on, "2 ** n", "int8[2, -1]", PWJ_ERROR_ELEMENT, "negative");
    EXPECT_VALUES(on, "r ** n if n >= 0 else 0, r ** -2.0", "int8[2, 4] int8[3, -1]",
                  "int8[8, 0] float64[0.25, 0.0625]");
}

TestEachBackend(tuple_index, one_out_of_range_fails) {
    EXPECT_VALUES(on, "(1.0, 2.0)[i]", "int32[0, 1, -1, -2]", "float32[1, 2, 2, 1]");
    EXPECT_REFUSAL(on, "(1.0, 2.0)[i]", "int32[0, 5]", PWJ_ERROR_ELEMENT, "out of range");
    EXPECT_REFUSAL(on, "(1.0, 2.0)[i]", "int32[0, -3]", PWJ_ERROR_ELEMENT, "out of range");
    EXPECT_REFUSAL(on, "(1.0, 2.0)[i]", "uint8[0, 255]", PWJ_ERROR_ELEMENT, "out of range");
    EXPECT_REFUSAL(on, "(x, -x)[i]", "int8[1] 2", PWJ_ERROR_ELEMENT, "out of range");
    EXPECT_REFUSAL(on, "(0.0,)[i]", "int32[0, 1]", PWJ_ERROR_ELEMENT, "out of range");
    EXPECT_REFUSAL(on, "(x, x)[i]", "int8[1] int8[2]", PWJ_ERROR_ELEMENT, "out of range");
    EXPECT_VALUES(on, "(1, 2)[i] if i < 2 else 0", "int32[1, 7]", "int64[2, 0]");
}
