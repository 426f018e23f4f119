#include "tests/support/lists.h"

#include "tests/support/tensor.h"

#include <stdlib.h>
#include <string.h>

const char *const test_list_kernels[] = {
    "def f(a, b, s):\n    return a * b + s * s, a - index(0) + size(-1)",
    "def f(a, b, s):\n    t = sum(a * b)\n    return a * s + b, t",
    "def f(a, b, s):\n    t = amax(a + b * s, -1, keepdim=True)\n    return a - t, t",
};

enum { INPUTS = 3, OPERANDS = 5, SCALAR = 2 };

/* Until it is placed, a view's data is an offset into the memory of all the entries. */
typedef struct entry {
    pwj_view views[OPERANDS];
    int64_t shapes[OPERANDS][2], strides[OPERANDS][2];
    double scalar;
} entry;

typedef struct maker {
    test_random random;
    pwj_device device;
    entry *entries;
    size_t bytes; /* of that memory */
} maker;

/* With room to spare, so that another view may start a little way in. */
static void give_room(maker *m, pwj_view *view, size_t entry_count, bool may_overlap) {
    const size_t size = pwj_dtype_size(view->dtype);
    size_t offset = (m->bytes + 63) / 64 * 64 + (test_random_chance(&m->random, 10) ? size : 0);
    if (may_overlap && test_random_chance(&m->random, 12)) {
        const entry *e = &m->entries[test_random_below(&m->random, entry_count + 1)];
        const pwj_view *other = &e->views[test_random_below(&m->random, 2) * OPERANDS / 2 * 2];
        if (other->dtype == view->dtype && other->data)
            offset = (uintptr_t)other->data + size * test_random_below(&m->random, 2);
    }
    view->data = (void *)offset;
    const size_t end = offset + (size_t)test_span_of(view).end + 2 * size;
    m->bytes = end > m->bytes ? end : m->bytes;
}

static void lay_out(maker *m, entry *e, size_t i, pwj_dtype dtype, int32_t rank,
                    const int64_t *shape) {
    const int64_t size = (int64_t)pwj_dtype_size(dtype);
    int64_t *strides = e->strides[i];
    memcpy(e->shapes[i], shape, (size_t)rank * sizeof *shape);
    e->views[i] = (pwj_view){NULL, dtype, rank, e->shapes[i], strides, m->device, 0};
    strides[0] = rank ? shape[1] * size : 0;
    strides[1] = size;
    const uint64_t layout = i == 1 && dtype == PWJ_FLOAT32 ? test_random_below(&m->random, 8) : 2;
    if (layout == 0) {
        strides[0] = size;
        strides[1] = shape[0] * size;
    } else if (layout == 1) {
        strides[0] = 0;
    }
}

static void make_entry(maker *m, pwj_kernel *kernel, size_t number, int64_t longest) {
    test_random *random = &m->random;
    entry *e = &m->entries[number];
    const pwj_dtype dtype = test_random_chance(random, 80) ? PWJ_FLOAT32 : PWJ_FLOAT64;
    const int64_t rows = TEST_PICK(random, ((int64_t[]){0, 3, 3, 3, 3, 40, 40}));
    const int64_t most = test_random_chance(random, 25) ? longest / (rows + 1) : 30;
    const int64_t shape[] = {rows, test_random_between(random, most / 2, most)};
    const bool is_like_previous = number && test_random_chance(random, 40);
    for (size_t i = 0; i < SCALAR; i++) {
        lay_out(m, e, i, is_like_previous ? e[-1].views[i].dtype : dtype, 2,
                is_like_previous ? e[-1].shapes[i] : shape);
        give_room(m, &e->views[i], number, true);
    }
    e->scalar = (double)test_random_below(random, 3) / 4;
    e->views[SCALAR] = (pwj_view){&e->scalar, PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK};
    if (m->device.kind == PWJ_DEVICE_CPU && number && test_random_chance(random, 10) &&
        e[-1].views[INPUTS].dtype == PWJ_FLOAT32)
        e->views[SCALAR] = (pwj_view){e[-1].views[INPUTS].data, PWJ_FLOAT32, .rank = 0};
    for (size_t i = INPUTS; i < OPERANDS; i++) {
        pwj_outputs result = {.size = sizeof result};
        ASSERT_OK(pwj_kernel_infer_output(kernel, e->views, INPUTS, i - INPUTS, &result));
        lay_out(m, e, i, e->views[0].dtype, result.rank, result.shape);
        give_room(m, &e->views[i], number, i == INPUTS);
    }
}

static pwj_view placed(pwj_view view, void *memory) {
    if (!(view.flags & PWJ_VIEW_WEAK))
        view.data = (char *)memory + (uintptr_t)view.data;
    return view;
}

