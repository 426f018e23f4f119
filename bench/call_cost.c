/* The cost of one call from C: `a + b` on 64 float32 elements, prepared and not, and on a GPU
 * beside a bare launch of the same work through the driver. Prints one "name: nanoseconds" a line,
 * which call_cost.py sets beside Python's figures. */
#include <pwjit/pwjit.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A round is short enough that a GPU's queue of launches never fills. */
enum { ELEMENTS = 64, CALLS_A_ROUND = 500, ROUNDS = 201, OPERANDS = 3 };

typedef struct bench {
    pwj_context *context;
    pwj_kernel *kernel;
    pwj_device device;
    void *data[OPERANDS];
    pwj_view views[OPERANDS];
    pwj_call *call;
    void *bare_function;
    int (*launch_kernel)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned shared_bytes, void *stream, void **parameters, void **extra);
} bench;

static void require(bool holds, const char *message) {
    if (holds)
        return;
    (void)fprintf(stderr, "call_cost: %s\n", message);
    exit(1);
}

static void check(pwj_status status) {
    if (status != PWJ_OK)
        require(false, pwj_error_message());
}

static void call_prepared(bench *b) {
    check(pwj_call_launch(b->call, b->data, NULL));
}

static void call_unprepared(bench *b) {
    check(pwj_kernel_run(b->kernel, b->views, 2, &b->views[2], 1, NULL));
}

static void call_bare(bench *b) {
    void *parameters[] = {(void *)&b->data[0], (void *)&b->data[1], (void *)&b->data[2]};
    const int failure =
        b->launch_kernel(b->bare_function, 1, 1, 1, ELEMENTS, 1, 1, 0, NULL, parameters, NULL);
    require(!failure, "the bare launch failed");
}

static const char bare_ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry sum(.param .u64 a, .param .u64 b, .param .u64 y) {\n"
    "  .reg .u32 t; .reg .u64 offset, p; .reg .f32 u, v;\n"
    "  mov.u32 t, %tid.x; mul.wide.u32 offset, t, 4;\n"
    "  ld.param.u64 p, [a]; add.u64 p, p, offset; ld.global.f32 u, [p];\n"
    "  ld.param.u64 p, [b]; add.u64 p, p, offset; ld.global.f32 v, [p];\n"
    "  add.f32 u, u, v;\n"
    "  ld.param.u64 p, [y]; add.u64 p, p, offset; st.global.f32 [p], u;\n"
    "  ret;\n}\n";

static void find(void *driver, const char *name, void *function) {
    void *address = dlsym(driver, name);
    require(address, name);
    memcpy(function, (const void *)&address, sizeof address);
}

static void load_bare_kernel(bench *b) {
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*load_module)(void **module, const void *image);
    int (*get_function)(void **function, void *module, const char *name);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver, "cannot open the CUDA driver");
    find(driver, "cuDevicePrimaryCtxRetain", (void *)&retain_context);
    find(driver, "cuCtxSetCurrent", (void *)&set_context);
    find(driver, "cuModuleLoadData", (void *)&load_module);
    find(driver, "cuModuleGetFunction", (void *)&get_function);
    find(driver, "cuLaunchKernel", (void *)&b->launch_kernel);
    void *context, *module;
    require(!retain_context(&context, b->device.index) && !set_context(context) &&
                !load_module(&module, bare_ptx) && !get_function(&b->bare_function, module, "sum"),
            "cannot load the bare kernel");
}

static void copy(bench *b, void *destination, const void *source) {
    check(pwj_device_copy(b->context, b->device, destination, source, ELEMENTS * sizeof(float),
                          NULL));
}

static void check_result(bench *b, void (*call)(bench *)) {
    float values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = (float)i;
    for (int i = 0; i < OPERANDS; i++)
        copy(b, b->data[i], values);
    call(b);
    copy(b, values, b->data[2]);
    for (int i = 0; i < ELEMENTS; i++)
        require(values[i] == (float)(2 * i), "a result is wrong");
}

static double time_round(bench *b, void (*call)(bench *)) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < CALLS_A_ROUND; i++)
        call(b);
    clock_gettime(CLOCK_MONOTONIC, &end);
    check(pwj_device_synchronize(b->context, b->device, NULL));
    return (1e9 * (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec)) /
           CALLS_A_ROUND;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The contenders take turns, so that a change in the machine's speed falls on all alike. */
static void race(bench *b, const char *device) {
    static const struct {
        const char *name;
        void (*call)(bench *);
    } contenders[] = {
        {"prepared", call_prepared}, {"unprepared", call_unprepared}, {"bare", call_bare}};
    const size_t count = b->bare_function ? 3 : 2;
    double times[3][ROUNDS];
    for (size_t c = 0; c < count; c++)
        check_result(b, contenders[c].call);
    for (int round = 0; round < ROUNDS; round++)
        for (size_t c = 0; c < count; c++)
            times[c][round] = time_round(b, contenders[c].call);
    for (size_t c = 0; c < count; c++) {
        qsort(times[c], ROUNDS, sizeof(double), compare);
        printf("%s %s: %.1f\n", device, contenders[c].name, times[c][ROUNDS / 2]);
    }
}

static void measure(pwj_context *context, pwj_kernel *kernel, const char *device) {
    static const int64_t shape[] = {ELEMENTS};
    bench b = {.context = context, .kernel = kernel};
    if (pwj_device_find(context, device, &b.device) != PWJ_OK)
        return;
    for (int i = 0; i < OPERANDS; i++) {
        check(pwj_device_allocate(context, b.device, ELEMENTS * sizeof(float), &b.data[i]));
        b.views[i] = (pwj_view){
            .data = b.data[i], .dtype = PWJ_FLOAT32, .rank = 1, .shape = shape, .device = b.device};
    }
    check(pwj_call_prepare(kernel, b.views, 2, &b.views[2], 1, NULL, &b.call));
    if (b.device.kind == PWJ_DEVICE_CUDA)
        load_bare_kernel(&b);
    race(&b, device);
    pwj_call_destroy(b.call);
    for (int i = 0; i < OPERANDS; i++)
        pwj_device_release(context, b.device, b.data[i]);
}

int main(void) {
    static const char text[] = "a + b";
    const pwj_context_options options = {.size = sizeof options, .cache_dir = ""};
    pwj_context *context;
    pwj_kernel *kernel;
    check(pwj_context_create(&options, &context));
    check(pwj_kernel_create(context, text, strlen(text), NULL, &kernel));
    measure(context, kernel, "cpu");
    measure(context, kernel, "cuda");
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return 0;
}
