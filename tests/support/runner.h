/* Runs one test body on several backends, always with its operands in host memory.
 *
 *     TestEachBackend(integers, division_rounds_down) {
 *         EXPECT_VALUES(on, "a // b", "int32[7, -7] int32[-2, 2]", "int32[-4, -4]");
 *     }
 *
 * makes three tests, whose names end in _interpreter, _cpu and _cuda. The last is skipped without
 * a GPU, or fails if PWJIT_TEST_REQUIRE_GPU=1. With PWJIT_TEST_OPENCL=1 it runs on PoCL instead. */
#ifndef PWJ_TESTS_SUPPORT_RUNNER_H
#define PWJ_TESTS_SUPPORT_RUNNER_H

#include <criterion/criterion.h>
#include <pwjit/pwjit.h>

typedef enum test_backend {
    TEST_ON_INTERPRETER,
    TEST_ON_CPU,
    TEST_ON_CUDA,
    TEST_ON_OPENCL,
    TEST_ON_GPU, /* one of the two before */
} test_backend;

/* A test may change `options`, `call` and the flags at any time. */
typedef struct test_runner {
    test_backend backend;
    pwj_context *context; /* has no disk cache */
    pwj_device device;
    pwj_kernel_options options;
    pwj_call_options call;
    bool scalars_on_device; /* 0-d inputs that are not weak move to the device as well */
    bool exact_length;      /* EXPECT_VALUES does not repeat its operands to other lengths */
} test_runner;

void test_runner_open(test_runner *on, test_backend backend);
void test_runner_close(test_runner *on);

/* Ends the test as one that needs a GPU and has none. */
void test_skip_without_gpu(const char *reason);

/* Skips the test in a build without that module, or on a system that it cannot work on. */
void test_need_gccjit(void);

/* The backend of the tests that end in _cpu: "llvm", unless PWJIT_TEST_BACKEND names another. */
const char *test_compiler(void);

/* Runs a kernel on host views and waits for it. For a GPU they are copied there and back, keeping
 * their strides, alignment, gaps and aliasing, between margins that must stay untouched. With
 * PWJIT_TEST_MARGINS=0 there are none, so that compute-sanitizer sees a read past the end. */
pwj_status test_launch(test_runner *on, pwj_kernel *kernel, const pwj_view *inputs,
                       size_t input_count, const pwj_view *outputs, size_t output_count);

/* The same for a kernel made from `text` and the runner's options. */
pwj_status test_run(test_runner *on, const char *text, const pwj_view *inputs, size_t input_count,
                    const pwj_view *outputs, size_t output_count);

/* The same into new tensors, which are stored in `outputs`. There must be `output_count`. */
pwj_status test_evaluate(test_runner *on, const char *text, const pwj_view *inputs,
                         size_t input_count, pwj_view *outputs, size_t output_count);

/* An array of views and its length: test_run(on, "a + b", VIEWS(a, b), VIEWS(y)). */
#define VIEWS(...) \
    (const pwj_view[]){__VA_ARGS__}, sizeof((const pwj_view[]){__VA_ARGS__}) / sizeof(pwj_view)

#define ASSERT_OK(call)                                                   \
    do {                                                                  \
        const pwj_status asserted_status = (call);                        \
        cr_assert_eq(asserted_status, PWJ_OK, "%s", pwj_error_message()); \
    } while (0)

void test_run_body(test_backend backend, void (*body)(test_runner *on));

#define TEST_BODY(suite, name) static void suite##_##name##_body(test_runner *on)
#define TEST_VARIANT(suite, name, suffix, backend)     \
    Test(suite, name##_##suffix) {                     \
        test_run_body(backend, suite##_##name##_body); \
    }

/* clang-format off */
#define TestEachBackend(suite, name)                            \
    TEST_BODY(suite, name);                                     \
    TEST_VARIANT(suite, name, interpreter, TEST_ON_INTERPRETER) \
    TEST_VARIANT(suite, name, cpu, TEST_ON_CPU)                 \
    TEST_VARIANT(suite, name, cuda, TEST_ON_GPU)                \
    TEST_BODY(suite, name)

/* Compiled code only. */
#define TestEachDevice(suite, name)                             \
    TEST_BODY(suite, name);                                     \
    TEST_VARIANT(suite, name, cpu, TEST_ON_CPU)                 \
    TEST_VARIANT(suite, name, cuda, TEST_ON_GPU)                \
    TEST_BODY(suite, name)

#define TestOnInterpreter(suite, name)                          \
    TEST_BODY(suite, name);                                     \
    TEST_VARIANT(suite, name, interpreter, TEST_ON_INTERPRETER) \
    TEST_BODY(suite, name)

#define TestOnCpu(suite, name)                                  \
    TEST_BODY(suite, name);                                     \
    TEST_VARIANT(suite, name, cpu, TEST_ON_CPU)                 \
    TEST_BODY(suite, name)

#define TestOnCuda(suite, name)                                 \
    TEST_BODY(suite, name);                                     \
    TEST_VARIANT(suite, name, cuda, TEST_ON_CUDA)               \
    TEST_BODY(suite, name)
/* clang-format on */

#endif
