#include "tests/support/random.h"

#include "tests/support/element.h"

#include <math.h>
#include <stdlib.h>

/* SplitMix64. */
uint64_t test_random_bits(test_random *random) {
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

uint64_t test_random_below(test_random *random, uint64_t bound) {
    return bound ? test_random_bits(random) % bound : 0;
}

int64_t test_random_between(test_random *random, int64_t lowest, int64_t highest) {
    return lowest + (int64_t)test_random_below(random, (uint64_t)(highest - lowest) + 1);
}

bool test_random_chance(test_random *random, unsigned percent) {
    return test_random_below(random, 100) < percent;
}

double test_random_uniform(test_random *random, double low, double high) {
    return low + (high - low) * 0x1p-53 * (double)(test_random_bits(random) >> 11);
}

/* The codes on either side of 0 and of the sign bit: an integer's limits, and a float's zeros,
 * smallest subnormals and NaNs. */
static uint64_t edge_bits(test_random *random, pwj_dtype dtype) {
    const uint64_t sign = UINT64_C(1) << (8 * test_dtype_size(dtype) - 1);
    const uint64_t nearby = (uint64_t)test_random_between(random, -1, 1);
    return test_random_chance(random, 50) ? sign + nearby : nearby;
}

static double edge_value(test_random *random) {
    static const double edges[] = {INFINITY, 0,      0.5,      1,         1.5,    2.5,    127.5,
                                   256,      464,    65520,    0x1p23,    0x1p31, 0x1p32, 0x1p52,
                                   0x1p63,   0x1p64, 0x1p-126, 0x1p-1022, 3.4e38, 1.7e308};
    const double magnitude = TEST_PICK(random, edges);
    return test_random_chance(random, 50) ? magnitude : -magnitude;
}

static void random_part(test_random *random, pwj_dtype dtype, void *part) {
    const uint64_t choice = test_random_below(random, 100);
    if (dtype == PWJ_BOOL)
        test_store_bits(dtype, part, choice & 1);
    else if (choice < 20)
        test_store_bits(dtype, part, test_random_bits(random));
    else if (choice < 27)
        test_store_bits(dtype, part, edge_bits(random, dtype));
    else if (choice < 35)
        test_store(dtype, part, edge_value(random));
    else if (choice < 50)
        test_store(dtype, part, (double)test_random_between(random, -3, 9));
    else if (test_is_float(dtype))
        test_store(dtype, part, test_random_uniform(random, -4, 4));
    else
        test_store_bits(dtype, part, (uint64_t)test_random_between(random, -20, 100));
}

void test_random_element(test_random *random, pwj_dtype dtype, void *element) {
    const pwj_dtype part = test_part_dtype(dtype);
    random_part(random, part, element);
    if (test_is_complex(dtype))
        random_part(random, part, (char *)element + test_dtype_size(part));
}

uint64_t test_environment_number(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 0) : fallback;
}
