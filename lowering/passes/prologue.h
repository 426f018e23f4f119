/* The part of a kernel that depends on scalars alone. The host runs it once a call, and the
 * program gets its results as uniforms. */
#ifndef PWJ_LOWERING_PASSES_PROLOGUE_H
#define PWJ_LOWERING_PASSES_PROLOGUE_H

#include "base/watch.h"
#include "ir/source.h"

/* A prologue is one 8-byte-aligned block with no pointers, so it is copied and cached as bytes. */
typedef struct pwj_prologue pwj_prologue;

size_t pwj_prologue_size(const pwj_prologue *prologue);

/* True if there is nothing to run: no uniform and no check. */
bool pwj_prologue_is_empty(const pwj_prologue *prologue);

/* A bit for each input that it reads. */
uint64_t pwj_prologue_scalars(const pwj_prologue *prologue);

typedef struct pwj_prologue_arguments {
    void *const *data;    /* by input; only those of scalars are read */
    const int64_t *shape; /* the global shape, for `size` */
    int32_t rank;
    const pwj_interrupt *interrupt; /* for its loops; may be NULL */
} pwj_prologue_arguments;

/* Writes the program's uniforms. Fails if a scalar is out of range or an element would fail. Only
 * a very long prologue allocates. */
pwj_status pwj_prologue_run(const pwj_prologue *prologue, const pwj_source *source,
                            const pwj_allocator *allocator, const pwj_prologue_arguments *arguments,
                            uint64_t *uniforms);

#endif
