/* pwjit inside a small tensor library. Its operations only record themselves. When a result is
 * needed, all that it depends on becomes one kernel, which runs on the library's own memory and
 * threads. docs/embedding.md is the guide.
 * Prints: 0.25 2.25 6.25; 1 compile, on our threads, 0 blocks leaked */
#include <pthread.h>
#include <pwjit/pwjit.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2, MAX_TENSORS = 32, MAX_KERNELS = 16, MAX_KEY = 1024 };

/* ---- The host's memory ----------------------------------------------------------------------- */

static void *allocate(void *live_blocks, size_t bytes) {
    void *memory = malloc(bytes);
    atomic_fetch_add((atomic_int *)live_blocks, memory != NULL);
    return memory;
}

static void release(void *live_blocks, void *memory) {
    atomic_fetch_sub((atomic_int *)live_blocks, memory != NULL);
    free(memory);
}

/* ---- The host's threads ---------------------------------------------------------------------- */

/* Serves one caller at a time, who works beside the others. */
typedef struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    void (*task)(void *argument, size_t i);
    void *argument;
    size_t count, started, finished, jobs;
    bool closing;
} pool;

/* The lock is held on entry and on return. */
static void work(pool *p) {
    while (p->started < p->count) {
        const size_t i = p->started++;
        pthread_mutex_unlock(&p->lock);
        p->task(p->argument, i);
        pthread_mutex_lock(&p->lock);
        p->finished++;
        pthread_cond_broadcast(&p->changed);
    }
}

