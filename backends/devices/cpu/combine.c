/* The loops here are plain C, which the C compiler vectorises. They are inlined once for each kind
 * of term, and the common kinds again for each width of vector and each short length of row. */
#include "backends/devices/cpu/combine.h"

#include "lowering/plan/vector/tiles.h"

#include <stdalign.h>
#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline))

/* An integer wraps, and a complex product passes over its padding, as the GPUs' code does. */
#define DEFINE_COMPLEX(name, real)                                           \
    typedef struct name {                                                    \
        real re, im;                                                         \
    } name;                                                                  \
    SPECIALISED bool name##_is_one(name z) {                                 \
        return z.re == 1 && z.im == 0 && !__builtin_signbit(z.im);           \
    }                                                                        \
    SPECIALISED name name##_product(name a, name b) {                        \
        if (name##_is_one(a) || name##_is_one(b))                            \
            return name##_is_one(b) ? a : b;                                 \
        return (name){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; \
    }
DEFINE_COMPLEX(complex64, float)
DEFINE_COMPLEX(complex128, double)

enum { BATCH = 16 };

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))

/* X(name, type, operation, pwj_combine, pwj_dtype) */
#define COMMON_KINDS(X)                                                \
    X(sum_float32, float, SUM, PWJ_COMBINE_SUM, PWJ_FLOAT32)           \
    X(sum_float64, double, SUM, PWJ_COMBINE_SUM, PWJ_FLOAT64)          \
    X(sum_int64, uint64_t, SUM, PWJ_COMBINE_SUM, PWJ_INT64)            \
    X(maximum_int32, int32_t, MAXIMUM, PWJ_COMBINE_MAXIMUM, PWJ_INT32) \
    X(maximum_int64, int64_t, MAXIMUM, PWJ_COMBINE_MAXIMUM, PWJ_INT64)
#define RARE_KINDS(X)                                                                      \
    X(product_float32, float, PRODUCT, PWJ_COMBINE_PRODUCT, PWJ_FLOAT32)                   \
    X(product_float64, double, PRODUCT, PWJ_COMBINE_PRODUCT, PWJ_FLOAT64)                  \
    X(product_int64, uint64_t, PRODUCT, PWJ_COMBINE_PRODUCT, PWJ_INT64)                    \
    X(product_complex64, complex64, complex64_product, PWJ_COMBINE_PRODUCT, PWJ_COMPLEX64) \
    X(product_complex128, complex128, complex128_product, PWJ_COMBINE_PRODUCT, PWJ_COMPLEX128)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */

/* `block` takes a power of two, which is a constant where speed counts. Its first loop does up to
 * four halvings at once in registers, on as many lanes as are left. */
#define DEFINE_LOOPS(name, type, operation, ...)                                                \
    SPECIALISED type name##_halves(type *terms, int64_t count) {                                \
        _Pragma("GCC unroll 8") for (int level = PWJ_BLOCK_LOG2 - 1; level >= 0;                \
                                     level--) for (int64_t i = 0, half = INT64_C(1) << level;   \
                                                   half < count && i < half; i++) terms[i] =    \
            operation(terms[i], terms[i + half]);                                               \
        return terms[0];                                                                        \
    }                                                                                           \
    SPECIALISED type name##_leaves(const type *terms, int64_t apart, int count) {               \
        type leaves[16];                                                                        \
        _Pragma("GCC unroll 16") for (int i = 0; i < count; i++) leaves[i] = terms[i * apart];  \
        _Pragma("GCC unroll 4") for (int half = 8; half; half /= 2)                             \
            _Pragma("GCC unroll 8") for (int i = 0; i < half; i++) if (i + half < count)        \
                leaves[i] = operation(leaves[i], leaves[i + half]);                             \
        return leaves[0];                                                                       \
    }                                                                                           \
    /* Of `count` rows of 16 * depth, a batch at a time, so that the last halvings are vectors  \
     * too. */                                                                                  \
    SPECIALISED void name##_blocks(type *restrict totals, const type *restrict terms,           \
                                   int64_t count, int64_t pitch, int depth) {                   \
        for (int64_t first = 0; first < count; first += BATCH) {                                \
            alignas(64) type lanes[BATCH * 16];                                                 \
            const int64_t batch = count - first < BATCH ? count - first : BATCH;                \
            for (int64_t row = 0; row < batch; row++)                                           \
                _Pragma("GCC unroll 1") for (int i = 0; i < 16; i++) lanes[16 * row + i] =      \
                    name##_leaves(&terms[(first + row) * pitch + i], 16, depth);                \
            for (int64_t row = 0; row < batch; row++)                                           \
                totals[first + row] = name##_leaves(&lanes[16 * row], 1, 16);                   \
        }                                                                                       \
    }                                                                                           \
    SPECIALISED type name##_ragged(const type *terms, int64_t count) {                          \
        alignas(64) type rest[PWJ_BLOCK_ELEMENTS / 2];                                          \
        const int64_t half = pwj_power_above(count) / 2;                                        \
        for (int64_t i = 0; i < count - half; i++)                                              \
            rest[i] = half ? operation(terms[i], terms[i + half]) : terms[i];                   \
        for (int64_t i = count - half; i < half; i++)                                           \
            rest[i] = terms[i];                                                                 \
        return name##_halves(rest, half);                                                       \
    }                                                                                           \
    SPECIALISED type name##_long_row(const type *terms, int64_t length) {                       \
        type blocks[PWJ_LONGEST_TILE / PWJ_BLOCK_ELEMENTS];                                     \
        int64_t count = length / PWJ_BLOCK_ELEMENTS;                                            \
        name##_blocks(blocks, terms, count, PWJ_BLOCK_ELEMENTS, 16);                            \
        if (length % PWJ_BLOCK_ELEMENTS) {                                                      \
            blocks[count] =                                                                     \
                name##_ragged(terms + count * PWJ_BLOCK_ELEMENTS, length % PWJ_BLOCK_ELEMENTS); \
            count++;                                                                            \
        }                                                                                       \
        for (int64_t apart = 1; apart < count; apart *= 2)                                      \
            for (int64_t i = 0; i + apart < count; i += 2 * apart)                              \
                blocks[i] = operation(blocks[i], blocks[i + apart]);                            \
        return blocks[0];                                                                       \
    }
