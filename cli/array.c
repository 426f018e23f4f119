#include "array.h"

#include "report.h"

bool array_lay_out(array *a, const char *name) {
    int64_t stride = (int64_t)pwj_dtype_size(a->dtype);
    bool empty = false;
    for (int32_t i = 0; i < a->rank; i++) {
        const int32_t d = a->column_major ? i : a->rank - 1 - i;
        a->strides[d] = stride;
        if (a->shape[d] == 0)
            empty = true;
        else if (__builtin_mul_overflow(stride, a->shape[d], &stride))
            return FAIL("%s: its shape is too large to address", name);
    }
    a->bytes = empty ? 0 : (size_t)stride;
    return true;
}

pwj_view array_view(const array *a) {
    return (pwj_view){.data = a->data,
                      .dtype = a->dtype,
                      .rank = a->rank,
                      .shape = a->shape,
                      .strides = a->strides};
}
