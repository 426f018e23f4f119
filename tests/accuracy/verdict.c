#include "tests/accuracy/verdict.h"

#include "tests/support/element.h"

#include <float.h>
#include <stdio.h>

enum { GUARD_BITS = 24, INTEGER_BITS = 192, AUDIT_PERIOD = 256 };

/* What a screen may be off by, as a share of the bound. */
static const double screen_slack = 1.0 / 16;

/* One real number of the flat result list. */
typedef struct result_part {
    size_t column;
    size_t offset;
    pwj_dtype dtype;
    size_t partner; /* the other part of a complex result; otherwise itself */
} result_part;

/* What judging a batch needs, and the current element's numbers. A long double has the range for
 * any error, and enough digits to measure a float64's to a thousandth of a unit. */
typedef struct judge {
    const batch *samples;
    const columns *results;
    double ulps;
    double floor;
    bool screened;
    size_t part_count;
    result_part parts[2 * MAX_RESULTS];
    double arguments[2 * MAX_ARGUMENTS];
    long double references[2 * MAX_RESULTS];
    mpfr_t exact_arguments[2 * MAX_ARGUMENTS];
    mpfr_t exact_results[2 * MAX_RESULTS];
} judge;

/* For a correctly rounded result, enough that a sum or an fma is exact and so rounds only once. */
static mpfr_prec_t reference_precision(pwj_dtype dtype, double ulps) {
    if (!test_is_float(dtype))
        return INTEGER_BITS;
    const mpfr_prec_t digits = pwj_dtypes[dtype].digits;
    return ulps > 0 ? digits + GUARD_BITS
                    : 3 * digits + (3L << (pwj_dtypes[dtype].exponent_bits - 1));
}

static void judge_open(judge *self, const batch *samples, const columns *results) {
    const accuracy_row *row = samples->row;
    const bool fast = samples->math == PWJ_MATH_FAST;
    *self = (judge){.samples = samples,
                    .results = results,
                    .ulps = fast ? row->fast_ulps : row_ulps(row, samples->dtype),
                    .floor = fast ? row->fast_floor : row->floor,
                    .screened = (row->screen || row->binary_screen) &&
                                !(row->coarse_screen && results->dtypes[0] == PWJ_FLOAT64)};
    for (size_t column = 0; column < results->count; column++) {
        const pwj_dtype dtype = test_part_dtype(results->dtypes[column]);
        const size_t first = self->part_count;
        const size_t parts = pwj_dtype_parts(results->dtypes[column]);
        for (size_t i = 0; i < parts; i++) {
            self->parts[first + i] =
                (result_part){column, i * test_dtype_size(dtype), dtype, first + parts - 1 - i};
            mpfr_init2(self->exact_results[self->part_count++],
                       reference_precision(dtype, self->ulps));
        }
    }
    for (size_t i = 0; i < 2 * (size_t)MAX_ARGUMENTS; i++)
        mpfr_init2(self->exact_arguments[i], 64);
}

static void judge_close(judge *self) {
    for (size_t i = 0; i < self->part_count; i++)
        mpfr_clear(self->exact_results[i]);
    for (size_t i = 0; i < 2 * (size_t)MAX_ARGUMENTS; i++)
        mpfr_clear(self->exact_arguments[i]);
    mpfr_free_cache();
}

static void load_argument(judge *self, size_t flat, pwj_dtype dtype, const char *part) {
    const double value = test_load(dtype, part);
    self->arguments[flat] = value;
    if (dtype == PWJ_INT64)
        mpfr_set_si(self->exact_arguments[flat], (long)test_load_bits(dtype, part), MPFR_RNDN);
    else if (dtype == PWJ_UINT64)
        mpfr_set_ui(self->exact_arguments[flat], test_load_bits(dtype, part), MPFR_RNDN);
    else
        mpfr_set_d(self->exact_arguments[flat], value, MPFR_RNDN);
    if (isnan(value)) /* mpfr_set_d drops a NaN's sign */
        mpfr_setsign(self->exact_arguments[flat], self->exact_arguments[flat], signbit(value),
                     MPFR_RNDN);
}

