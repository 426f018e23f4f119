#include "tests/support/runner.h"

#include "backends/compilers/compiler.h"
#include "tests/support/pocl.h"
#include "tests/support/tensor.h"
#include "tests/support/transfer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void test_skip_without_gpu(const char *reason) {
    if (test_environment_number("PWJIT_TEST_REQUIRE_GPU", 0))
        cr_assert_fail("PWJIT_TEST_REQUIRE_GPU is set, but: %s", reason);
    cr_skip_test("needs a GPU: %s", reason);
}

void test_need_gccjit(void) {
    if (pwj_compiler_is_absent("gccjit"))
        cr_skip_test("%s", pwj_error_message());
}

const char *test_compiler(void) {
    const char *name = getenv("PWJIT_TEST_BACKEND");
    return name && name[0] ? name : "llvm";
}

void test_runner_open(test_runner *on, test_backend backend) {
    if (backend == TEST_ON_GPU)
        backend = test_environment_number("PWJIT_TEST_OPENCL", 0) ? TEST_ON_OPENCL : TEST_ON_CUDA;
    if (backend == TEST_ON_OPENCL)
        test_use_pocl();
    *on = (test_runner){
        .backend = backend,
        .options = {.size = sizeof on->options,
                    .backend = backend == TEST_ON_INTERPRETER ? "interpreter" : test_compiler()},
        .call = {.size = sizeof on->call},
    };
    const pwj_context_options options = {.size = sizeof options, .cache_dir = ""};
    ASSERT_OK(pwj_context_create(&options, &on->context));
    if (backend == TEST_ON_OPENCL)
        ASSERT_OK(pwj_device_find(on->context, "opencl:0", &on->device));
    if (backend == TEST_ON_CUDA && pwj_device_find(on->context, "cuda:0", &on->device) != PWJ_OK) {
        char reason[256];
        snprintf(reason, sizeof reason, "%s", pwj_error_message());
        test_runner_close(on);
        test_skip_without_gpu(reason);
    }
}

void test_runner_close(test_runner *on) {
    pwj_context_destroy(on->context);
    on->context = NULL;
}

void test_run_body(test_backend backend, void (*body)(test_runner *on)) {
    test_runner on;
    test_runner_open(&on, backend);
    body(&on);
    test_runner_close(&on);
    test_release_memory();
}

pwj_status test_launch(test_runner *on, pwj_kernel *kernel, const pwj_view *inputs,
                       size_t input_count, const pwj_view *outputs, size_t output_count) {
    if (on->device.kind == PWJ_DEVICE_CPU)
        return pwj_kernel_run(kernel, inputs, input_count, outputs, output_count, &on->call);
    return test_launch_staged(on, kernel, inputs, input_count, outputs, output_count);
}

pwj_status test_run(test_runner *on, const char *text, const pwj_view *inputs, size_t input_count,
                    const pwj_view *outputs, size_t output_count) {
    pwj_kernel *kernel = NULL;
    pwj_status status = pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel);
    if (status == PWJ_OK)
        status = test_launch(on, kernel, inputs, input_count, outputs, output_count);
    pwj_kernel_destroy(kernel);
    return status;
}

pwj_status test_evaluate(test_runner *on, const char *text, const pwj_view *inputs,
                         size_t input_count, pwj_view *outputs, size_t output_count) {
    pwj_kernel *kernel = NULL;
    pwj_outputs inferred = {.size = sizeof inferred};
    pwj_status status = pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel);
    if (status == PWJ_OK)
        status = pwj_kernel_infer(kernel, inputs, input_count, &inferred);
    if (status == PWJ_OK) {
        cr_assert_eq(inferred.count, output_count, "%s\nhas %zu outputs", text, inferred.count);
        for (size_t i = 0; i < output_count; i++) {
            ASSERT_OK(pwj_kernel_infer_output(kernel, inputs, input_count, i, &inferred));
            outputs[i] = test_inferred_tensor(&inferred, i);
        }
        status = test_launch(on, kernel, inputs, input_count, outputs, output_count);
    }
    pwj_kernel_destroy(kernel);
    return status;
}
