/* Times single functions on data in the cache, against SLEEF's 1-ULP versions at the vector width
 * that pwjit uses on this CPU. The two take turns, and each one's best time counts.
 *
 *     bench_functions [NAME...] */
#include "tests/support/element.h"
#include "tests/support/random.h"

#include <dlfcn.h>
#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { ELEMENTS = 8192, CALLS_PER_SAMPLE = 8, SAMPLES = 60, MOST_ARGUMENTS = 2 };

typedef struct function {
    const char *name;
    size_t arity;
    double low[MOST_ARGUMENTS], high[MOST_ARGUMENTS];
} function;

static const function functions[] = {
    {"exp", 1, {-10}, {10}},        {"log", 1, {0.01}, {100}},      {"sin", 1, {-10}, {10}},
    {"cos", 1, {-10}, {10}},        {"tanh", 1, {-4}, {4}},         {"erf", 1, {-3}, {3}},
    {"pow", 2, {0.1, -8}, {10, 8}}, {"atan2", 2, {-2, -2}, {2, 2}},
};

/* Offset from one another, so that no store seems to alias a later load. */
typedef struct arrays {
    alignas(64) char x[ELEMENTS * sizeof(double) + 1024];
    alignas(64) char y[ELEMENTS * sizeof(double) + 1024];
    alignas(64) char ours[ELEMENTS * sizeof(double) + 1024];
    alignas(64) char theirs[ELEMENTS * sizeof(double) + 1024];
} arrays;

/* ---- SLEEF ----------------------------------------------------------------------------------- */

typedef struct sleef {
    void *library;
    const char *instruction_set; /* as its functions' names end */
    size_t register_bytes;
    void (*apply)(void *routine, arrays *data, size_t bytes);
} sleef;

#if defined(__x86_64__)
/* Vectors of either dtype travel in the same registers, and a unary routine ignores the second. */
#define DEFINE_APPLY(name, feature, width)                                                         \
    __attribute__((target(feature))) static void name(void *routine, arrays *data, size_t bytes) { \
        typedef float vector __attribute__((vector_size(width), may_alias));                       \
        vector (*call)(vector, vector);                                                            \
        memcpy((void *)&call, (const void *)&routine, sizeof call);                                \
        const vector *x = (void *)data->x;                                                         \
        const vector *y = (void *)data->y;                                                         \
        vector *results = (void *)data->theirs;                                                    \
        for (size_t i = 0; i < bytes / sizeof(vector); i++)                                        \
            results[i] = call(x[i], y[i]);                                                         \
    }
DEFINE_APPLY(apply_avx2, "avx2", 32)
DEFINE_APPLY(apply_avx512, "avx512f", 64)
#endif

static bool open_sleef(sleef *peer) {
    *peer = (sleef){0};
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw"))
        *peer = (sleef){NULL, "avx512f", 64, apply_avx512};
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        *peer = (sleef){NULL, "avx2", 32, apply_avx2};
#endif
    peer->library = peer->apply ? dlopen("libsleef.so.3", RTLD_NOW) : NULL;
    if (!peer->library)
        fprintf(stderr, "bench_functions: %s\n", peer->apply ? dlerror() : "needs AVX2 and FMA");
    return peer->library != NULL;
}

static void *find_routine(const sleef *peer, const char *name, pwj_dtype dtype) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "Sleef_%s%c%zu_u10%s", name, dtype == PWJ_FLOAT32 ? 'f' : 'd',
             peer->register_bytes / pwj_dtype_size(dtype), peer->instruction_set);
    return dlsym(peer->library, symbol);
}

/* ---- The race -------------------------------------------------------------------------------- */

typedef struct race {
    pwj_context *context;
    sleef peer;
    arrays *data;
    double log_ratios;
    int count;
} race;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void fill(arrays *data, const function *f, pwj_dtype dtype) {
    test_random random = {1};
    for (size_t i = 0; i < ELEMENTS; i++) {
        const size_t offset = i * pwj_dtype_size(dtype);
        test_store(dtype, data->x + offset, test_random_uniform(&random, f->low[0], f->high[0]));
        test_store(dtype, data->y + offset, test_random_uniform(&random, f->low[1], f->high[1]));
    }
}

/* Within the sum of the two libraries' bounds. */
static bool results_agree(const arrays *data, pwj_dtype dtype) {
    for (size_t i = 0; i < ELEMENTS; i++) {
        const double ours = test_load(dtype, data->ours + i * pwj_dtype_size(dtype));
        const double theirs = test_load(dtype, data->theirs + i * pwj_dtype_size(dtype));
        if (!(fabs(ours - theirs) <= 5 * test_epsilon(dtype) * fabs(theirs)))
            return false;
    }
    return true;
}

