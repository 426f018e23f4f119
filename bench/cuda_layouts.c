/* Awkward layouts on a GPU, each timed against a copy of as many bytes as its operands span. The
 * arithmetic is slight, so this measures the plans; tests/backends checks their results. */
#include <pwjit/pwjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RANK = 3, MOST_OPERANDS = 6, REPEATS = 20, SAMPLES = 5, FILL_BYTES = 1 << 20 };

typedef struct operand {
    pwj_dtype dtype;
    int64_t strides[RANK]; /* in elements, as is the offset */
    int64_t offset;
    bool shares; /* the buffer of the operand before */
} operand;

typedef struct layout {
    const char *name;
    const char *text;
    int64_t shape[RANK];
    size_t output_count;
    operand operands[MOST_OPERANDS]; /* outputs first */
} layout;

#define M (1LL << 20)
#define F16 PWJ_FLOAT16
#define F32 PWJ_FLOAT32
#define U8 PWJ_UINT8
#define AT(type, ...)                               \
    {                                               \
        .dtype = (type), .strides = { __VA_ARGS__ } \
    }
#define FROM(first, type, ...) {.dtype = (type), .strides = {__VA_ARGS__}, .offset = (first)}
#define BESIDE(first, type, ...) \
    {.dtype = (type), .strides = {__VA_ARGS__}, .offset = (first), .shares = true}

/* clang-format off */
static const layout layouts[] = {
    {"uint8 dense", "a + b", {1, 1, 400 * M + 3}, 1, {AT(U8, 0, 0, 1), AT(U8, 0, 0, 1), AT(U8, 0, 0, 1)}},
    {"float32 to bool", "a > 0", {1, 1, 200 * M}, 1, {AT(PWJ_BOOL, 0, 0, 1), AT(F32, 0, 0, 1)}},
    {"uint8 to float64", "a", {1, 1, 100 * M}, 1, {AT(PWJ_FLOAT64, 0, 0, 1), AT(U8, 0, 0, 1)}},
    {"float16 x[1:] - y", "a - b", {1, 1, 200 * M}, 1, {AT(F16, 0, 0, 1), FROM(1, F16, 0, 0, 1), AT(F16, 0, 0, 1)}},
    {"uint8 x[1:] - y[2:]", "a - b", {1, 1, 400 * M}, 1, {AT(U8, 0, 0, 1), FROM(1, U8, 0, 0, 1), FROM(2, U8, 0, 0, 1)}},
    {"float16 all offset", "-a", {1, 1, 200 * M}, 1, {FROM(3, F16, 0, 0, 1), FROM(3, F16, 0, 0, 1)}},
    {"float16 reversed", "-a", {1, 1, 200 * M}, 1, {AT(F16, 0, 0, 1), FROM(200 * M - 1, F16, 0, 0, -1)}},
    {"float16 x[::2]", "-a", {1, 1, 200 * M}, 1, {AT(F16, 0, 0, 1), AT(F16, 0, 0, 2)}},
    {"float16 rope in pairs", "def f(a, b): return a - b, a + b", {1, 1, 100 * M}, 2, {AT(F16, 0, 0, 2), BESIDE(1, F16, 0, 0, 2), AT(F16, 0, 0, 2), BESIDE(1, F16, 0, 0, 2)}},
    {"float16 odd rows + bias", "a + b", {1, 4000, 50257}, 1, {AT(F16, 0, 50257, 1), AT(F16, 0, 50257, 1), AT(F16, 0, 0, 1)}},
    {"float16 7x7 + channel", "a + b", {8000, 512, 49}, 1, {AT(F16, 25088, 49, 1), AT(F16, 25088, 49, 1), AT(F16, 0, 1, 0)}},
    {"float16 padded odd rows", "-a", {1, 200000, 1001}, 1, {AT(F16, 0, 1003, 1), AT(F16, 0, 1005, 1)}},
    {"float32 outer product", "a * b", {1, 16384, 16384}, 1, {AT(F32, 0, 16384, 1), AT(F32, 0, 1, 0), AT(F32, 0, 0, 1)}},
    {"float16 transpose", "a", {1, 16384, 16384}, 1, {AT(F16, 0, 16384, 1), AT(F16, 0, 1, 16384)}},
    {"uint8 transpose", "a", {1, 16384, 16384}, 1, {AT(U8, 0, 16384, 1), AT(U8, 0, 1, 16384)}},
    {"float32 odd transpose", "a + b", {1, 10001, 9999}, 1, {AT(F32, 0, 9999, 1), AT(F32, 0, 9999, 1), AT(F32, 0, 1, 10001)}},
    {"float16 odd transpose", "a", {1, 15001, 14999}, 1, {AT(F16, 0, 14999, 1), AT(F16, 0, 1, 15001)}},
    {"float16 16 channels out", "a", {1000, 16, 12544}, 1, {AT(F16, 200704, 12544, 1), AT(F16, 200704, 1, 16)}},
    {"float16 24 channels in", "a", {700, 12544, 24}, 1, {AT(F16, 301056, 24, 1), AT(F16, 301056, 1, 12544)}},
    {"float32 RGB planes in", "a", {800, 50176, 3}, 1, {AT(F32, 150528, 3, 1), AT(F32, 150528, 1, 50176)}},
    {"uint8 RGB planes in", "a", {3200, 50176, 3}, 1, {AT(U8, 150528, 3, 1), AT(U8, 150528, 1, 50176)}},
    {"uint8 21 planes in", "a", {450, 50176, 21}, 1, {AT(U8, 1053696, 21, 1), AT(U8, 1053696, 1, 50176)}},
    {"float32 xyz into xyzw", "a", {1, 40 * M, 3}, 1, {AT(F32, 0, 4, 1), AT(F32, 0, 3, 1)}},
    {"uint8 RGB to float16", "float16(a * b)", {1, 100 * M, 3}, 1, {AT(F16, 0, 3, 1), AT(U8, 0, 3, 1), AT(F32, 0, 0, 1)}},
    {"float32 xyz * weights", "a * b", {1, 40 * M, 3}, 1, {AT(F32, 0, 3, 1), AT(F32, 0, 3, 1), AT(F32, 0, 0, 1)}},
    {"uint8 RGBA to RGB", "a", {1, 128 * M, 3}, 1, {AT(U8, 0, 3, 1), AT(U8, 0, 4, 1)}},
};
/* clang-format on */

