/* What typing a kernel for some input forms finds out, less the graph. */
#ifndef PWJ_JIT_CODE_SIGNATURE_H
#define PWJ_JIT_CODE_SIGNATURE_H

#include "ir/typed_kernel.h"
#include "jit/kernel.h"

/* Bytes without padding, which the cache holds so that a later process need not type. */
typedef struct pwj_typing {
    uint32_t output_count;
    uint32_t position_count;
    int32_t least_rank;
    uint8_t outputs[PWJ_MAX_OPERANDS];   /* each a pwj_dtype */
    uint8_t originals[PWJ_MAX_OPERANDS]; /* as in pwj_outputs */
    int8_t positions[PWJ_MAX_OPERANDS];
} pwj_typing;

typedef struct pwj_signature {
    pwj_table slots; /* of its code */
    pwj_typing typing;
    pwj_form input_forms[PWJ_MAX_OPERANDS];
} pwj_signature;

pwj_status pwj_signature_add(pwj_kernel *kernel, const pwj_form *input_forms, pwj_key key,
                             pwj_signature **signature);

static inline pwj_status pwj_signature_find(pwj_kernel *kernel, const pwj_form *input_forms,
                                            pwj_signature **signature) {
    uint64_t words[PWJ_MAX_FORM_WORDS];
    const pwj_key key = {words, pwj_pack_forms(0, input_forms, kernel->source->input_count, words)};
    *signature = pwj_table_find(&kernel->signatures, key);
    return *signature ? PWJ_OK : pwj_signature_add(kernel, input_forms, key, signature);
}

/* For pwj_table_destroy. */
void pwj_signature_destroy(void *context, void *signature);

#endif
