/* Checks the unary elementary functions on all 2^32 float32 inputs, and passes over any other.
 *
 *     accuracy_sweep [FUNCTION...]
 *
 * MPFR would take hours a function, so SLEEF's float64 vector routines screen the results, and only
 * those that look worse than the worst so far go to the row's own reference. Over a short
 * run of floats a function is nearly always a parabola, and then four of its values will do. */
#include "tests/accuracy/tools/record.h"
#include "tests/support/random.h"

#include <dlfcn.h>
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 1 << 13, RUN = 256 };

/* The places in a run that stand for it. */
static const int probes[] = {0, 55, 128, RUN - 1};

static const uint32_t sign_bit = UINT32_C(1) << 31;

/* In ULP: far above the screen's own error, and below what the docs show. */
static const double margin = 1e-4;

/* In ULP: what a parabola may be off by, its rounding included. */
static const double parabola_slack = 0.01;

typedef __m256d vector_routine(__m256d x);

/* SLEEF is loaded at run time, so that nothing else needs it installed. */
static vector_routine *sleef_routine(const char *name, const char *grade) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "Sleef_%sd4_%savx2", name, grade);
    void *library = dlopen("libsleef.so.3", RTLD_NOW);
    void *address = library ? dlsym(library, symbol) : NULL;
    if (!address) {
        fprintf(stderr, "accuracy_sweep: %s\n", dlerror());
        exit(1);
    }
    vector_routine *routine;
    memcpy((void *)&routine, (const void *)&address, sizeof routine);
    return routine;
}

static __m256d screen_sqrt(__m256d x) {
    return _mm256_sqrt_pd(x);
}

static __m256d screen_rsqrt(__m256d x) {
    return 1 / _mm256_sqrt_pd(x);
}

static __m256d screen_sinc(__m256d x) {
    static vector_routine *sine;
    if (!sine)
        sine = sleef_routine("sin", "u35");
    const __m256d whole = _mm256_round_pd(x, _MM_FROUND_TO_NEAREST_INT);
    const __m256d turn = x - 2 * _mm256_round_pd(0.5 * x, _MM_FROUND_TO_NEAREST_INT);
    const __m256d sinc = sine(M_PI * turn) / (M_PI * x);
    const __m256d at_whole = _mm256_and_pd((__m256d)(x == 0), _mm256_set1_pd(1));
    return _mm256_blendv_pd(sinc, at_whole, (__m256d)(x - whole == 0));
}

static __m256d screen_deg2rad(__m256d x) {
    return x * (M_PI / 180);
}

static __m256d screen_rad2deg(__m256d x) {
    return x * (180 / M_PI);
}

/* Where it can, the screen of -x is taken from that of x. The kernel still gets both. */
typedef enum parity { ODD = -1, NEITHER = 0, EVEN = 1 } parity;

typedef struct screen {
    const char *name;
    parity parity;
    const char *grade; /* of the SLEEF routine of that name, unless there is one here */
    vector_routine *routine;
} screen;

