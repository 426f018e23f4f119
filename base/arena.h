/* An arena holds everything that one piece of compiler work allocates, and frees it all at once.
 *
 * Since nothing else then needs cleaning up, work under pwj_arena_run fails by unwinding straight
 * to that call. The parser, the typer and lowering therefore read as if nothing could go wrong. */
#ifndef PWJ_BASE_ARENA_H
#define PWJ_BASE_ARENA_H

#include "base/error.h"

#include <setjmp.h>
#include <stdnoreturn.h>

/* Starts as {.allocator = ...}. */
typedef struct pwj_arena {
    const pwj_allocator *allocator;
    struct pwj_arena_block *blocks;
    char *next;
    size_t room;
    size_t total;
    jmp_buf *unwind;
    pwj_status failure;
} pwj_arena;

void pwj_arena_destroy(pwj_arena *arena);

/* Calls work(argument), which may use the functions below. Runs may nest. */
pwj_status pwj_arena_run(pwj_arena *arena, void (*work)(void *argument), void *argument);

/* Ends the innermost run with `status`, whose message is already set. */
noreturn void pwj_arena_unwind(pwj_arena *arena, pwj_status status);
#define PWJ_RAISE(arena, status, ...) pwj_arena_unwind(arena, PWJ_FAIL(status, __VA_ARGS__))

/* Zeroed memory for `count` items. */
void *pwj_arena_allocate(pwj_arena *arena, size_t count, size_t item_size)
    __attribute__((returns_nonnull));
#define PWJ_NEW(arena, type, count) ((type *)pwj_arena_allocate(arena, count, sizeof(type)))

/* A copy of `bytes` bytes, followed by a zero byte. */
void *pwj_arena_copy(pwj_arena *arena, const void *source, size_t bytes)
    __attribute__((returns_nonnull));

/* A growing array, empty when zeroed. Pushing moves the items. */
#define PWJ_LIST(type)                                                \
    struct {                                                          \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */ \
        uint32_t count;                                               \
        uint32_t capacity;                                            \
    }

/* `item` is evaluated once and must not itself push to the list. */
#define PWJ_PUSH(arena, list, item)                                                           \
    do {                                                                                      \
        (list).items = pwj_arena_reserve(arena, (list).items, (list).count, &(list).capacity, \
                                         sizeof(__typeof__(*(list).items)));                  \
        (list).items[(list).count] = (item);                                                  \
        (list).count++;                                                                       \
    } while (0)

/* `items`, or a larger copy if it is full. */
void *pwj_arena_reserve(pwj_arena *arena, void *items, uint32_t count, uint32_t *capacity,
                        size_t item_size) __attribute__((returns_nonnull));

#endif
