#include "tests/backends/compilers/llvm/targets/code.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <string.h>

/* Between them, these use every instruction that we write but clz, which no function needs. */
static const struct {
    const char *text;
    pwj_dtype dtype;
} samples[] = {
    {"def f(x, m):\n    while x > 1:\n        x = -x / 2\n"
     "    return sin(x), floor(x), ceil(x), trunc(x), round(x), sqrt(x), float32(x), uint8(x), "
     "int32(x), 3 / x, x == 2, (x != 3) != m, copysign(x, 1 - x)",
     PWJ_FLOAT64},
    {"def f(x, m):\n    u = uint64(x)\n    return x // (x + 7), u // (u + 7), abs(x), "
     "minimum(x, 5), maximum(x, 5), maximum(u, 5), bitwise_count(x), gcd(x, 12), x <= 3, "
     "(x < 3) == m, float32(u), float32(x), rand(3, 4), int8(1)",
     PWJ_INT64},
};

/* So the numbers in the binary are those that SPIR-V's assembler has for the names. */
Test(spirv, the_text_assembles_to_the_binary) {
    for (size_t i = 0; i < TEST_COUNT(samples); i++) {
        pwj_view inputs[] = {TENSOR(samples[i].dtype, 64, 64), TENSOR(PWJ_BOOL, 64, 64)};
        inputs[1].strides = DIMS(1, 64); /* for a tile */
        pwj_buffer binary = code_of(samples[i].text, inputs, 2, "spirv64", PWJ_FORMAT_OBJECT);
        pwj_buffer text = code_of(samples[i].text, inputs, 2, "spirv64", PWJ_FORMAT_ASSEMBLY);
        const char *ours = test_run_tool(&binary, "spirv-val in && tail -c +21 in | cksum");
        const char *theirs = test_run_tool(
            &text, "spirv-as --preserve-numeric-ids in -o out && tail -c +21 out | cksum");
        cr_assert(ours && theirs);
        cr_expect_str_eq(ours, theirs);
        cr_expect_not_null(strstr(text.bytes, "ContractionOff"));
        pwj_buffer_destroy(&binary);
        pwj_buffer_destroy(&text);
    }
}

Test(spirv, float64_is_asked_of_a_device_only_if_it_is_used) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 64);
    pwj_buffer narrow = code_of("exp(x) * 0.1", &x, 1, "spirv64", PWJ_FORMAT_ASSEMBLY);
    pwj_buffer wide = code_of("float64(x)", &x, 1, "spirv64", PWJ_FORMAT_ASSEMBLY);
    cr_expect(!strstr(narrow.bytes, "Float64") && strstr(wide.bytes, "OpCapability Float64"));
    pwj_buffer_destroy(&narrow);
    pwj_buffer_destroy(&wide);
}
