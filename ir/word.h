/* A word is a value's bits in a uint64_t, zero-extended whatever its sign; a bool is 0 or 1. */
#ifndef PWJ_IR_WORD_H
#define PWJ_IR_WORD_H

#include "ir/dtype.h"

#include <string.h>

static inline uint64_t pwj_word_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t pwj_word_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float pwj_word_float(uint64_t word) {
    const uint32_t bits = (uint32_t)word;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double pwj_word_double(uint64_t word) {
    double value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* From `size` bytes at any alignment, on a little-endian host. Sizes are spelled out so that each
 * copy is one instruction. */
static inline uint64_t pwj_word_load(const void *bytes, size_t size) {
    uint64_t word = 0;
    if (size == 8)
        memcpy(&word, bytes, 8);
    else if (size == 4)
        memcpy(&word, bytes, 4);
    else
        memcpy(&word, bytes, size);
    return word;
}

/* For a dtype that is float32 or float64. */
static inline double pwj_word_real(pwj_dtype dtype, uint64_t word) {
    return dtype == PWJ_FLOAT32 ? pwj_word_float(word) : pwj_word_double(word);
}

static inline uint64_t pwj_word_of_real(pwj_dtype dtype, double value) {
    return dtype == PWJ_FLOAT32 ? pwj_word_of_float((float)value) : pwj_word_of_double(value);
}

/* The word with every bit of the dtype set. */
static inline uint64_t pwj_word_mask(pwj_dtype dtype) {
    return dtype == PWJ_BOOL ? 1 : UINT64_MAX >> (64 - pwj_dtype_bits(dtype));
}

static inline uint64_t pwj_word_sign_bit(pwj_dtype dtype) {
    return (uint64_t)1 << (pwj_dtype_bits(dtype) - 1);
}

/* An integer's value modulo 2^64. */
static inline uint64_t pwj_word_extend(pwj_dtype dtype, uint64_t word) {
    if (pwj_dtypes[dtype].kind != PWJ_KIND_SIGNED)
        return word;
    const uint64_t sign = pwj_word_sign_bit(dtype);
    return (word ^ sign) - sign;
}

static inline bool pwj_word_is_negative(pwj_dtype dtype, uint64_t word) {
    return pwj_dtypes[dtype].kind == PWJ_KIND_SIGNED && (word & pwj_word_sign_bit(dtype));
}

/* Whether the integer dtype `to` holds this value of the integer dtype `from`. */
static inline bool pwj_word_fits(pwj_dtype from, uint64_t word, pwj_dtype to) {
    if (pwj_word_is_negative(from, word))
        return (int64_t)pwj_word_extend(from, word) >= pwj_dtype_lowest(to);
    return word <= pwj_dtype_highest(to);
}

/* An integer's absolute value. */
static inline uint64_t pwj_word_magnitude(pwj_dtype dtype, uint64_t word) {
    return pwj_word_is_negative(dtype, word) ? -pwj_word_extend(dtype, word) : word;
}

#endif
