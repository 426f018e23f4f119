/* A signature is the result of typing a kernel for some input types, without the typed graph. */
#ifndef PWJ_JIT_CODE_SIGNATURE_H
#define PWJ_JIT_CODE_SIGNATURE_H

#include "ir/typed_kernel.h"
#include "jit/kernel.h"
#include "lowering/sweep.h"

/* This has no padding, and the cache stores its bytes so that a later process can skip typing. */
typedef struct pwj_typing {
    uint64_t reduced_extents;         /* as in pwj_typed_kernel */
    pwj_hoist hoists[PWJ_MAX_HOISTS]; /* of a pointwise kernel */
    uint32_t output_count;
    uint32_t position_count;
    int32_t least_rank;
    uint32_t needs_shapes;               /* as in pwj_typed_kernel; nothing else is then set */
    uint8_t outputs[PWJ_MAX_OPERANDS];   /* each a pwj_dtype */
    uint8_t originals[PWJ_MAX_OPERANDS]; /* as in pwj_outputs */
    int8_t positions[PWJ_MAX_OPERANDS];
} pwj_typing;

/* A kernel that reduces has one signature that only says so, and one for each shape class. */
typedef struct pwj_signature {
    pwj_table slots; /* of its code */
    /* That of its plain calls (see planner.c), once it is known never to be unloaded. */
    const struct pwj_code *_Atomic plain_code;
    pwj_typing typing;
    pwj_operand_type input_types[PWJ_MAX_OPERANDS];
    /* Both follow this struct, and are NULL without a shape class. */
    const pwj_shape_class *shape_class;
    const pwj_sweeps *sweeps;
} pwj_signature;

pwj_status pwj_signature_add(const pwj_typing_key *typing, pwj_key key, pwj_signature **signature);

static inline __attribute__((always_inline)) pwj_status pwj_signature_find(
    pwj_kernel *kernel, const pwj_operand_type *input_types, pwj_signature **signature) {
    uint64_t words[PWJ_MAX_TYPE_WORDS];
    const pwj_key key = {words, pwj_pack_types(0, input_types, kernel->source->input_count, words)};
    *signature = pwj_table_find(&kernel->signatures, key);
    return *signature ? PWJ_OK
                      : pwj_signature_add(&(pwj_typing_key){kernel, input_types, NULL, NULL}, key,
                                          signature);
}

/* The same for a key that has a shape class. */
pwj_status pwj_signature_find_shaped(const pwj_typing_key *typing, pwj_signature **signature);

/* For pwj_table_destroy. */
void pwj_signature_destroy(void *context, void *signature);

#endif
