/* A row's blocks are combined in two stages. Each is first halved down to one vector. Those are
 * then halved further side by side, as many at once as a vector has lanes, so that no lane is idle.
 * With four lanes:
 *
 *     a0 a1 a2 a3   b0 b1 b2 b3   c0 c1 c2 c3   d0 d1 d2 d3
 *     a0+a2 a1+a3 b0+b2 b1+b3     c0+c2 c1+c3 d0+d2 d1+d3
 *     a b c d
 *
 * The code is inlined for each kind of term. The file that includes it defines VECTOR_BYTES,
 * TARGET, which is the functions' attributes, and COMBINERS, which names the table. */
#include "base/extremes.h"

#include <string.h>

#define SPECIALISED TARGET static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 128")

enum {
    MOST_LANES = VECTOR_BYTES / 4,
    MOST_VECTORS = PWJ_BLOCK_ELEMENTS * 16 / VECTOR_BYTES,
    BATCH = 64
};

typedef int32_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t uint32s __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t int64s __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t uint64s __attribute__((vector_size(VECTOR_BYTES)));
typedef float float32s __attribute__((vector_size(VECTOR_BYTES)));
typedef double float64s __attribute__((vector_size(VECTOR_BYTES)));

/* Always a constant. */
typedef struct kind {
    pwj_combine combine;
    pwj_dtype dtype;
    int64_t size;
} kind;

/* ---- One step -------------------------------------------------------------------------------- */

SPECIALISED vector choose(vector mask, vector yes, vector no) {
    return no ^ ((yes ^ no) & mask);
}

SPECIALISED vector larger_int32(vector a, vector b) {
    UNROLLED for (int i = 0; i < MOST_LANES; i++) a[i] = a[i] > b[i] ? a[i] : b[i];
    return a;
}

/* Multiplying by 1 + 0j would turn an infinity into NaN, so padding is passed over. */
#define MULTIPLY_COMPLEX(name, reals)                                                         \
    SPECIALISED vector name(reals a, reals b) {                                               \
        UNROLLED for (size_t i = 0; i < sizeof a / sizeof a[0]; i += 2) {                     \
            const bool a_is_one = a[i] == 1 && a[i + 1] == 0 && !__builtin_signbit(a[i + 1]); \
            const bool b_is_one = b[i] == 1 && b[i + 1] == 0 && !__builtin_signbit(b[i + 1]); \
            const reals c = a;                                                                \
            a[i] = b_is_one ? c[i] : a_is_one ? b[i] : c[i] * b[i] - c[i + 1] * b[i + 1];     \
            a[i + 1] = b_is_one   ? c[i + 1]                                                  \
                       : a_is_one ? b[i + 1]                                                  \
                                  : c[i] * b[i + 1] + c[i + 1] * b[i];                        \
        }                                                                                     \
        return (vector)a;                                                                     \
    }
MULTIPLY_COMPLEX(multiply_complex64, float32s)
MULTIPLY_COMPLEX(multiply_complex128, float64s)

/* Of values as `recode` gives them. */
SPECIALISED vector combine(kind k, vector a, vector b) {
    const bool adds = k.combine == PWJ_COMBINE_SUM;
    if (k.combine == PWJ_COMBINE_MAXIMUM)
        return k.size == 4 ? larger_int32(a, b) : choose((vector)((int64s)a > (int64s)b), a, b);
    if (k.dtype == PWJ_FLOAT32)
        return (vector)(adds ? (float32s)a + (float32s)b : (float32s)a * (float32s)b);
    if (k.dtype == PWJ_FLOAT64)
        return (vector)(adds ? (float64s)a + (float64s)b : (float64s)a * (float64s)b);
    if (k.dtype == PWJ_INT64)
        return (vector)(adds ? (uint64s)a + (uint64s)b : (uint64s)a * (uint64s)b);
    return k.dtype == PWJ_COMPLEX64 ? multiply_complex64((float32s)a, (float32s)b)
                                    : multiply_complex128((float64s)a, (float64s)b);
}

