#include "tests/accuracy/batch.h"

#include "tests/support/element.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t column_bytes(const columns *arrays, size_t column) {
    return (size_t)arrays->length * pwj_dtype_size(arrays->dtypes[column]);
}

void columns_allocate(columns *arrays) {
    for (size_t i = 0; i < arrays->count; i++) {
        arrays->data[i] = calloc(column_bytes(arrays, i), 1);
        if (!arrays->data[i])
            abort();
    }
}

void columns_release(columns *arrays) {
    for (size_t i = 0; i < arrays->count; i++)
        free(arrays->data[i]);
    *arrays = (columns){0};
}

void columns_repeat(columns *arrays, int64_t length) {
    columns longer = *arrays;
    longer.length = length;
    columns_allocate(&longer);
    for (size_t i = 0; i < arrays->count; i++) {
        const size_t step = column_bytes(arrays, i);
        const size_t total = column_bytes(&longer, i);
        for (size_t done = 0; done < total; done += step)
            memcpy(longer.data[i] + done, arrays->data[i],
                   total - done < step ? total - done : step);
    }
    columns_release(arrays);
    *arrays = longer;
}

row_text columns_show(const columns *arrays, int64_t element) {
    row_text shown = {""};
    for (size_t i = 0; i < arrays->count; i++) {
        const size_t used = strlen(shown.text);
        snprintf(shown.text + used, sizeof shown.text - used, "%s%s", i ? ", " : "",
                 test_show(arrays->dtypes[i], columns_at(arrays, i, element)).text);
    }
    return shown;
}

pwj_status batch_kernel(const batch *samples, const executor *on, pwj_kernel **kernel) {
    const pwj_kernel_options options = {.size = sizeof options,
                                        .backend = on->backend,
                                        .promotion = samples->row->promotion,
                                        .math = samples->math};
    const row_text source = row_kernel(samples->row);
    return pwj_kernel_create(on->context, source.text, strlen(source.text), &options, kernel);
}

static void view_columns(const columns *arrays, pwj_view *views) {
    for (size_t i = 0; i < arrays->count; i++)
        views[i] = (pwj_view){.data = arrays->data[i],
                              .dtype = arrays->dtypes[i],
                              .rank = 1,
                              .shape = &arrays->length};
}

/* Points the views at copies on the device. On failure the rest point nowhere. */
static pwj_status upload(const executor *on, const columns *arrays, pwj_view *views,
                         pwj_status status) {
    for (size_t i = 0; i < arrays->count; i++) {
        const size_t bytes = column_bytes(arrays, i);
        views[i].device = on->device;
        views[i].data = NULL;
        if (status == PWJ_OK)
            status = pwj_device_allocate(on->context, on->device, bytes, &views[i].data);
        if (status == PWJ_OK)
            status = pwj_device_copy(on->context, on->device, views[i].data, arrays->data[i], bytes,
                                     NULL);
    }
    return status;
}

static pwj_status launch_on_device(const executor *on, pwj_kernel *kernel, const columns *arguments,
                                   const columns *results, pwj_view *views) {
    pwj_view *outputs = views + arguments->count;
    pwj_status status = upload(on, results, outputs, upload(on, arguments, views, PWJ_OK));
    if (status == PWJ_OK)
        status = pwj_kernel_run(kernel, views, arguments->count, outputs, results->count, NULL);
    if (status == PWJ_OK)
        status = pwj_device_synchronize(on->context, on->device, NULL);
    for (size_t i = 0; i < results->count && status == PWJ_OK; i++)
        status = pwj_device_copy(on->context, on->device, results->data[i], outputs[i].data,
                                 column_bytes(results, i), NULL);
    for (size_t i = 0; i < arguments->count + results->count; i++)
        pwj_device_release(on->context, on->device, views[i].data);
    return status;
}

pwj_status batch_launch(const batch *samples, const executor *on, pwj_kernel *kernel,
                        columns *results) {
    const columns *arguments = &samples->arguments;
    pwj_view views[MAX_ARGUMENTS + MAX_RESULTS];
    pwj_outputs inferred = {.size = sizeof inferred};
    *results = (columns){.length = arguments->length};
    view_columns(arguments, views);
    const pwj_status status = pwj_kernel_infer(kernel, views, arguments->count, &inferred);
    if (status != PWJ_OK)
        return status;

    /* With more results than the table allows, the run is refused. */
    results->count = inferred.count < MAX_RESULTS ? inferred.count : MAX_RESULTS;
    memcpy(results->dtypes, inferred.dtypes, results->count * sizeof *results->dtypes);
    columns_allocate(results);
    view_columns(results, views + arguments->count);
    if (on->device.kind != PWJ_DEVICE_CPU)
        return launch_on_device(on, kernel, arguments, results, views);
    return pwj_kernel_run(kernel, views, arguments->count, views + arguments->count, results->count,
                          NULL);
}

pwj_status batch_run(const batch *samples, const executor *on, columns *results) {
    pwj_kernel *kernel = NULL;
    *results = (columns){0};
    pwj_status status = batch_kernel(samples, on, &kernel);
    if (status == PWJ_OK)
        status = batch_launch(samples, on, kernel, results);
    pwj_kernel_destroy(kernel);
    return status;
}
