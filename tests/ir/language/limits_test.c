/* Long kernels work and oversized ones are refused, on a small stack and in 1 GiB. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/stack.h"
#include "tests/support/support.h"

#include <string.h>
#include <sys/resource.h>

/* A sanitizer takes terabytes of address space. */
static void cap_memory(void) {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}), 0);
#endif
}

TestSuite(limits, .init = cap_memory);

typedef struct attempt {
    test_runner *on;
    pwj_buffer text;
    pwj_view input, output;
    pwj_status status;
    char message[1024];
} attempt;

static void *run(void *argument) {
    attempt *a = argument;
    a->status = test_run(a->on, a->text.bytes, &a->input, 1, &a->output, 1);
    memcpy(a->message, pwj_error_message(), strlen(pwj_error_message()) + 1);
    return NULL;
}

/* The text is `head`, `count` of `before`, `middle`, and `count` of `after`. In `before`, each ?
 * stands for the repetition's number, each ! for the next, and each > for that many spaces. */
typedef struct pattern {
    const char *head, *before, *middle, *after;
    int count;
} pattern;

static void write_out(pwj_buffer *text, pattern p) {
    pwj_buffer_print(text, "%s", p.head);
    for (int i = 0; i <= p.count; i++) {
        for (const char *c = i < p.count ? p.before : p.middle; *c; c++) {
            if (*c == '?' || *c == '!')
                pwj_buffer_print(text, "%d", i + (*c == '!'));
            else if (*c == '>')
                pwj_buffer_print(text, "%*s", i + 1, "");
            else
                pwj_buffer_append(text, c, 1);
        }
    }
    for (int i = 0; i < p.count; i++)
        pwj_buffer_print(text, "%s", p.after);
}

static attempt run_on_small_stack(test_runner *on, pattern p) {
    attempt a = {.on = on,
                 .text = {.allocator = &pwj_system_allocator},
                 .input = test_operand("int64[7]"),
                 .output = test_operand("int64[0]")};
    write_out(&a.text, p);
    test_on_small_stack(run, &a);
    pwj_buffer_destroy(&a.text);
    return a;
}

static void expect_value(test_runner *on, pattern p, double expected) {
    const attempt a = run_on_small_stack(on, p);
    cr_expect_eq(a.status, PWJ_OK, "%s: %s", p.before, a.message);
    cr_expect_eq(test_load(PWJ_INT64, a.output.data), expected, "%s", p.before);
}

static void expect_limit(test_runner *on, pattern p, const char *fragment) {
    const attempt a = run_on_small_stack(on, p);
    cr_expect(a.status == PWJ_ERROR_LIMIT && strstr(a.message, fragment), "%s: %s", p.before,
              a.message);
}

TestOnInterpreter(limits, length_is_not_nesting) {
    expect_value(on, (pattern){"", "x * ? + ", "0", "", 20000}, 7.0 * 20000 * 19999 / 2);
    expect_value(on, (pattern){"", "x == -! or ", "x == 7", "", 3000}, 1);
    expect_value(on, (pattern){"", "? * 2 if x == ? else ", "0", "", 3000}, 14);
    expect_value(on, (pattern){"def f(x):\n", " if x == ?: return ? * 3\n", " return 0", "", 3000},
                 21);
    expect_value(on,
                 (pattern){"def f(x):\n if x < 0: y = 0\n", " elif x == ?: y = ? * 4\n",
                           " else: y = 1\n return y", "", 3000},
                 28);
    expect_value(on, (pattern){"def f(v0):\n", " v! = v? + 1\n", " return v?", "", 30000}, 30007);
}

TestOnInterpreter(limits, two_hundred_levels_of_nesting) {
    static const pattern nests[] = {
        {"", "(0 + ", "x", ")", 0},
        {"", "abs(", "x", ")", 0},
        {"", "-(", "x", ")", 0},
        {"", "~", "x", "", 0},
        {"", "(0 if x < 0 else ", "x", ")", 0},
        {"x", "", "", ".real", 0},
        {"def f(x):\n", ">if x:\n", ">x = x\n return x", "", 0},
    };
    for (size_t i = 0; i < TEST_COUNT(nests); i++) {
        pattern p = nests[i];
        p.count = 200;
        expect_value(on, p, 7);
        p.count = 201;
        expect_limit(on, p, "200 levels of nesting");
    }
    expect_limit(on, (pattern){"", "(", "x", ")", 400000}, "200 levels of nesting");
    expect_limit(on, (pattern){"", "1 ** ", "x", "", 100000}, "200 levels of nesting");
}