COMMON_KINDS(DEFINE_LOOPS)
RARE_KINDS(DEFINE_LOOPS)

#define SHORT_CASE(name, length)                                          \
    case length:                                                          \
        for (int64_t row = 0; row < rows; row++)                          \
            totals[row] = name##_leaves(&terms[row * length], 1, length); \
        return;
#define BLOCK_CASE(name, length)                                 \
    case length:                                                 \
        name##_blocks(totals, terms, rows, length, length / 16); \
        return;
#define QUICK_CASES(name)                                                                         \
    switch (length) {                                                                             \
        SHORT_CASE(name, 2)                                                                       \
        SHORT_CASE(name, 3) SHORT_CASE(name, 4) SHORT_CASE(name, 5) SHORT_CASE(name, 6)           \
            SHORT_CASE(name, 7) SHORT_CASE(name, 8) SHORT_CASE(name, 16) BLOCK_CASE(name, 32)     \
                BLOCK_CASE(name, 64) BLOCK_CASE(name, 128) BLOCK_CASE(name, 256) default : break; \
    }
#define NO_CASES(name)

#define DEFINE_COMBINER(name, type, operation, suffix, attributes, cases)                        \
    attributes static void name##_accumulate##suffix(void *restrict into,                        \
                                                     const void *restrict from, int64_t count) { \
        for (int64_t i = 0; i < count; i++)                                                      \
            ((type *)into)[i] = operation(((type *)into)[i], ((const type *)from)[i]);           \
    }                                                                                            \
    attributes static void name##_pair##suffix(void *restrict to, const void *a, const void *b,  \
                                               int64_t count) {                                  \
        for (int64_t i = 0; i < count; i++)                                                      \
            ((type *)to)[i] = operation(((const type *)a)[i], ((const type *)b)[i]);             \
    }                                                                                            \
    attributes static void name##_rows##suffix(void *restrict to, const void *restrict from,     \
                                               int64_t rows, int64_t length) {                   \
        type *totals = to;                                                                       \
        const type *terms = from;                                                                \
        cases(name) for (int64_t row = 0; row < rows; row++) totals[row] =                       \
            name##_long_row(&terms[row * length], length);                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define DEFINE_RARE(name, type, operation, ...) DEFINE_COMBINER(name, type, operation, , , NO_CASES)
#define DEFINE_PLAIN(name, type, operation, ...) \
    DEFINE_COMBINER(name, type, operation, , , QUICK_CASES)
RARE_KINDS(DEFINE_RARE)
COMMON_KINDS(DEFINE_PLAIN)

typedef struct entry {
    pwj_combine combine;
    pwj_dtype dtype;
    unsigned register_bytes; /* that it needs */
    pwj_combiner combiner;
} entry;

#define ENTRY(name, suffix, bytes, combine, dtype) \
    {combine, dtype, bytes, {name##_accumulate##suffix, name##_pair##suffix, name##_rows##suffix}},
#define PLAIN_ENTRY(name, type, operation, ...) ENTRY(name, , 0, __VA_ARGS__)

#ifdef __x86_64__
#define DEFINE_WIDE(name, type, operation, ...)                                                 \
    DEFINE_COMBINER(name, type, operation, _avx2, __attribute__((target("avx2"))), QUICK_CASES) \
    DEFINE_COMBINER(name, type, operation, _avx512,                                             \
                    __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw"))), QUICK_CASES)
COMMON_KINDS(DEFINE_WIDE)
#define WIDE_ENTRIES(name, type, operation, ...) \
    ENTRY(name, _avx512, 64, __VA_ARGS__) ENTRY(name, _avx2, 32, __VA_ARGS__)
#else
#define WIDE_ENTRIES(...)
#endif

static const entry entries[] = {COMMON_KINDS(WIDE_ENTRIES) COMMON_KINDS(PLAIN_ENTRY)
                                    RARE_KINDS(PLAIN_ENTRY)};

const pwj_combiner *pwj_find_combiner(pwj_combine combine, pwj_dtype dtype,
                                      const pwj_target *target) {
    const unsigned bytes =
        target->architecture == PWJ_ARCHITECTURE_X86_64 ? pwj_target_register_bytes(target) : 0;
    const entry *e = entries;
    while (e->combine != combine || e->dtype != dtype || e->register_bytes > bytes)
        e++;
    return &e->combiner;
}
