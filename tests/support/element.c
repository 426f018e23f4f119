/* Narrow floats are converted with exact float64 arithmetic, where the library moves bits. */
#include "tests/support/element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct format {
    char kind; /* NumPy's letter */
    int size;
    int fraction_bits;
    pwj_dtype part;
} format;

static const format formats[] = {
    [PWJ_BOOL] = {'b', 1, 0, PWJ_NO_DTYPE},
    [PWJ_INT8] = {'i', 1, 0, PWJ_NO_DTYPE},
    [PWJ_INT16] = {'i', 2, 0, PWJ_NO_DTYPE},
    [PWJ_INT32] = {'i', 4, 0, PWJ_NO_DTYPE},
    [PWJ_INT64] = {'i', 8, 0, PWJ_NO_DTYPE},
    [PWJ_UINT8] = {'u', 1, 0, PWJ_NO_DTYPE},
    [PWJ_UINT16] = {'u', 2, 0, PWJ_NO_DTYPE},
    [PWJ_UINT32] = {'u', 4, 0, PWJ_NO_DTYPE},
    [PWJ_UINT64] = {'u', 8, 0, PWJ_NO_DTYPE},
    [PWJ_FLOAT8_E4M3FN] = {'f', 1, 3, PWJ_NO_DTYPE},
    [PWJ_FLOAT8_E5M2] = {'f', 1, 2, PWJ_NO_DTYPE},
    [PWJ_FLOAT16] = {'f', 2, 10, PWJ_NO_DTYPE},
    [PWJ_BFLOAT16] = {'f', 2, 7, PWJ_NO_DTYPE},
    [PWJ_FLOAT32] = {'f', 4, 23, PWJ_NO_DTYPE},
    [PWJ_FLOAT64] = {'f', 8, 52, PWJ_NO_DTYPE},
    [PWJ_COMPLEX32] = {'c', 4, 10, PWJ_FLOAT16},
    [PWJ_COMPLEX64] = {'c', 8, 23, PWJ_FLOAT32},
    [PWJ_COMPLEX128] = {'c', 16, 52, PWJ_FLOAT64},
    [PWJ_FLOAT8_E4M3FNUZ] = {'f', 1, 3, PWJ_NO_DTYPE},
    [PWJ_FLOAT8_E5M2FNUZ] = {'f', 1, 2, PWJ_NO_DTYPE},
    [PWJ_FLOAT8_E8M0FNU] = {'f', 1, 0, PWJ_NO_DTYPE},
};

size_t test_dtype_size(pwj_dtype dtype) {
    return (size_t)formats[dtype].size;
}

bool test_is_signed(pwj_dtype dtype) {
    return formats[dtype].kind == 'i';
}

bool test_is_unsigned(pwj_dtype dtype) {
    return formats[dtype].kind == 'u';
}

bool test_is_float(pwj_dtype dtype) {
    return formats[dtype].kind == 'f';
}

bool test_is_complex(pwj_dtype dtype) {
    return formats[dtype].kind == 'c';
}

pwj_dtype test_part_dtype(pwj_dtype dtype) {
    return test_is_complex(dtype) ? formats[dtype].part : dtype;
}

double test_epsilon(pwj_dtype dtype) {
    return test_is_float(test_part_dtype(dtype)) ? ldexp(1, -formats[dtype].fraction_bits) : 0;
}

uint64_t test_load_bits(pwj_dtype dtype, const void *element) {
    uint64_t bits = 0;
    memcpy(&bits, element, test_dtype_size(dtype));
    return bits;
}

void test_store_bits(pwj_dtype dtype, void *element, uint64_t bits) {
    memcpy(element, &bits, test_dtype_size(dtype));
}

static uint64_t top_bit(pwj_dtype dtype) {
    return UINT64_C(1) << ((8 * formats[dtype].size - 1) & 63);
}

static int64_t load_signed(pwj_dtype dtype, const void *element) {
    return (int64_t)((test_load_bits(dtype, element) ^ top_bit(dtype)) - top_bit(dtype));
}

/* These have NaN in the place of -0, and no infinity. */
static bool is_fnuz(pwj_dtype dtype) {
    return dtype == PWJ_FLOAT8_E4M3FNUZ || dtype == PWJ_FLOAT8_E5M2FNUZ;
}

/* The exponent of the smallest normal number. */
static int lowest_exponent(pwj_dtype dtype) {
    const int exponent_bits = 8 * formats[dtype].size - 1 - formats[dtype].fraction_bits;
    return 2 - (int)ldexp(1, exponent_bits - 1) - is_fnuz(dtype);
}

/* The first code after those of the finite magnitudes: infinity, or else NaN. */
static uint64_t first_special(pwj_dtype dtype) {
    if (dtype == PWJ_FLOAT8_E4M3FN)
        return 0x7f;
    if (is_fnuz(dtype))
        return 0x80;
    return top_bit(dtype) - (UINT64_C(1) << formats[dtype].fraction_bits);
}

static double decode_magnitude(pwj_dtype dtype, uint64_t code) {
    if (code >= first_special(dtype))
        return code == first_special(dtype) && dtype != PWJ_FLOAT8_E4M3FN ? INFINITY : NAN;
    const int fraction_bits = formats[dtype].fraction_bits;
    const uint64_t field = code >> fraction_bits;
    const uint64_t binade = field ? field - 1 : 0;
    const uint64_t significand = code - (binade << fraction_bits);
    return ldexp((double)significand, lowest_exponent(dtype) + (int)binade - fraction_bits);
}

