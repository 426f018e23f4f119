/* `index` and `size`, through the kernels in examples/kernels/. */
#include "tests/support/support.h"

#include <math.h>

/* Tests may run where the sources are not, so the assembler copies each file in. */
#define EXAMPLE(name)                                       \
    extern const char name##_example[];                     \
    __asm__(".pushsection .rodata\n" #name "_example:\n"    \
            ".incbin \"" EXAMPLE_FOLDER "/" #name ".pw\"\n" \
            ".byte 0\n.popsection")

EXAMPLE(triu);
EXAMPLE(arange);
EXAMPLE(flip);
EXAMPLE(rotary);

static pwj_view counting(pwj_view tensor) {
    for (int64_t i = 0; i < test_element_count(&tensor); i++)
        test_set(&tensor, i, (double)i + 1);
    return tensor;
}

TestEachBackend(positions, triu_keeps_the_upper_triangle) {
    const pwj_view x = counting(TENSOR(PWJ_INT16, 2, 5, 19));
    const pwj_view y = TENSOR(PWJ_INT16, 2, 5, 19);
    ASSERT_OK(test_run(on, triu_example, VIEWS(x, test_operand("-1")), VIEWS(y)));
    for (int64_t i = 0; i < test_element_count(&y); i++)
        cr_assert_eq(test_get(&y, i), (i % 19) - (i / 19 % 5) >= -1 ? i + 1 : 0);
}

TestEachBackend(positions, arange_takes_its_length_from_the_output) {
    const pwj_view y = TENSOR(PWJ_FLOAT32, 41);
    ASSERT_OK(
        test_run(on, arange_example, VIEWS(test_operand("3"), test_operand("-0.5")), VIEWS(y)));
    for (int64_t i = 0; i < 41; i++)
        cr_assert_eq(test_get(&y, i), 3 - (0.5 * (double)i));
}

TestEachBackend(positions, flip_is_a_negative_stride) {
    pwj_view x = counting(TENSOR(PWJ_FLOAT32, 3, 37));
    x.data = test_element(&x, 36);
    x.strides = DIMS((int64_t)37 * 4, -4);
    const pwj_view y = TENSOR(PWJ_FLOAT32, 3, 37);
    ASSERT_OK(test_run(on, flip_example, VIEWS(x), VIEWS(y)));
    for (int64_t i = 0; i < test_element_count(&y); i++)
        cr_assert_eq(test_get(&y, i), i + 37 - (2 * (i % 37)));
}

TestEachBackend(positions, rotary_turns_each_pair_in_place) {
    enum { TOKENS = 6, PAIRS = 20, START = 4 };
    const pwj_view x = counting(TENSOR(PWJ_FLOAT32, TOKENS, PAIRS, 2));
    pwj_view even = x;
    even.rank = 2;
    even.strides = DIMS((int64_t)PAIRS * 8, 8);
    pwj_view odd = even;
    odd.data = test_element(&x, 1);
    ASSERT_OK(test_run(on, rotary_example, VIEWS(even, odd, test_operand("4")), VIEWS(even, odd)));
    for (int token = 0; token < TOKENS; token++)
        for (int pair = 0; pair < PAIRS; pair++) {
            const int i = (token * PAIRS) + pair;
            const double turn = (START + token) * pow(10000, -(double)pair / PAIRS);
            const double a = (2 * i) + 1;
            const double b = a + 1;
            cr_assert_float_eq(test_get(&even, i), (a * cos(turn)) - (b * sin(turn)), 1e-5 * b);
            cr_assert_float_eq(test_get(&odd, i), (a * sin(turn)) + (b * cos(turn)), 1e-5 * b);
        }
}
