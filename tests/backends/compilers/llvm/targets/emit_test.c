/* What is emitted for each target, on a machine with none of the hardware, is put before the tools
 * that judge that target's code. docs/development.md says how to run more than a sample. */
#include "backends/compilers/linker/linker.h"
#include "backends/targets/block.h"
#include "base/memory.h"
#include "tests/backends/compilers/llvm/simt/specimen.h"
#include "tests/backends/compilers/llvm/targets/code.h"
#include "tests/conformance/functions.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_FAILURES = 8 };

/* ---- The judges ------------------------------------------------------------------------------ */

static bool says(const char *output, const char *text) {
    return output && strstr(output, text);
}

/* Our linker refuses a call of a helper that a kernel would not have. */
static bool links(const pwj_buffer *object) {
    pwj_buffer image = {.allocator = &pwj_system_allocator};
    const pwj_status status = pwj_link(object->bytes, object->size, PWJ_BLOCK_ENTRY, &image);
    pwj_buffer_destroy(&image);
    if (status != PWJ_OK)
        cr_log_error("%s", pwj_error_message());
    return status == PWJ_OK;
}

static bool is_elf_for(const char *architecture, const pwj_buffer *code) {
    return says(test_run_tool(code, "llvm-readobj --all in"), architecture) && links(code);
}

static bool is_valid(const pwj_target *target, const pwj_buffer *code) {
    switch ((pwj_architecture)target->architecture) {
    case PWJ_ARCHITECTURE_X86_64:
        return is_elf_for("Arch: x86_64", code);
    case PWJ_ARCHITECTURE_AARCH64:
        return is_elf_for("Arch: aarch64", code);
    case PWJ_ARCHITECTURE_RISCV64:
        return is_elf_for("Arch: riscv64", code);
    case PWJ_ARCHITECTURE_NVPTX:
        return test_run_tool(code, "ptxas -O0 -arch %s -o out in", target->name);
    case PWJ_ARCHITECTURE_AMDGPU: {
        const char *report = test_run_tool(code, "llvm-readobj --all in");
        return says(report, "Type: SharedObject") && says(report, target->name) &&
               says(report, ".uses_dynamic_stack: false") && !says(report, "R_AMDGPU");
    }
    case PWJ_ARCHITECTURE_SPIRV:
        return test_run_tool(code, "spirv-val --target-env opencl2.0 in");
    default:
        return false;
    }
}

/* ---- The op library -------------------------------------------------------------------------- */

typedef struct survey {
    test_runner on;
    pwj_target target;
    unsigned failures;
} survey;

/* A reduction may be several programs, which only assembly can hold at once. */
static bool emits_valid_code(const pwj_target *target, pwj_kernel *kernel, const pwj_view *inputs,
                             size_t count, bool reduces) {
    pwj_buffer code;
    pwj_status status = emit_code(kernel, inputs, count, target->name, PWJ_FORMAT_OBJECT, &code);
    const bool is_several = reduces && status == PWJ_ERROR_ARGUMENT;
    if (is_several) {
        pwj_buffer_destroy(&code);
        status = emit_code(kernel, inputs, count, target->name, PWJ_FORMAT_ASSEMBLY, &code);
    }
    if (status != PWJ_OK)
        cr_log_error("%s", pwj_error_message());
    const bool is_good = status == PWJ_OK && (is_several ? code.size > 0 : is_valid(target, &code));
    pwj_buffer_destroy(&code);
    return is_good;
}

/* False if the function is not defined for the dtype. */
static bool check_kernel(survey *s, const kernel_signature *subject,
                         void (*write)(FILE *out, test_random *random, const kernel_signature *s)) {
    char text[256];
    FILE *out = fmemopen(text, sizeof text, "w");
    write(out, NULL, subject);
    fclose(out);
    const pwj_view x = TENSOR(subject->dtypes[0], 64);
    const pwj_view inputs[MOST_INPUTS] = {x, x, x, x, x};
    pwj_kernel *kernel = NULL;
    pwj_outputs outputs = {.size = sizeof outputs};
    ASSERT_OK(pwj_kernel_create(s->on.context, text, strlen(text), &s->on.options, &kernel));
    const size_t count = subject->input_count;
    const bool is_defined = pwj_kernel_infer(kernel, inputs, count, &outputs) == PWJ_OK;
    if (is_defined && !emits_valid_code(&s->target, kernel, inputs, count, outputs.reduces)) {
        cr_expect_fail("%s, %s: %s", s->target.name, pwj_dtype_name(x.dtype), text);
        cr_assert_lt(++s->failures, MOST_FAILURES);
    }
    pwj_kernel_destroy(kernel);
    test_release_memory();
    return is_defined;
}

