/* Structs that start with their size, so that the library and whoever made one may be of different
 * versions. */
#ifndef PWJ_BASE_SIZED_H
#define PWJ_BASE_SIZED_H

#include "base/error.h"

/* Fails unless `given` starts with a size that some version of the struct `name` could have. */
pwj_status pwj_sized_check(const char *name, const void *given);

/* Copies `given`, which may be NULL, into this version's struct. Fields that it lacks become zero;
 * any that only it has must be zero. */
pwj_status pwj_sized_read(const char *name, const void *given, void *ours, size_t size);

/* Fills in a caller's struct, which has passed pwj_sized_check, from this version's. */
void pwj_sized_write(void *given, const void *ours, size_t size);

#endif
