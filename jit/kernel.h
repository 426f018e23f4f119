/* A kernel is its parsed source and two levels of tables, both read without a lock:
 *
 *     input types -> signature: the outputs' dtypes, and the positions that the kernel reads
 *         device, output types, layout key -> a slot for the code
 *
 * There are two because a call cannot be planned until its signature is known. */
#ifndef PWJ_JIT_KERNEL_H
#define PWJ_JIT_KERNEL_H

#include "cache/table.h"
#include "ir/shape.h"
#include "jit/context.h"

struct pwj_kernel {
    pwj_context *context;
    const pwj_source *source;
    pwj_backend backend;
    atomic_bool has_fallen_back; /* the warning has been logged */
    pwj_table signatures;
    pthread_mutex_t mutex; /* for adding to any of the kernel's tables */
    pwj_arena arena;       /* holds the source */
};

/* Adds `*value` to one of the kernel's tables. If another thread has got there first, `*value`
 * becomes that thread's. */
pwj_status pwj_kernel_publish(pwj_kernel *kernel, pwj_table *table, pwj_key key, void **value);

/* What a kernel is typed for. */
typedef struct pwj_typing_key {
    pwj_kernel *kernel;
    const pwj_operand_type *input_types;
    const pwj_shape_class *shape_class; /* these two are as in pwj_typing_request */
    const int64_t *extents;
} pwj_typing_key;

/* Starts a cache key with what is wanted, of which source and typing, by which build. */
pwj_digest pwj_typing_digest(const pwj_typing_key *typing, const char *wanted);

/* Packs a table key, four types a word and at least one word. Gives the number of words. */
enum { PWJ_MAX_TYPE_WORDS = PWJ_MAX_OPERANDS / 4 + 1 };

static inline size_t pwj_pack_types(uint16_t first, const pwj_operand_type *types, uint32_t count,
                                    uint64_t *words) {
    size_t full = 0;
    uint64_t word = first;
    for (uint32_t i = 1; i <= count; i++) {
        if (i % 4 == 0) {
            words[full++] = word;
            word = 0;
        }
        word = word << 16 | (uint64_t)types[i - 1].flags << 8 | types[i - 1].dtype;
    }
    words[full] = word;
    return full + 1;
}

#endif
