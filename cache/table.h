/* A table of records by key that is read without a lock.
 *
 * Records are only ever added. A record is whole before a slot points at it, and a table that
 * outgrows its slots publishes new ones and keeps the old, which a reader may still be in. */
#ifndef PWJ_CACHE_TABLE_H
#define PWJ_CACHE_TABLE_H

#include "base/error.h"

#include <stdatomic.h>

/* The keys of one table are not empty. */
typedef struct pwj_key {
    const uint64_t *words;
    size_t count;
} pwj_key;

typedef struct pwj_record {
    void *value;
    size_t count;
    uint64_t words[];
} pwj_record;

/* Open addressing; at most half are taken. */
typedef struct pwj_slots {
    struct pwj_slots *outgrown;
    size_t mask;
    size_t taken;
    _Atomic(pwj_record *) records[];
} pwj_slots;

/* Empty when zeroed. */
typedef struct pwj_table {
    _Atomic(pwj_slots *) slots;
} pwj_table;

static inline size_t pwj_key_hash(pwj_key key) {
    uint64_t hash = 0;
    for (size_t i = 0; i < key.count; i++) {
        hash = (hash ^ key.words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (size_t)(hash ^ (hash >> 16));
}

/* NULL if there is no such record. */
static inline void *pwj_table_find(pwj_table *table, pwj_key key) {
    pwj_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);
    if (!slots)
        return NULL;
    for (size_t slot = pwj_key_hash(key);; slot++) {
        const pwj_record *record =
            atomic_load_explicit(&slots->records[slot & slots->mask], memory_order_acquire);
        if (!record)
            return NULL;
        bool same = record->count == key.count;
        for (size_t i = 0; same && i < key.count; i++)
            same = record->words[i] == key.words[i];
        if (same)
            return record->value;
    }
}

/* The key is not in the table, and one thread at a time adds. */
pwj_status pwj_table_add(pwj_table *table, const pwj_allocator *allocator, pwj_key key,
                         void *value);

/* Calls release(user, value) for each record. */
void pwj_table_destroy(pwj_table *table, const pwj_allocator *allocator,
                       void (*release)(void *user, void *value), void *user);

#endif
