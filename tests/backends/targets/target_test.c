/* Naming targets, knowing the processor and finding the compiler. */
#include "backends/compilers/module.h"
#include "backends/targets/aarch64.h"
#include "backends/targets/nvidia.h"
#include "backends/targets/riscv.h"
#include "backends/targets/x86.h"
#include "tests/backends/devices/cpu/rig.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

Test(targets, are_found_by_name) {
    pwj_target target;
    for (size_t i = 0; i < TEST_COUNT(rig_levels); i++) {
        ASSERT_OK(pwj_target_from_name(rig_levels[i], &target));
        cr_expect_str_eq(target.name, rig_levels[i]);
        cr_expect_eq(pwj_target_execution(&target), PWJ_EXECUTION_VECTOR);
    }
    ASSERT_OK(pwj_target_from_name("sm_90", &target));
    cr_expect_eq(target.generation, 90);
    cr_expect_eq(pwj_target_execution(&target), PWJ_EXECUTION_SIMT);
}

Test(targets, an_unknown_name_is_refused_with_the_known_ones) {
    static const char *const names[] = {"",      "x86-64-v5", "sm_",    "sm_9",
                                        "sm_9x", "sm_090",    "sm_+90", "sm_99999999999999999999"};
    for (size_t i = 0; i < TEST_COUNT(names); i++) {
        pwj_target target;
        cr_expect_eq(pwj_target_from_name(names[i], &target), PWJ_ERROR_ARGUMENT, "%s", names[i]);
        cr_expect(strstr(pwj_error_message(), "x86-64-v3"));
    }
}

static void expect_steps(pwj_target target, const char *expected) {
    char names[256] = "";
    while (pwj_target_step_down(&target)) {
        pwj_target named;
        ASSERT_OK(pwj_target_from_name(target.name, &named));
        cr_expect_arr_eq(&target, &named, sizeof named);
        const size_t length = strlen(names);
        (void)snprintf(names + length, sizeof names - length, " %s", target.name);
    }
    cr_expect_str_eq(names, expected);
}

Test(targets, step_down_through_the_named_ones_whose_code_they_run) {
    expect_steps(pwj_x86_target(PWJ_X86_V2 | PWJ_X86_V3 | PWJ_X86_V4 | PWJ_X86_VBMI),
                 " x86-64-v4 x86-64-v3 x86-64-v2 x86-64");
    expect_steps(pwj_x86_target(PWJ_X86_V2), " x86-64");
    expect_steps(pwj_aarch64_target(PWJ_AARCH64_BF16), " aarch64");
    expect_steps(pwj_riscv_target(128), " riscv64");
    expect_steps(pwj_riscv_target(16), "");
    expect_steps(pwj_cuda_target(77, 13000), " sm_76 sm_75");
    expect_steps(pwj_cuda_target(76, 11000), " sm_76 sm_75");
}

#if defined(__x86_64__)

#include <xmmintrin.h>

Test(targets, the_hosts_level_is_what_the_c_compilers_runtime_finds) {
    const size_t levels = rig_runnable_levels();
    cr_expect_eq(levels >= 2, __builtin_cpu_supports("sse4.2") != 0);
    cr_expect_eq(levels >= 3, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
    cr_expect_eq(levels >= 4, __builtin_cpu_supports("avx512vl") != 0);
}

Test(processor, kernels_keep_subnormals_and_leave_the_callers_mode_alone) {
    rig r;
    rig_open(&r, "host", 1);
    const pwj_ref x = rig_input(&r, PWJ_ROLE_INPUT, PWJ_FLOAT32, 1);
    const pwj_ref twice = PWJ_ADD(&r.builder, PWJ_OP_ADD, PWJ_FLOAT32, x, x);
    rig_finish(&r, &twice, 1);
    uint32_t smallest = 1, result = 0;
    const rig_call *space = rig_dense_space(&r, (void *[]){&result, &smallest}, 1);

    enum { FLUSHING = 0x8040 };
    const unsigned before = _mm_getcsr();
    _mm_setcsr(before | FLUSHING);
    const pwj_status status = rig_run(&r, space);
    const unsigned after = _mm_getcsr();
    _mm_setcsr(before);
    ASSERT_OK(status);
    cr_expect_eq(result, 2);
    cr_expect_eq(after & FLUSHING, FLUSHING);
    rig_close(&r);
}

#endif

Test(compilers, a_missing_module_is_named) {
    const pwj_compiler *compiler = NULL;
    cr_expect_eq(pwj_compiler_open("absent", &compiler), PWJ_ERROR_COMPILER);
    cr_expect(strstr(pwj_error_message(), "libpwjit_absent.so"), "%s", pwj_error_message());
}

Test(compilers, another_library_is_not_taken_for_a_module) {
    const pwj_compiler *compiler = NULL;
    cr_expect_eq(pwj_compiler_open_file("libm.so.6", &compiler), PWJ_ERROR_COMPILER);
    cr_expect(strstr(pwj_error_message(), "of this build"), "%s", pwj_error_message());
}

Test(compilers, the_module_exports_nothing_of_ours_but_its_table) {
    const pwj_compiler *compiler = NULL;
    ASSERT_OK(pwj_compiler_open("llvm", &compiler));
    Dl_info info;
    cr_assert(dladdr(compiler->identity, &info));
    void *module = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    cr_assert(module);
    const pwj_compiler *table = dlsym(module, "pwj_module");
    cr_expect(table && table->compile == compiler->compile);
    cr_expect_null(dlsym(module, "pwj_error_message"));
    dlclose(module);
}

Test(compilers, an_unsupported_processor_is_told_to_use_the_interpreter) {
    const pwj_compiler *compiler = NULL;
    ASSERT_OK(pwj_compiler_open("llvm", &compiler));
    const pwj_target target = {.architecture = PWJ_ARCHITECTURE_UNSUPPORTED};
    cr_expect_eq(pwj_compile(compiler, &(pwj_compile_request){.target = &target}, NULL),
                 PWJ_ERROR_COMPILER);
    cr_expect(strstr(pwj_error_message(), "interpreter"));
}
