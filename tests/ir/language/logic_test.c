/* `and`, `or`, and the bitwise operators that are often written for them. */
#include "tests/support/support.h"

TestEachBackend(logic, and_and_or_give_an_operand) {
    EXPECT_VALUES(on, "a / (b or 1)", "6 int32[3, 0]", "float32[2, 6]");
    EXPECT_VALUES(on, "a and b, a or b or 7", "int8[0, 2, 3, 0] float32[0.5, 0, 1.5, 0]",
                  "float32[0, 0, 1.5, 0] float32[0.5, 2, 3, 7]");
    EXPECT_VALUES(on, "x > 0 and x or -1, x > 0 and x < 3", "int16[-5, 2, 5]",
                  "int16[-1, 2, 5] bool[0, 1, 0]");
    EXPECT_VALUES(on, "x * (s or 0.1)", "float64[1] 0.0", "float64[0.1]");
    EXPECT_VALUES(on, "def f(x, by=None): return x * (by or 2)", "int8[3] _", "int8[6]");
    EXPECT_VALUES(on, "x + ('' or (4, 5))[1], 0 and x", "int8[3]", "int8[8] int64[0]");
}

TestEachBackend(logic, a_condition_needs_no_common_type) {
    EXPECT_VALUES(on, "1 if a and b else 0, not (a and (b or ()))", "float16[1, 1] 1e-300",
                  "int64[1, 1] bool[0, 0]");
    EXPECT_REFUSAL(on, "a or (1, 2)", "int8[1]", PWJ_ERROR_TYPE, "only between numbers");
}

TestOnInterpreter(logic, comparisons_joined_without_brackets_are_refused) {
    static const char *const kernels[] = {
        "a > 1 & a < 3",   "a < 1 | a > 3",   "a == 1 ^ a == 3",         "a > 1 & a + 1 < 3",
        "(a > 1) & a < 3", "a > 1 & (a < 3)", "a > 1 & (a < 5) & a < 3", "isfinite(a) & a < 3",
    };
    for (size_t i = 0; i < TEST_COUNT(kernels); i++) {
        EXPECT_REFUSAL(on, kernels[i], "int32[3]", PWJ_ERROR_SOURCE,
                       "binds tighter than a comparison; put brackets around each");
        EXPECT_REFUSAL(on, kernels[i], "float32[3]", PWJ_ERROR_SOURCE, "brackets");
    }
    EXPECT_VALUES(on, "(a > 1) & (a < 3), a & 1 == 1, 0 < (a & 3) < 3, (a > 2) ^ (a > 5) == True",
                  "int32[2, 3, 9]", "bool[1, 0, 0] bool[0, 1, 1] bool[1, 0, 1] bool[0, 1, 0]");
}