static void *serve(void *user) {
    pool *p = user;
    pthread_mutex_lock(&p->lock);
    for (work(p); !p->closing; work(p))
        pthread_cond_wait(&p->changed, &p->lock);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static void run_tasks(void *user, size_t count, void (*task)(void *, size_t), void *argument) {
    pool *p = user;
    pthread_mutex_lock(&p->lock);
    p->task = task;
    p->argument = argument;
    p->count = count;
    p->started = p->finished = 0;
    p->jobs++;
    pthread_cond_broadcast(&p->changed);
    for (work(p); p->finished < count;)
        pthread_cond_wait(&p->changed, &p->lock);
    pthread_mutex_unlock(&p->lock);
}

static void close_pool(pool *p, const pthread_t *workers, size_t count) {
    pthread_mutex_lock(&p->lock);
    p->closing = true;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    while (count)
        pthread_join(workers[--count], NULL);
}

/* ---- Lazy tensors ---------------------------------------------------------------------------- */

/* Either `view` has data, or the tensor is `function` of its operands, and not yet computed. */
typedef struct tensor {
    const char *function;
    struct tensor *operands[2];
    pwj_view view;
    int64_t shape[PWJ_MAX_RANK], strides[PWJ_MAX_RANK];
    double number;
} tensor;

typedef struct library {
    atomic_int live_blocks;
    pool pool;
    pwj_context *context;
    /* A kernel holds its compiled code, so one is kept for each form of expression. */
    struct {
        char key[MAX_KEY];
        pwj_kernel *kernel;
    } kernels[MAX_KERNELS];
    size_t kernel_count;
} library;

/* These make temporaries, which last until the end of the block. */
#define APPLY(name, ...) (&(tensor){.function = (name), .operands = {__VA_ARGS__}})
#define NUMBER(value) as_number(&(tensor){.number = (value)})

/* A number is an input like any other, so a new value compiles nothing. */
static tensor *as_number(tensor *t) {
    t->view = (pwj_view){.data = &t->number, .dtype = PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK};
    return t;
}

/* The tensors that a result depends on, each once, and each after its operands. */
typedef struct trace {
    const tensor *tensors[MAX_TENSORS];
    size_t operands[MAX_TENSORS][2], operand_counts[MAX_TENSORS], count;
    pwj_view inputs[MAX_TENSORS];
    size_t input_count;
    char key[MAX_KEY];
    bool too_long;
} trace;

/* Returns the tensor's place in the trace. */
static size_t record(trace *tr, const tensor *t) {
    for (size_t i = 0; i < tr->count; i++)
        if (tr->tensors[i] == t)
            return i;
    size_t operands[2] = {0}, count = 0;
    for (; !t->view.data && count < 2 && t->operands[count]; count++)
        operands[count] = record(tr, t->operands[count]);
    const size_t used = strlen(tr->key);
    const int length = snprintf(tr->key + used, MAX_KEY - used, "%s %zu %zu %zu;",
                                t->view.data ? "" : t->function, count, operands[0], operands[1]);
    tr->too_long |= tr->count == MAX_TENSORS || (size_t)length >= MAX_KEY - used;
    if (tr->too_long)
        return 0;
    if (t->view.data)
        tr->inputs[tr->input_count++] = t->view;
    tr->tensors[tr->count] = t;
    memcpy(tr->operands[tr->count], operands, sizeof operands);
    tr->operand_counts[tr->count] = count;
    return tr->count++;
}

static pwj_status build(pwj_context *context, const trace *tr, pwj_kernel **kernel) {
    pwj_builder *builder;
    pwj_status status = pwj_builder_create(context, &builder);
    if (status != PWJ_OK)
        return status;
    pwj_term terms[MAX_TENSORS] = {0}, result = 0;
    for (size_t i = 0; i < tr->count; i++) {
        const tensor *t = tr->tensors[i];
        const pwj_term arguments[] = {terms[tr->operands[i][0]], terms[tr->operands[i][1]]};
        char name[24];
        (void)snprintf(name, sizeof name, "x%zu", i);
        result = t->view.data
                     ? pwj_builder_input(builder, name)
                     : pwj_builder_call(builder, t->function, arguments, tr->operand_counts[i]);
        terms[i] = result;
    }
    status = pwj_builder_finish(builder, &result, 1, NULL, kernel);
    pwj_builder_destroy(builder);
    return status;
}

static bool fail(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    return false;
}

static bool find_kernel(library *lib, const trace *tr, pwj_kernel **kernel) {
    if (tr->too_long)
        return fail("the expression is too long");
    for (size_t i = 0; i < lib->kernel_count; i++) {
        *kernel = lib->kernels[i].kernel;
        if (strcmp(lib->kernels[i].key, tr->key) == 0)
            return true;
    }
    if (lib->kernel_count == MAX_KERNELS)
        return fail("there are too many kernels");
    if (build(lib->context, tr, kernel) != PWJ_OK)
        return fail(pwj_error_message());
    memcpy(lib->kernels[lib->kernel_count].key, tr->key, MAX_KEY);
    lib->kernels[lib->kernel_count++].kernel = *kernel;
    return true;
}

/* Gives `t` its data, which the caller releases. pwjit works out its dtype, shape and layout. */
static bool compute(library *lib, tensor *t) {
    trace tr = {0};
    pwj_kernel *kernel = NULL;
    pwj_outputs outputs = {.size = sizeof outputs};
    record(&tr, t);
    if (!find_kernel(lib, &tr, &kernel))
        return false;
    if (pwj_kernel_infer(kernel, tr.inputs, tr.input_count, &outputs) != PWJ_OK)
        return fail(pwj_error_message());
    const size_t element_size = pwj_dtype_size(outputs.dtypes[0]);
    size_t bytes = element_size;
    for (int32_t d = 0; d < outputs.rank; d++) {
        t->shape[d] = outputs.shape[d];
        t->strides[d] = outputs.element_strides[d] * (int64_t)element_size;
        bytes *= (size_t)outputs.shape[d];
    }
    t->view = (pwj_view){.data = allocate(&lib->live_blocks, bytes ? bytes : 1),
                         .dtype = outputs.dtypes[0],
                         .rank = outputs.rank,
                         .shape = t->shape,
                         .strides = t->strides};
    if (!t->view.data)
        return fail("out of memory");
    return pwj_kernel_run(kernel, tr.inputs, tr.input_count, &t->view, 1, NULL) == PWJ_OK ||
           fail(pwj_error_message());
}

/* ---- A program that uses them ---------------------------------------------------------------- */

enum { SIDE = 1024 };

/* Each round makes one pass over a SIDE x SIDE result, and stores nothing else. */
static bool demonstrate(library *lib) {
    static float steps[SIDE];
    for (int i = 0; i < SIDE; i++)
        steps[i] = (float)i / 2;
    tensor row = {.view = {.data = steps, .dtype = PWJ_FLOAT32, .rank = 2}}, column = row;
    row.view.shape = (int64_t[]){1, SIDE};
    column.view.shape = (int64_t[]){SIDE, 1};
    bool ok = true;
    for (int round = 0; ok && round < 3; round++) {
        tensor *gap = APPLY("add", APPLY("abs", APPLY("sub", &row, &column)), NUMBER(round));
        tensor *square = APPLY("mul", gap, gap);
        ok = compute(lib, square);
        if (ok)
            printf("%s%g", round ? " " : "", ((float *)square->view.data)[1]);
        release(&lib->live_blocks, square->view.data);
    }
    return ok;
}

int main(void) {
    static library lib = {
        .pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER}};
    pthread_t workers[THREADS - 1];
    size_t worker_count = 0;
    while (worker_count < THREADS - 1 &&
           pthread_create(&workers[worker_count], NULL, serve, &lib.pool) == 0)
        worker_count++;

    const pwj_context_options options = {
        .size = sizeof options,
        .cache_dir = "", /* so that the count of compiles is the same on every run */
        .threads = THREADS,
        .allocator = {allocate, release, &lib.live_blocks},
        .thread_pool = {run_tasks, &lib.pool},
    };
    pwj_stats stats = {.size = sizeof stats};
    const bool ok =
        (pwj_context_create(&options, &lib.context) == PWJ_OK || fail(pwj_error_message())) &&
        demonstrate(&lib) && pwj_context_stats(lib.context, &stats) == PWJ_OK;

    while (lib.kernel_count)
        pwj_kernel_destroy(lib.kernels[--lib.kernel_count].kernel);
    pwj_context_destroy(lib.context);
    close_pool(&lib.pool, workers, worker_count);
    if (ok)
        printf("; %d compile, on %s, %d blocks leaked\n", (int)stats.compiles,
               lib.pool.jobs ? "our threads" : "one thread", atomic_load(&lib.live_blocks));
    return !ok;
}