static uint64_t encode_magnitude(pwj_dtype dtype, double magnitude) {
    if (isnan(magnitude))
        return top_bit(dtype) - !is_fnuz(dtype);
    const uint64_t overflow = first_special(dtype) - (dtype == PWJ_FLOAT8_E4M3FN);
    if (isinf(magnitude))
        return overflow;
    const int fraction_bits = formats[dtype].fraction_bits;
    const int lowest = lowest_exponent(dtype);
    const int exponent = magnitude < ldexp(1, lowest) ? lowest : ilogb(magnitude);
    const uint64_t significand = (uint64_t)rint(ldexp(magnitude, fraction_bits - exponent));
    const uint64_t code = ((uint64_t)(exponent - lowest) << fraction_bits) + significand;
    return code < overflow ? code : overflow;
}

static uint64_t encode_exponent(double magnitude) {
    if (!(magnitude < 0x1.8p127))
        return 0xff;
    if (magnitude < 0x1p-126)
        return magnitude > 0x1p-127;
    const int exponent = ilogb(magnitude);
    return (uint64_t)exponent + 127 + (magnitude >= ldexp(1.5, exponent));
}

static double load_float(pwj_dtype dtype, const void *element) {
    if (dtype == PWJ_FLOAT64) {
        double value;
        memcpy(&value, element, sizeof value);
        return value;
    }
    if (dtype == PWJ_FLOAT32) {
        float value;
        memcpy(&value, element, sizeof value);
        return value;
    }
    const uint64_t bits = test_load_bits(dtype, element);
    if (dtype == PWJ_FLOAT8_E8M0FNU)
        return bits == 0xff ? NAN : ldexp(1, (int)bits - 127);
    if (is_fnuz(dtype) && bits == 0x80)
        return NAN;
    const double magnitude = decode_magnitude(dtype, bits & (top_bit(dtype) - 1));
    return bits & top_bit(dtype) ? -magnitude : magnitude;
}

static void store_float(pwj_dtype dtype, void *element, double value) {
    if (dtype == PWJ_FLOAT64) {
        memcpy(element, &value, sizeof value);
    } else if (dtype == PWJ_FLOAT32) {
        const float rounded = (float)value;
        memcpy(element, &rounded, sizeof rounded);
    } else if (dtype == PWJ_FLOAT8_E8M0FNU) {
        test_store_bits(dtype, element, encode_exponent(fabs(value)));
    } else {
        const uint64_t code = encode_magnitude(dtype, fabs(value));
        const bool is_negative = signbit(value) && (code || !is_fnuz(dtype));
        test_store_bits(dtype, element, is_negative ? top_bit(dtype) | code : code);
    }
}

static uint64_t saturate(pwj_dtype dtype, double value) {
    const uint64_t top = top_bit(dtype);
    if (isnan(value))
        return 0;
    if (test_is_unsigned(dtype))
        return value <= 0 ? 0 : value >= 2 * (double)top ? UINT64_MAX : (uint64_t)value;
    return value <= -(double)top ? top : value >= (double)top ? top - 1 : (uint64_t)(int64_t)value;
}

double test_load(pwj_dtype dtype, const void *element) {
    if (test_is_float(test_part_dtype(dtype)))
        return load_float(test_part_dtype(dtype), element);
    if (test_is_signed(dtype))
        return (double)load_signed(dtype, element);
    return (double)test_load_bits(dtype, element);
}

double test_load_imag(pwj_dtype dtype, const void *element) {
    if (!test_is_complex(dtype))
        return 0;
    return load_float(formats[dtype].part, (const char *)element + formats[dtype].size / 2);
}

void test_store(pwj_dtype dtype, void *element, double value) {
    test_store_complex(dtype, element, value, 0);
}

void test_store_complex(pwj_dtype dtype, void *element, double real, double imag) {
    if (test_is_complex(dtype))
        store_float(formats[dtype].part, (char *)element + formats[dtype].size / 2, imag);
    if (test_is_float(test_part_dtype(dtype)))
        store_float(test_part_dtype(dtype), element, real);
    else if (dtype == PWJ_BOOL)
        test_store_bits(dtype, element, real != 0 || imag != 0);
    else
        test_store_bits(dtype, element, saturate(dtype, real));
}

bool test_same_element(pwj_dtype dtype, const void *a, const void *b) {
    const pwj_dtype part = test_part_dtype(dtype);
    for (size_t offset = 0; offset < test_dtype_size(dtype); offset += test_dtype_size(part)) {
        const char *left = (const char *)a + offset;
        const char *right = (const char *)b + offset;
        if (test_load_bits(part, left) != test_load_bits(part, right) &&
            !(isnan(test_load(part, left)) && isnan(test_load(part, right))))
            return false;
    }
    return true;
}

test_shown test_show(pwj_dtype dtype, const void *element) {
    test_shown shown;
    const int digits = test_part_dtype(dtype) == PWJ_FLOAT64 ? 17 : 9;
    if (test_is_complex(dtype))
        snprintf(shown.text, sizeof shown.text, "%.*g%+.*gj", digits, test_load(dtype, element),
                 digits, test_load_imag(dtype, element));
    else if (test_is_float(dtype))
        snprintf(shown.text, sizeof shown.text, "%.*g (0x%" PRIx64 ")", digits,
                 test_load(dtype, element), test_load_bits(dtype, element));
    else if (test_is_signed(dtype))
        snprintf(shown.text, sizeof shown.text, "%" PRId64, load_signed(dtype, element));
    else
        snprintf(shown.text, sizeof shown.text, "%" PRIu64, test_load_bits(dtype, element));
    return shown;
}
