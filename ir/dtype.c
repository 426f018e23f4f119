#include "ir/dtype.h"

#include <string.h>

#define INTEGER(dtype, name, kind, size, digits) \
    [dtype] = {name, kind, size, digits, 0, dtype, dtype, dtype, PWJ_ENCODING_IEEE}
#define FLOAT(dtype, name, size, digits, exponent_bits, compute, stored)       \
    [dtype] = {name,  PWJ_KIND_FLOAT, size,   digits,           exponent_bits, \
               dtype, compute,        stored, PWJ_ENCODING_IEEE}
#define FLOAT8(dtype, name, digits, exponent_bits, encoding)             \
    [dtype] = {name,  PWJ_KIND_FLOAT, 1,         digits,  exponent_bits, \
               dtype, PWJ_FLOAT32,    PWJ_UINT8, encoding}
#define COMPLEX(dtype, name, size, digits, exponent_bits, part, compute, stored) \
    [dtype] = {name, PWJ_KIND_COMPLEX, size,   digits,           exponent_bits,  \
               part, compute,          stored, PWJ_ENCODING_IEEE}

const pwj_dtype_traits pwj_dtypes[PWJ_DTYPE_COUNT] = {
    [PWJ_BOOL] = {"bool", PWJ_KIND_BOOL, 1, 1, 0, PWJ_BOOL, PWJ_BOOL, PWJ_UINT8, PWJ_ENCODING_IEEE},
    INTEGER(PWJ_INT8, "int8", PWJ_KIND_SIGNED, 1, 7),
    INTEGER(PWJ_INT16, "int16", PWJ_KIND_SIGNED, 2, 15),
    INTEGER(PWJ_INT32, "int32", PWJ_KIND_SIGNED, 4, 31),
    INTEGER(PWJ_INT64, "int64", PWJ_KIND_SIGNED, 8, 63),
    INTEGER(PWJ_UINT8, "uint8", PWJ_KIND_UNSIGNED, 1, 8),
    INTEGER(PWJ_UINT16, "uint16", PWJ_KIND_UNSIGNED, 2, 16),
    INTEGER(PWJ_UINT32, "uint32", PWJ_KIND_UNSIGNED, 4, 32),
    INTEGER(PWJ_UINT64, "uint64", PWJ_KIND_UNSIGNED, 8, 64),
    FLOAT8(PWJ_FLOAT8_E4M3FN, "float8_e4m3fn", 4, 4, PWJ_ENCODING_FN),
    FLOAT8(PWJ_FLOAT8_E5M2, "float8_e5m2", 3, 5, PWJ_ENCODING_IEEE),
    FLOAT8(PWJ_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", 4, 4, PWJ_ENCODING_FNUZ),
    FLOAT8(PWJ_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", 3, 5, PWJ_ENCODING_FNUZ),
    FLOAT8(PWJ_FLOAT8_E8M0FNU, "float8_e8m0fnu", 1, 8, PWJ_ENCODING_FNU),
    FLOAT(PWJ_FLOAT16, "float16", 2, 11, 5, PWJ_FLOAT32, PWJ_UINT16),
    FLOAT(PWJ_BFLOAT16, "bfloat16", 2, 8, 8, PWJ_FLOAT32, PWJ_UINT16),
    FLOAT(PWJ_FLOAT32, "float32", 4, 24, 8, PWJ_FLOAT32, PWJ_FLOAT32),
    FLOAT(PWJ_FLOAT64, "float64", 8, 53, 11, PWJ_FLOAT64, PWJ_FLOAT64),
    COMPLEX(PWJ_COMPLEX32, "complex32", 4, 11, 5, PWJ_FLOAT16, PWJ_COMPLEX64, PWJ_UINT16),
    COMPLEX(PWJ_COMPLEX64, "complex64", 8, 24, 8, PWJ_FLOAT32, PWJ_COMPLEX64, PWJ_FLOAT32),
    COMPLEX(PWJ_COMPLEX128, "complex128", 16, 53, 11, PWJ_FLOAT64, PWJ_COMPLEX128, PWJ_FLOAT64),
};

const char *pwj_kind_letter(pwj_kind kind) {
    static const char *const letters[] = {"b", "u", "i", "f", "c"};
    return letters[kind];
}

const char *pwj_dtype_name(pwj_dtype dtype) {
    return pwj_dtype_is_valid(dtype) ? pwj_dtypes[dtype].name : NULL;
}

pwj_dtype pwj_dtype_from_name(const char *name) {
    for (pwj_dtype dtype = PWJ_BOOL; name && pwj_dtype_is_valid(dtype); dtype++)
        if (strcmp(name, pwj_dtypes[dtype].name) == 0)
            return dtype;
    return PWJ_NO_DTYPE;
}

size_t pwj_dtype_size(pwj_dtype dtype) {
    return pwj_dtype_is_valid(dtype) ? pwj_dtypes[dtype].size : 0;
}

pwj_dtype pwj_dtype_complex_of(pwj_dtype part) {
    if (part == PWJ_FLOAT16)
        return PWJ_COMPLEX32;
    return part == PWJ_FLOAT64 ? PWJ_COMPLEX128 : PWJ_COMPLEX64;
}

uint64_t pwj_dtype_highest(pwj_dtype dtype) {
    return UINT64_MAX >> (64 - pwj_dtypes[dtype].digits);
}

int64_t pwj_dtype_lowest(pwj_dtype dtype) {
    return pwj_dtypes[dtype].kind == PWJ_KIND_SIGNED ? -(int64_t)pwj_dtype_highest(dtype) - 1 : 0;
}
