/* Kernels long enough for a compiler to treat them differently. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/support.h"

/* Past some hundreds, LLVM's code reads its constants from a table. */
TestOnCpu(long_kernels, keep_each_of_many_constants_of_both_widths) {
    enum { STEPS = 200, LENGTH = 37 };
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(x, y):\n");
    for (int i = 1; i <= STEPS; i++)
        pwj_buffer_print(&text, "    x = x * %.17g if x < %d else x - 0.5\n    y = y * %.17g + x\n",
                         1 + i / 1024.0, i, 1 - i / 4096.0);
    pwj_buffer_print(&text, "    return y\n");
    const pwj_view x = TENSOR(PWJ_FLOAT32, LENGTH), y = TENSOR(PWJ_FLOAT64, LENGTH);
    for (int k = 0; k < LENGTH; k++) {
        ((float *)x.data)[k] = (float)k;
        ((double *)y.data)[k] = -k;
    }
    pwj_view result;
    ASSERT_OK(test_evaluate(on, text.bytes, VIEWS(x, y), &result, 1));
    for (int k = 0; k < LENGTH; k++) {
        float narrow = (float)k;
        double wide = -k;
        for (int i = 1; i <= STEPS; i++) {
            narrow = narrow < (float)i ? narrow * (float)(1 + i / 1024.0) : narrow - 0.5F;
            wide = wide * (1 - i / 4096.0) + narrow;
        }
        cr_expect_eq(((double *)result.data)[k], wide, "at %d", k);
    }
    pwj_buffer_destroy(&text);
}
