#include "tests/backends/compilers/llvm/targets/code.h"

#include "base/memory.h"
#include "tests/support/support.h"

#include <string.h>

static void append(void *buffer, const void *bytes, size_t count) {
    pwj_buffer_append(buffer, bytes, count);
}

pwj_status emit_code(pwj_kernel *kernel, const pwj_view *inputs, size_t count, const char *target,
                     pwj_format format, pwj_buffer *code) {
    *code = (pwj_buffer){.allocator = &pwj_system_allocator};
    return pwj_kernel_emit(kernel, inputs, count, NULL, 0, target, format, append, code);
}

pwj_buffer code_of(const char *text, const pwj_view *inputs, size_t count, const char *target,
                   pwj_format format) {
    test_runner on;
    pwj_kernel *kernel = NULL;
    pwj_buffer code;
    test_runner_open(&on, TEST_ON_CPU);
    ASSERT_OK(pwj_kernel_create(on.context, text, strlen(text), &on.options, &kernel));
    ASSERT_OK(emit_code(kernel, inputs, count, target, format, &code));
    pwj_kernel_destroy(kernel);
    test_runner_close(&on);
    return code;
}
