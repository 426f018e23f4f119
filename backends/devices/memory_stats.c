/* The list is a hash table with linear probing, at most half full. */
#include "backends/devices/memory_stats.h"

#include "base/memory.h"

typedef struct pwj_held_block {
    const void *memory; /* NULL in an empty slot */
    size_t bytes;
} block;

void pwj_memory_use_start(pwj_memory_use *use, const pwj_allocator *allocator) {
    *use = (pwj_memory_use){.allocator = allocator, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void pwj_memory_use_destroy(pwj_memory_use *use) {
    pthread_mutex_destroy(&use->mutex);
    pwj_release(use->allocator, use->blocks);
}

static void raise_peak(pwj_memory_use *use, uint64_t in_use) {
    uint64_t peak = use->peak;
    while (peak < in_use && !atomic_compare_exchange_weak(&use->peak, &peak, in_use))
        continue;
}

void pwj_memory_use_grow(pwj_memory_use *use, size_t bytes) {
    raise_peak(use, use->in_use += bytes);
}

void pwj_memory_use_shrink(pwj_memory_use *use, size_t bytes) {
    use->in_use -= bytes;
}

void pwj_memory_use_reset_peak(pwj_memory_use *use) {
    use->peak = 0;
    raise_peak(use, use->in_use);
}

/* The slot that has the address, or else the empty one where it belongs. */
static block *slot_of(const pwj_memory_use *use, const void *memory) {
    const size_t mask = use->capacity - 1;
    size_t i = (uintptr_t)memory * UINT64_C(0x9e3779b97f4a7c15) >> 32 & mask;
    while (use->blocks[i].memory && use->blocks[i].memory != memory)
        i = (i + 1) & mask;
    return &use->blocks[i];
}

static pwj_status make_room(pwj_memory_use *use) {
    block *old = use->blocks;
    const size_t old_capacity = use->capacity;
    if (2 * (use->count + 1) <= old_capacity)
        return PWJ_OK;
    const size_t capacity = old_capacity ? 2 * old_capacity : 32;
    block *blocks = pwj_allocate_zeroed(use->allocator, capacity * sizeof *blocks);
    if (!blocks)
        return PWJ_ERROR_MEMORY;
    use->blocks = blocks;
    use->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].memory)
            *slot_of(use, old[i].memory) = old[i];
    pwj_release(use->allocator, old);
    return PWJ_OK;
}

pwj_status pwj_memory_use_add(pwj_memory_use *use, const void *memory, size_t bytes) {
    pthread_mutex_lock(&use->mutex);
    const pwj_status status = make_room(use);
    if (status == PWJ_OK) {
        *slot_of(use, memory) = (block){memory, bytes};
        use->count++;
        pwj_memory_use_grow(use, bytes);
    }
    pthread_mutex_unlock(&use->mutex);
    return status;
}

/* The blocks after it may have been pushed past it, so they are placed again. */
static void empty_slot(pwj_memory_use *use, block *slot) {
    const size_t mask = use->capacity - 1;
    slot->memory = NULL;
    for (size_t i = (size_t)(slot + 1 - use->blocks) & mask; use->blocks[i].memory;
         i = (i + 1) & mask) {
        const block moved = use->blocks[i];
        use->blocks[i].memory = NULL;
        *slot_of(use, moved.memory) = moved;
    }
}

bool pwj_memory_use_remove(pwj_memory_use *use, const void *memory) {
    pthread_mutex_lock(&use->mutex);
    block *slot = use->count ? slot_of(use, memory) : NULL;
    const bool is_held = slot && slot->memory;
    if (is_held) {
        pwj_memory_use_shrink(use, slot->bytes);
        use->count--;
        empty_slot(use, slot);
    }
    pthread_mutex_unlock(&use->mutex);
    return is_held;
}
