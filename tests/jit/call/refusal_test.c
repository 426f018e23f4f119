/* Each bad call is made both directly and as a prepared call, and must write nothing. */
#include "tests/jit/fixture.h"

#include <stdlib.h>

static float in[6] = {1, 2, 3, 4, 5, 6};
static float out[6];
static const int64_t shape[] = {2, 3};

typedef struct call {
    pwj_view a, b, y;
    pwj_call_options options;
} call;

static void expect_refused(const test_runner *on, const char *text, const call *c,
                           pwj_status status, const char *fragment, int line) {
    pwj_kernel *kernel = make_kernel(on, text);
    pwj_call *prepared;
    expect_failure(pwj_kernel_run(kernel, VIEWS(c->a, c->b), &c->y, 1, &c->options), status,
                   fragment, line);
    pwj_status outcome =
        pwj_call_prepare(kernel, VIEWS(c->a, c->b), &c->y, 1, &c->options, &prepared);
    if (outcome == PWJ_OK)
        outcome = pwj_call_launch(prepared, (void *[]){c->a.data, c->b.data, c->y.data}, NULL);
    expect_failure(outcome, status, fragment, line);
    for (size_t i = 0; i < TEST_COUNT(out); i++)
        cr_assert_eq(out[i], 0, "line %d", line);
    pwj_call_destroy(prepared);
    pwj_kernel_destroy(kernel);
}

static const call good = {{in, PWJ_FLOAT32, 2, shape, NULL, {0}, 0},
                          {in, PWJ_FLOAT32, 2, shape, NULL, {0}, 0},
                          {out, PWJ_FLOAT32, 2, shape, NULL, {0}, 0},
                          {.size = sizeof good.options}};

