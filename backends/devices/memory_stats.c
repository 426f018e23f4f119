/* The list is a hash table with linear probing, at most half full. */
#include "backends/devices/memory_stats.h"

#include "base/memory.h"

typedef struct pwj_held_block {
    const void *memory; /* NULL in an empty slot */
    size_t bytes;
} block;

void pwj_usage_start(pwj_usage *usage, const pwj_allocator *allocator) {
    *usage = (pwj_usage){.allocator = allocator, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void pwj_usage_destroy(pwj_usage *usage) {
    pthread_mutex_destroy(&usage->mutex);
    pwj_release(usage->allocator, usage->blocks);
}

static void raise_peak(pwj_usage *usage, uint64_t in_use) {
    uint64_t peak = usage->peak;
    while (peak < in_use && !atomic_compare_exchange_weak(&usage->peak, &peak, in_use))
        continue;
}

void pwj_usage_grow(pwj_usage *usage, size_t bytes) {
    raise_peak(usage, usage->in_use += bytes);
}

void pwj_usage_shrink(pwj_usage *usage, size_t bytes) {
    usage->in_use -= bytes;
}

void pwj_usage_reset_peak(pwj_usage *usage) {
    usage->peak = 0;
    raise_peak(usage, usage->in_use);
}

/* The slot that has the address, or else the empty one where it belongs. */
static block *slot_of(const pwj_usage *usage, const void *memory) {
    const size_t mask = usage->capacity - 1;
    size_t i = (uintptr_t)memory * UINT64_C(0x9e3779b97f4a7c15) >> 32 & mask;
    while (usage->blocks[i].memory && usage->blocks[i].memory != memory)
        i = (i + 1) & mask;
    return &usage->blocks[i];
}

static pwj_status make_room(pwj_usage *usage) {
    block *old = usage->blocks;
    const size_t old_capacity = usage->capacity;
    if (2 * (usage->count + 1) <= old_capacity)
        return PWJ_OK;
    const size_t capacity = old_capacity ? 2 * old_capacity : 32;
    block *blocks = pwj_allocate_zeroed(usage->allocator, capacity * sizeof *blocks);
    if (!blocks)
        return PWJ_ERROR_MEMORY;
    usage->blocks = blocks;
    usage->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].memory)
            *slot_of(usage, old[i].memory) = old[i];
    pwj_release(usage->allocator, old);
    return PWJ_OK;
}

pwj_status pwj_usage_add(pwj_usage *usage, const void *memory, size_t bytes) {
    pthread_mutex_lock(&usage->mutex);
    const pwj_status status = make_room(usage);
    if (status == PWJ_OK) {
        *slot_of(usage, memory) = (block){memory, bytes};
        usage->count++;
        pwj_usage_grow(usage, bytes);
    }
    pthread_mutex_unlock(&usage->mutex);
    return status;
}

/* The blocks after it may have been pushed past it, so they are placed again. */
static void empty_slot(pwj_usage *usage, block *slot) {
    const size_t mask = usage->capacity - 1;
    slot->memory = NULL;
    for (size_t i = (size_t)(slot + 1 - usage->blocks) & mask; usage->blocks[i].memory;
         i = (i + 1) & mask) {
        const block moved = usage->blocks[i];
        usage->blocks[i].memory = NULL;
        *slot_of(usage, moved.memory) = moved;
    }
}

bool pwj_usage_remove(pwj_usage *usage, const void *memory) {
    pthread_mutex_lock(&usage->mutex);
    block *slot = usage->count ? slot_of(usage, memory) : NULL;
    const bool is_held = slot && slot->memory;
    if (is_held) {
        pwj_usage_shrink(usage, slot->bytes);
        usage->count--;
        empty_slot(usage, slot);
    }
    pthread_mutex_unlock(&usage->mutex);
    return is_held;
}