/* A maximum of floats compares integers that are in the same order. The NaNs are then at both ends,
 * and subtracting their number wraps those at the bottom round to the top. */
SPECIALISED vector recode(kind k, vector v, bool is_back) {
    if (k.combine != PWJ_COMBINE_MAXIMUM || k.dtype == PWJ_INT32 || k.dtype == PWJ_INT64)
        return v;
    if (k.size == 4) {
        const uint32_t nans = (UINT32_C(1) << 23) - 1;
        const uint32s bits = (uint32s)v + (is_back ? nans : 0);
        return (vector)((bits ^ (uint32s)((vector)bits >> 31) >> 1) - (is_back ? 0 : nans));
    }
    const uint64_t nans = (UINT64_C(1) << 52) - 1;
    const uint64s bits = (uint64s)v + (is_back ? nans : 0);
    return (vector)((bits ^ (uint64s)((int64s)bits < 0) >> 1) - (is_back ? 0 : nans));
}

SPECIALISED vector load(kind k, const char *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return recode(k, v, false);
}

SPECIALISED void store(kind k, char *to, vector v) {
    v = recode(k, v, true);
    memcpy(to, &v, sizeof v);
}

SPECIALISED vector identity(kind k) {
    const bool is_complex = k.dtype == PWJ_COMPLEX64 || k.dtype == PWJ_COMPLEX128;
    const pwj_dtype part = !is_complex ? k.dtype : k.size == 8 ? PWJ_FLOAT32 : PWJ_FLOAT64;
    const uint64_t word = pwj_combine_identity(k.combine, part) * (k.size == 4 ? 0x100000001 : 1);
    uint64s words = {0};
    UNROLLED for (int i = 0; i < MOST_LANES / 2; i += k.size == 16 ? 2 : 1) words[i] = word;
    return recode(k, (vector)words, false);
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

/* The identity takes the place of all but the first `bytes`. */
SPECIALISED vector load_part(kind k, const char *from, int32_t bytes) {
    vector offsets = {0};
    UNROLLED for (int i = 0; i < MOST_LANES; i++) offsets[i] = 4 * i;
    return choose(offsets < bytes, load(k, from), identity(k));
}

/* Halves each block, which padding makes `depth` vectors long, down to one. A leaf is taken just
 * before its neighbour in the tree, so that few values are live at once. */
SPECIALISED void halve_blocks(kind k, vector *halved, const char *terms, int64_t count,
                              int64_t pitch, int32_t bytes, int depth_log2, bool is_ragged) {
    for (int64_t block = 0; block < count; block++, terms += pitch) {
        vector waiting[PWJ_BLOCK_LOG2];
        const int leaves = 1 << depth_log2;
        UNROLLED for (int leaf = 0; leaf < leaves; leaf++) {
            const int32_t offset =
                (int32_t)pwj_leaf_element(leaf, (unsigned)depth_log2) * VECTOR_BYTES;
            const bool may_be_cut = is_ragged && (leaf & 1 || !depth_log2);
            vector v =
                may_be_cut ? load_part(k, terms + offset, bytes - offset) : load(k, terms + offset);
            const int carries = __builtin_ctz(~(unsigned)leaf);
            UNROLLED for (int level = 0; level < carries; level++) v =
                combine(k, waiting[level], v);
            waiting[carries] = v;
        }
        halved[block] = waiting[depth_log2];
    }
}

/* Halves the groups of twice that many bytes in two vectors, and leaves them all in one. */
SPECIALISED vector halve_pair(kind k, vector a, vector b, size_t bytes) {
#define HALVES(...) (vector) __builtin_shufflevector((float32s)a, (float32s)b, __VA_ARGS__)
#if VECTOR_BYTES == 32
    if (bytes == 16)
        return combine(k, HALVES(0, 1, 2, 3, 8, 9, 10, 11), HALVES(4, 5, 6, 7, 12, 13, 14, 15));
    if (bytes == 8)
        return combine(k, HALVES(0, 1, 8, 9, 4, 5, 12, 13), HALVES(2, 3, 10, 11, 6, 7, 14, 15));
    return combine(k, HALVES(0, 2, 8, 10, 4, 6, 12, 14), HALVES(1, 3, 9, 11, 5, 7, 13, 15));
#else
    if (bytes == 8)
        return combine(k, HALVES(0, 1, 4, 5), HALVES(2, 3, 6, 7));
    return combine(k, HALVES(0, 2, 4, 6), HALVES(1, 3, 5, 7));
#endif
}

/* Takes as many vectors as 16 bytes have lanes. */
SPECIALISED vector halve_pieces(kind k, vector *v) {
    UNROLLED for (size_t left = 8 / (size_t)k.size, bytes = 8; left; left /= 2, bytes /= 2)
        UNROLLED for (size_t i = 0; i < left; i++) v[i] =
            halve_pair(k, v[2 * i], v[2 * i + 1], bytes);
    return v[0];
}

/* Writes whole vectors of totals. AVX2 is slow to move values between a vector's two halves, so
 * only the first step does, and takes its pairs in the order that leaves the totals in theirs. */
SPECIALISED void halve_lanes(kind k, char *totals, vector *halved, int64_t count) {
    const int lanes = (int)(VECTOR_BYTES / k.size);
    for (int64_t i = count; i % lanes; i++)
        halved[i] = identity(k);
    for (int64_t first = 0; first < count; first += lanes) {
        const size_t pieces = 16 / (size_t)k.size;
        vector v[4];
        UNROLLED for (size_t i = 0; i < pieces; i++) v[i] =
            VECTOR_BYTES == 16
                ? halved[(size_t)first + i]
                : halve_pair(k, halved[(size_t)first + i], halved[(size_t)first + i + pieces], 16);
        store(k, totals + first * k.size, halve_pieces(k, v));
    }
}

/* These get no code for each depth. SSE2 cannot compare 64 bits, so theirs would be very long. */
SPECIALISED bool is_rare(kind k) {
    return k.combine == PWJ_COMBINE_PRODUCT ||
           (k.combine == PWJ_COMBINE_MAXIMUM && k.size == 8 && VECTOR_BYTES == 16);
}

SPECIALISED void halve_slowly(kind k, vector *halved, const char *terms, int32_t bytes,
                              int depth_log2) {
    vector leaves[MOST_VECTORS];
    leaves[0] = load_part(k, terms, bytes);
    for (int32_t i = 1; i < 1 << depth_log2; i++)
        leaves[i] = load_part(k, terms + (ptrdiff_t)i * VECTOR_BYTES, bytes - i * VECTOR_BYTES);
    for (int half = 1 << depth_log2 >> 1; half; half /= 2)
        for (int i = 0; i < half; i++)
            leaves[i] = combine(k, leaves[i], leaves[i + half]);
    *halved = leaves[0];
}

/* Two such rows share a vector from the start. */
SPECIALISED void combine_tiny_rows(kind k, char *totals, const char *terms, int64_t count,
                                   int32_t bytes) {
#if VECTOR_BYTES == 32
    typedef int32_t half __attribute__((vector_size(16)));
    const ptrdiff_t pieces = 16 / k.size;
    for (int64_t first = 0; first < count; first += 2 * pieces) {
        vector v[4];
        UNROLLED for (ptrdiff_t i = 0; i < pieces; i++) {
            half low, high;
            memcpy(&low, terms + (first + i) * bytes, sizeof low);
            memcpy(&high, terms + (first + i + pieces) * bytes, sizeof high);
            v[i] =
                choose((vector){0, 4, 8, 12, 0, 4, 8, 12} < bytes,
                       recode(k, __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7), false),
                       identity(k));
        }
        store(k, totals + first * k.size, halve_pieces(k, v));
    }
#else
    (void)k, (void)totals, (void)terms, (void)count, (void)bytes;
#endif
}