static pwj_context *context;
static pwj_device device;

static void check(pwj_status status) {
    if (status == PWJ_OK)
        return;
    fprintf(stderr, "bench_cuda_layouts: %s\n", pwj_error_message());
    exit(1);
}

static double seconds(void) {
    struct timespec time;
    check(pwj_device_synchronize(context, device, NULL));
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Bytes that vary, and are moderate numbers in every dtype. */
static char *allocate_filled(size_t bytes) {
    static unsigned char fill[FILL_BYTES];
    for (size_t i = 0; i < FILL_BYTES; i++)
        fill[i] = (unsigned char)(0x38 + (i * 2654435761U >> 16) % 12);
    void *memory = NULL;
    check(pwj_device_allocate(context, device, bytes, &memory));
    check(pwj_device_copy(context, device, memory, fill, FILL_BYTES, NULL));
    for (size_t done = FILL_BYTES; done < bytes; done *= 2)
        check(pwj_device_copy(context, device, (char *)memory + done, memory,
                              done < bytes - done ? done : bytes - done, NULL));
    return memory;
}

typedef struct call {
    pwj_view views[MOST_OPERANDS];
    int64_t strides[MOST_OPERANDS][RANK];
    size_t count;
    size_t bytes;
} call;

/* Gives each operand room in `memory`. */
static void place(const layout *l, char *memory, call *c) {
    char *buffer = memory;
    for (const operand *o = l->operands; o->dtype; o++, c->count++) {
        const int64_t size = (int64_t)pwj_dtype_size(o->dtype);
        int64_t last = o->offset;
        for (int d = 0; d < RANK; d++) {
            c->strides[c->count][d] = o->strides[d] * size;
            last += o->strides[d] > 0 ? o->strides[d] * (l->shape[d] - 1) : 0;
        }
        if (!o->shares) {
            buffer = memory + c->bytes;
            c->bytes += (size_t)((last + 2) * size + 511) / 512 * 512;
        }
        c->views[c->count] = (pwj_view){buffer + o->offset * size, o->dtype,        RANK, l->shape,
                                        c->strides[c->count],      .device = device};
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void report(const layout *l, char *memory) {
    call c = {0};
    place(l, memory, &c);
    pwj_kernel *kernel = NULL;
    pwj_call *prepared = NULL;
    void *data[MOST_OPERANDS];
    const size_t input_count = c.count - l->output_count;
    for (size_t i = 0; i < c.count; i++)
        data[i] = c.views[(i + l->output_count) % c.count].data;
    check(pwj_kernel_create(context, l->text, strlen(l->text), NULL, &kernel));
    check(pwj_call_prepare(kernel, c.views + l->output_count, input_count, c.views, l->output_count,
                           NULL, &prepared));
    double ratios[SAMPLES];
    for (int sample = 0; sample < SAMPLES; sample++) {
        const double start = seconds();
        for (int i = 0; i < REPEATS; i++)
            check(pwj_call_launch(prepared, data, NULL));
        const double middle = seconds();
        for (int i = 0; i < REPEATS; i++)
            check(
                pwj_device_copy(context, device, memory, memory + c.bytes / 2, c.bytes / 2, NULL));
        ratios[sample] = (middle - start) / (seconds() - middle);
    }
    qsort(ratios, SAMPLES, sizeof *ratios, ascending);
    printf("%-26s %5.2f\n", l->name, ratios[SAMPLES / 2]);
    pwj_call_destroy(prepared);
    pwj_kernel_destroy(kernel);
}

int main(void) {
    check(pwj_context_create(&(pwj_context_options){sizeof(pwj_context_options), .cache_dir = ""},
                             &context));
    check(pwj_device_find(context, "cuda:0", &device));
    char *memory = allocate_filled((size_t)3 << 29);
    printf("%-26s %s\n", "layout", "time/floor");
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        report(&layouts[i], memory);
    pwj_device_release(context, device, memory);
    pwj_context_destroy(context);
    return 0;
}
