#include "cache/table.h"

#include "base/memory.h"

#include <string.h>

enum { FIRST_CAPACITY = 8 };

static void place(pwj_slots *slots, pwj_record *record) {
    size_t slot = pwj_key_hash((pwj_key){record->words, record->count});
    while (slots->records[slot & slots->mask])
        slot++;
    slots->records[slot & slots->mask] = record;
    slots->taken++;
}

static pwj_status make_room(pwj_table *table, const pwj_allocator *allocator) {
    pwj_slots *old = table->slots;
    if (old && 2 * old->taken <= old->mask)
        return PWJ_OK;
    const size_t capacity = old ? 2 * (old->mask + 1) : FIRST_CAPACITY;
    pwj_slots *slots =
        pwj_allocate_zeroed(allocator, sizeof *slots + capacity * sizeof slots->records[0]);
    if (!slots)
        return PWJ_ERROR_MEMORY;
    slots->outgrown = old;
    slots->mask = capacity - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->records[i])
            place(slots, old->records[i]);
    table->slots = slots;
    return PWJ_OK;
}

pwj_status pwj_table_add(pwj_table *table, const pwj_allocator *allocator, pwj_key key,
                         void *value) {
    PWJ_TRY(make_room(table, allocator));
    pwj_record *record = pwj_allocate(allocator, sizeof *record + key.count * sizeof *key.words);
    if (!record)
        return PWJ_ERROR_MEMORY;
    record->value = value;
    record->count = key.count;
    memcpy(record->words, key.words, key.count * sizeof *key.words);
    place(table->slots, record);
    return PWJ_OK;
}

void pwj_table_destroy(pwj_table *table, const pwj_allocator *allocator,
                       void (*release)(void *user, void *value), void *user) {
    pwj_slots *slots = table->slots;
    for (size_t i = 0; slots && i <= slots->mask; i++) {
        pwj_record *record = slots->records[i];
        if (record)
            release(user, record->value);
        pwj_release(allocator, record);
    }
    while (slots) {
        pwj_slots *outgrown = slots->outgrown;
        pwj_release(allocator, slots);
        slots = outgrown;
    }
    table->slots = NULL;
}