static void load_arguments(judge *self, int64_t element) {
    const columns *arguments = &self->samples->arguments;
    size_t flat = 0;
    for (size_t column = 0; column < arguments->count; column++) {
        const pwj_dtype dtype = test_part_dtype(arguments->dtypes[column]);
        const char *bytes = columns_at(arguments, column, element);
        for (size_t i = 0; i < pwj_dtype_parts(arguments->dtypes[column]); i++)
            load_argument(self, flat++, dtype, bytes + i * test_dtype_size(dtype));
    }
}

static void evaluate_reference(judge *self) {
    const accuracy_row *row = self->samples->row;
    mpfr_t *in = self->exact_arguments;
    mpfr_t *out = self->exact_results;
    if (row->unary)
        row->unary(out[0], in[0], MPFR_RNDN);
    else if (row->binary)
        row->binary(out[0], in[0], in[1], MPFR_RNDN);
    else if (row->ternary)
        row->ternary(out[0], in[0], in[1], in[2], MPFR_RNDN);
    else
        row->general(out, in, self->samples->dtype);
}

static void round_references(judge *self) {
    mpfr_t *out = self->exact_results;
    for (size_t i = 0; i < self->part_count; i++) {
        self->references[i] = mpfr_get_ld(out[i], MPFR_RNDN);
        /* What underflows even here is still not an exact zero. */
        if (self->references[i] == 0 && !mpfr_zero_p(out[i]))
            self->references[i] = copysignl(LDBL_MIN, self->references[i]);
    }
}

static bool is_right_integer(mpfr_srcptr exact, pwj_dtype dtype, const void *part) {
    if (!mpfr_number_p(exact))
        return false;
    mpz_t wrapped;
    mpz_init(wrapped);
    mpfr_get_z(wrapped, exact, MPFR_RNDZ);
    mpz_fdiv_r_2exp(wrapped, wrapped, pwj_dtype_bits(dtype));
    const bool right = mpz_get_ui(wrapped) == test_load_bits(dtype, part);
    mpz_clear(wrapped);
    return right;
}

static bool is_correctly_rounded(const judge *self, size_t i, const void *part) {
    const pwj_dtype dtype = self->parts[i].dtype;
    const double rounded = dtype == PWJ_FLOAT32 ? mpfr_get_flt(self->exact_results[i], MPFR_RNDN)
                                                : mpfr_get_d(self->exact_results[i], MPFR_RNDN);
    char expected[sizeof(double)];
    test_store(dtype, expected, rounded);
    if (self->samples->row->any_zero_sign && test_load(dtype, expected) == 0)
        return test_load(dtype, part) == 0;
    return test_same_element(dtype, expected, part);
}

/* Where a value overflows: e4m3fn's largest, or the power of two that infinity stands in for. */
static long double overflow_point(pwj_dtype dtype) {
    return dtype == PWJ_FLOAT8_E4M3FN ? 448 : ldexpl(2, highest_exponent(dtype));
}

static long double saturated(long double value, long double limit) {
    return value > limit ? limit : value < -limit ? -limit : value;
}

static long double unit_at(pwj_dtype dtype, long double magnitude) {
    const int lowest = 1 - highest_exponent(dtype);
    const int exponent = magnitude == 0 ? lowest : ilogbl(magnitude);
    return ldexpl(1, (exponent > lowest ? exponent : lowest) + 1 - pwj_dtypes[dtype].digits);
}

/* The magnitude whose unit serves where the result cancels; 0 if there is none. */
static long double cancellation_scale(const judge *self, size_t i) {
    const accuracy_row *row = self->samples->row;
    const long double candidates[] = {row->scale ? row->scale(self->arguments) : 0,
                                      row->normwise ? self->references[self->parts[i].partner] : 0};
    long double scale = self->floor;
    for (size_t k = 0; k < 2; k++)
        if (isfinite(candidates[k]) && fabsl(candidates[k]) > scale)
            scale = fabsl(candidates[k]);
    return scale;
}

