/* A seeded generator that gives the same numbers on every machine. */
#ifndef PWJ_TESTS_SUPPORT_RANDOM_H
#define PWJ_TESTS_SUPPORT_RANDOM_H

#include <pwjit/pwjit.h>

/* test_random random = {seed}; */
typedef struct test_random {
    uint64_t state;
} test_random;

uint64_t test_random_bits(test_random *random);
uint64_t test_random_below(test_random *random, uint64_t bound);
int64_t test_random_between(test_random *random, int64_t lowest, int64_t highest); /* inclusive */
bool test_random_chance(test_random *random, unsigned percent);
double test_random_uniform(test_random *random, double low, double high);

#define TEST_COUNT(array) (sizeof(array) / sizeof *(array))
#define TEST_PICK(random, array) (array)[test_random_below(random, TEST_COUNT(array))]

/* A mix of small numbers, arbitrary bits and the dtype's edge cases. */
void test_random_element(test_random *random, pwj_dtype dtype, void *element);

/* The number in that environment variable, or `fallback` if it is unset or empty. */
uint64_t test_environment_number(const char *name, uint64_t fallback);

#endif
