/* How compile time grows with a kernel's length, from its text to its object or PTX. It counts the
 * process's CPU time, so other work on the machine disturbs it little, and it needs no GPU. */
#include <pwjit/pwjit.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SHORTEST = 1250, LENGTHS = 4, ROUNDS = 3, INPUTS = 2 };

/* A kernel of x and y is a head, steps that each have constants of their own, and a tail. */
typedef struct shape {
    const char *name;
    pwj_dtype dtype;
    int operations_a_step;
    const char *head;
    void (*write_step)(FILE *text, int step, int steps);
    const char *tail;
} shape;

static double constant_of(int step) {
    return 1 + (step + 1) / 8192.0;
}

static void write_link(FILE *text, int step, int steps) {
    (void)steps;
    fprintf(text, "    x = x * %.9g + y\n", constant_of(step));
}

static void write_term(FILE *text, int step, int steps) {
    (void)steps;
    fprintf(text, " + %c * %.9g", "xy"[step % 2], constant_of(step));
}

/* The second half uses the first half's values in reverse, so all of them are live at once. */
static void write_live_value(FILE *text, int step, int steps) {
    if (2 * step < steps)
        fprintf(text, "    t%d = x = x * %.9g + y\n", step, constant_of(step));
    else
        fprintf(text, "    x = x * y + t%d\n", steps - 1 - step);
}

static void write_call(FILE *text, int step, int steps) {
    static const char *const functions[] = {"sin", "exp", "log", "tanh", "erf"};
    (void)steps;
    fprintf(text, "    x = x + %s(y * %.9g)\n", functions[step % 5], constant_of(step));
}

static void write_branch(FILE *text, int step, int steps) {
    (void)steps;
    fprintf(text, "    if x > %.9g:\n        x = x * y + %d\n", constant_of(step), step + 1);
}

static void write_return(FILE *text, int step, int steps) {
    (void)steps;
    fprintf(text, "    if x < %.9g:\n        return y * %d\n", constant_of(step), step + 2);
}

static void write_mix(FILE *text, int step, int steps) {
    (void)steps;
    fprintf(text, "    x = (x * %d + y) ^ (x >> %d)\n", 2 * step + 3, step % 13 + 1);
}

static const shape shapes[] = {
    {"chain", PWJ_FLOAT32, 2, "", write_link, "    return x\n"},
    {"sum", PWJ_FLOAT32, 2, "    return x", write_term, "\n"},
    {"live", PWJ_FLOAT32, 2, "", write_live_value, "    return x\n"},
    {"calls", PWJ_FLOAT32, 3, "", write_call, "    return x\n"},
    {"branches", PWJ_FLOAT32, 4, "", write_branch, "    return x\n"},
    {"returns", PWJ_FLOAT32, 3, "", write_return, "    return x\n"},
    {"integers", PWJ_INT32, 4, "", write_mix, "    return x\n"},
};

static void check(pwj_status status) {
    if (status == PWJ_OK)
        return;
    (void)fprintf(stderr, "compile_time: %s\n", pwj_error_message());
    exit(1);
}

static double cpu_milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

static void discard(void *user, const void *bytes, size_t count) {
    (void)user;
    (void)bytes;
    (void)count;
}

static double time_compile(const shape *s, int operations, const char *target) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        exit(1);
    fprintf(stream, "def kernel(x, y):\n%s", s->head);
    const int steps = operations / s->operations_a_step;
    for (int step = 0; step < steps; step++)
        s->write_step(stream, step, steps);
    fputs(s->tail, stream);
    fclose(stream);

    const pwj_context_options no_disk = {.size = sizeof no_disk, .cache_dir = ""};
    const pwj_kernel_options options = {.size = sizeof options, .backend = "llvm"};
    const pwj_view input = {.dtype = s->dtype, .rank = 1, .shape = &(int64_t){1 << 20}};
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    check(pwj_context_create(&no_disk, &context));
    const double start = cpu_milliseconds();
    check(pwj_kernel_create(context, text, length, &options, &kernel));
    check(pwj_kernel_emit(kernel, (pwj_view[INPUTS]){input, input}, INPUTS, NULL, 0, target,
                          PWJ_FORMAT_OBJECT, discard, NULL));
    const double taken = cpu_milliseconds() - start;
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    free(text);
    return taken;
}

/* Each time is the least of its rounds. The growth is the power of the length that time follows
 * over the last doubling: 1 is linear. */
static void print_row(const shape *s, const char *target) {
    double times[LENGTHS];
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < LENGTHS; i++)
            times[i] = fmin(round ? times[i] : INFINITY, time_compile(s, SHORTEST << i, target));
    printf("%-9s %-10s", s->name, target);
    for (int i = 0; i < LENGTHS; i++)
        printf(" %7.0f", times[i]);
    printf(" %7.2f\n", log2(times[LENGTHS - 1] / times[LENGTHS - 2]));
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        fputs("usage: bench_compile_time TARGET [SHAPE...]\nshapes:", stderr);
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            fprintf(stderr, " %s", shapes[i].name);
        fputc('\n', stderr);
        return 2;
    }
    printf("%-20s", "ms for operations:");
    for (int i = 0; i < LENGTHS; i++)
        printf(" %7d", SHORTEST << i);
    printf(" %7s\n", "growth");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        bool chosen = argc == 2;
        for (int k = 2; k < argc; k++)
            chosen |= strcmp(argv[k], shapes[i].name) == 0;
        if (chosen)
            print_row(&shapes[i], argv[1]);
    }
    return 0;
}
