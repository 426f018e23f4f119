/* Ordinary arithmetic on counters and scalars leaves no check in the body. */
#include "base/memory.h"
#include "lowering/passes/lower.h"
#include "tests/support/support.h"

#include <stdio.h>

/* Of a function of a float32 tensor x, an int32 tensor k and a Python integer n. */
static pwj_failure_set failures_of(const char *body, pwj_promotion promotion) {
    char text[400];
    (void)snprintf(text, sizeof text, "def f(x, k, n):\n %s\n return x", body);
    pwj_arena arena = {.allocator = &pwj_system_allocator};
    const pwj_kernel_options options = {.size = sizeof options, .promotion = promotion};
    const pwj_type types[] = {{PWJ_FLOAT32, PWJ_CATEGORY_TENSOR},
                              {PWJ_INT32, PWJ_CATEGORY_TENSOR},
                              {PWJ_INT64, PWJ_CATEGORY_WEAK}};
    const pwj_operand_type inputs[] = {
        {PWJ_FLOAT32, 0}, {PWJ_INT32, 0}, {PWJ_INT64, PWJ_VIEW_WEAK | PWJ_OPERAND_SCALAR}};
    const pwj_source *source;
    pwj_typed_kernel *typed;
    pwj_lowered lowered;
    ASSERT_OK(pwj_source_parse(&arena, text, strlen(text), &options, &source));
    ASSERT_OK(
        pwj_type_kernel(&arena, &(pwj_typing_request){.source = source, .inputs = types}, &typed));
    ASSERT_OK(pwj_lower(&arena, typed, inputs, inputs, &(pwj_capabilities){0}, &lowered));
    const pwj_failure_set failures = lowered.program.body.failures;
    pwj_arena_destroy(&arena);
    return failures;
}

Test(integers, ordinary_kernels_cannot_fail) {
    static const char *const bodies[] = {
        "x *= n + 1",
        "x = x * 2 ** -n / (n * n * n) + k ** n + (k << n % 8)",
        "if x > 0: x *= 10 // n + (n << 3)",
        "x *= (1 if x > 0 else -1) * n + 1",
        "x *= (1.0, 2.0)[x > 0] + (1, 2, 3, 4)[k & 3] + (1, 2)[n] + (1, 2)[clamp(k, 0, 1)]",
        "x = sin(x) + round(x, k) + lgamma(x) + gcd(k, n) + rand(n, n + 1)",
        "for i in range(1000): x += x * (2 * i + 1) + i * i * i + 1 / (i + 1) + (-1) ** i",
        "for i in range(1, 1000): x += x * i ** -2 + int(i / 2) + (i >> 1) + abs(5 - i)",
        "for i in range(1000):\n  if x > 9: break\n  x += x * (i * n + 1) + (n - i) + i / n",
        "for i in range(n): x += x * (i * i * i * i) + (n - i) * i + i % n * 2 + i // n + (k + i)",
        "for i in range(n, 0, -2): x += x * (i + 1) + 1 / i",
        "for i in range(n): k ^= 1 << i\n x += k",
        "for i in range(1000):\n  if i > 0: x += x * (1 / i)",
        "for i in range(1000): x = x * (2.0, 3.0, 5.0)[i % 3] + rand(n + i, 0)",
        "c = 0\n for i in range(n):\n  if x > i: c += 1\n x += c * c",
        "c = 0\n for i in range(99):\n  for j in range(99):\n   if x > j: c += i * j\n x += c - 1",
        "c = 0\n for i in range(1000):\n  c += n\n  x += x * c",
        "h = 7\n for i in range(1000):\n  h = (h * 31 + i) % 1000003\n  x += x * h",
    };
    for (size_t i = 0; i < TEST_COUNT(bodies); i++)
        for (pwj_promotion rules = PWJ_PROMOTION_TORCH; rules <= PWJ_PROMOTION_NUMPY; rules++)
            cr_expect_eq(failures_of(bodies[i], rules), 0, "%s", bodies[i]);
}

Test(integers, a_loop_that_can_fail_anyway_gains_no_other_check) {
    static const char *const bodies[] = {
        "c = 0\n while x > 1:\n  x /= 2\n  c += 1\n x += 2 * c",
        "for i in range(k): x += x * (i * i + 1) + 1 / (i + 1)",
    };
    for (size_t i = 0; i < TEST_COUNT(bodies); i++)
        cr_expect_eq(failures_of(bodies[i], PWJ_PROMOTION_NUMPY), 1U << PWJ_FAILURE_ITERATIONS,
                     "%s", bodies[i]);
}

Test(integers, what_cannot_be_proven_is_checked) {
    cr_expect_eq(failures_of("c = 1\n for i in range(99):\n  if x > i: c *= 3\n x += c",
                             PWJ_PROMOTION_TORCH),
                 1U << PWJ_FAILURE_OVERFLOW);
    cr_expect_eq(failures_of("x *= (1, 2)[k]", PWJ_PROMOTION_TORCH), 1U << PWJ_FAILURE_INDEX);
}
