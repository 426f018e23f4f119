/* Times the workloads against a plain copy of as many bytes. Copies and kernels take turns, so that
 * whatever else the machine is doing slows them alike. docs/performance.md has the method. */
#include "base/options.h"
#include "bench/copy.h"
#include "bench/trial.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FIRST, SECOND, KERNEL_COUNT };
enum { CONTENDER_COUNT = KERNEL_COUNT + COPY_METHOD_COUNT, MOST_SAMPLES = 1000 };

/* Quicker calls are timed in batches that take this long. */
static const double shortest_sample = 4e-3;

typedef struct settings {
    const char *device;
    const char *rival; /* a backend, whose precise kernel takes the place of the fast one */
    int64_t elements, threads, samples;
    pwj_format format;
    bool emits;
    bool chosen[WORKLOAD_COUNT];
} settings;

/* Times are in seconds. */
typedef struct measurement {
    double first_call[KERNEL_COUNT], cached[KERNEL_COUNT], floor;
} measurement;

/* The contenders are the two kernels, then the copies. */
typedef struct race {
    trial trial;
    pwj_kernel *kernels[KERNEL_COUNT];
    copier copier;
} race;

/* ---- Measuring ------------------------------------------------------------------------------- */

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times, int64_t count) {
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

static bool time_batch(race *r, int contender, int64_t count, double *each) {
    const double start = now();
    const bool ran =
        contender < KERNEL_COUNT
            ? trial_run(&r->trial, r->kernels[contender], count)
            : trial_succeeded(
                  &r->trial,
                  copier_run(&r->copier, (copy_method)(contender - KERNEL_COUNT), count));
    *each = (now() - start) / (double)count;
    return ran;
}

static bool choose_batch(race *r, int contender, int64_t *count) {
    double each;
    for (*count = 1; time_batch(r, contender, *count, &each); *count *= 2)
        if (each * (double)*count >= shortest_sample)
            return true;
    return false;
}

static bool time_cached_calls(race *r, int64_t samples, measurement *m) {
    const int contenders = KERNEL_COUNT + copier_method_count(&r->copier);
    int64_t batches[CONTENDER_COUNT];
    double times[CONTENDER_COUNT][MOST_SAMPLES];
    for (int c = 0; c < contenders; c++)
        if (!choose_batch(r, c, &batches[c]))
            return false;
    for (int64_t i = 0; i < samples; i++)
        for (int c = 0; c < contenders; c++)
            if (!time_batch(r, c, batches[c], &times[c][i]))
                return false;
    m->floor = INFINITY;
    for (int c = 0; c < contenders; c++) {
        if (c < KERNEL_COUNT)
            m->cached[c] = median(times[c], samples);
        else
            m->floor = fmin(m->floor, median(times[c], samples));
    }
    return true;
}

/* From the kernel's text to its checked result. */
static bool time_first_call(race *r, const settings *s, int kernel, measurement *m) {
    const pwj_math math = kernel == SECOND && !s->rival ? PWJ_MATH_FAST : PWJ_MATH_PRECISE;
    r->trial.backend = kernel == SECOND ? s->rival : NULL;
    if (!trial_spoil_outputs(&r->trial))
        return false;
    const double start = now();
    if (!trial_create_kernel(&r->trial, math, &r->kernels[kernel]) ||
        !trial_run(&r->trial, r->kernels[kernel], 1))
        return false;
    m->first_call[kernel] = now() - start;
    return trial_check(&r->trial, math);
}

static bool measure(race *r, const settings *s, measurement *m) {
    return time_first_call(r, s, FIRST, m) && time_first_call(r, s, SECOND, m) &&
           trial_succeeded(&r->trial, copier_open(&r->copier, r->trial.bytes / 2)) &&
           time_cached_calls(r, s->samples, m);
}

/* Loading the compiler happens once a process, so it is no part of any workload's first call. */
static pwj_status load_compiler(pwj_context *context, pwj_device device) {
    pwj_view output = {.dtype = PWJ_INT64, .rank = 1, .shape = &(int64_t){2}, .device = device};
    pwj_status status = pwj_device_allocate(context, device, 2 * sizeof(int64_t), &output.data);
    if (status != PWJ_OK)
        return status;
    pwj_kernel *kernel = NULL;
    status = pwj_kernel_create(context, "-x", 2, NULL, &kernel);
    if (status == PWJ_OK)
        status = pwj_kernel_run(kernel, &output, 1, &output, 1, NULL);
    if (status == PWJ_OK)
        status = pwj_device_synchronize(context, device, NULL);
    pwj_kernel_destroy(kernel);
    pwj_device_release(context, device, output.data);
    return status;
}

/* ---- Reporting ------------------------------------------------------------------------------- */

static void print_device(void *user, const pwj_device_info *info) {
    const pwj_device *device = user;
    if (info->available && info->device.kind == device->kind && info->device.index == device->index)
        printf("%s: %s (%s)\n", info->name, info->description, info->target);
}

static bool print_heading(pwj_context *context, pwj_device device, const settings *s) {
    const double start = now();
    if (load_compiler(context, device) != PWJ_OK)
        return false;
    const double loading = now() - start;
    if (pwj_list_devices(context, print_device, &device) != PWJ_OK)
        return false;
    printf("about %" PRId64 " elements", s->elements);
    if (device.kind == PWJ_DEVICE_CPU)
        printf(", threads: %d", pwj_context_threads(context));
    printf("; medians of %" PRId64 "; the process's first kernel took %.0f ms\n\n", s->samples,
           1e3 * loading);
    printf("%-14s %10s %11s %8s %10s %11s %11s %11s%s\n", "workload", "first call", "cached",
           "GB/s", "copy GB/s", "time/floor", s->rival ? s->rival : "fast math", "time/floor",
           s->rival ? " first call" : "");
    return true;
}

static void print_time(double seconds) {
    printf(" %8.3f %s", seconds * (seconds < 1e-4 ? 1e6 : 1e3), seconds < 1e-4 ? "us" : "ms");
}

static void print_row(const trial *t, const settings *s, const measurement *m) {
    const double gigabytes = 1e-9 * (double)t->bytes;
    printf("%-14s %7.1f ms", t->workload->name, 1e3 * m->first_call[FIRST]);
    print_time(m->cached[FIRST]);
    printf(" %8.1f %10.1f %11.2f", gigabytes / m->cached[FIRST], gigabytes / m->floor,
           m->cached[FIRST] / m->floor);
    print_time(m->cached[SECOND]);
    printf(" %11.2f", m->cached[SECOND] / m->floor);
    if (s->rival)
        printf(" %7.1f ms", 1e3 * m->first_call[SECOND]);
    putchar('\n');
    fflush(stdout);
}

typedef struct totals {
    double log_ratios[KERNEL_COUNT];
    int count;
} totals;

static bool report(race *r, const settings *s, totals *sum) {
    measurement m;
    if (!measure(r, s, &m))
        return false;
    print_row(&r->trial, s, &m);
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++)
        sum->log_ratios[kernel] += log(m.cached[kernel] / m.floor);
    sum->count++;
    return true;
}

