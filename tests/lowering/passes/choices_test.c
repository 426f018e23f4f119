/* Long runs of `elif`s and of nested `where`s, in which several conditions hold at once. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>

enum { ARMS = 40, LENGTH = 3 * ARMS + 7 };

static void append(void *text, const void *bytes, size_t count) {
    pwj_buffer_append(text, bytes, count);
}

/* Whether the program makes its first choice before its last comparison. */
static bool chooses_early(pwj_kernel *kernel, const pwj_view *n, const pwj_view *y) {
    pwj_buffer ir = {.allocator = &pwj_system_allocator};
    ASSERT_OK(pwj_kernel_emit(kernel, n, 1, y, 1, NULL, PWJ_FORMAT_IR, append, &ir));
    pwj_buffer_append(&ir, "", 1);
    char last[32];
    (void)snprintf(last, sizeof last, ", %d\n", 3 * ARMS);
    const char *select = strstr(strstr(ir.bytes, "program:"), "= select");
    const bool is_early = select && strstr(select, last);
    pwj_buffer_destroy(&ir);
    return is_early;
}

/* Element i takes arm i / 3, or is past them all. */
static void check(test_runner *on, pwj_buffer *text, int (*expected)(int i, int arm)) {
    const pwj_view n = TENSOR(PWJ_INT32, LENGTH), y = TENSOR(PWJ_INT32, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        test_set(&n, i, i);
    pwj_kernel *kernel;
    ASSERT_OK(pwj_kernel_create(on->context, text->bytes, text->size, &on->options, &kernel));
    cr_expect(chooses_early(kernel, &n, &y));
    ASSERT_OK(test_launch(on, kernel, &n, 1, &y, 1));
    for (int i = 0; i < LENGTH; i++)
        cr_expect_eq(test_get(&y, i), i < 3 * ARMS ? expected(i, i / 3) : -i, "element %d", i);
    pwj_kernel_destroy(kernel);
    pwj_buffer_destroy(text);
}

static int after_elifs(int i, int arm) {
    return (arm % 8 == 5 ? i % 2 : i * 1000) + (i ^ (1001 + arm));
}

TestEachBackend(choices, elifs_that_set_two_names_and_hold_loops) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(n):\n a, b = n * 0, -n\n");
    for (int arm = 0; arm < ARMS; arm++)
        pwj_buffer_print(&text, " %sif n < %d:\n  a, b = n * 1000, n ^ %d\n%s", arm ? "el" : "",
                         3 * arm + 3, 1001 + arm,
                         arm % 8 == 5 ? "  a = n\n  while a > 1: a -= 2\n" : "");
    pwj_buffer_print(&text, " return a + b\n");
    check(on, &text, after_elifs);
}

static int after_wheres(int i, int arm) {
    return i * (1001 + arm);
}

TestEachBackend(choices, the_first_condition_that_holds_wins) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    for (int arm = 0; arm < ARMS; arm++)
        pwj_buffer_print(&text, "where(n < %d, n * %d, ", 3 * arm + 3, 1001 + arm);
    pwj_buffer_print(&text, "-n");
    for (int arm = 0; arm < ARMS; arm++)
        pwj_buffer_print(&text, ")");
    check(on, &text, after_wheres);
}
