/* The ways in which one element of a call can fail. Code stops at the first failure that it meets
 * and reports its number, and the call then becomes an error. */
#ifndef PWJ_IR_FAILURE_H
#define PWJ_IR_FAILURE_H

#include "base/error.h"

/* X(enum, the call's status, message) */
/* clang-format off */
#define PWJ_FAILURES(X) \
    X(ITERATIONS, PWJ_ERROR_ITERATIONS, "a loop passed its limit of rounds (max_iterations)") \
    X(INDEX, PWJ_ERROR_ELEMENT, "an index is out of range") \
    X(NEGATIVE_POWER, PWJ_ERROR_ELEMENT, \
      "an integer cannot be raised to a negative integer power; make one of them a float") \
    X(ZERO_STEP, PWJ_ERROR_ELEMENT, "the step of a 'range' is 0") \
    /* Of Python's own integers. */ \
    X(OVERFLOW, PWJ_ERROR_RANGE, \
      "a Python integer has overflowed 64 bits; make an operand a float, or int64(n) to wrap") \
    X(DOES_NOT_FIT, PWJ_ERROR_RANGE, "a Python integer does not fit the dtype that it meets") \
    X(FRACTION, PWJ_ERROR_RANGE, \
      "a negative power of a Python integer is no integer; write its base as a float") \
    X(ZERO_DIVISION, PWJ_ERROR_RANGE, "an integer is divided by zero") \
    X(NEGATIVE_SHIFT, PWJ_ERROR_RANGE, "a Python integer is shifted by a negative count") \
    X(INTERRUPTED, PWJ_ERROR_INTERRUPTED, "the call was interrupted") \
    /* Of a library function's argument. `__require` names these. */ \
    X(CELU_ALPHA, PWJ_ERROR_RANGE, "celu's alpha must not be 0") \
    X(DROPOUT_P, PWJ_ERROR_RANGE, "dropout's probability p must be from 0 to 1") \
    X(HARDTANH_BOUNDS, PWJ_ERROR_RANGE, "hardtanh's min_val must not be greater than max_val") \
    X(INTERP_LENGTHS, PWJ_ERROR_SHAPE, "interp's xp and fp must have the same length") \
    X(JOINED_LENGTH, PWJ_ERROR_SHAPE, \
      "slices that a kernel joins must be as long, in all, as the array that they are cut from") \
    X(POLYGAMMA_N, PWJ_ERROR_RANGE, "polygamma's order n must be from 0 to 170") \
    X(ROUND_DECIMALS, PWJ_ERROR_RANGE, \
      "round's decimals must be from -22 to 22 for a Python float; use np.round for more") \
    X(SOFTSHRINK_LAMBD, PWJ_ERROR_RANGE, "softshrink's lambd must not be negative or NaN")
/* clang-format on */

#define PWJ_FAILURE_ENUMERATOR(name, ...) PWJ_FAILURE_##name,
typedef enum pwj_failure {
    PWJ_NO_FAILURE,
    PWJ_FAILURES(PWJ_FAILURE_ENUMERATOR) PWJ_FAILURE_COUNT
} pwj_failure;

/* Has bit f for failure f. */
typedef uint32_t pwj_failure_set;
_Static_assert(PWJ_FAILURE_COUNT <= 32, "each failure needs a bit of a pwj_failure_set");

static inline const char *pwj_failure_message(pwj_failure failure) {
#define PWJ_FAILURE_MESSAGE(name, status, message) message,
    static const char *const messages[] = {"", PWJ_FAILURES(PWJ_FAILURE_MESSAGE)};
    return messages[failure];
}

/* From the name in PWJ_FAILURES. Gives PWJ_NO_FAILURE for any other. */
pwj_failure pwj_failure_from_name(const char *name);

/* Sets the thread's error message, and returns the call's status. */
pwj_status pwj_failure_report(pwj_failure failure);

static inline pwj_status pwj_failure_status(pwj_failure failure) {
    return failure ? pwj_failure_report(failure) : PWJ_OK;
}

#endif