static void write_to_stream(void *stream, const void *bytes, size_t count) {
    fwrite(bytes, 1, count, stream);
}

static bool emit(race *r, pwj_format format) {
    trial *t = &r->trial;
    printf("==> %s <==\n", t->workload->name);
    return trial_create_kernel(t, PWJ_MATH_PRECISE, r->kernels) &&
           trial_succeeded(t,
                           pwj_kernel_emit(r->kernels[0], t->inputs, t->input_count, t->outputs,
                                           t->output_count, NULL, format, write_to_stream, stdout));
}

static bool run_workload(pwj_context *context, pwj_device device, const workload *w,
                         const settings *s, totals *sum) {
    race r = {.trial = {.context = context, .device = device, .workload = w},
              .copier = {.context = context, .device = device}};
    const bool done =
        trial_open(&r.trial, s->elements) && (s->emits ? emit(&r, s->format) : report(&r, s, sum));
    if (!done)
        fprintf(stderr, "%-14s FAILED: %s\n", w->name, r.trial.problem);
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++)
        pwj_kernel_destroy(r.kernels[kernel]);
    copier_close(&r.copier);
    trial_close(&r.trial);
    return done;
}

static bool print_library_error(void) {
    fprintf(stderr, "%s\n", pwj_error_message());
    return false;
}

