/* The shape of the code that kernels compile to, where speed depends on it. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/support.h"

#include <string.h>

static void keep(void *buffer, const void *bytes, size_t count) {
    pwj_buffer_append(buffer, bytes, count);
}

static const char *emit_for(const char *target, test_runner *on, const char *text,
                            pwj_format format, const pwj_view *inputs, size_t input_count) {
    pwj_kernel *kernel = NULL;
    pwj_buffer code = {.allocator = &pwj_system_allocator};
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), NULL, &kernel));
    ASSERT_OK(pwj_kernel_emit(kernel, inputs, input_count, NULL, 0, target, format, keep, &code));
    const char *kept = memcpy(test_allocate(code.size + 1), code.bytes, code.size);
    pwj_buffer_destroy(&code);
    pwj_kernel_destroy(kernel);
    return kept;
}

static const char *emit(test_runner *on, const char *text, pwj_format format,
                        const pwj_view *inputs, size_t input_count) {
    return emit_for("x86-64-v3", on, text, format, inputs, input_count);
}

TestOnCpu(code, what_is_constant_along_a_row_is_computed_outside_it) {
    const char *ir = emit(on, "x * sin(sqrt(scale))", PWJ_FORMAT_LLVM,
                          VIEWS(TENSOR(PWJ_FLOAT32, 8, 64), TENSOR(PWJ_FLOAT32, 8, 1)));
    const char *columns = strstr(ir, "\ncolumn:");
    cr_assert(columns, "%s", ir);
    const char *root = strstr(ir, "@llvm.sqrt");
    cr_expect(root && root < columns, "%s", ir);
    const char *next_call = strstr(columns, " x float> @");
    cr_expect(!next_call || next_call > strstr(columns, "\n}"), "%s", ir);
}

TestOnCpu(code, masks_are_not_packed_across_a_branch) {
    const char *text = "def f(x):\n"
                       "    if unlikely(0 < x and x < 5):\n"
                       "        x = sqrt(x)\n"
                       "    return x\n";
    const char *code = emit(on, text, PWJ_FORMAT_ASSEMBLY, VIEWS(TENSOR(PWJ_FLOAT32, 999)));
    cr_expect(strstr(code, "vblendvps") && !strstr(code, "vpack"), "%s", code);
}

TestOnCpu(code, narrow_integers_divide_in_vectors) {
    for (pwj_dtype dtype = PWJ_INT8; dtype <= PWJ_INT32; dtype++) {
        const pwj_view x = TENSOR(dtype, 999);
        const char *code = emit(on, "a // b", PWJ_FORMAT_ASSEMBLY, VIEWS(x, x));
        cr_expect(strstr(code, "vdivp") && !strstr(code, "idiv"), "%s", code);
    }
}

TestOnCpu(code, every_second_element_is_loaded_in_wide_pieces) {
    pwj_view x = TENSOR(PWJ_BFLOAT16, 999);
    x.strides = DIMS(4);
    const char *code = emit(on, "float32(x)", PWJ_FORMAT_ASSEMBLY, VIEWS(x));
    cr_expect(strstr(code, "ymm") && !strstr(code, "vpinsr"), "%s", code);
}

TestOnCpu(code, unit_outputs_can_bypass_the_cache) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 999);
    cr_expect(strstr(emit(on, "a + b", PWJ_FORMAT_ASSEMBLY, VIEWS(x, x)), "vmovntps"));
}

TestOnCpu(code, avx512_streams_whole_lines_or_their_quarters) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 999);
    const char *code = emit_for("x86-64-v4", on, "a + b", PWJ_FORMAT_ASSEMBLY, VIEWS(x, x));
    cr_expect(strstr(code, "vmovntps\t%zmm") && strstr(code, "vmovntps\t%xmm"), "%s", code);
}

TestOnCpu(code, a_stored_bfloat16_is_rounded_in_halves) {
    const pwj_view x = TENSOR(PWJ_BFLOAT16, 999);
    for (const char *const *target = (const char *[]){"x86-64-v3", "x86-64-v4", NULL}; *target;
         target++)
        cr_expect(
            strstr(emit_for(*target, on, "a * b", PWJ_FORMAT_ASSEMBLY, VIEWS(x, x)), "vpaddusw"),
            "%s", *target);
}

TestOnCpu(code, a_loop_in_a_rare_arm_does_not_prevent_pipelining) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 999);
    const char *ir = emit_for("x86-64-v4", on, "logaddexp(a, b)", PWJ_FORMAT_LLVM, VIEWS(x, x));
    cr_expect(strstr(ir, "\nfilled:") && strstr(ir, "\nloop:"), "%s", ir);
}

TestOnCpu(code, a_later_row_of_a_table_is_prefetched) {
    const char *ir = emit(on, "take_along_dim(table, ids, 0)", PWJ_FORMAT_LLVM,
                          VIEWS(TENSOR(PWJ_FLOAT32, 99, 64), TENSOR(PWJ_INT64, 9, 1)));
    const char *first = strstr(ir, "@llvm.prefetch");
    cr_expect(first && first < strstr(ir, "\nprefetch_inputs:"), "%s", ir);
}

TestOnCpu(code, neighbours_in_a_reduction_get_wide_loads) {
    const char *ir =
        emit(on, "sum(x * roll(x, 1, -1), -1)", PWJ_FORMAT_LLVM, VIEWS(TENSOR(PWJ_FLOAT32, 9, 99)));
    cr_expect(strstr(ir, "\nrun:"), "%s", ir);
}

TestOnCpu(code, other_processors_use_their_own_instructions) {
    static const struct {
        const char *text;
        pwj_dtype dtype;
        const char *aarch64, *riscv64;
    } cases[] = {
        {"fma(a, b, a)", PWJ_FLOAT32, "fmla\tv", "vfma"},
        {"maximum(a, b)", PWJ_FLOAT64, "fmax\tv", "vfmax.vv"},
        {"int32(a + b)", PWJ_FLOAT32, "fcvtzs\tv", "vfcvt.x.f.v"},
        {"a + b", PWJ_FLOAT16, "fcvtn\tv", "vfadd.vv"},
        {"a // b", PWJ_INT16, "fdiv\tv", "vdivu.vv"},
        {"sin(a) + b", PWJ_FLOAT32, "umaxv\ts", "vcpop.m"},
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        const pwj_view x = TENSOR(cases[i].dtype, 999);
        const char *code = emit_for("aarch64", on, cases[i].text, PWJ_FORMAT_ASSEMBLY, VIEWS(x, x));
        cr_expect(strstr(code, cases[i].aarch64), "%s", cases[i].text);
        code = emit_for("riscv64", on, cases[i].text, PWJ_FORMAT_ASSEMBLY, VIEWS(x, x));
        cr_expect(strstr(code, cases[i].riscv64), "%s", cases[i].text);
    }
}
