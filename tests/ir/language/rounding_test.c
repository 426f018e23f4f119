/* A narrow value that is returned or classified is seen rounded by all its readers. In float16,
 * 300 * 300 is infinite, and 3 * 3 is not. */
#include "tests/support/support.h"

#define X "float16[300, 3]"
#define SQUARE "float16[inf, 9]"
#define ROUNDED "float16[inf, 3]"
#define UNROUNDED "float16[300, 3]"

TestEachBackend(rounding, a_returned_value) {
    EXPECT_VALUES(on, "def f(x):\n y = x * x\n return y, isinf(y)", X, SQUARE " bool[1, 0]");
    EXPECT_VALUES(on, "def f(x):\n y = x * x\n return y, y / x", X, SQUARE " " ROUNDED);
    EXPECT_VALUES(on, "def f(x):\n y = x + 1\n return y, y - x", "bfloat16[256]",
                  "bfloat16[256] bfloat16[0]");
    EXPECT_VALUES(on, "def f(x):\n y = x * x\n return y, y.real / 300", "complex32[300+0j]",
                  "complex32[inf+0j] float16[inf]");
}

TestEachBackend(rounding, a_classified_value) {
    EXPECT_VALUES(on, "isinf(x * x), isfinite(x * x), isposinf(x * x), isneginf(-x * x)", X,
                  "bool[1, 0] bool[0, 1] bool[1, 0] bool[1, 0]");
    EXPECT_VALUES(on, "def f(x):\n y = x * x\n return isfinite(y), y / x", X,
                  "bool[0, 1] " ROUNDED);
    EXPECT_VALUES(on, "def f(x):\n y = x * x\n return nan_to_num(y), y / x", X,
                  "float16[65504, 9] " ROUNDED);
    EXPECT_VALUES(on, "isinf(x * 2)", "float8_e5m2[57344, 1]", "bool[1, 0]");
}

TestEachBackend(rounding, other_values_keep_their_digits) {
    EXPECT_VALUES(on, "x * x / x", X, UNROUNDED);
    EXPECT_VALUES(on, "x * x, float32(x) * float32(x) / 3", X, SQUARE " float32[30000, 3]");
}

TestEachBackend(rounding, through_functions) {
    EXPECT_VALUES(on, "def g(x):\n y = x * x\n return y, y / x\ndef f(x): return g(x)", X,
                  SQUARE " " ROUNDED);
    EXPECT_VALUES(on, "def g(x):\n y = x * x\n return y, y / x\ndef f(x): return g(x)[1]", X,
                  UNROUNDED);
    EXPECT_VALUES(on,
                  "def bad(y): return isinf(y)\ndef third(y): return y / 3\n"
                  "def f(x):\n y = x * x\n return bad(y), third(y)",
                  X, "bool[1, 0] " ROUNDED);
}

TestEachBackend(rounding, through_branches_and_loops) {
    EXPECT_VALUES(on, "def f(x):\n if x > 4:\n  y = x * x\n  return y, y / x\n return x, x", X,
                  ROUNDED " " ROUNDED);
    EXPECT_VALUES(on, "def f(x, n):\n y = x\n for i in range(n): y += 1\n return y, y - x",
                  "bfloat16[256, 256] int32[1, 8]", "bfloat16[256, 264] bfloat16[0, 8]");
    EXPECT_VALUES(on, "def f(x):\n n = 0\n while isfinite(x):\n  x *= 2\n  n += 1\n return n",
                  "float16[1, 1024]", "int64[16, 6]");
}