/* Sets the best seconds an element: ours, then SLEEF's. */
static pwj_status time_both(race *r, pwj_kernel *kernel, void *routine, pwj_dtype dtype,
                            double best[2]) {
    const int64_t length = ELEMENTS;
    const pwj_view inputs[] = {{.data = r->data->x, .dtype = dtype, .rank = 1, .shape = &length},
                               {.data = r->data->y, .dtype = dtype, .rank = 1, .shape = &length}};
    const pwj_view output = {.data = r->data->ours, .dtype = dtype, .rank = 1, .shape = &length};
    pwj_status status = PWJ_OK;
    best[0] = best[1] = INFINITY;
    for (int sample = 0; sample < SAMPLES && status == PWJ_OK; sample++) {
        const double start = now();
        for (int i = 0; i < CALLS_PER_SAMPLE && status == PWJ_OK; i++)
            status =
                pwj_kernel_run(kernel, inputs, pwj_kernel_input_count(kernel), &output, 1, NULL);
        const double middle = now();
        for (int i = 0; i < CALLS_PER_SAMPLE; i++)
            r->peer.apply(routine, r->data, ELEMENTS * pwj_dtype_size(dtype));
        best[1] = fmin(best[1], (now() - middle) / (CALLS_PER_SAMPLE * ELEMENTS));
        best[0] = fmin(best[0], (middle - start) / (CALLS_PER_SAMPLE * ELEMENTS));
    }
    return status;
}

/* Prints a row, or returns why it cannot. */
static const char *compare(race *r, const function *f, pwj_dtype dtype) {
    void *routine = find_routine(&r->peer, f->name, dtype);
    if (!routine)
        return dlerror();
    char text[64];
    snprintf(text, sizeof text, "%s(%s)", f->name, f->arity == 1 ? "x" : "x, y");
    fill(r->data, f, dtype);

    pwj_kernel *kernel = NULL;
    double best[2] = {0};
    pwj_status status = pwj_kernel_create(r->context, text, strlen(text), NULL, &kernel);
    if (status == PWJ_OK)
        status = time_both(r, kernel, routine, dtype, best);
    pwj_kernel_destroy(kernel);
    if (status != PWJ_OK)
        return pwj_error_message();
    if (!results_agree(r->data, dtype))
        return "the results differ from SLEEF's";

    printf("%-8s %-8s %8.3f %8.3f %8.2f\n", f->name, pwj_dtype_name(dtype), 1e9 * best[0],
           1e9 * best[1], best[1] / best[0]);
    r->log_ratios += log(best[1] / best[0]);
    r->count++;
    return NULL;
}

static bool is_chosen(const char *name, char **names, int name_count) {
    for (int i = 0; i < name_count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return name_count == 0;
}

static const char *compare_all(race *r, char **names, int name_count) {
    const char *problem = NULL;
    printf("Nanoseconds an element, on one thread, against SLEEF's %s routines\n",
           r->peer.instruction_set);
    printf("%-8s %-8s %8s %8s %8s\n", "function", "dtype", "pwjit", "SLEEF", "speed-up");
    for (const function *f = functions; f < functions + TEST_COUNT(functions); f++)
        for (pwj_dtype dtype = PWJ_FLOAT32; dtype <= PWJ_FLOAT64 && !problem; dtype++)
            if (is_chosen(f->name, names, name_count))
                problem = compare(r, f, dtype);
    if (!problem && r->count == 0)
        problem = "it times exp, log, sin, cos, tanh, erf, pow and atan2";
    if (!problem)
        printf("%-35s %8.2f\n", "geometric mean", exp(r->log_ratios / r->count));
    return problem;
}

int main(int argument_count, char **arguments) {
    static arrays data;
    race r = {.data = &data};
    if (!open_sleef(&r.peer))
        return 1;
    const pwj_context_options options = {.size = sizeof options, .cache_dir = "", .threads = 1};
    const char *problem = pwj_context_create(&options, &r.context) == PWJ_OK
                              ? compare_all(&r, arguments + 1, argument_count - 1)
                              : pwj_error_message();
    if (problem)
        fprintf(stderr, "bench_functions: %s\n", problem);
    pwj_context_destroy(r.context);
    dlclose(r.peer.library);
    return problem != NULL;
}
