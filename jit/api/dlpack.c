#include "jit/api/dlpack.h"

#include "ir/dtype.h"
#include "jit/arguments.h"

#include <inttypes.h>
#include <string.h>

/* DLPack's type code for each dtype. A code and a number of bits together identify a dtype. */
static const uint8_t codes[PWJ_DTYPE_COUNT] = {
    [PWJ_BOOL] = PWJ_DL_BOOL,
    [PWJ_INT8] = PWJ_DL_INT,
    [PWJ_INT16] = PWJ_DL_INT,
    [PWJ_INT32] = PWJ_DL_INT,
    [PWJ_INT64] = PWJ_DL_INT,
    [PWJ_UINT8] = PWJ_DL_UINT,
    [PWJ_UINT16] = PWJ_DL_UINT,
    [PWJ_UINT32] = PWJ_DL_UINT,
    [PWJ_UINT64] = PWJ_DL_UINT,
    [PWJ_FLOAT8_E4M3FN] = PWJ_DL_FLOAT8_E4M3FN,
    [PWJ_FLOAT8_E5M2] = PWJ_DL_FLOAT8_E5M2,
    [PWJ_FLOAT8_E4M3FNUZ] = PWJ_DL_FLOAT8_E4M3FNUZ,
    [PWJ_FLOAT8_E5M2FNUZ] = PWJ_DL_FLOAT8_E5M2FNUZ,
    [PWJ_FLOAT8_E8M0FNU] = PWJ_DL_FLOAT8_E8M0FNU,
    [PWJ_FLOAT16] = PWJ_DL_FLOAT,
    [PWJ_BFLOAT16] = PWJ_DL_BFLOAT,
    [PWJ_FLOAT32] = PWJ_DL_FLOAT,
    [PWJ_FLOAT64] = PWJ_DL_FLOAT,
    [PWJ_COMPLEX32] = PWJ_DL_COMPLEX,
    [PWJ_COMPLEX64] = PWJ_DL_COMPLEX,
    [PWJ_COMPLEX128] = PWJ_DL_COMPLEX,
};

static pwj_status find_dtype(const pwj_dl_tensor *tensor, pwj_dtype *dtype) {
    for (pwj_dtype d = (pwj_dtype)(PWJ_DTYPE_COUNT - 1); tensor->lanes == 1 && d >= PWJ_BOOL; d--) {
        if (codes[d] == tensor->code && pwj_dtype_bits(d) == tensor->bits) {
            *dtype = d;
            return PWJ_OK;
        }
    }
    return PWJ_FAIL(PWJ_ERROR_TYPE,
                    "no dtype matches DLPack's type code %d with %d bits and %d lanes",
                    tensor->code, tensor->bits, tensor->lanes);
}

static pwj_status find_device(const pwj_dl_tensor *tensor, pwj_device *device) {
    if (tensor->device_type == PWJ_DL_CPU || tensor->device_type == PWJ_DL_CUDA_HOST ||
        tensor->device_type == PWJ_DL_ROCM_HOST)
        *device = (pwj_device){PWJ_DEVICE_CPU, 0};
    else if (tensor->device_type == PWJ_DL_CUDA || tensor->device_type == PWJ_DL_CUDA_MANAGED)
        *device = (pwj_device){PWJ_DEVICE_CUDA, tensor->device_id};
    else if (tensor->device_type == PWJ_DL_ROCM)
        *device = (pwj_device){PWJ_DEVICE_HIP, tensor->device_id};
    else
        return PWJ_FAIL(PWJ_ERROR_DEVICE,
                        "DLPack's device type %" PRId32 " is none of CPU, CUDA and ROCm",
                        tensor->device_type);
    return PWJ_OK;
}

/* A stride that is never followed may be anything. */
static pwj_status scale_strides(const pwj_dl_tensor *tensor, int64_t *strides) {
    for (int32_t d = 0; d < tensor->rank; d++)
        if (__builtin_mul_overflow(tensor->strides[d], tensor->bits / 8, &strides[d]) &&
            tensor->shape[d] > 1)
            return PWJ_FAIL(PWJ_ERROR_SHAPE, "a stride of %" PRId64 " elements cannot be addressed",
                            tensor->strides[d]);
    return PWJ_OK;
}

pwj_status pwj_view_from_dlpack(const struct DLTensor *tensor, int64_t *strides, pwj_view *view) {
    PWJ_REQUIRE(tensor);
    PWJ_REQUIRE(view);
    pwj_dl_tensor given;
    memcpy(&given, tensor, sizeof given);
    if ((uint32_t)given.rank > PWJ_MAX_RANK)
        return PWJ_FAIL(given.rank < 0 ? PWJ_ERROR_ARGUMENT : PWJ_ERROR_LIMIT,
                        "the tensor has %" PRId32 " dimensions; a view has 0 to %d", given.rank,
                        PWJ_MAX_RANK);
    pwj_view made = {.rank = given.rank, .shape = given.shape};
    if (given.data)
        made.data = (void *)((uintptr_t)given.data + given.byte_offset);
    PWJ_TRY(find_dtype(&given, &made.dtype));
    PWJ_TRY(find_device(&given, &made.device));
    if (given.rank > 0 && !given.shape)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the tensor has dimensions, but its shape is NULL");
    if (given.rank > 0 && given.strides) {
        PWJ_REQUIRE(strides);
        PWJ_TRY(scale_strides(&given, strides));
        made.strides = strides;
    }
    *view = made;
    return PWJ_OK;
}
