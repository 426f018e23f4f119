#include "results.h"

#include "arguments.h"
#include "extension.h"
#include "npy.h"
#include "output.h"
#include "report.h"
#include "safetensors.h"

#include <stdio.h>
#include <string.h>

/* A .npy file has only two orders, so any other is written row-major. */
static bool wants_column_major(const pwj_outputs *outputs) {
    int64_t stride = 1;
    int32_t long_dimensions = 0;
    for (int32_t d = 0; d < outputs->rank; d++) {
        if (outputs->shape[d] == 1)
            continue;
        if (outputs->shape[d] == 0 || outputs->element_strides[d] != stride)
            return false;
        stride *= outputs->shape[d];
        long_dimensions++;
    }
    return long_dimensions > 1;
}

/* Ends `text` after its path. The one tensor of "y.safetensors" is named "y". */
static void take_tensor_name(char *text, result *r) {
    char *colon = strncmp(text, "-:", 2) == 0 ? text + 1 : strcasestr(text, ".safetensors:");
    const char *dot = strrchr(text, '.');
    if (colon) {
        colon = strchr(colon, ':');
        *colon = '\0';
        r->tensor = colon + 1;
    } else if (dot && strcasecmp(dot, ".safetensors") == 0) {
        const char *name = basename(text);
        snprintf(r->default_name, sizeof r->default_name, "%.*s", (int)(dot - name), name);
        r->tensor = r->default_name;
    }
}

bool result_describe(char *text, const pwj_outputs *outputs, size_t index, result *r) {
    const pwj_dtype named = take_dtype_suffix(text);
    *r = (result){.path = text};
    take_tensor_name(text, r);
    if (!r->tensor && strstr(text, ".npy:"))
        return FAIL("-o %s: there is no dtype '%s'", text, strrchr(text, ':') + 1);
    if (!r->tensor && !extension_suits_array(text))
        return false;
    r->array = (array){.dtype = named != PWJ_NO_DTYPE ? named : outputs->dtypes[index],
                       .rank = outputs->rank,
                       .column_major = !r->tensor && wants_column_major(outputs)};
    memcpy(r->array.shape, outputs->shape, (size_t)outputs->rank * sizeof *outputs->shape);
    return array_lay_out(&r->array, text);
}

static bool create_npy(result *r) {
    char header[NPY_HEADER_ROOM];
    const size_t header_size = npy_write_header(&r->array, header);
    char *file;
    if (!output_add(r->path, header_size + r->array.bytes, &file))
        return false;
    memcpy(file, header, header_size);
    r->array.data = file + header_size;
    return true;
}

static bool reserve(void *file, size_t size, char **bytes) {
    return output_reserve(file, size, bytes);
}

/* Creates the file of `first`, which later results may share. */
static bool create_safetensors(result *first, const result *end) {
    named_array arrays[PWJ_MAX_OPERANDS];
    size_t count = 0;
    for (result *r = first; r < end; r++)
        if (r->tensor && strcmp(r->path, first->path) == 0)
            arrays[count++] = (named_array){r->tensor, &r->array};
    output *file;
    mapping old = {0};
    const bool created = output_update(first->path, &file, &old) &&
                         safetensors_write(first->path, &old, arrays, count, reserve, file) &&
                         mapping_is_unchanged(&old);
    mapping_close(&old);
    return created;
}

bool results_create(result *results, size_t count) {
    for (result *r = results; r < results + count; r++)
        if (!r->array.data && !(r->tensor ? create_safetensors(r, results + count) : create_npy(r)))
            return false;
    return true;
}
