/* Checks on what callers pass: null pointers, and structs that start with their size so that a
 * caller and the library may be of different versions. */
#ifndef PWJ_JIT_ARGUMENTS_H
#define PWJ_JIT_ARGUMENTS_H

#include "base/error.h"

/* Fails unless `given` starts with a size that some version of the struct `name` could have. */
pwj_status pwj_sized_check(const char *name, const void *given);

/* Copies `given`, which may be NULL, into this version's struct. Fields that it lacks become zero;
 * any that only it has must be zero. */
pwj_status pwj_sized_read(const char *name, const void *given, void *ours, size_t size);

/* Fails if the argument of that name is NULL. */
#define PWJ_REQUIRE(argument)                                                           \
    do {                                                                                \
        if (!(argument))                                                                \
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #argument); \
    } while (0)

#endif
