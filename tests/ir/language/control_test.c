/* Branches, loops and early exits, with lanes of one vector taking different ways. */
#include "tests/support/support.h"

TestEachBackend(control, branches_and_early_returns) {
    EXPECT_VALUES(on,
                  "def f(x):\n"
                  "    if x < 0:\n"
                  "        return -1, x\n"
                  "    elif x == 0:\n"
                  "        y = 5\n"
                  "    else:\n"
                  "        if x > 10: return 99, 0\n"
                  "        y = x * 2\n"
                  "    return y, y + 1\n",
                  "int32[-3, 0, 4, 11]", "int32[-1, 5, 8, 99] int32[-3, 6, 9, 0]");
    EXPECT_VALUES(on, "1 if x < 0 else 2 if x < 5 else 3, 0 < x <= 5, x and y, x or y, not x",
                  "int8[-1, 0, 5, 6] float32[0, 2, nan, 0]",
                  "int64[1, 2, 3, 3] bool[0, 0, 1, 0] float32[0, 0, nan, 0] float32[-1, 2, 5, 6] "
                  "bool[0, 1, 0, 0]");
    EXPECT_VALUES(on, "def f(x):\n y = x\n if unlikely(x > 100): y = sin(x) * 0 + 7\n return y",
                  "float32[1, 2, 101]", "float32[1, 2, 7]");
}

TestEachBackend(control, loops_end_lane_by_lane) {
    EXPECT_VALUES(on,
                  "def collatz(n):\n"
                  "    steps = 0\n"
                  "    while n != 1:\n"
                  "        n = n // 2 if n % 2 == 0 else 3 * n + 1\n"
                  "        steps += 1\n"
                  "    return steps\n",
                  "int32[1, 6, 27]", "int64[0, 8, 111]");
    EXPECT_VALUES(on,
                  "def f(n):\n"
                  "    total = 0\n"
                  "    for i in range(n):\n"
                  "        if i % 2: continue\n"
                  "        for j in range(i, 0, -1):\n"
                  "            if j == 3: break\n"
                  "            if total > 30: return -total\n"
                  "            total += j\n"
                  "    return total\n",
                  "int16[-1, 3, 5, 7, 20]", "int64[0, 3, 7, 22, -37]");
    EXPECT_VALUES(on, "def f(a, b):\n for _ in range(b): a, b = b, a + b\n return a",
                  "int32[0, 0] int32[1, 4]", "int32[1, 12]");
    EXPECT_VALUES(on,
                  "def f(x):\n while True:\n  y = x * 2\n  if y > 50: break\n  x = y\n return y",
                  "int32[1, 30]", "int32[64, 60]");
    EXPECT_VALUES(on,
                  "def f(z):\n w = 0\n for i in range(100):\n  w = w * w + z\n  if abs(w) > 2: "
                  "return i\n return -1",
                  "complex64[0+0j, 1+0j, 0+1j]", "int64[-1, 2, -1]");
}

TestEachBackend(control, tuples_are_joined_by_a_plus) {
    EXPECT_VALUES(on,
                  "def f(x):\n"
                  "    powers = ()\n"
                  "    for n in (1, 2) + (3,):\n"
                  "        powers += (x ** n,)\n"
                  "    return powers + ()\n",
                  "int32[2, -3]", "int32[2, -3] int32[4, 9] int32[8, -27]");
    EXPECT_REFUSAL(on, "(x, x) + x", "int32[2]", PWJ_ERROR_TYPE, "needs a number, not a tuple");
}

TestEachBackend(control, a_tuple_loop_is_unrolled) {
    EXPECT_VALUES(on,
                  "def f(x):\n"
                  "    y = 0\n"
                  "    for limit, gain in ((1, 10), (2, 20), (3, 40)):\n"
                  "        if x == limit: continue\n"
                  "        if x < limit: break\n"
                  "        y += gain\n"
                  "    return y\n",
                  "int32[0, 1, 2, 3, 4]", "int64[0, 0, 10, 30, 70]");
    EXPECT_VALUES(on,
                  "def f(x):\n c = (2.0, 3.0, 5.0)\n y = 0\n for i in range(len(c)): y = y * x + "
                  "c[i]\n return y",
                  "float32[10]", "float32[235]");
    EXPECT_VALUES(on, "(2, 3, 5)[i]", "int32[0, 2, -1, -2]", "int64[2, 5, 5, 3]");
}

