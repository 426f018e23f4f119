/* Each buffer repeats a random pattern of prime length. Gigabytes are then filled at copy speed, on
 * the device, and the host knows any element from its offset. */
#include "bench/trial.h"

#include "tests/support/element.h"
#include "tests/support/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PERIOD = 131071, WINDOW = 2048, MOST_WINDOWS = 128, LARGEST_ELEMENT = 16 };

/* Fast math may be this many times as far off as precise math. */
enum { FAST_ALLOWANCE = 32 };

#define PROBLEM(t, ...) (snprintf((t)->problem, sizeof(t)->problem, __VA_ARGS__), false)

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

bool trial_succeeded(trial *t, pwj_status status) {
    return status == PWJ_OK || PROBLEM(t, "%s", pwj_error_message());
}

/* ---- Data ------------------------------------------------------------------------------------ */

static bool allocate(trial *t, int64_t bytes, void **buffer) {
    if (!trial_succeeded(t, pwj_device_allocate(t->context, t->device, (size_t)bytes, buffer)))
        return false;
    t->buffers[t->buffer_count++] = *buffer;
    t->bytes += (size_t)bytes;
    return true;
}

static bool copy(trial *t, void *destination, const void *source, int64_t bytes) {
    return trial_succeeded(
        t, pwj_device_copy(t->context, t->device, destination, source, (size_t)bytes, NULL));
}

static bool fill(trial *t, char *buffer, int64_t bytes, const char *pattern, int64_t period) {
    if (!copy(t, buffer, pattern, smaller(period, bytes)))
        return false;
    for (int64_t filled = period; filled < bytes; filled *= 2)
        if (!copy(t, buffer + filled, buffer, smaller(filled, bytes - filled)))
            return false;
    return true;
}

static const char *make_pattern(const workload_input *input, uint64_t seed) {
    const bool is_bool = input->dtype == PWJ_BOOL;
    const pwj_view pattern =
        TENSOR(is_bool ? PWJ_UINT8 : input->dtype, smaller(input->buffer_length, PERIOD));
    test_fill_uniform(&pattern, &(test_random){seed}, input->low, input->high);
    return pattern.data;
}

static bool open_input(trial *t, size_t i) {
    const workload_input *input = &t->described[i];
    const int64_t size = (int64_t)pwj_dtype_size(input->dtype);
    const int64_t bytes = input->buffer_length * size;
    t->patterns[i] = bytes ? make_pattern(input, i) : t->patterns[i - 1];
    void *buffer;
    if (bytes &&
        !(allocate(t, bytes, &buffer) && fill(t, buffer, bytes, t->patterns[i], PERIOD * size)))
        return false;
    for (int32_t d = 0; d < input->rank; d++)
        t->strides[i][d] = input->strides[d] * size;
    t->inputs[i] = (pwj_view){
        .data = (char *)t->buffers[t->buffer_count - 1] + input->offset * size,
        .dtype = input->dtype,
        .rank = input->rank,
        .shape = input->shape,
        .strides = t->strides[i],
        .device = t->device,
    };
    return true;
}

static int64_t output_bytes(const pwj_view *output) {
    return test_element_count(output) * (int64_t)pwj_dtype_size(output->dtype);
}

static bool open_outputs(trial *t, pwj_kernel *kernel) {
    pwj_outputs inferred = {.size = sizeof inferred};
    if (!trial_succeeded(t, pwj_kernel_infer(kernel, t->inputs, t->input_count, &inferred)))
        return false;
    memcpy(t->shape, inferred.shape, sizeof t->shape);
    for (t->output_count = 0; t->output_count < inferred.count; t->output_count++) {
        pwj_view *output = &t->outputs[t->output_count];
        *output = (pwj_view){.dtype = inferred.dtypes[t->output_count],
                             .rank = inferred.rank,
                             .shape = t->shape,
                             .device = t->device};
        if (output->dtype != t->workload->output_dtype)
            return PROBLEM(t, "an output is %s, not %s", pwj_dtype_name(output->dtype),
                           pwj_dtype_name(t->workload->output_dtype));
        if (!allocate(t, output_bytes(output), &output->data))
            return false;
    }
    return true;
}

bool trial_open(trial *t, int64_t n) {
    t->input_count = workload_inputs(t->workload, n, t->described);
    for (size_t i = 0; i < t->input_count; i++)
        if (!open_input(t, i))
            return false;
    pwj_kernel *kernel = NULL;
    const bool opened =
        trial_create_kernel(t, PWJ_MATH_PRECISE, &kernel) && open_outputs(t, kernel);
    pwj_kernel_destroy(kernel);
    return opened;
}