static double float_error(const judge *self, size_t i, double result) {
    const pwj_dtype dtype = self->parts[i].dtype;
    const long double reference = self->references[i];
    if (isnan(result) || isnan(reference))
        return isnan(result) && isnan(reference) ? 0 : INFINITY;
    const accuracy_row *row = self->samples->row;
    if (row->any_sign && (result == 0 || isinf(result)) && result == -reference &&
        row->any_sign(self->arguments))
        return 0;
    if (reference == 0 && result == 0)
        return !signbit(result) == !signbit(reference) || self->samples->row->any_zero_sign
                   ? 0
                   : INFINITY;
    if (isinf(reference) && dtype != PWJ_FLOAT8_E4M3FN)
        return result == reference ? 0 : INFINITY;

    const long double limit = overflow_point(dtype);
    const long double expected = saturated(reference, limit);
    const long double found = saturated(result, limit);
    if (found == expected)
        return 0;
    long double unit = unit_at(dtype, fabsl(expected) < limit ? expected : 0.75L * limit);
    const long double scale = cancellation_scale(self, i);
    /* A narrow float is allowed no more for cancellation than the float32 it is rounded from. */
    if (scale > 0 && pwj_dtype_is_narrow(dtype))
        unit = fmaxl(unit, self->ulps * unit_at(PWJ_FLOAT32, scale));
    else if (scale > 0)
        unit = fmaxl(unit, unit_at(dtype, scale));
    return (double)(fabsl(found - reference) / unit);
}

static double part_error(const judge *self, size_t i, int64_t element) {
    const result_part *place = &self->parts[i];
    const char *part = (char *)columns_at(self->results, place->column, element) + place->offset;
    if (!test_is_float(place->dtype))
        return is_right_integer(self->exact_results[i], place->dtype, part) ? 0 : INFINITY;
    if (self->ulps == 0)
        return is_correctly_rounded(self, i, part) ? 0 : INFINITY;
    return float_error(self, i, test_load(place->dtype, part));
}

static double bound_of(const judge *self) {
    return pwj_dtype_is_narrow(self->parts[0].dtype) && self->ulps > 0 ? 1 : self->ulps;
}

static void describe_case(verdict *so_far, judge *self, size_t i, int64_t element) {
    load_arguments(self, element);
    evaluate_reference(self);
    round_references(self);
    snprintf(so_far->worst_case, sizeof so_far->worst_case,
             "%s gives %s; the reference for number %zu is %.21Lg",
             columns_show(&self->samples->arguments, element).text,
             columns_show(self->results, element).text, i + 1, self->references[i]);
}

/* The error by the row's screen, if that clears the sample; otherwise NaN. */
static double cleared_error(judge *self, const verdict *so_far, int64_t element) {
    const accuracy_row *row = self->samples->row;
    const columns *arguments = &self->samples->arguments;
    for (size_t i = 0; i < arguments->count; i++)
        self->arguments[i] = test_load(arguments->dtypes[i], columns_at(arguments, i, element));
    self->references[0] = row->screen ? row->screen(self->arguments[0])
                                      : row->binary_screen(self->arguments[0], self->arguments[1]);
    if (isnan(self->references[0]))
        return NAN;
    const double error = part_error(self, 0, element);
    const double highest = fmin(so_far->worst + 1e-3, (1 - screen_slack) * so_far->bound);
    return error <= highest ? error : NAN;
}

void judge_batch(verdict *so_far, const batch *samples, const columns *results) {
    judge self;
    judge_open(&self, samples, results);
    so_far->bound = bound_of(&self);
    so_far->samples += results->length;
    int64_t worst_element = -1;
    size_t worst_part = 0;
    for (int64_t element = 0; element < results->length; element++) {
        const double cleared = self.screened ? cleared_error(&self, so_far, element) : NAN;
        /* Every second sample is steered, so the audit takes two in a row. */
        if (!isnan(cleared) && element / 2 % AUDIT_PERIOD != 0)
            continue;
        load_arguments(&self, element);
        evaluate_reference(&self);
        if (self.ulps > 0)
            round_references(&self);
        for (size_t i = 0; i < self.part_count; i++) {
            const double error = part_error(&self, i, element);
            if (fabs(error - cleared) > screen_slack * so_far->bound && !so_far->misjudged++)
                so_far->misjudged_case = columns_show(&samples->arguments, element);
            so_far->failures += !(error <= so_far->bound);
            if (!(error <= so_far->worst)) {
                so_far->worst = error;
                worst_element = element;
                worst_part = i;
            }
        }
    }
    if (worst_element >= 0)
        describe_case(so_far, &self, worst_part, worst_element);
    judge_close(&self);
}
