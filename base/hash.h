/* xxHash, compiled in from its header so that the library needs nothing but libc at run time. */
#ifndef PWJ_BASE_HASH_H
#define PWJ_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Wide enough to stand for its input. */
typedef struct pwj_digest {
    uint64_t low;
    uint64_t high;
} pwj_digest;

/* For hash tables. */
uint64_t pwj_hash(const void *bytes, size_t count);

/* The digest of what `before` stands for, followed by these bytes. A chain starts from zeros. */
pwj_digest pwj_digest_add(pwj_digest before, const void *bytes, size_t count);

#endif
