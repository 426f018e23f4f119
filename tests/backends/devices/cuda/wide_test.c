/* A small call takes one element a thread, so these are the tests that reach whole chunks. */
#include "backends/devices/registry.h"
#include "base/memory.h"
#include "jit/context.h"
#include "tests/backends/compilers/llvm/simt/specimen.h"
#include "tests/backends/devices/cuda/kernels.h"
#include "tests/support/support.h"

Test(wide, random_layouts_are_right_cuda) {
    const pwj_host host = {.allocator = pwj_system_allocator};
    pwj_open_device *gpu = NULL;
    if (pwj_device_open(&pwj_cuda_vendor, &host, (pwj_device){PWJ_DEVICE_CUDA, 0}, &gpu) != PWJ_OK)
        test_skip_without_gpu(pwj_error_message());
    gpu->traits.processors = 1;
    const uint64_t first = test_environment_number("PWJIT_SIMT_SEED", 0);
    const uint64_t count = test_environment_number("PWJIT_SIMT_COUNT", 120);
    for (uint64_t seed = first; seed < first + count; seed++) {
        specimen *s = seed % 16 == 15 ? specimen_of_high_rank(seed) : specimen_create(seed);
        specimen_run(s, gpu, gpu);
        specimen_check(s);
        test_release_memory();
    }
    pwj_device_close(gpu);
}

static void expect_the_cpus_bits(test_runner *gpu, test_runner *cpu, const sample_kernel *k) {
    enum { LENGTH = 1200007 };
    test_random random = {k->dtype};
    pwj_view inputs[3];
    for (size_t i = 0; i < TEST_COUNT(inputs); i++) {
        inputs[i] = TENSOR(k->dtype, LENGTH);
        for (int64_t n = 0; n < LENGTH; n++)
            test_random_element(&random, k->dtype, test_element(&inputs[i], n));
    }
    pwj_view got[PWJ_MAX_OPERANDS];
    pwj_view wanted[PWJ_MAX_OPERANDS];
    ASSERT_OK(test_evaluate(gpu, k->text, inputs, 3, got, k->output_count));
    ASSERT_OK(test_evaluate(cpu, k->text, inputs, 3, wanted, k->output_count));
    for (size_t i = 0; i < k->output_count; i++) {
        const int64_t n = test_first_difference(&got[i], &wanted[i]);
        if (n >= 0)
            cr_expect_fail("output %zu of %s on %s %s, %s, %s is %s, not %s", i, k->text,
                           pwj_dtype_name(k->dtype),
                           test_show(k->dtype, test_element(&inputs[0], n)).text,
                           test_show(k->dtype, test_element(&inputs[1], n)).text,
                           test_show(k->dtype, test_element(&inputs[2], n)).text,
                           test_show(got[i].dtype, test_element(&got[i], n)).text,
                           test_show(got[i].dtype, test_element(&wanted[i], n)).text);
    }
}

static void compare_samples(test_runner *gpu) {
    test_runner cpu;
    test_runner_open(&cpu, TEST_ON_CPU);
    for (size_t i = 0; i < TEST_COUNT(sample_kernels); i++) {
        expect_the_cpus_bits(gpu, &cpu, &sample_kernels[i]);
        test_release_memory();
    }
    test_runner_close(&cpu);
}

TestOnCuda(wide, every_primitive_gives_the_cpus_bits) {
    compare_samples(on);
}

/* Any GPU runs the oldest one's PTX, expansions and all. */
TestOnCuda(wide, so_does_the_code_for_the_oldest_gpu) {
    pwj_open_device *gpu = NULL;
    ASSERT_OK(pwj_context_device(on->context, on->device, &gpu));
    ASSERT_OK(pwj_target_from_name("sm_75", &gpu->target));
    compare_samples(on);
}

/* With one multiprocessor, a few rows are planned as many would be. */
static void pretend_to_be_small(test_runner *on) {
    pwj_open_device *gpu = NULL;
    ASSERT_OK(pwj_context_device(on->context, on->device, &gpu));
    gpu->traits.processors = 1;
}

/* A warp, a block, a cluster of blocks and a loop each take some of these. */
TestOnCuda(wide, long_and_ragged_rows_give_the_cpus_bits) {
    static const int64_t lengths[] = {200, 1025, 4097, 14336, 16385, 32768, 50257, 131072, 131073};
    static const sample_kernel kernels[] = {
        {"softmax(x, -1)", PWJ_BFLOAT16, 1},
        {"logsumexp(x, -1) + amin(abs(x), -1)", PWJ_FLOAT16, 1},
        {"(x - mean(x, -1, keepdim=True)) * sum(x * x, -1, keepdim=True)", PWJ_FLOAT64, 1},
        {"x - sum(x, -1, keepdim=True)", PWJ_COMPLEX64, 1},
    };
    test_runner cpu;
    test_runner_open(&cpu, TEST_ON_CPU);
    pretend_to_be_small(on);
    test_random random = {1};
    for (size_t i = 0; i < TEST_COUNT(lengths) * TEST_COUNT(kernels); i++) {
        const sample_kernel *k = &kernels[i % TEST_COUNT(kernels)];
        const pwj_view x = TENSOR(k->dtype, 5, lengths[i / TEST_COUNT(kernels)]);
        pwj_view got, wanted;
        test_fill_uniform(&x, &random, -4, 4);
        ASSERT_OK(test_evaluate(on, k->text, VIEWS(x), &got, 1));
        ASSERT_OK(test_evaluate(&cpu, k->text, VIEWS(x), &wanted, 1));
        cr_expect_eq(test_first_difference(&got, &wanted), -1, "%s on rows of %lld", k->text,
                     (long long)x.shape[1]);
        test_release_memory();
    }
    test_runner_close(&cpu);
}