static const screen screens[] = {
    {"sqrt", NEITHER, .routine = screen_sqrt},
    {"rsqrt", NEITHER, .routine = screen_rsqrt},
    {"cbrt", ODD, .grade = "u35"},
    {"exp", NEITHER, .grade = "u10"},
    {"exp2", NEITHER, .grade = "u35"},
    {"expm1", NEITHER, .grade = "u10"},
    {"log", NEITHER, .grade = "u35"},
    {"log2", NEITHER, .grade = "u35"},
    {"log10", NEITHER, .grade = "u10"},
    {"log1p", NEITHER, .grade = "u10"},
    {"sin", ODD, .grade = "u35"},
    {"cos", EVEN, .grade = "u35"},
    {"tan", ODD, .grade = "u35"},
    {"asin", ODD, .grade = "u35"},
    {"acos", NEITHER, .grade = "u35"},
    {"atan", ODD, .grade = "u35"},
    {"sinc", EVEN, .routine = screen_sinc},
    {"deg2rad", ODD, .routine = screen_deg2rad},
    {"rad2deg", ODD, .routine = screen_rad2deg},
    {"sinh", ODD, .grade = "u35"},
    {"cosh", EVEN, .grade = "u35"},
    {"tanh", ODD, .grade = "u35"},
    {"asinh", ODD, .grade = "u10"},
    {"acosh", NEITHER, .grade = "u10"},
    {"atanh", ODD, .grade = "u10"},
    {"erf", ODD, .grade = "u10"},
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

/* A float's bits, continued between the floats of the binade that `bits` lies in, less `bits`. */
static __m256d steps_from(uint32_t bits, __m256d values) {
    float base;
    memcpy(&base, &bits, sizeof base);
    const int field = (int)(bits >> 23 & 0xff);
    return (values - base) * copysign(ldexp(1, 150 - (field ? field : 1)), base);
}

/* Whether a run's results all lie within `ulps` of the parabola through three of its probes, and
 * the fourth probe shows that parabola to be the function. */
static bool follows_parabola(const float *results, __m256d probed, double ulps) {
    uint32_t first;
    memcpy(&first, results, sizeof first);
    const __m256d y = steps_from(first, probed);
    const double rise = (y[2] - y[0]) / probes[2];
    const double bend = ((y[3] - y[0]) / probes[3] - rise) / (probes[3] - probes[2]);
    const double slope = rise - bend * probes[2];
    const double misfit = y[0] + probes[1] * (slope + probes[1] * bend) - y[1];
    const double place = first & 0x7fffff;
    const bool in_binade = place + fmin(y[0], y[3]) >= 0 && place + fmax(y[0], y[3]) < 0x1p23;
    if (!(fabs(misfit) < 0.2 * parabola_slack && fabs(slope) < 32 && in_binade))
        return false;

    const __m256i base = _mm256_set1_epi32((int)first);
    const __m256 limit = _mm256_set1_ps((float)(ulps - parabola_slack));
    __m256 t = {0, 1, 2, 3, 4, 5, 6, 7};
    __m256 worst = _mm256_setzero_ps();
    __m256i changed = _mm256_setzero_si256();
    for (int i = 0; i < RUN; i += 8, t += 8) {
        const __m256i bits = _mm256_loadu_si256((const void *)(results + i));
        const __m256 error = _mm256_cvtepi32_ps(_mm256_sub_epi32(bits, base)) -
                             ((float)y[0] + t * ((float)slope + t * (float)bend));
        worst = _mm256_max_ps(worst, _mm256_andnot_ps(_mm256_set1_ps(-0.0F), error));
        changed |= bits ^ base;
    }
    return !_mm256_movemask_ps((__m256)(worst > limit)) &&
           _mm256_testz_si256(changed, _mm256_set1_epi32(~0x7fffff));
}

static __m256d at_probes(const float *run) {
    return (__m256d){run[probes[0]], run[probes[1]], run[probes[2]], run[probes[3]]};
}

/* Clears most runs for the price of one call to the screen. */
static bool is_clear(const screen *by, const float *inputs, const float *results, double ulps) {
    const __m256d probed = by->routine(at_probes(inputs));
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what must be the same */
    if (memcmp(results, results + 1, (RUN - 1) * sizeof *results) == 0)
        return !suspect_lanes(at_probes(results), probed, ulps);
    return follows_parabola(results, probed, ulps);
}

typedef struct sweeper {
    const screen *by;
    const executor *on;
    pwj_kernel *kernel;
    batch samples;
    verdict found;
    __m256d screened[BLOCK / 4];
    uint32_t screened_from[BLOCK / RUN]; /* the bits of each run's first input there, plus 1 */
} sweeper;

static void screen_run(sweeper *self, const float *inputs, uint32_t first, int64_t start) {
    const screen *by = self->by;
    uint32_t *from = &self->screened_from[start / RUN];
    const bool mirrors = by->parity != NEITHER && *from == (first ^ sign_bit) + 1;
    for (int64_t i = start; i < start + RUN; i += 4) {
        if (mirrors)
            self->screened[i / 4] *= (double)by->parity;
        else
            self->screened[i / 4] = by->routine(_mm256_cvtps_pd(_mm_loadu_ps(inputs + i)));
    }
    *from = first + 1;
}

/* Moves the suspect inputs and their results to the front of their arrays, and counts them. */
static int64_t keep_suspects(sweeper *self, uint32_t first, float *inputs, float *results) {
    /* A correctly rounded result is half a unit off at most. */
    const double bound = self->samples.row->ulps;
    const double ulps = fmax(0.5, fmin(self->found.worst + margin, bound - margin));
    int64_t kept = 0;
    for (int64_t start = 0; start < BLOCK; start += RUN) {
        if (is_clear(self->by, inputs + start, results + start, ulps))
            continue;
        screen_run(self, inputs, first + (uint32_t)start, start);
        for (int64_t i = start; i < start + RUN; i += 4) {
            int lanes = suspect_lanes(_mm256_cvtps_pd(_mm_loadu_ps(results + i)),
                                      self->screened[i / 4], ulps);
            for (int64_t lane = i; lanes; lane++, lanes >>= 1) {
                inputs[kept] = inputs[lane];
                results[kept] = results[lane];
                kept += lanes & 1;
            }
        }
    }
    return kept;
}

static void sweep_block(sweeper *self, uint32_t first) {
    float *inputs = columns_at(&self->samples.arguments, 0, 0);
    for (uint32_t i = 0; i < BLOCK; i++)
        memcpy(&inputs[i], &(uint32_t){first + i}, sizeof *inputs);
    columns results;
    require(batch_launch(&self->samples, self->on, self->kernel, &results));
    results.length = keep_suspects(self, first, inputs, columns_at(&results, 0, 0));
    if (results.length > 0)
        judge_batch(&self->found, &self->samples, &results);
    columns_release(&results);
}

static bool sweep(const accuracy_row *row, screen by, const executor *on) {
    if (by.grade)
        by.routine = sleef_routine(by.name, by.grade);
    sweeper self = {.by = &by,
                    .on = on,
                    .samples = {.row = row, .dtype = PWJ_FLOAT32},
                    .found = {.bound = row->ulps}};
    self.samples.arguments = (columns){.count = 1, .length = BLOCK, .dtypes = {PWJ_FLOAT32}};
    columns_allocate(&self.samples.arguments);
    require(batch_kernel(&self.samples, on, &self.kernel));
    for (uint32_t first = 0; first < sign_bit; first += BLOCK) {
        sweep_block(&self, first);
        sweep_block(&self, first | sign_bit);
    }
    self.found.samples = INT64_C(1) << 32;
    pwj_kernel_destroy(self.kernel);
    columns_release(&self.samples.arguments);
    return print_record(&self.samples, &self.found);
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
                passed &= sweep(row, *by, &on);
        }
    }
    pwj_context_destroy(on.context);
    return !passed;
}
