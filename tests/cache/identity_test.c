/* A build of the same sources with another LLVM. The linker has the library read its module
 * identity from here. */
#include "tests/support/support.h"

#include <string.h>

extern const char real_identity[] __asm__("__real_pwj_module_identity");
char posed_identity[65] __asm__("__wrap_pwj_module_identity");

static pwj_status run_afresh(const char *folder, pwj_stats *stats) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 3);
    pwj_context *context;
    pwj_kernel *kernel;
    ASSERT_OK(pwj_context_create(
        &(pwj_context_options){.size = sizeof(pwj_context_options), .cache_dir = folder},
        &context));
    ASSERT_OK(pwj_kernel_create(
        context, "x + 1", 5,
        &(pwj_kernel_options){.size = sizeof(pwj_kernel_options), .backend = "llvm"}, &kernel));
    const pwj_status status = pwj_kernel_run(kernel, &x, 1, &x, 1, NULL);
    ASSERT_OK(pwj_context_stats(context, stats));
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return status;
}

Test(identity, code_from_another_llvm_is_a_miss) {
    const char *folder = test_temporary_folder();
    pwj_stats stats = {.size = sizeof stats};
    memcpy(posed_identity, real_identity, sizeof posed_identity);
    ASSERT_OK(run_afresh(folder, &stats));
    ASSERT_OK(run_afresh(folder, &stats));
    cr_expect_eq(stats.disk_hits, 1);
    posed_identity[63] = 'x';
    ASSERT_OK(run_afresh(folder, &stats));
    cr_expect(stats.disk_hits == 0 && stats.compiles == 1);
}

Test(identity, a_module_with_another_llvm_is_refused) {
    pwj_stats stats = {.size = sizeof stats};
    memcpy(posed_identity, real_identity, sizeof posed_identity);
    posed_identity[63] = 'x';
    cr_expect_eq(run_afresh("", &stats), PWJ_ERROR_COMPILER);
    cr_expect_not_null(strstr(pwj_error_message(), "not a compiler module of this build"));
}
