#include "base/names.h"

#include "base/hash.h"

#include <string.h>

static pwj_name_entry *find(const pwj_names *names, const char *name) {
    for (uint64_t probe = pwj_hash(name, strlen(name));; probe++) {
        pwj_name_entry *entry = &names->entries[probe & (names->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0)
            return entry;
    }
}

void *pwj_names_get(const pwj_names *names, const char *name) {
    return names->capacity ? find(names, name)->value : NULL;
}

static void grow(pwj_arena *arena, pwj_names *names) {
    const pwj_names old = *names;
    const uint32_t capacity = old.capacity ? 4 * old.capacity : 8;
    names->entries = PWJ_NEW(arena, pwj_name_entry, capacity);
    names->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.entries[i].name)
            *find(names, old.entries[i].name) = old.entries[i];
}

void pwj_names_set(pwj_arena *arena, pwj_names *names, const char *name, void *value) {
    if (2 * names->count >= names->capacity)
        grow(arena, names);
    pwj_name_entry *entry = find(names, name);
    names->count += !entry->name;
    *entry = (pwj_name_entry){name, value};
}
