#include "jit/api/dlpack.h"
#include "tests/jit/fixture.h"

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>

#define SAME_FIELD(ours, theirs)                                             \
    cr_expect(offsetof(pwj_dl_tensor, ours) == offsetof(DLTensor, theirs) && \
              sizeof((pwj_dl_tensor){0}.ours) == sizeof((DLTensor){0}.theirs))
#define SAME_NUMBER(ours, theirs) cr_expect_eq((int)(ours), (int)(theirs))

Test(dlpack, our_declarations_match_the_real_header) {
    cr_expect_eq(sizeof(pwj_dl_tensor), sizeof(DLTensor));
    SAME_FIELD(data, data);
    SAME_FIELD(device_type, device.device_type);
    SAME_FIELD(device_id, device.device_id);
    SAME_FIELD(rank, ndim);
    SAME_FIELD(code, dtype.code);
    SAME_FIELD(bits, dtype.bits);
    SAME_FIELD(lanes, dtype.lanes);
    SAME_FIELD(shape, shape);
    SAME_FIELD(strides, strides);
    SAME_FIELD(byte_offset, byte_offset);
    SAME_NUMBER(PWJ_DL_CPU, kDLCPU);
    SAME_NUMBER(PWJ_DL_CUDA, kDLCUDA);
    SAME_NUMBER(PWJ_DL_CUDA_HOST, kDLCUDAHost);
    SAME_NUMBER(PWJ_DL_ROCM, kDLROCM);
    SAME_NUMBER(PWJ_DL_ROCM_HOST, kDLROCMHost);
    SAME_NUMBER(PWJ_DL_EXTENSION, kDLExtDev);
    SAME_NUMBER(PWJ_DL_CUDA_MANAGED, kDLCUDAManaged);
    SAME_NUMBER(PWJ_DL_INT, kDLInt);
    SAME_NUMBER(PWJ_DL_UINT, kDLUInt);
    SAME_NUMBER(PWJ_DL_FLOAT, kDLFloat);
    SAME_NUMBER(PWJ_DL_BFLOAT, kDLBfloat);
    SAME_NUMBER(PWJ_DL_COMPLEX, kDLComplex);
#if defined(DLPACK_MINOR_VERSION) && DLPACK_MAJOR_VERSION * 100 + DLPACK_MINOR_VERSION >= 101
    SAME_NUMBER(PWJ_DL_BOOL, kDLBool);
    SAME_NUMBER(PWJ_DL_FLOAT8_E4M3FN, kDLFloat8_e4m3fn);
    SAME_NUMBER(PWJ_DL_FLOAT8_E5M2, kDLFloat8_e5m2);
    SAME_NUMBER(PWJ_DL_FLOAT8_E4M3FNUZ, kDLFloat8_e4m3fnuz);
    SAME_NUMBER(PWJ_DL_FLOAT8_E5M2FNUZ, kDLFloat8_e5m2fnuz);
    SAME_NUMBER(PWJ_DL_FLOAT8_E8M0FNU, kDLFloat8_e8m0fnu);
#endif
}
#else
Test(dlpack, our_declarations_match_the_real_header) {
    cr_skip_test("needs dlpack/dlpack.h");
}
#endif

static int64_t strides[2];
static pwj_view view;

static pwj_status convert(const pwj_dl_tensor *tensor) {
    return pwj_view_from_dlpack((const struct DLTensor *)tensor, strides, &view);
}

Test(dlpack, a_tensor_becomes_a_view) {
    const pwj_view x = counting(PWJ_INT16, 8);
    pwj_dl_tensor tensor = {x.data, PWJ_DL_CPU, 0,          2,           PWJ_DL_INT,
                            16,     1,          DIMS(2, 3), DIMS(-1, 2), 4};
    ASSERT_OK(convert(&tensor));
    EXPECT_ELEMENTS(view, 2, 4, 6, 1, 3, 5);
    tensor.strides = NULL;
    ASSERT_OK(convert(&tensor));
    EXPECT_ELEMENTS(view, 2, 3, 4, 5, 6, 7);
    tensor.device_id = 2;
    tensor.device_type = PWJ_DL_CUDA_HOST;
    ASSERT_OK(convert(&tensor));
    cr_expect(view.device.kind == PWJ_DEVICE_CPU && view.device.index == 0);
    tensor.device_type = PWJ_DL_CUDA;
    ASSERT_OK(convert(&tensor));
    cr_expect(view.device.kind == PWJ_DEVICE_CUDA && view.device.index == 2);
    tensor.device_type = PWJ_DL_ROCM;
    ASSERT_OK(convert(&tensor));
    cr_expect(view.device.kind == PWJ_DEVICE_HIP && view.device.index == 2);
    tensor.device_type = PWJ_DL_ROCM_HOST;
    ASSERT_OK(convert(&tensor));
    cr_expect(view.device.kind == PWJ_DEVICE_CPU && view.device.index == 0);
}

Test(dlpack, every_dtype_has_one_code) {
    static const uint8_t codes[] = {6, 0, 0, 0, 0, 1, 1, 1,  1,  10, 12,
                                    2, 4, 2, 2, 5, 5, 5, 11, 13, 14};
    TEST_EACH_DTYPE(dtype) {
        ASSERT_OK(convert(&(pwj_dl_tensor){.device_type = PWJ_DL_CPU,
                                           .code = codes[dtype - PWJ_BOOL],
                                           .bits = (uint8_t)(8 * pwj_dtype_size(dtype)),
                                           .lanes = 1}));
        cr_expect_eq(view.dtype, dtype);
    }
}

Test(dlpack, what_a_view_cannot_describe_is_refused) {
    pwj_dl_tensor tensor = {NULL, PWJ_DL_CPU, 0, 1, PWJ_DL_INT, 32, 1, DIMS(2), DIMS(INT64_MAX), 0};
    EXPECT_FAILURE(convert(&tensor), PWJ_ERROR_SHAPE, "cannot be addressed");
    tensor.shape = NULL;
    EXPECT_FAILURE(convert(&tensor), PWJ_ERROR_ARGUMENT, "shape is NULL");
    tensor.device_type = 7;
    EXPECT_FAILURE(convert(&tensor), PWJ_ERROR_DEVICE, "device type 7");
    tensor.lanes = 4;
    EXPECT_FAILURE(convert(&tensor), PWJ_ERROR_TYPE, "32 bits and 4 lanes");
    tensor.lanes = 1;
    tensor.bits = 4;
    EXPECT_FAILURE(convert(&tensor), PWJ_ERROR_TYPE, "with 4 bits");
    tensor.rank = 65;
    EXPECT_FAILURE(convert(&tensor), PWJ_ERROR_LIMIT, "65 dimensions");
}