static bool run_all(pwj_context *context, settings *s) {
    pwj_device device;
    if (pwj_device_find(context, s->device, &device) != PWJ_OK)
        return print_library_error();
    if (s->elements == 0)
        s->elements = device.kind == PWJ_DEVICE_CPU ? 1 << 24 : 1 << 27;
    if (!s->emits && !print_heading(context, device, s))
        return print_library_error();
    bool all_right = true;
    totals sum = {0};
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        if (s->chosen[i])
            all_right &= run_workload(context, device, &workloads[i], s, &sum);
    if (sum.count > 1)
        printf("%-57s %11.2f %23.2f\n", "geometric mean", exp(sum.log_ratios[0] / sum.count),
               exp(sum.log_ratios[1] / sum.count));
    return all_right;
}

/* ---- Arguments ------------------------------------------------------------------------------- */

static void print_usage(FILE *stream) {
    fputs("usage: bench_workloads [options] [WORKLOAD...]\n"
          "  --device DEVICE   cpu (the default) or cuda:N\n"
          "  --size N          elements, as 1000000 or 2^20; 2^24 on a CPU and 2^27 on a GPU\n"
          "  --threads N       for kernels and copies alike\n"
          "  --samples N       how many times to take the median of; 11 by default\n"
          "  --rival BACKEND   time that backend in place of fast math, such as gccjit\n"
          "  --emit FORMAT     print the plan, ir, llvm or asm, and time nothing\n"
          "workloads:",
          stream);
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        fprintf(stream, "%s%s", i % 6 ? " " : "\n  ", workloads[i].name);
    fputc('\n', stream);
}

static bool parse_count(const char *text, int64_t most, int64_t *count) {
    const bool is_power = strncmp(text, "2^", 2) == 0;
    char *end;
    const double number = (double)strtoll(text + (is_power ? 2 : 0), &end, 10);
    const double value = is_power ? exp2(number) : number;
    if (*end || value < 1 || value > (double)most)
        return false;
    *count = (int64_t)value;
    return true;
}

static bool parse_format(const char *text, settings *s) {
    const int choice = pwj_choice_find(PWJ_CHOICES(PWJ_FORMAT_NAMES), text);
    s->format = (pwj_format)choice;
    s->emits = choice >= 0 && choice != PWJ_FORMAT_OBJECT;
    return s->emits;
}

static bool parse_option(int letter, const char *value, settings *s) {
    switch (letter) {
    case 'd':
        s->device = value;
        return true;
    case 'r':
        s->rival = value;
        return true;
    case 'n':
        return parse_count(value, INT64_C(1) << 40, &s->elements);
    case 't':
        return parse_count(value, INT32_MAX, &s->threads);
    case 's':
        return parse_count(value, MOST_SAMPLES, &s->samples);
    case 'e':
        return parse_format(value, s);
    case 'h':
        print_usage(stdout);
        exit(0);
    default:
        return false;
    }
}

static bool choose(const char *name, settings *s) {
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        if (strcmp(name, workloads[i].name) == 0)
            return s->chosen[i] = true;
    fprintf(stderr, "there is no workload '%s'\n", name);
    return false;
}

static bool parse_arguments(int argc, char **argv, settings *s) {
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},  {"size", required_argument, NULL, 'n'},
        {"threads", required_argument, NULL, 't'}, {"samples", required_argument, NULL, 's'},
        {"rival", required_argument, NULL, 'r'},   {"emit", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (!parse_option(letter, optarg, s)) {
            if (letter != '?')
                fprintf(stderr, "'%s' is not a valid value here\n", optarg);
            return false;
        }
    }
    memset(s->chosen, optind == argc, sizeof s->chosen);
    for (int i = optind; i < argc; i++)
        if (!choose(argv[i], s))
            return false;
    return true;
}

int main(int argc, char **argv) {
    settings s = {.device = "cpu", .samples = 11};
    if (!parse_arguments(argc, argv, &s)) {
        print_usage(stderr);
        return 2;
    }
    const pwj_context_options options = {
        .size = sizeof options, .cache_dir = "", .threads = (int32_t)s.threads};
    pwj_context *context = NULL;
    const bool done = pwj_context_create(&options, &context) == PWJ_OK ? run_all(context, &s)
                                                                       : print_library_error();
    pwj_context_destroy(context);
    return done ? 0 : 1;
}
