/* What a small call on a GPU costs the host, beside a bare cuLaunchKernel of an empty kernel with
 * as many pointers. Only the queueing is timed, in batches too short to fill the driver's queue. */
#include <dlfcn.h>
#include <pwjit/pwjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 200, SAMPLES = 301, OPERANDS = 3 };
typedef enum contender { BARE, PREPARED, UNPREPARED, CONTENDER_COUNT } contender;

static const char empty_kernel[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry empty(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }\n";

typedef struct bench {
    pwj_context *context;
    pwj_device device;
    pwj_view views[OPERANDS];
    void *data[OPERANDS];
    pwj_kernel *kernel;
    pwj_call *call;
    pwj_call_options options;
    void *function;
    int (*launch)(void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                  unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned local_bytes,
                  void *stream, void **parameters, void **extra);
} bench;

static void require(bool holds, const char *problem) {
    if (holds)
        return;
    fprintf(stderr, "bench_cuda_launch: %s\n", problem);
    exit(1);
}

static void check(pwj_status status) {
    if (status != PWJ_OK)
        require(false, pwj_error_message());
}

static void find(void *driver, const char *name, void *function) {
    void *symbol = dlsym(driver, name);
    require(symbol, name);
    memcpy(function, &symbol, sizeof symbol);
}

/* Makes the primary context current, as a host library has it, and a stream of its own. */
static void open_driver(bench *b) {
    int (*retain)(void **context, int device);
    int (*set_current)(void *context);
    int (*create_stream)(void **stream, unsigned flags);
    int (*load)(void **module, const void *image);
    int (*get_function)(void **function, void *module, const char *name);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver, "no driver");
    find(driver, "cuDevicePrimaryCtxRetain", &retain);
    find(driver, "cuCtxSetCurrent", &set_current);
    find(driver, "cuStreamCreate", &create_stream);
    find(driver, "cuModuleLoadData", &load);
    find(driver, "cuModuleGetFunction", &get_function);
    find(driver, "cuLaunchKernel", &b->launch);
    void *context = NULL;
    void *module = NULL;
    require(!retain(&context, 0) && !set_current(context) &&
                !create_stream(&b->options.stream, 0) && !load(&module, empty_kernel) &&
                !get_function(&b->function, module, "empty"),
            "the driver failed");
}

static void open_pwjit(bench *b) {
    static const int64_t length = 16;
    check(pwj_context_create(&(pwj_context_options){sizeof(pwj_context_options), .cache_dir = ""},
                             &b->context));
    check(pwj_device_find(b->context, "cuda:0", &b->device));
    for (int i = 0; i < OPERANDS; i++) {
        check(pwj_device_allocate(b->context, b->device, length * sizeof(float), &b->data[i]));
        b->views[i] = (pwj_view){b->data[i], PWJ_FLOAT32, 1, &length, .device = b->device};
    }
    check(pwj_kernel_create(b->context, "a + b", 5, NULL, &b->kernel));
    check(pwj_call_prepare(b->kernel, b->views, 2, &b->views[2], 1, NULL, &b->call));
}

static void launch(bench *b, contender who) {
    void *parameters[] = {&b->data[0], &b->data[1], &b->data[2]};
    if (who == BARE)
        require(!b->launch(b->function, 1, 1, 1, 128, 1, 1, 0, b->options.stream, parameters, NULL),
                "the bare launch failed");
    else if (who == PREPARED)
        check(pwj_call_launch(b->call, b->data, b->options.stream));
    else
        check(pwj_kernel_run(b->kernel, b->views, 2, &b->views[2], 1, &b->options));
}

static double microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    static const char *const names[] = {"cuLaunchKernel", "pwj_call_launch", "pwj_kernel_run"};
    static double times[CONTENDER_COUNT][SAMPLES];
    bench b = {.options.size = sizeof b.options};
    open_pwjit(&b);
    open_driver(&b);
    for (int sample = 0; sample < SAMPLES; sample++)
        for (contender who = BARE; who < CONTENDER_COUNT; who++) {
            const double start = microseconds();
            for (int i = 0; i < BATCH; i++)
                launch(&b, who);
            times[who][sample] = (microseconds() - start) / BATCH;
            check(pwj_device_synchronize(b.context, b.device, b.options.stream));
        }
    for (contender who = BARE; who < CONTENDER_COUNT; who++) {
        qsort(times[who], SAMPLES, sizeof(double), ascending);
        printf("%-16s %6.2f us\n", names[who], times[who][SAMPLES / 2]);
    }
    pwj_call_destroy(b.call);
    pwj_kernel_destroy(b.kernel);
    for (int i = 0; i < OPERANDS; i++)
        pwj_device_release(b.context, b.device, b.data[i]);
    pwj_context_destroy(b.context);
    return 0;
}
