/* Checks the unary elementary functions on all 2^32 float32 inputs, and passes over any other.
 *
 *     accuracy_sweep [FUNCTION...]
 *
 * MPFR would take hours a function, so SLEEF's float64 vector routines screen the results, and only
 * those that look worse than the worst so far go to the row's own reference. */
#include "tests/accuracy/tools/record.h"
#include "tests/support/random.h"

#include <immintrin.h>
#include <sleef.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 1 << 14 };

/* In ULP: far above the screen's own error, and below what the docs show. */
static const double margin = 1e-4;

static __m256d screen_sqrt(__m256d x) {
    return _mm256_sqrt_pd(x);
}

static __m256d screen_rsqrt(__m256d x) {
    return 1 / _mm256_sqrt_pd(x);
}

static __m256d screen_sinc(__m256d x) {
    const __m256d whole = _mm256_round_pd(x, _MM_FROUND_TO_NEAREST_INT);
    const __m256d turn = x - 2 * _mm256_round_pd(0.5 * x, _MM_FROUND_TO_NEAREST_INT);
    const __m256d sinc = Sleef_sind4_u35avx2(M_PI * turn) / (M_PI * x);
    const __m256d at_whole = _mm256_and_pd((__m256d)(x == 0), _mm256_set1_pd(1));
    return _mm256_blendv_pd(sinc, at_whole, (__m256d)(x - whole == 0));
}

static __m256d screen_deg2rad(__m256d x) {
    return x * (M_PI / 180);
}

static __m256d screen_rad2deg(__m256d x) {
    return x * (180 / M_PI);
}

typedef struct screen {
    const char *name;
    __m256d (*routine)(__m256d x);
} screen;

static const screen screens[] = {
    {"sqrt", screen_sqrt},
    {"rsqrt", screen_rsqrt},
    {"cbrt", Sleef_cbrtd4_u35avx2},
    {"exp", Sleef_expd4_u10avx2},
    {"exp2", Sleef_exp2d4_u35avx2},
    {"expm1", Sleef_expm1d4_u10avx2},
    {"log", Sleef_logd4_u35avx2},
    {"log2", Sleef_log2d4_u35avx2},
    {"log10", Sleef_log10d4_u10avx2},
    {"log1p", Sleef_log1pd4_u10avx2},
    {"sin", Sleef_sind4_u35avx2},
    {"cos", Sleef_cosd4_u35avx2},
    {"tan", Sleef_tand4_u35avx2},
    {"asin", Sleef_asind4_u35avx2},
    {"acos", Sleef_acosd4_u35avx2},
    {"atan", Sleef_atand4_u35avx2},
    {"sinc", screen_sinc},
    {"deg2rad", screen_deg2rad},
    {"rad2deg", screen_rad2deg},
    {"sinh", Sleef_sinhd4_u35avx2},
    {"cosh", Sleef_coshd4_u35avx2},
    {"tanh", Sleef_tanhd4_u35avx2},
    {"asinh", Sleef_asinhd4_u10avx2},
    {"acosh", Sleef_acoshd4_u10avx2},
    {"atanh", Sleef_atanhd4_u10avx2},
};

static __m256d saturated(__m256d x) {
    return _mm256_min_pd(_mm256_max_pd(x, _mm256_set1_pd(-0x1p128)), _mm256_set1_pd(0x1p128));
}

/* A bit for each lane whose error may be over `ulps`, or that has a wrong NaN, zero or infinity. */
static int suspect_lanes(__m256d result, __m256d reference, double ulps) {
    const __m256d infinity = _mm256_set1_pd(INFINITY);
    const __m256d sign = _mm256_set1_pd(-0.0);
    const __m256d expected = saturated(reference);
    const __m256d binade =
        _mm256_min_pd(_mm256_and_pd(expected, infinity), _mm256_set1_pd(0x1p127));
    const __m256d unit = 0x1p-23 * _mm256_max_pd(binade, _mm256_set1_pd(0x1p-126));
    const __m256d distance = _mm256_andnot_pd(sign, saturated(result) - expected);
    const __m256i result_is_nan = (__m256i)_mm256_cmp_pd(result, result, _CMP_UNORD_Q);
    const __m256i reference_is_nan = (__m256i)_mm256_cmp_pd(reference, reference, _CMP_UNORD_Q);
    const __m256i must_match = (reference == 0) | (_mm256_andnot_pd(sign, reference) == infinity);
    return _mm256_movemask_pd((__m256d)((distance > ulps * unit) |
                                        (result_is_nan ^ reference_is_nan) |
                                        (must_match & ((__m256i)result != (__m256i)reference))));
}

/* Moves the suspect inputs and their results to the front of their arrays, and counts them. */
static int64_t keep_suspects(const screen *by, float *inputs, float *results, double ulps) {
    int64_t kept = 0;
    for (int64_t i = 0; i < BLOCK; i += 4) {
        const __m256d reference = by->routine(_mm256_cvtps_pd(_mm_loadu_ps(inputs + i)));
        int lanes = suspect_lanes(_mm256_cvtps_pd(_mm_loadu_ps(results + i)), reference, ulps);
        for (int64_t lane = i; lanes; lane++, lanes >>= 1) {
            if (lanes & 1) {
                inputs[kept] = inputs[lane];
                results[kept++] = results[lane];
            }
        }
    }
    return kept;
}

static bool sweep(const accuracy_row *row, const screen *by, const executor *on) {
    batch samples = {.row = row,
                     .dtype = PWJ_FLOAT32,
                     .arguments = {.count = 1, .length = BLOCK, .dtypes = {PWJ_FLOAT32}}};
    columns_allocate(&samples.arguments);
    float *inputs = columns_at(&samples.arguments, 0, 0);
    pwj_kernel *kernel = NULL;
    require(batch_kernel(&samples, on, &kernel));

    verdict found = {0};
    for (uint64_t first = 0; first <= UINT32_MAX; first += BLOCK) {
        for (uint32_t i = 0; i < BLOCK; i++)
            memcpy(&inputs[i], &(uint32_t){(uint32_t)first + i}, sizeof *inputs);
        columns results;
        samples.arguments.length = BLOCK;
        require(batch_launch(&samples, on, kernel, &results));
        /* A correctly rounded result is half a unit off at most. */
        const double ulps = row->ulps == 0 ? 0.5 : fmin(found.worst + margin, row->ulps - margin);
        results.length = keep_suspects(by, inputs, columns_at(&results, 0, 0), ulps);
        if (results.length > 0 || first == 0)
            judge_batch(&found, &samples, &results);
        columns_release(&results);
    }
    found.samples = INT64_C(1) << 32;
    pwj_kernel_destroy(kernel);
    columns_release(&samples.arguments);
    return print_record(&samples, &found);
}

static const screen *screen_for(const accuracy_row *row) {
    for (const screen *by = screens; by < screens + TEST_COUNT(screens); by++)
        if (strcmp(by->name, row->name) == 0 && !row->call && row_covers(row, PWJ_FLOAT32))
            return by;
    return NULL;
}

int main(int count, char **arguments) {
    (void)count;
    const executor on = open_executor("cpu");
    bool passed = true;
    for (const accuracy_family *family = accuracy_families(); family; family = family->next) {
        EACH_ROW(row, family) {
            const screen *by = screen_for(row);
            if (by && is_listed(row->name, arguments + 1))
                passed &= sweep(row, by, &on);
        }
    }
    pwj_context_destroy(on.context);
    return !passed;
}