SPECIALISED void combine_blocks(kind k, char *totals, const char *terms, int64_t count,
                                int64_t pitch, int64_t length) {
    const int32_t bytes = (int32_t)(length * k.size);
    if (VECTOR_BYTES == 32 && bytes <= 16 && pitch == bytes && !is_rare(k)) {
        combine_tiny_rows(k, totals, terms, count, bytes);
        return;
    }
    const int depth_log2 = (int)pwj_log2_rounded_up((bytes + VECTOR_BYTES - 1) / VECTOR_BYTES);
    const int deepest = __builtin_ctzll((uint64_t)(PWJ_BLOCK_ELEMENTS * k.size / VECTOR_BYTES));
    for (int64_t first = 0; first < count; first += BATCH) {
        vector halved[BATCH];
        const int64_t batch = pwj_smaller(count - first, BATCH);
        const char *from = terms + first * pitch;
        if (is_rare(k)) {
            for (int64_t i = 0; i < batch; i++)
                halve_slowly(k, &halved[i], from + i * pitch, bytes, depth_log2);
        } else {
            UNROLLED for (int d = 0; d <= deepest; d++) {
                if (d == depth_log2 && bytes == VECTOR_BYTES << d)
                    halve_blocks(k, halved, from, batch, pitch, bytes, d, false);
                else if (d == depth_log2)
                    halve_blocks(k, halved, from, batch, pitch, bytes, d, true);
            }
        }
        halve_lanes(k, totals + first * k.size, halved, batch);
    }
}

