/* Reads, writes and compares single elements, at any alignment. This shares no code with the
 * library, so it can serve as a reference for its conversions. */
#ifndef PWJ_TESTS_SUPPORT_ELEMENT_H
#define PWJ_TESTS_SUPPORT_ELEMENT_H

#include <pwjit/pwjit.h>

#define TEST_LAST_DTYPE PWJ_FLOAT8_E8M0FNU
#define TEST_EACH_DTYPE(dtype) \
    for (pwj_dtype dtype = PWJ_BOOL; (dtype) <= TEST_LAST_DTYPE; (dtype)++)

size_t test_dtype_size(pwj_dtype dtype);
bool test_is_signed(pwj_dtype dtype); /* integers only */
bool test_is_unsigned(pwj_dtype dtype);
bool test_is_float(pwj_dtype dtype);
bool test_is_complex(pwj_dtype dtype);

/* The dtype of a complex dtype's parts; any other dtype is its own. */
pwj_dtype test_part_dtype(pwj_dtype dtype);

/* The distance from 1 to the next value of a float or complex dtype; 0 for the others. */
double test_epsilon(pwj_dtype dtype);

/* Exact, except for integers beyond 2^53. */
double test_load(pwj_dtype dtype, const void *element);
double test_load_imag(pwj_dtype dtype, const void *element);

/* Converts as a cast in the kernel language does. */
void test_store(pwj_dtype dtype, void *element, double value);
void test_store_complex(pwj_dtype dtype, void *element, double real, double imag);

/* The raw bits of an element of at most 8 bytes. */
uint64_t test_load_bits(pwj_dtype dtype, const void *element);
void test_store_bits(pwj_dtype dtype, void *element, uint64_t bits);

/* Whether the bits are the same, counting every NaN as one. */
bool test_same_element(pwj_dtype dtype, const void *a, const void *b);

/* For messages, as in cr_expect(..., "%s", test_show(dtype, element).text). */
typedef struct test_shown {
    char text[104];
} test_shown;
test_shown test_show(pwj_dtype dtype, const void *element);

#endif
