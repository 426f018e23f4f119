/* Host memory, all of it from the context's allocator. */
#ifndef PWJ_BASE_MEMORY_H
#define PWJ_BASE_MEMORY_H

#include <pwjit/pwjit.h>

#define PWJ_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* malloc and free. */
extern const pwj_allocator pwj_system_allocator;

/* Uninitialised memory; on failure NULL, with the message for PWJ_ERROR_MEMORY set. */
void *pwj_allocate(const pwj_allocator *allocator, size_t bytes);
void *pwj_allocate_zeroed(const pwj_allocator *allocator, size_t bytes);

/* NULL is ignored. */
void pwj_release(const pwj_allocator *allocator, void *memory);

/* The same, aligned to 64 bytes. */
void *pwj_allocate_aligned(const pwj_allocator *allocator, size_t bytes);
void pwj_release_aligned(const pwj_allocator *allocator, void *memory);

#endif