/* Takes each function on up to `dtypes` classes of dtype, until `wanted` kernels are checked. Each
 * target starts somewhere else, and a quarter of the kernels have fast math. */
static uint64_t check_functions(survey *s, uint64_t first, uint64_t wanted, uint64_t dtypes) {
    const uint64_t cases = count_function_cases();
    uint8_t *taken = calloc(cases / DTYPE_CLASSES, 1);
    uint64_t count = 0;
    for (uint64_t seed = first; seed < first + cases && count < wanted; seed++) {
        kernel_signature subject = {0};
        choose_function(seed, &subject);
        uint8_t *times = &taken[subject.subject / DTYPE_CLASSES];
        s->on.options.math = (first + count) % 4 == 3 ? PWJ_MATH_FAST : PWJ_MATH_PRECISE;
        if (*times < dtypes && check_kernel(s, &subject, write_function_kernel)) {
            ++*times;
            count++;
        }
    }
    free(taken);
    return count;
}

static void check_ops(const char *name, uint64_t first) {
    survey s = {0};
    ASSERT_OK(pwj_target_from_name(name, &s.target));
    test_runner_open(&s.on, TEST_ON_CPU);
    const uint64_t dtypes = test_environment_number("PWJIT_TARGETS_DTYPES", 0);
    const uint64_t wanted = dtypes ? count_function_cases() / DTYPE_CLASSES : 1;
    const uint64_t count =
        check_functions(&s, first, dtypes ? UINT64_MAX : wanted, dtypes + !dtypes);
    cr_expect_geq(count, wanted, "a function was left out");
    const uint64_t casts = dtypes >= DTYPE_CLASSES ? count_cast_cases() : 1 + 8 * dtypes;
    for (uint64_t seed = first; seed < first + casts; seed++) {
        kernel_signature subject = {0};
        choose_casts(seed, &subject);
        cr_expect(check_kernel(&s, &subject, write_cast_kernel));
    }
    cr_log_info("%s: %" PRIu64 " kernels of functions, %" PRIu64 " of casts", name, count, casts);
    test_runner_close(&s.on);
}

#define EMITS(test_name, target)             \
    Test(ops, test_name) {                   \
        check_ops(target, 101UL * __LINE__); \
    }

EMITS(x86_64, "x86-64")
EMITS(x86_64_v3, "x86-64-v3")
EMITS(x86_64_v4, "x86-64-v4")
EMITS(aarch64, "aarch64")
EMITS(riscv64, "riscv64")
EMITS(sm_75, "sm_75")
EMITS(sm_80, "sm_80")
EMITS(sm_89, "sm_89")
EMITS(sm_90, "sm_90")
EMITS(sm_121, "sm_121")
EMITS(gfx90a, "gfx90a")
EMITS(gfx942, "gfx942")
EMITS(gfx1100, "gfx1100")
EMITS(spirv64, "spirv64")

/* ---- The plans of GPUs ----------------------------------------------------------------------- */

/* Each target takes a random layout in turn. */
static void check_layouts(const char *const *names, size_t name_count, uint64_t sample) {
    const uint64_t first = test_environment_number("PWJIT_SIMT_SEED", 0);
    const uint64_t count = test_environment_number("PWJIT_SIMT_COUNT", sample);
    for (uint64_t seed = first; seed < first + count; seed++) {
        pwj_target target;
        ASSERT_OK(pwj_target_from_name(names[seed % name_count], &target));
        pwj_buffer code = specimen_compile(specimen_create(seed), &target, PWJ_FORMAT_OBJECT);
        cr_expect(is_valid(&target, &code), "specimen %" PRIu64 " for %s", seed, target.name);
        pwj_buffer_destroy(&code);
        test_release_memory();
    }
}

Test(layouts, nvidia) {
    static const char *const all[] = {"sm_75", "sm_80",  "sm_86",  "sm_87",  "sm_88",  "sm_89",
                                      "sm_90", "sm_100", "sm_103", "sm_110", "sm_120", "sm_121"};
    check_layouts(all, TEST_COUNT(all), TEST_COUNT(all));
}

Test(layouts, amd) {
    static const char *const some[] = {"gfx90a",  "gfx942", "gfx1100", "gfx906",       "gfx1030",
                                       "gfx1201", "gfx701", "gfx803",  "gfx11-generic"};
    check_layouts(some, TEST_COUNT(some), TEST_COUNT(some));
}

Test(layouts, spirv) {
    check_layouts(&(const char *){"spirv64"}, 1, 20);
}
