#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t pwj_hash(const void *bytes, size_t count) {
    return XXH3_64bits(bytes, count);
}

pwj_digest pwj_digest_add(pwj_digest before, const void *bytes, size_t count) {
    const XXH128_hash_t added = XXH3_128bits(bytes, count);
    const uint64_t both[] = {before.low, before.high, added.low64, added.high64};
    const XXH128_hash_t after = XXH3_128bits(both, sizeof both);
    return (pwj_digest){after.low64, after.high64};
}
