/* What GCC makes of the lane loops. The conformance suite checks the values. */
#include "backends/targets/processor.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

TestSuite(code, .init = test_need_gccjit);

static void collect(void *text, const void *bytes, size_t count) {
    pwj_buffer_append(text, bytes, count);
}

/* For AVX2, of a kernel of one float32 vector. */
static pwj_buffer assembly_of(test_runner *on, const char *text) {
    if (pwj_processor_target().architecture != PWJ_ARCHITECTURE_X86_64)
        cr_skip_test("this is not an x86-64 processor");
    on->options.backend = "gccjit";
    const pwj_view x = {.dtype = PWJ_FLOAT32, .rank = 1, .shape = &(int64_t){1000}};
    pwj_buffer assembly = {.allocator = &pwj_system_allocator};
    pwj_kernel *kernel = NULL;
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
    ASSERT_OK(pwj_kernel_emit(kernel, &x, 1, NULL, 0, "x86-64-v3", PWJ_FORMAT_ASSEMBLY, collect,
                              &assembly));
    pwj_kernel_destroy(kernel);
    return assembly;
}

TestOnCpu(code, stays_in_vectors_around_branches_loops_calls_and_scalar_primitives) {
    static const char *const texts[] = {
        "x * x + 1",
        "sin(x) * exp(x)",
        "float16(x * 3) * 5",
        "x * float32(int64(x * 3) // 7)",
        "def f(x):\n    while x * x < 100:\n        x = x * 1.5 + 1\n    return x\n",
    };
    for (size_t i = 0; i < TEST_COUNT(texts); i++) {
        pwj_buffer assembly = assembly_of(on, texts[i]);
        cr_expect(strstr(assembly.bytes, "vmulps") && !strstr(assembly.bytes, "vmulss"), "%s",
                  texts[i]);
        pwj_buffer_destroy(&assembly);
    }
}

/* Each line's scalar conversions take 512 bytes of slots, so they must be used again. */
TestOnCpu(code, needs_little_stack_for_many_lane_loops) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(x):\n");
    for (int i = 0; i < 16; i++)
        pwj_buffer_print(&text, "    x = float32(int64(x) + 1) * x\n");
    pwj_buffer_print(&text, "    return x\n");
    pwj_buffer assembly = assembly_of(on, text.bytes);
    const char *subtraction = strstr(assembly.bytes, "subq\t$");
    cr_assert(subtraction);
    char *rest = NULL;
    cr_expect_lt(strtol(subtraction + strlen("subq\t$"), &rest, 10), 2048);
    cr_expect_eq(strncmp(rest, ", %rsp", strlen(", %rsp")), 0);
    pwj_buffer_destroy(&assembly);
    pwj_buffer_destroy(&text);
}

/* Both helpers are long enough to stay out of line, and they share one frame. */
TestOnCpu(code, passes_a_result_on_beside_a_wider_argument) {
    on->options.backend = "gccjit";
    EXPECT_VALUES(on,
                  "def mix(x):\n"
                  "    for i in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17):\n"
                  "        x = (x * 3 + i) & 255\n"
                  "    return x\n"
                  "def widen(a, b, wide):\n"
                  "    return mix(a + b + wide)\n"
                  "def f(x, wide):\n"
                  "    y = wide\n"
                  "    if unlikely(x >= 0):\n"
                  "        y = widen(mix(x), x, wide)\n"
                  "    return y\n",
                  "int32[0, 1, 2] int64[10, 20, 30]", "int64[130, 108, 86]");
}
