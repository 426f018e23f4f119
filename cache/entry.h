/* One entry's file: a checksum, then the bytes. `folder` is a descriptor throughout. */
#ifndef PWJ_CACHE_ENTRY_H
#define PWJ_CACHE_ENTRY_H

#include "base/buffer.h"
#include "base/hash.h"

#include <sys/stat.h>

/* A larger file is damaged, and not worth the memory to find that out. */
enum { PWJ_MAX_ENTRY_FILE_SIZE = 256 << 20 };

/* The block size is fixed, whatever the file system's is, so that all processes count alike. */
enum { PWJ_BLOCK_BYTES = 4096 };

/* Why code must not be loaded from this file or folder; NULL if it may be. */
const char *pwj_distrust(const struct stat *status);

typedef struct pwj_file_name {
    char text[64];
} pwj_file_name;

pwj_file_name pwj_entry_name(pwj_digest key);

typedef enum pwj_file_kind {
    PWJ_FILE_FOREIGN, /* not ours, and never to be touched */
    PWJ_FILE_ENTRY,
    PWJ_FILE_TEMPORARY, /* an entry that is being written, or whose writer died */
} pwj_file_kind;

pwj_file_kind pwj_file_kind_of(const char *name);

typedef enum pwj_entry_state {
    PWJ_ENTRY_SOUND,
    PWJ_ENTRY_MISSING,
    PWJ_ENTRY_UNUSABLE, /* damaged, unreadable or not to be trusted */
} pwj_entry_state;

/* Fills the empty buffer if the entry is sound, and marks the entry as just used. */
pwj_entry_state pwj_entry_read(int folder, pwj_digest key, pwj_buffer *bytes);

uint64_t pwj_entry_file_size(const pwj_buffer *bytes);

/* What a file counts towards the cap: whole blocks, and at least one. */
uint64_t pwj_entry_charge(uint64_t file_size);

/* The entry appears whole or not at all. Gives 0 or an errno. */
int pwj_entry_write(int folder, pwj_digest key, const pwj_buffer *bytes);

#endif