TestEachBackend(control, types_promote_where_paths_meet) {
    EXPECT_VALUES(on, "a if c else b", "int8[1, 2] bool[1, 0] float16[0.5, 0.5]",
                  "float16[1, 0.5]");
    EXPECT_VALUES(on, "x * (0.1 if c else 0.2)", "float64[1, 1] bool[1, 0]", "float64[0.1, 0.2]");
    EXPECT_VALUES(on, "x * where(c, 0.5, 0.25)", "float16[1, 1] bool[1, 0]", "float32[0.5, 0.25]");
    EXPECT_VALUES(on,
                  "def f(x, n):\n a = 1\n b = 1\n for i in range(n):\n  a = b\n  b = x\n return a",
                  "float16[2.5, 2.5] int8[1, 2]", "float16[1, 2.5]");
}

TestEachBackend(control, a_loop_in_a_branch_not_taken_does_not_run) {
    static const char *const kernel =
        "def halve(x):\n"
        "    while x != 1: x = x // 2\n"
        "    return x\n"
        "def f(x, s):\n"
        "    return (halve(x) if x > 0 else 7), x > 5 and halve(s) == 1\n";
    EXPECT_VALUES(on, kernel, "int32[4, 0, -3] 0", "int32[1, 7, 7] bool[0, 0, 0]");
    EXPECT_REFUSAL(on, kernel, "int32[9] 0", PWJ_ERROR_ITERATIONS, "max_iterations");
}