TestOnInterpreter(limits, calls_count_as_nesting) {
    expect_value(
        on, (pattern){"def f0(x): return x\n", "def f!(x): return f?(x) + 1\n", "", "", 80}, 87);
    expect_limit(on,
                 (pattern){"def f0(x): return x\n", "def f!(x): return f?(x) + 1\n", "", "", 5000},
                 "nesting");
    expect_limit(on, (pattern){"c0 = 1\n", "c! = c?\n", "x + c?", "", 5000}, "nesting");
}

TestOnInterpreter(limits, an_ordinary_stack_takes_the_deepest_calls_and_loops) {
    static const pattern deepest[] = {
        {"def f0(x): return x + 1\n", "def f!(x): return f?(x) * 1\n", "", "", 200},
        {"def f(x):\n", ">for i? in range(x // 7):\n", ">x = x + 1\n return x", "", 199},
    };
    for (size_t i = 0; i < TEST_COUNT(deepest); i++) {
        pwj_buffer text = {.allocator = &pwj_system_allocator};
        write_out(&text, deepest[i]);
        EXPECT_VALUES(on, text.bytes, "int64[7]", "int64[8]");
        pwj_buffer_destroy(&text);
    }
}

TestOnInterpreter(limits, growth_is_refused) {
    static const char *const base = "def f0(x, k=0): return x + 1\n";
    expect_value(on, (pattern){base, "def f!(x): return f?(f?(x))\n", "", "", 12}, 7 + 4096);
    expect_limit(on, (pattern){base, "def f!(x): return f?(f?(x))\n", "", "", 60}, "200000 nodes");
    expect_limit(
        on, (pattern){base, "def f!(x, k=1): return f?(x, 2 * k) + f?(x, 2 * k + 1)\n", "", "", 60},
        "200000 nodes");
    expect_limit(
        on, (pattern){"def f(x):\n", ">for c in (1, 2, 3, 4):\n", ">x += c\n return x", "", 40},
        "200000 nodes");
    expect_limit(on, (pattern){"def f(x):\n t = x\n", " t = t, t\n", " return x", "", 60},
                 "a tuple may hold");
    expect_limit(on, (pattern){"def f(x):\n t = x,\n", " t += t\n", " return x", "", 60},
                 "a tuple may hold");
    expect_limit(on, (pattern){"", "x + ", "x", "", 250000}, "200000 nodes");
    expect_limit(on, (pattern){"", "x + ", "x", "", 270000}, "1 MiB");
    expect_limit(on, (pattern){"", "x? + ", "0", "", 64}, "64 operands");
    expect_limit(on, (pattern){"", "x, ", "", "", 64}, "64 operands");
}

/* Each of these would take minutes, while adding few nodes or none. */
TestOnInterpreter(limits, work_that_adds_no_nodes_is_bounded_too) {
    static const char *const uses[] = {"+ g(t)", "+ h()[0]", "+ (t is u)", "+ (-1 in t)"};
    for (size_t i = 0; i < TEST_COUNT(uses); i++)
        expect_limit(on,
                     (pattern){"def g(v): return 1\ndef h(): return t\nu = t[:]\nt = (", "?, ",
                               ")\nx", uses[i], 40000},
                     "200000 nodes");
    expect_limit(
        on, (pattern){"def f(x):\n", ">v? = 0\n>while x < 0:\n> v? += x\n", " return x", "", 60},
        "200000 nodes");
    expect_value(on, (pattern){"def g(k): return 1\nx", "+ g('?')", "", "", 20000}, 20007);
    expect_value(on,
                 (pattern){"def f(x):\n s = 0\n if x < 0:\n", "> for i in range(60):\n",
                           "> s = (s + 1) & 7\n return x + s", "", 8},
                 7);
    expect_limit(on, (pattern){"x + ", "a", "", "", 1025}, "a name may have 1024 bytes");
    expect_limit(on, (pattern){"x + ('' == '", "a", "')", "", 1025},
                 "a string may have 1024 bytes");
}
