/* The part of DLPack that describes a tensor, declared from its specification (version 1.1).
 * The Python extension includes this too. */
#ifndef PWJ_JIT_API_DLPACK_H
#define PWJ_JIT_API_DLPACK_H

#include <stdint.h>

enum {
    PWJ_DL_CPU = 1,
    PWJ_DL_CUDA = 2,
    PWJ_DL_CUDA_HOST = 3, /* pinned */
    PWJ_DL_ROCM = 10,
    PWJ_DL_ROCM_HOST = 11,
    PWJ_DL_EXTENSION = 12, /* any device that DLPack does not know */
    PWJ_DL_CUDA_MANAGED = 13,
};

enum {
    PWJ_DL_INT = 0,
    PWJ_DL_UINT = 1,
    PWJ_DL_FLOAT = 2,
    PWJ_DL_BFLOAT = 4,
    PWJ_DL_COMPLEX = 5,
    PWJ_DL_BOOL = 6,
    PWJ_DL_FLOAT8_E4M3FN = 10,
    PWJ_DL_FLOAT8_E4M3FNUZ = 11,
    PWJ_DL_FLOAT8_E5M2 = 12,
    PWJ_DL_FLOAT8_E5M2FNUZ = 13,
    PWJ_DL_FLOAT8_E8M0FNU = 14,
};

typedef struct pwj_dl_tensor {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t rank;
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL for row-major */
    uint64_t byte_offset;
} pwj_dl_tensor;

#endif
