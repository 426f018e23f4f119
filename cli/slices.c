#include "slices.h"

#include "progress.h"

#include <string.h>

/* A slice keeps every thread busy, and starts at a multiple of the widest vector. */
enum { MOST_SLICES = 50, LEAST_ELEMENTS = 1 << 16, UNIT = 64, ENOUGH_EXTENT = 16 };

typedef struct slice {
    int32_t dimension; /* counted from the last, which is 1, as broadcasting aligns shapes */
    int64_t start, length;
} slice;

typedef struct sliced_views {
    pwj_view views[PWJ_MAX_OPERANDS];
    int64_t shapes[PWJ_MAX_OPERANDS][PWJ_MAX_RANK];
} sliced_views;

static void cut(const pwj_view *views, size_t count, slice s, sliced_views *result) {
    for (size_t i = 0; i < count; i++) {
        const pwj_view *whole = &views[i];
        const int32_t d = whole->rank - s.dimension;
        result->views[i] = *whole;
        if (d < 0 || whole->shape[d] == 1)
            continue;
        memcpy(result->shapes[i], whole->shape, (size_t)whole->rank * sizeof *whole->shape);
        result->shapes[i][d] = s.length;
        result->views[i].shape = result->shapes[i];
        result->views[i].data = (char *)whole->data + s.start * whole->strides[d];
    }
}

/* The outermost dimension in memory that is long enough, or -1. */
static int32_t choose_dimension(const pwj_view *output) {
    int32_t best = -1;
    for (int32_t d = 0; d < output->rank; d++)
        if (output->shape[d] >= ENOUGH_EXTENT &&
            (best < 0 || output->strides[d] > output->strides[best]))
            best = d;
    return best;
}

pwj_status run_in_slices(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                         const pwj_view *outputs, size_t output_count,
                         const pwj_call_options *options) {
    const int32_t d = choose_dimension(outputs);
    int64_t elements = 1;
    for (int32_t i = 0; i < outputs->rank; i++)
        elements *= outputs->shape[i];
    const int64_t fitting = elements / LEAST_ELEMENTS;
    if (d < 0 || fitting < 2)
        return pwj_kernel_run(kernel, inputs, input_count, outputs, output_count, options);

    const int64_t extent = outputs->shape[d];
    int64_t length = (extent - 1) / (fitting < MOST_SLICES ? fitting : MOST_SLICES) + 1;
    if (length > UNIT)
        length -= length % UNIT;
    int64_t origin[PWJ_MAX_RANK] = {0};
    pwj_call_options shard = *options;
    shard.global_shape = outputs->shape;
    shard.origin = origin;
    sliced_views in, out;
    pwj_status status = PWJ_OK;
    for (; status == PWJ_OK && origin[d] < extent; origin[d] += length) {
        const int64_t left = extent - origin[d];
        const slice s = {outputs->rank - d, origin[d], left < length ? left : length};
        progress_set("computing", (size_t)origin[d], (size_t)extent);
        cut(inputs, input_count, s, &in);
        cut(outputs, output_count, s, &out);
        status = pwj_kernel_run(kernel, in.views, input_count, out.views, output_count, &shard);
    }
    return status;
}