static void run_in_turn(test_runner *on, pwj_kernel *kernel, const entry *entries, size_t count,
                        void *memory) {
    for (const entry *e = entries; e < entries + count; e++) {
        pwj_view views[OPERANDS];
        for (size_t i = 0; i < OPERANDS; i++)
            views[i] = placed(e->views[i], memory);
        ASSERT_OK(pwj_kernel_run(kernel, views, INPUTS, views + INPUTS, 2, &on->call));
    }
}

static void run_as_list(test_runner *on, pwj_kernel *kernel, const entry *entries, size_t count,
                        void *memory) {
    pwj_view_list lists[OPERANDS];
    for (size_t i = 0; i < OPERANDS; i++) {
        pwj_view *views = test_allocate(count * sizeof *views);
        for (size_t e = 0; e < count; e++)
            views[e] = placed(entries[e].views[i], memory);
        lists[i] = (pwj_view_list){views, count};
    }
    ASSERT_OK(pwj_kernel_foreach(kernel, count, lists, INPUTS, lists + INPUTS, 2, &on->call));
}

void test_expect_random_list(test_runner *on, pwj_kernel *kernel, uint64_t seed, size_t count,
                             int64_t longest) {
    maker m = {{seed}, on->device, test_allocate(count * sizeof(entry)), 64};
    for (size_t i = 0; i < count; i++)
        make_entry(&m, kernel, i, longest);

    /* Two such words are a finite float64 as well. */
    const size_t words = (m.bytes + 3) / 4;
    float *start = test_allocate(4 * words);
    for (size_t i = 0; i < words; i++)
        start[i] = (float)test_random_uniform(&m.random, -1.5, 1.5);
    uint32_t *ends[2];
    void *memory;
    ASSERT_OK(pwj_device_allocate(on->context, on->device, 4 * words, &memory));
    for (int is_list = 0; is_list < 2; is_list++) {
        ends[is_list] = test_allocate(4 * words);
        ASSERT_OK(pwj_device_copy(on->context, on->device, memory, start, 4 * words, NULL));
        (is_list ? run_as_list : run_in_turn)(on, kernel, m.entries, count, memory);
        ASSERT_OK(pwj_device_copy(on->context, on->device, ends[is_list], memory, 4 * words, NULL));
    }
    pwj_device_release(on->context, on->device, memory);
    size_t same = 0;
    while (same < words && ends[0][same] == ends[1][same])
        same++;
    cr_expect_eq(same, words, "seed %lu: byte %zu differs", (unsigned long)seed, 4 * same);
    cr_expect_neq(memcmp(ends[0], start, 4 * words), 0, "nothing was written");
}

void test_expect_random_lists(test_runner *on) {
    for (size_t k = 0; k < TEST_COUNT(test_list_kernels); k++) {
        const char *text = test_list_kernels[k];
        pwj_kernel *kernel;
        ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
        for (uint64_t seed = 0; seed < 2; seed++)
            test_expect_random_list(on, kernel, seed, 12, 1500);
        pwj_kernel_destroy(kernel);
    }
}

/* ---- Running out of memory ------------------------------------------------------------------- */

static void *allocate(void *user, size_t bytes) {
    test_heap *heap = user;
    if (++heap->made == heap->failing)
        return NULL;
    heap->live++;
    return malloc(bytes);
}

static void release(void *user, void *memory) {
    ((test_heap *)user)->live--;
    free(memory);
}

pwj_allocator test_heap_allocator(test_heap *heap) {
    return (pwj_allocator){allocate, release, heap};
}

void test_fail_each_allocation_of_list(test_heap *heap, pwj_kernel *kernel, pwj_view_list inputs,
                                       pwj_view_list outputs) {
    ASSERT_OK(pwj_kernel_foreach(kernel, inputs.count, &inputs, 1, &outputs, 1, NULL));
    const long live = heap->live;
    long refusals = 0;
    do {
        heap->made = 0;
        heap->failing++;
        const pwj_status status =
            pwj_kernel_foreach(kernel, inputs.count, &inputs, 1, &outputs, 1, NULL);
        refusals += status != PWJ_OK;
        cr_assert(status == PWJ_OK ||
                      (status == PWJ_ERROR_MEMORY && strstr(pwj_error_message(), "out of memory")),
                  "allocation %ld: %s", heap->failing, pwj_error_message());
        cr_assert_eq(heap->live, live, "allocation %ld leaks", heap->failing);
    } while (heap->made >= heap->failing);
    heap->failing = 0;
    cr_expect_geq(refusals, 7);
}
