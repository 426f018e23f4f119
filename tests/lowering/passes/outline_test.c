/* Kernels so long that they are cut into routines, against the same steps in C. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/support.h"

#include <string.h>

enum { STEPS = 300, LENGTH = 37 };

/* Values of two widths and a bool pass from each step to the next. */
static void write_steps(pwj_buffer *text, const char *indent) {
    for (int i = 0; i < STEPS; i++)
        pwj_buffer_print(text,
                         "%sx = (x * %d + uint32(wide >> 20)) ^ (x >> 7)\n"
                         "%sif unlikely(odd): wide = wide * 3 + uint64(x)\n"
                         "%sodd = x & 4 != 0\n",
                         indent, 2 * i + 3, indent, indent);
}

typedef struct state {
    uint32_t x;
    uint64_t wide;
    bool odd;
} state;

static void take_steps(state *s) {
    for (uint32_t i = 0; i < STEPS; i++) {
        s->x = (s->x * (2 * i + 3) + (uint32_t)(s->wide >> 20)) ^ (s->x >> 7);
        s->wide = s->odd ? s->wide * 3 + s->x : s->wide;
        s->odd = s->x & 4;
    }
}

static void note_pieces(void *found, const void *bytes, size_t count) {
    *(bool *)found |= memmem(bytes, count, "routine piece", strlen("routine piece")) != NULL;
}

/* The steps stand between `head` and `tail`, and element i takes them rounds(i) times. */
static void check(test_runner *on, const char *head, const char *indent, const char *tail,
                  int (*rounds)(int i)) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(n):\n x, wide, odd = uint32(n), uint64(n), False\n%s", head);
    write_steps(&text, indent);
    pwj_buffer_print(&text, "%s", tail);
    const pwj_view n = TENSOR(PWJ_INT32, LENGTH), y = TENSOR(PWJ_UINT32, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        test_set(&n, i, i);
    pwj_kernel *kernel;
    bool is_cut = false;
    ASSERT_OK(pwj_kernel_create(on->context, text.bytes, text.size, &on->options, &kernel));
    ASSERT_OK(pwj_kernel_emit(kernel, &n, 1, &y, 1, NULL, PWJ_FORMAT_IR, note_pieces, &is_cut));
    cr_expect(is_cut);
    ASSERT_OK(test_launch(on, kernel, &n, 1, &y, 1));
    for (int i = 0; i < LENGTH; i++) {
        state s = {(uint32_t)i, (uint64_t)i, false};
        for (int round = 0; round < rounds(i); round++)
            take_steps(&s);
        cr_expect_eq(test_get(&y, i), s.x, "element %d", i);
    }
    pwj_kernel_destroy(kernel);
    pwj_buffer_destroy(&text);
}

static int once(int i) {
    return i >= 0;
}

static int by_remainder(int i) {
    return i % 3;
}

TestEachBackend(outline, a_long_body) {
    check(on, "", " ", " return x", once);
}

TestEachBackend(outline, a_long_loop_in_a_branch) {
    check(on, " if n % 3:\n  for _ in range(n % 3):\n", "   ", " return x", by_remainder);
}

TestEachBackend(outline, a_long_routine) {
    check(on, "", " ",
          " return x\ndef g(n):\n y = uint32(0)\n if unlikely(n >= 0): y = f(n)\n return y", once);
}
