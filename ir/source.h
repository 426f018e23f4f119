/* A kernel's text, parsed, with its entry point and inputs found. It is not yet typed. */
#ifndef PWJ_IR_SOURCE_H
#define PWJ_IR_SOURCE_H

#include "base/arena.h"
#include "base/hash.h"

enum { PWJ_MAX_SOURCE_BYTES = 1 << 20, PWJ_MAX_NESTING = 200, PWJ_MAX_NODES = 200000 };

/* Of a name, or of a string that is used as a value. So comparing two is one step of work. */
enum { PWJ_MAX_WORD_BYTES = 1024 };

/* The options that change what a kernel computes, defaults filled in. */
typedef struct pwj_semantics {
    pwj_promotion promotion;
    pwj_dtype default_float;
    pwj_math math;
    pwj_rounding rounding;
    uint64_t max_iterations;
    size_t batch_rank;
} pwj_semantics;

typedef struct pwj_input {
    const char *name;
    bool has_default;
} pwj_input;

/* What makes a kernel the gradient of another. Its inputs are the primal's, then the gradient of
 * each `given` output; its outputs are the gradients of the `wanted` inputs. */
typedef struct pwj_derivation {
    const struct pwj_source *primal;
    uint32_t wanted_count, given_count;
    uint8_t wanted[PWJ_MAX_OPERANDS], given[PWJ_MAX_OPERANDS];
} pwj_derivation;

/* Never changed once parsed, so threads may share it. */
typedef struct pwj_source {
    const char *name; /* the entry function's, or "kernel" for an expression */
    pwj_semantics semantics;
    const char *backend;   /* that the text's decorator names, or NULL */
    pwj_fallback fallback; /* that the caller or the text asks for */
    pwj_check check;       /* likewise */
    const pwj_input *inputs;
    uint32_t input_count;
    pwj_digest digest; /* of the text, and of every option that bears on the code made from it */
    const struct pwj_module *module;
    const pwj_derivation *derivation; /* NULL unless it is a gradient */
} pwj_source;

/* Checks `options`, which is a whole struct of this version, all but its `backend`. The result
 * lives in `arena` and points at nothing of the caller's. */
pwj_status pwj_source_parse(pwj_arena *arena, const char *text, size_t length,
                            const pwj_kernel_options *options, const pwj_source **source);

/* The source of a gradient of `primal`, which must outlive it. It lives in `arena`. */
pwj_status pwj_source_derive(pwj_arena *arena, const pwj_source *primal, const size_t *wanted,
                             size_t wanted_count, const size_t *given, size_t given_count,
                             const pwj_source **gradient);

/* Whether `text` is one identifier of the language and no keyword. */
bool pwj_is_identifier(const char *text);

/* The work of pwj_list_functions. */
pwj_status pwj_source_list_functions(const pwj_allocator *allocator,
                                     void (*visit)(void *user, const pwj_function_info *info),
                                     void *user);

#endif
