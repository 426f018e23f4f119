/* Checks on what callers pass. */
#ifndef PWJ_JIT_ARGUMENTS_H
#define PWJ_JIT_ARGUMENTS_H

#include "base/sized.h"

/* Fails if the argument of that name is NULL. */
#define PWJ_REQUIRE(argument)                                                           \
    do {                                                                                \
        if (!(argument))                                                                \
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #argument); \
    } while (0)

#endif