TestEachBackend(control, a_loop_may_make_exactly_max_iterations) {
    static const char *const kernel = "def f(n):\n k = 0\n for i in range(n): k += 2\n return k";
    on->options.max_iterations = 10;
    EXPECT_VALUES(on, kernel, "int32[10, 0]", "int64[20, 0]");
    EXPECT_VALUES(on, kernel, "10", "int64(20)");
    EXPECT_REFUSAL(on, kernel, "int32[3, 11]", PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_REFUSAL(on, kernel, "11", PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_REFUSAL(on, "def f(x):\n for i in range(11): x += 1\n return x", "int32[0]",
                   PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_VALUES(on, "gcd(a, b)", "int64[7540113804746346429] int64[4660046610375530309]",
                  "int64[1]");
}

TestEachBackend(control, a_range_is_held_to_max_iterations_whatever_its_step) {
    static const char *const rising =
        "def f(a, b):\n k = 0\n for i in range(a, b, 3): k += 1\n return k";
    static const char *const falling =
        "def f(a, b):\n k = 0\n for i in range(a, b, -3): k += 1\n return k";
    on->options.max_iterations = 4;
    EXPECT_VALUES(on, rising, "int64[-5, 9, 0] int64[7, -99, 1]", "int64[4, 0, 1]");
    EXPECT_REFUSAL(on, rising, "int64[0, -5] int64[0, 8]", PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_VALUES(on, falling, "int64[7, -99] int64[-5, 9]", "int64[4, 0]");
    EXPECT_REFUSAL(on, falling, "int64[8] int64[-5]", PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_REFUSAL(on, rising, "int64[-9223372036854775807] int64[9223372036854775800]",
                   PWJ_ERROR_ITERATIONS, "max_iterations");
    /* The counter would wrap, and never reach the end. */
    EXPECT_REFUSAL(on, rising, "int64[9223372036854775806] int64[9223372036854775807]",
                   PWJ_ERROR_ITERATIONS, "max_iterations");
}

TestEachBackend(control, a_long_range_fails_only_the_elements_that_run_all_of_it) {
    static const char *const guarded = "def count(n):\n"
                                       "    k = 0\n"
                                       "    for i in range(n): k += 1\n"
                                       "    return k\n"
                                       "def f(x, n): return count(n) if x > 0 else -1";
    on->options.max_iterations = 10;
    EXPECT_VALUES(on, guarded, "int32[0, 1] int32[99, 3]", "int64[-1, 3]");
    EXPECT_VALUES(on, guarded, "int32[0, -1] 99", "int64[-1, -1]");
    EXPECT_REFUSAL(on, guarded, "int32[0, 1] 99", PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_VALUES(on, "def f(x):\n for i in range(10**9):\n  if i >= x: return i\n return -1",
                  "int32[3, 9]", "int64[3, 9]");
}

TestEachBackend(control, scalars_steer_branches_and_loops) {
    static const char *const kernel = "def f(x, n):\n"
                                      "    k = 1\n"
                                      "    for i in range(n): k *= 3\n"
                                      "    if n != 0: return x // n + x // k\n"
                                      "    return x\n";
    EXPECT_VALUES(on, kernel, "int32[90] 2", "int32[55]");
    EXPECT_VALUES(on, kernel, "int32[90] 0", "int32[90]");
}

TestOnInterpreter(control, a_name_must_be_assigned_on_every_path) {
    EXPECT_REFUSAL(on, "def f(x):\n if x: y = 1\n return y", "int8[1]", PWJ_ERROR_SOURCE,
                   "3:9: 'y' may be unassigned");
    EXPECT_REFUSAL(on, "def f(x):\n y = y + x\n return y", "int8[1]", PWJ_ERROR_SOURCE,
                   "'y' is used before it is assigned");
    EXPECT_REFUSAL(on, "def f(x):\n for i in range(x): y = i\n return y", "int8[1]",
                   PWJ_ERROR_SOURCE, "'y' may be unassigned");
    EXPECT_REFUSAL(on, "def f(x):\n while True:\n  if x: break\n  y = 1\n  x = x + 1\n return y",
                   "int8[1]", PWJ_ERROR_SOURCE, "'y' may be unassigned");
    EXPECT_REFUSAL(on, "def f(x):\n for c in (1, 2):\n  if x: continue\n  y = c\n return y",
                   "int8[1]", PWJ_ERROR_SOURCE, "'y' may be unassigned");
    EXPECT_VALUES(on, "def f(x):\n for i in range(3): y = x + i\n return y", "int8[1]", "int8[3]");
    EXPECT_VALUES(on,
                  "def f(x):\n s = 0\n for i in range(x):\n  if i == 1: continue\n  else: t = i\n  "
                  "s += t\n return s",
                  "int8[4]", "int64[5]");
}

TestOnInterpreter(control, returns_must_agree) {
    EXPECT_REFUSAL(on, "def f(x):\n if x: return x, x\n return x", "int8[1]", PWJ_ERROR_SOURCE,
                   "differ in length");
    EXPECT_REFUSAL(on, "def f(x):\n if x: return x", "int8[1]", PWJ_ERROR_SOURCE,
                   "without a return");
    EXPECT_REFUSAL(on, "def f(x):\n y = x", "int8[1]", PWJ_ERROR_SOURCE, "never returns");
    EXPECT_REFUSAL(on, "def f(x):\n return 1 if x < 2 else f(x - 1)", "int8[1]", PWJ_ERROR_SOURCE,
                   "no recursion");
    EXPECT_REFUSAL(on, "def f(x):\n m = 'a'\n if x: m = 'b'\n return m == 'a'", "int8[1]",
                   PWJ_ERROR_TYPE, "different kinds of value");
}

TestOnInterpreter(control, the_smaller_of_the_texts_limit_and_the_callers_holds) {
    static const char *const kernel = "@pwjit.kernel(max_iterations=100010)\n"
                                      "def f(n):\n k = 0\n for i in range(n): k += 2\n return k";
    EXPECT_VALUES(on, kernel, "int32[100010]", "int64[200020]");
    on->options.max_iterations = 200000;
    EXPECT_REFUSAL(on, kernel, "int32[100011]", PWJ_ERROR_ITERATIONS, "max_iterations");
    on->options.max_iterations = 10;
    EXPECT_VALUES(on, kernel, "int32[10]", "int64[20]");
    EXPECT_REFUSAL(on, kernel, "int32[11]", PWJ_ERROR_ITERATIONS, "max_iterations");
}