#if VECTOR_BYTES == 32
/* Read as integers, the largest float is the largest signed one if any is positive, and otherwise
 * the smallest unsigned one, unless the largest unsigned one is a NaN. So only those need recoding.
 */
SPECIALISED vector largest_float32(kind k, const char *terms) {
    __m256i signed_most = _mm256_loadu_si256((const void *)terms), least = signed_most,
            most = signed_most;
    UNROLLED for (int at = VECTOR_BYTES; at < PWJ_BLOCK_ELEMENTS * 4; at += VECTOR_BYTES) {
        const __m256i v = _mm256_loadu_si256((const void *)(terms + at));
        signed_most = _mm256_max_epi32(signed_most, v);
        least = _mm256_min_epu32(least, v);
        most = _mm256_max_epu32(most, v);
    }
    return larger_int32(
        recode(k, (vector)signed_most, false),
        larger_int32(recode(k, (vector)least, false), recode(k, (vector)most, false)));
}
#endif

SPECIALISED void halve_whole_block(kind k, vector *halved, const char *terms) {
    const int32_t bytes = (int32_t)(PWJ_BLOCK_ELEMENTS * k.size);
    const int depth_log2 = __builtin_ctz((unsigned)bytes / VECTOR_BYTES);
#if VECTOR_BYTES == 32
    if (k.combine == PWJ_COMBINE_MAXIMUM && k.dtype == PWJ_FLOAT32) {
        *halved = largest_float32(k, terms);
        return;
    }
#endif
    if (is_rare(k))
        halve_slowly(k, halved, terms, bytes, depth_log2);
    else
        halve_blocks(k, halved, terms, 1, bytes, bytes, depth_log2, false);
}

/* The blocks are taken from four parts of the terms in turn. If those are an input, the hardware
 * then prefetches four pages at once, and a core reads a third more in the same time. */
SPECIALISED void halve_whole_blocks(kind k, vector *halved, const char *terms, int64_t count) {
    const int64_t part = (count + 3) / 4;
    for (int64_t first = 0; first < part; first++)
        for (int64_t i = first; i < count; i += part)
            halve_whole_block(k, &halved[i], terms + i * PWJ_BLOCK_ELEMENTS * k.size);
}