TestOnCuda(wide, a_long_row_whose_elements_fail_leaves_no_thread_waiting) {
    static const char text[] = "def f(t, i):\n    return t[i] - sum(t[i], -1, keepdim=True)";
    const pwj_view t = TENSOR(PWJ_FLOAT32, 4), i = TENSOR(PWJ_INT32, 5, 40000);
    pwj_view y;
    pretend_to_be_small(on);
    for (int64_t n = 0; n < 20000; n++)
        test_set(&i, n, 4);
    cr_expect_eq(test_evaluate(on, text, VIEWS(t, i), &y, 1), PWJ_ERROR_ELEMENT);
    ASSERT_OK(test_evaluate(on, text, VIEWS(TENSOR(PWJ_FLOAT32, 5), i), &y, 1));
}

/* Each call's first blocks read what the last blocks of the call before wrote. */
TestOnCuda(wide, a_call_that_starts_early_sees_all_of_the_one_before) {
    enum { LENGTH = 1 << 20, CALLS = 500 };
    const pwj_view host = TENSOR(PWJ_INT32, LENGTH);
    const size_t bytes = LENGTH * sizeof(int32_t);
    pwj_view halves[2] = {
        {.dtype = PWJ_INT32, .rank = 1, .shape = host.shape, .device = on->device}};
    pwj_kernel *kernel = NULL;
    ASSERT_OK(pwj_kernel_create(on->context, "x + 1", 5, NULL, &kernel));
    ASSERT_OK(pwj_device_allocate(on->context, on->device, 2 * bytes, &halves[0].data));
    ASSERT_OK(pwj_device_copy(on->context, on->device, halves[0].data, host.data, bytes, NULL));
    halves[1] = halves[0];
    halves[1].data = (char *)halves[0].data + bytes;
    for (int i = 0; i < CALLS; i++) {
        pwj_view reversed = halves[i % 2];
        reversed.data = (int32_t *)reversed.data + LENGTH - 1;
        reversed.strides = DIMS(-4);
        ASSERT_OK(pwj_kernel_run(kernel, &reversed, 1, &halves[1 - i % 2], 1, NULL));
    }
    ASSERT_OK(pwj_device_copy(on->context, on->device, host.data, halves[0].data, bytes, NULL));
    for (int64_t n = 0; n < LENGTH; n++)
        if (((const int32_t *)host.data)[n] != CALLS)
            cr_assert_fail("element %lld", (long long)n);
    pwj_device_release(on->context, on->device, halves[0].data);
    pwj_kernel_destroy(kernel);
}

static void run_in_place(test_runner *on, const char *text, pwj_view view) {
    pwj_kernel *kernel = NULL;
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), NULL, &kernel));
    ASSERT_OK(pwj_kernel_run(kernel, &view, 1, &view, 1, NULL));
    pwj_kernel_destroy(kernel);
}

/* Reads windows around each multiple of 2^30, and at the end. */
static void expect_remainders(test_runner *on, const uint8_t *memory, int64_t length, int divisor) {
    enum { WINDOW = 20000 };
    static uint8_t window[WINDOW];
    for (int64_t middle = 0; middle < length + (1 << 30); middle += 1 << 30) {
        int64_t start = middle > 0 ? middle - WINDOW / 2 : 0;
        start = start < length - WINDOW ? start : length - WINDOW;
        ASSERT_OK(pwj_device_copy(on->context, on->device, window, memory + start, WINDOW, NULL));
        for (int64_t i = start; i < start + WINDOW; i++)
            if (window[i - start] != i % divisor)
                cr_assert_fail("element %lld of %lld", (long long)i, (long long)length);
    }
}

TestOnCuda(wide, lengths_around_2_to_the_31_and_32_are_right_to_the_end) {
    static const int64_t lengths[] = {INT32_MAX, (1LL << 32) - 127, (1LL << 32) + 129};
    pwj_view view = {.dtype = PWJ_UINT8, .device = on->device};
    if (pwj_device_allocate(on->context, on->device, (1ULL << 32) + 129, &view.data) != PWJ_OK)
        cr_skip_test("%s", pwj_error_message());
    for (size_t i = 0; i < TEST_COUNT(lengths); i++) {
        view.rank = 1;
        view.shape = &lengths[i];
        run_in_place(on, "x * 0 + uint8(index(0) % 251)", view);
        expect_remainders(on, view.data, lengths[i], 251);
        view.rank = 2;
        view.shape = DIMS(lengths[i] / 241, 241);
        run_in_place(on, "x * 0 + uint8(index(1))", view);
        expect_remainders(on, view.data, view.shape[0] * 241, 241);
    }
    pwj_device_release(on->context, on->device, view.data);
}
