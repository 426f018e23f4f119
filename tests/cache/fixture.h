/* Drives the cache with entries whose bytes follow from a number. */
#ifndef PWJ_TESTS_CACHE_FIXTURE_H
#define PWJ_TESTS_CACHE_FIXTURE_H

#include "cache/cache.h"
#include "tests/support/support.h"

enum {
    ENTRY_BYTES = 1000,
    ENTRY_FILE_BYTES = ENTRY_BYTES + sizeof(pwj_digest),
    ENTRY_CHARGE = 4096,
};

/* What every cache of this test has logged. */
extern int log_line_count;
extern char last_log_line[1024];

pwj_cache *open_cache(const char *folder, uint64_t max_disk_bytes);
pwj_digest key_of(int number);
pwj_status make_entry(void *number, pwj_buffer *bytes);

/* Where the entry came from, or -1 if it failed or its bytes are wrong. It asserts nothing, so a
 * forked child may call it. */
int get_with(pwj_cache *cache, int number, pwj_maker maker);
int get(pwj_cache *cache, int number);

/* The same through a new cache, as another process would. */
int get_afresh(const char *folder, int number);

/* These last until the next call of either. */
const char *path_in(const char *folder, const char *name);
const char *entry_path(const char *folder, int number);

bool exists(const char *path);
void write_file(const char *path, const void *bytes, size_t count);
int count_files(const char *folder, const char *suffix);

#endif