void trial_close(trial *t) {
    while (t->buffer_count > 0)
        pwj_device_release(t->context, t->device, t->buffers[--t->buffer_count]);
    test_release_memory();
}

/* These bytes are NaN or far too large in every dtype. */
bool trial_spoil_outputs(trial *t) {
    char pattern[WINDOW];
    memset(pattern, 0x7f, sizeof pattern);
    for (const pwj_view *output = t->outputs; output < t->outputs + t->output_count; output++)
        if (!fill(t, output->data, output_bytes(output), pattern, sizeof pattern))
            return false;
    return trial_succeeded(t, pwj_device_synchronize(t->context, t->device, NULL));
}

/* ---- Running --------------------------------------------------------------------------------- */

bool trial_create_kernel(trial *t, pwj_math math, pwj_kernel **kernel) {
    const pwj_kernel_options options = {.size = sizeof options,
                                        .function = t->workload->name,
                                        .file_name = "workloads.pw",
                                        .backend = t->backend,
                                        .math = math};
    return trial_succeeded(
        t, pwj_kernel_create(t->context, workloads_text, strlen(workloads_text), &options, kernel));
}

bool trial_run(trial *t, pwj_kernel *kernel, int64_t count) {
    pwj_status status = PWJ_OK;
    for (int64_t i = 0; i < count && status == PWJ_OK; i++)
        status =
            pwj_kernel_run(kernel, t->inputs, t->input_count, t->outputs, t->output_count, NULL);
    return trial_succeeded(t, status) &&
           trial_succeeded(t, pwj_device_synchronize(t->context, t->device, NULL));
}

/* ---- Checking -------------------------------------------------------------------------------- */

static double *append_parts(double *parts, pwj_dtype dtype, const void *element) {
    *parts++ = test_load(dtype, element);
    if (test_is_complex(dtype))
        *parts++ = test_load_imag(dtype, element);
    return parts;
}

static void compute_reference(const trial *t, int64_t number, double *results) {
    double arguments[2 * MOST_INPUTS];
    double *next = arguments;
    for (size_t i = 0; i < t->input_count; i++) {
        const pwj_view *input = &t->inputs[i];
        const int64_t size = (int64_t)pwj_dtype_size(input->dtype);
        const char *element = test_broadcast_element(input, t->outputs, number);
        const int64_t offset = t->described[i].offset + (element - (char *)input->data) / size;
        next = append_parts(next, input->dtype, t->patterns[i] + offset % PERIOD * size);
    }
    t->workload->reference(arguments, results);
}

static bool check_window(trial *t, int64_t first, int64_t length, double error) {
    const pwj_dtype dtype = t->workload->output_dtype;
    const int64_t size = (int64_t)pwj_dtype_size(dtype);
    char windows[MOST_OUTPUTS][WINDOW * LARGEST_ELEMENT];
    for (size_t i = 0; i < t->output_count; i++)
        if (!copy(t, windows[i], (char *)t->outputs[i].data + first * size, length * size))
            return false;
    for (int64_t number = 0; number < length; number++) {
        double expected[2 * MOST_OUTPUTS], got[2 * MOST_OUTPUTS];
        compute_reference(t, first + number, expected);
        double *end = got;
        for (size_t i = 0; i < t->output_count; i++)
            end = append_parts(end, dtype, windows[i] + number * size);
        for (int part = 0; part < end - got; part++) {
            const double rounding = test_epsilon(dtype) / 2 * fabs(expected[part]);
            if (!(fabs(got[part] - expected[part]) <= rounding + error))
                return PROBLEM(t, "result %d of element %" PRId64 " is %.17g, not %.17g", part,
                               first + number, got[part], expected[part]);
        }
    }
    return true;
}

bool trial_check(trial *t, pwj_math math) {
    const double error = t->workload->error * (math == PWJ_MATH_FAST ? FAST_ALLOWANCE : 1);
    const int64_t count = test_element_count(t->outputs);
    const int64_t length = smaller(count, WINDOW);
    const int64_t windows = smaller((count + WINDOW - 1) / WINDOW, MOST_WINDOWS);
    for (int64_t i = 0; i < windows; i++)
        if (!check_window(t, i ? (count - length) * i / (windows - 1) : 0, length, error))
            return false;
    return true;
}
