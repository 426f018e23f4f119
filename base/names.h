/* A map from names to pointers, in an arena. */
#ifndef PWJ_BASE_NAMES_H
#define PWJ_BASE_NAMES_H

#include "base/arena.h"

typedef struct pwj_name_entry {
    const char *name; /* NULL in an unused entry */
    void *value;
} pwj_name_entry;

/* Empty when zeroed. */
typedef struct pwj_names {
    pwj_name_entry *entries;
    uint32_t capacity;
    uint32_t count;
} pwj_names;

/* NULL if the name has no value. */
void *pwj_names_get(const pwj_names *names, const char *name);

/* Keeps the pointer `name`, and replaces any value that it had. */
void pwj_names_set(pwj_arena *arena, pwj_names *names, const char *name, void *value);

#endif