/* The last arguments spoil the good call `c`. */
#define REFUSED_IN(text, status, fragment, ...)                               \
    do {                                                                      \
        call c = good;                                                        \
        (void)(__VA_ARGS__);                                                  \
        expect_refused(on, text, &c, PWJ_ERROR_##status, fragment, __LINE__); \
    } while (0)
#define REFUSED(...) REFUSED_IN("a + b", __VA_ARGS__)

TestOnCpu(refusal, of_a_views_fields) {
    REFUSED(ARGUMENT, "input 'b' has no valid dtype (22)", c.b.dtype = 22);
    REFUSED(ARGUMENT, "output 0 has no valid dtype (0)", c.y.dtype = PWJ_NO_DTYPE);
    REFUSED(ARGUMENT, "input 'a' is not given, and has no default", c.a.dtype = PWJ_NO_DTYPE);
    REFUSED(ARGUMENT, "input 'a' has -1 dimensions", c.a.rank = -1);
    REFUSED(LIMIT, "output 0 has 65 dimensions; a view has 0 to 64", c.y.rank = 65);
    REFUSED(ARGUMENT, "input 'b' has dimensions, but its shape is NULL", c.b.shape = NULL);
    REFUSED(ARGUMENT, "input 'a' has unknown flags 0x80", c.a.flags = 0x81);
    REFUSED(TYPE, "input 'a' is bool, which cannot be negated", c.a.dtype = PWJ_BOOL,
            c.a.flags = PWJ_VIEW_NEGATE);
    REFUSED(ARGUMENT, "input 'b' is weak, so it must be 0-d", c.b.flags = PWJ_VIEW_WEAK);
    REFUSED(TYPE, "input 'b' is a weak float32", c.b.flags = PWJ_VIEW_WEAK, c.b.rank = 0);
    REFUSED(ARGUMENT, "output 0 is weak", c.y.flags = PWJ_VIEW_WEAK);
}

TestOnCpu(refusal, of_addresses) {
    REFUSED(ARGUMENT, "input 'b' has NULL data", c.b.data = NULL);
    REFUSED(ARGUMENT, "input 'b' has NULL data", c.b.data = NULL, c.b.rank = 0);
    REFUSED(ARGUMENT, "output 0 has NULL data", c.y.data = NULL);
    REFUSED(SHAPE, "input 'a' reaches past an end of the address space",
            c.a.strides = DIMS(-(INT64_C(1) << 60), 4));
    REFUSED(SHAPE, "input 'a' reaches past an end", c.a.data = (void *)(UINTPTR_MAX - 7));
}

TestOnCpu(refusal, of_shapes) {
    const int64_t huge = INT64_C(1) << 32;
    REFUSED(SHAPE, "input 'a' has shape (2, -3), with a negative extent", c.a.shape = DIMS(2, -3));
    REFUSED(SHAPE, "input 'b' has shape (0, -1), with a negative", c.b.shape = DIMS(0, -1));
    REFUSED(SHAPE, "more elements than can be addressed", c.a.shape = DIMS(huge, huge));
    REFUSED(SHAPE, "input 'b' broadcasts to a result that has shape (4294967296, 4294967296)",
            c.a.shape = DIMS(huge, 1), c.b.shape = DIMS(1, huge));
    REFUSED(SHAPE, "input 'a' spans more bytes than can", c.a.strides = DIMS(4, INT64_MAX));
    REFUSED(SHAPE, "output 0 spans more bytes than can", c.y.strides = DIMS(INT64_MIN, 4));
    REFUSED(SHAPE,
            "input 'b' has shape (2,), which does not broadcast with shape (2, 3) of input 'a'",
            c.b.rank = 1);
    REFUSED(SHAPE, "output 0 has shape (1, 3), to which the inputs' (2, 3) does not broadcast",
            c.y.shape = DIMS(1, 3));
    REFUSED(SHAPE, "output 0 has shape (), to which", c.y.rank = 0);
    REFUSED_IN("a + b + index(2)", SHAPE, "need 3 dimensions, but the call has shape (2, 3)", 0);
}

TestOnCpu(refusal, of_devices) {
    const pwj_device gpu = {PWJ_DEVICE_CUDA, 200};
    REFUSED(DEVICE, "input 'a' is on no known device (kind 77", c.a.device.kind = 77);
    REFUSED(DEVICE, "input 'a' is on no known device (kind 0, index 1)", c.a.device.index = 1);
    REFUSED(DEVICE, "input 'b' is on cuda:200, but input 'a' is on cpu", c.b.device = gpu);
    REFUSED(DEVICE, "output 0 is on cuda:200, but input 'a' is on cpu", c.y.device = gpu);
    REFUSED(DEVICE, "cannot use cuda:200: ", c.a.device = c.b.device = c.y.device = gpu);
    REFUSED(SHAPE,
            "input 'b' is not aligned: on a GPU, each stride must be a multiple of the "
            "element size, 4",
            c.a.device = c.b.device = c.y.device = gpu, c.b.strides = DIMS(6, 2));
    REFUSED(SHAPE, "output 0 is not aligned: on a GPU, its address",
            c.a.device = c.b.device = c.y.device = gpu, c.y.data = (char *)out + 2);
    on->options.backend = "interpreter";
    REFUSED(DEVICE, "the interpreter runs on the CPU alone, and the operands are on cuda:200",
            c.a.device = c.b.device = c.y.device = gpu);

    pwj_device found;
    static const char *const names[] = {"", "gpu", "cpu:1", "cuda:", "cuda:-1", "cuda:0x", "cudas"};
    for (size_t i = 0; i < TEST_COUNT(names); i++)
        EXPECT_FAILURE(pwj_device_find(on->context, names[i], &found), PWJ_ERROR_DEVICE,
                       "a device is cpu, cuda:N, hip:N");
    EXPECT_FAILURE(pwj_device_find(on->context, "cuda:200", &found), PWJ_ERROR_DEVICE,
                   "cannot use cuda:200");
    EXPECT_FAILURE(pwj_device_synchronize(on->context, (pwj_device){9, 0}, NULL), PWJ_ERROR_DEVICE,
                   "no device of kind 9");
}

TestOnCpu(refusal, of_call_options) {
    REFUSED(ARGUMENT, "pwj_call_options.size is 0", c.options.size = 0);
    REFUSED(ARGUMENT, "casting is 4", c.options.casting = 4);
    REFUSED(TYPE, "output 0 is int32, and casting 'same_kind' does not allow a result of float32",
            c.y.dtype = PWJ_INT32);
    REFUSED(TYPE, "casting 'safe'", c.y.dtype = PWJ_FLOAT16, c.options.casting = PWJ_CASTING_SAFE);
    REFUSED(TYPE, "casting 'no'", c.a.dtype = c.b.dtype = PWJ_FLOAT16,
            c.options.casting = PWJ_CASTING_NO);
    REFUSED(ARGUMENT, "both global_shape and origin", c.options.origin = shape);
    REFUSED(SHAPE, "a shard of shape (2, 3) at origin (0, 1) is not inside the global shape (2, 3)",
            c.options.global_shape = shape, c.options.origin = DIMS(0, 1));
    REFUSED(SHAPE, "is not inside", c.options.global_shape = shape, c.options.origin = DIMS(-1, 0));
    REFUSED(SHAPE, "the global tensor has shape", c.options.global_shape = DIMS(INT64_MAX, 3),
            c.options.origin = DIMS(0, 0));
}

TestOnCpu(refusal, of_a_scalar_out_of_range) {
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    REFUSED(RANGE, "int8", c.a.dtype = c.y.dtype = PWJ_INT8, c.b = test_operand("1000"));
    cr_expect_eq(stats_of(on).launches, 0);
}

TestOnCpu(refusal, of_outputs_without_a_size) {
    pwj_kernel *kernel = make_kernel(on, "a");
    pwj_outputs outputs = {0};
    EXPECT_FAILURE(pwj_kernel_infer(kernel, VIEWS(good.a), &outputs), PWJ_ERROR_ARGUMENT,
                   "pwj_outputs.size is 0; set it to sizeof(pwj_outputs)");
    pwj_kernel_destroy(kernel);
}

TestOnCpu(refusal, of_operand_counts_and_null_pointers) {
    pwj_kernel *kernel = make_kernel(on, "def f(a, b):\n    return a + b, a - b");
    const pwj_view a = good.a;
    const pwj_view y = good.y;
    const pwj_status bad = PWJ_ERROR_ARGUMENT;
    pwj_outputs outputs = {.size = sizeof outputs};
    pwj_kernel *other;
    EXPECT_FAILURE(pwj_kernel_infer(kernel, VIEWS(a), &outputs), bad, "input 'b' is not given");
    EXPECT_FAILURE(pwj_kernel_infer(kernel, VIEWS(a, a, a), &outputs), bad, "2 inputs, but got 3");
    EXPECT_FAILURE(pwj_kernel_run(kernel, VIEWS(a, a), VIEWS(y), NULL), bad,
                   "2 outputs, but got 1");
    EXPECT_FAILURE(
        pwj_kernel_run(kernel, VIEWS(a, a), VIEWS(y, TENSOR(PWJ_FLOAT32, 1, 2, 3)), NULL),
        PWJ_ERROR_SHAPE, "output 1 has shape (1, 2, 3), but output 0 has shape (2, 3)");
    EXPECT_FAILURE(pwj_kernel_run(kernel, NULL, 2, VIEWS(y, y), NULL), bad, "inputs is NULL");
    EXPECT_FAILURE(pwj_kernel_run(kernel, VIEWS(a, a), NULL, 2, NULL), bad, "outputs is NULL");
    EXPECT_FAILURE(pwj_kernel_run(NULL, VIEWS(a), VIEWS(y), NULL), bad, "kernel is NULL");
    EXPECT_FAILURE(pwj_kernel_infer(kernel, VIEWS(a, a), NULL), bad, "outputs is NULL");
    EXPECT_FAILURE(pwj_kernel_create(NULL, "x", 1, NULL, &other), bad, "context is NULL");
    EXPECT_FAILURE(pwj_kernel_create(on->context, NULL, 1, NULL, &other), bad, "text is NULL");
    EXPECT_FAILURE(pwj_call_launch(NULL, NULL, NULL), bad, "pwj_call_launch: call is NULL");
    EXPECT_FAILURE(pwj_context_create(NULL, NULL), bad, "context is NULL");
    EXPECT_FAILURE(pwj_list_devices(on->context, NULL, NULL), bad, "visit is NULL");
    cr_expect_null(other);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(refusal, of_context_and_kernel_options) {
    const pwj_status bad = PWJ_ERROR_ARGUMENT;
    pwj_context *context;
    pwj_kernel *kernel;
    pwj_context_options options = {.size = sizeof options, .threads = -1};
    EXPECT_FAILURE(pwj_context_create(&options, &context), bad, "threads is -1");
    EXPECT_FAILURE(pwj_context_set_threads(on->context, 5000), bad, "from 0 to 4096");
    setenv("PWJIT_CACHE_MAX_BYTES", "1G", 1);
    EXPECT_FAILURE(pwj_context_create(NULL, &context), bad, "PWJIT_CACHE_MAX_BYTES is '1G'");
    setenv("PWJIT_NUM_THREADS", "-2", 1);
    EXPECT_FAILURE(pwj_context_create(NULL, &context), bad, "PWJIT_NUM_THREADS is '-2'");
    cr_expect_null(context);
    on->options.backend = "gcc";
    EXPECT_FAILURE(pwj_kernel_create(on->context, "x", 1, &on->options, &kernel), bad,
                   "there is no backend 'gcc'; choose llvm, gccjit or interpreter");
    setenv("PWJIT_BACKEND", "tcc", 1);
    EXPECT_FAILURE(pwj_kernel_create(on->context, "x", 1, NULL, &kernel), bad,
                   "'tcc', which PWJIT_BACKEND names");
}
