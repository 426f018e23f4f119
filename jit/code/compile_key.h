/* A compile key holds everything that compiled code depends on, and its digest is the cache key.
 * The cache entry is the prologue followed by the device's image, both ready to use. */
#ifndef PWJ_JIT_CODE_COMPILE_KEY_H
#define PWJ_JIT_CODE_COMPILE_KEY_H

#include "jit/code/signature.h"
#include "lowering/passes/prologue.h"

typedef struct pwj_compile_key {
    pwj_kernel *kernel;
    const pwj_signature *signature;
    const pwj_operand_type *output_types;
    const pwj_layout_key *layout;
    const pwj_target *target;
    pwj_open_device *device; /* NULL for an image that any device of the target loads */
    pwj_backend backend;
    /* Precompiled code has its own keys, which omit the compiler's version. A processor uses an
     * older target's code only if it was precompiled, never what it finds in a shared folder. */
    bool is_precompiled;
} pwj_compile_key;

pwj_digest pwj_compile_key_digest(const pwj_compile_key *key);

/* Compiles the cache entry for a pwj_compile_key. It has the signature that a pwj_maker needs. */
pwj_status pwj_compile_entry(void *key, pwj_buffer *bytes);

/* Returns the offset of the image in a cache entry. */
static inline size_t pwj_image_offset(const pwj_prologue *prologue) {
    return (pwj_prologue_size(prologue) + 7) & ~(size_t)7;
}

/* Whether an image that is made with this device at hand differs from one made without. */
static inline bool pwj_image_needs_device(const pwj_open_device *device) {
    return device->driver->link || !device->is_ordinary;
}

#endif
