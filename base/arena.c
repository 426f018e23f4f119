#include "base/arena.h"

#include "base/memory.h"
#include "base/watch.h"

#include <stdalign.h>
#include <string.h>

/* AddressSanitizer sees only whole blocks, unless it is told where each allocation ends. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
enum { GAP = 0 };
#endif

enum { SMALLEST_BLOCK = 4 << 10, LARGEST_BLOCK = 1 << 20 };

typedef struct pwj_arena_block {
    struct pwj_arena_block *previous;
    max_align_t memory[];
} block;

void pwj_arena_destroy(pwj_arena *arena) {
    while (arena->blocks) {
        block *last = arena->blocks;
        arena->blocks = last->previous;
        pwj_release(arena->allocator, last);
    }
    *arena = (pwj_arena){.allocator = arena->allocator};
}

pwj_status pwj_arena_run(pwj_arena *arena, void (*work)(void *argument), void *argument) {
    jmp_buf *const outer = arena->unwind;
    jmp_buf here;
    arena->unwind = &here;
    if (setjmp(here) == 0) {
        work(argument);
        arena->failure = PWJ_OK;
    }
    arena->unwind = outer;
    return arena->failure;
}

noreturn void pwj_arena_unwind(pwj_arena *arena, pwj_status status) {
    arena->failure = status;
    longjmp(*arena->unwind, 1);
}

/* Blocks grow with the arena, so a small kernel stays small and a large one allocates rarely. Long
 * work keeps allocating, so this is also where it is interrupted. */
static void add_block(pwj_arena *arena, size_t needed) {
    if (arena->total >= LARGEST_BLOCK && pwj_watch_poll(pwj_compile_watch) != PWJ_OK)
        pwj_arena_unwind(arena, PWJ_ERROR_INTERRUPTED);
    size_t bytes = arena->total < LARGEST_BLOCK ? arena->total + SMALLEST_BLOCK : LARGEST_BLOCK;
    if (bytes < needed)
        bytes = needed;
    block *added = pwj_allocate(arena->allocator, sizeof *added + bytes);
    if (!added)
        pwj_arena_unwind(arena, PWJ_ERROR_MEMORY);
    added->previous = arena->blocks;
    arena->blocks = added;
    arena->next = (char *)added->memory;
    arena->room = bytes;
    arena->total += bytes;
}

void *pwj_arena_allocate(pwj_arena *arena, size_t count, size_t item_size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_size, &bytes) || bytes > SIZE_MAX / 2)
        PWJ_RAISE(arena, PWJ_ERROR_MEMORY, "out of memory: %zu items are too many", count);
    const size_t padded = (bytes + GAP + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (padded > arena->room || !arena->next)
        add_block(arena, padded);
    char *memory = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_POISON_MEMORY_REGION(memory + bytes, padded - bytes);
    return memset(memory, 0, bytes);
}

void *pwj_arena_copy(pwj_arena *arena, const void *source, size_t bytes) {
    void *copy = pwj_arena_allocate(arena, bytes + 1, 1);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

void *pwj_arena_reserve(pwj_arena *arena, void *items, uint32_t count, uint32_t *capacity,
                        size_t item_size) {
    if (count < *capacity)
        return items;
    *capacity = count ? 2 * count : 4;
    void *larger = pwj_arena_allocate(arena, *capacity, item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}