SPECIALISED void combine_eighths(kind k, char *to, const char *from, int64_t count) {
    const int64_t bytes = count * k.size;
    for (int64_t i = 0; i < bytes; i += VECTOR_BYTES) {
        vector v[8];
        UNROLLED for (int line = 0; line < 8; line++) v[line] = load(k, from + line * bytes + i);
        UNROLLED for (int half = 4; half; half /= 2)
            UNROLLED for (int line = 0; line < half; line++) v[line] =
                combine(k, v[line], v[line + half]);
        store(k, to + i, v[0]);
    }
}

/* Moves the whole elements in fewer bytes than a vector has. */
SPECIALISED void copy_part(kind k, char *to, const char *from, int64_t bytes) {
    UNROLLED for (int64_t at = 0; at < VECTOR_BYTES - k.size; at += k.size) if (at < bytes)
        memcpy(to + at, from + at, (size_t)k.size);
}

/* The last two vectors overlap, and so are both read before either is written. */
SPECIALISED void combine_pairs(kind k, char *to, const char *a, const char *b, int64_t count) {
    const int64_t bytes = count * k.size, last = bytes - VECTOR_BYTES;
    if (last < 0) {
        char padded[2][VECTOR_BYTES] = {{0}};
        copy_part(k, padded[0], a, bytes);
        copy_part(k, padded[1], b, bytes);
        store(k, padded[0], combine(k, load(k, padded[0]), load(k, padded[1])));
        copy_part(k, to, padded[0], bytes);
        return;
    }
    int64_t i = 0;
    for (; i + VECTOR_BYTES <= last; i += VECTOR_BYTES)
        store(k, to + i, combine(k, load(k, a + i), load(k, b + i)));
    const vector end = combine(k, load(k, a + last), load(k, b + last));
    store(k, to + i, combine(k, load(k, a + i), load(k, b + i)));
    store(k, to + last, end);
}

/* ---- Kinds ----------------------------------------------------------------------------------- */

/* X(pwj_combine, pwj_dtype, size) */
/* clang-format off */
#define KINDS(X) \
    X(SUM, FLOAT32, 4) X(SUM, FLOAT64, 8) X(SUM, INT64, 8) \
    X(MAXIMUM, FLOAT32, 4) X(MAXIMUM, FLOAT64, 8) X(MAXIMUM, INT32, 4) X(MAXIMUM, INT64, 8) \
    X(PRODUCT, FLOAT32, 4) X(PRODUCT, FLOAT64, 8) X(PRODUCT, INT64, 8) \
    X(PRODUCT, COMPLEX64, 8) X(PRODUCT, COMPLEX128, 16)
/* clang-format on */

#define DEFINE(c, d, size)                                                                      \
    static const kind c##_##d = {PWJ_COMBINE_##c, PWJ_##d, size};                               \
    TARGET static void pairs_##c##_##d(void *to, const void *a, const void *b, int64_t count) { \
        combine_pairs(c##_##d, to, a, b, count);                                                \
    }                                                                                           \
    TARGET static void eighths_##c##_##d(void *to, const void *from, int64_t count) {           \
        combine_eighths(c##_##d, to, from, count);                                              \
    }                                                                                           \
    TARGET static void short_##c##_##d(void *totals, const void *terms, int64_t count,          \
                                       int64_t pitch, int64_t length) {                         \
        combine_blocks(c##_##d, totals, terms, count, pitch, length);                           \
    }                                                                                           \
    TARGET static void halve_##c##_##d(void *halved, const void *terms, int64_t count) {        \
        halve_whole_blocks(c##_##d, halved, terms, count);                                      \
    }                                                                                           \
    TARGET static void finish_##c##_##d(void *totals, void *halved, int64_t count) {            \
        halve_lanes(c##_##d, totals, halved, count);                                            \
    }
KINDS(DEFINE)

#define ENTRY(c, d, size)                                 \
    {PWJ_COMBINE_##c, PWJ_##d,         size,              \
     VECTOR_BYTES,    pairs_##c##_##d, eighths_##c##_##d, \
     short_##c##_##d, halve_##c##_##d, finish_##c##_##d},
const pwj_combiner COMBINERS[] = {KINDS(ENTRY)};
