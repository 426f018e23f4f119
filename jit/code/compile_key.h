/* All that a variant's code is made from, and so all that its cache key is. The cache holds a
 * variant as its prologue followed by the device's image, both ready to use. */
#ifndef PWJ_JIT_CODE_COMPILE_KEY_H
#define PWJ_JIT_CODE_COMPILE_KEY_H

#include "jit/code/signature.h"
#include "lowering/passes/prologue.h"

typedef struct pwj_recipe {
    const pwj_kernel *kernel;
    const pwj_signature *signature;
    const pwj_form *output_forms;
    const pwj_layout_key *layout;
    const pwj_target *target;
    pwj_open_device *device; /* NULL for an image that any device of the target loads */
    pwj_backend backend;
    /* Such code has keys of its own, which leave out the compiler's version, and only such code is
     * taken by a better processor: not what an older one left in a shared folder. */
    bool is_precompiled;
} pwj_recipe;

pwj_digest pwj_recipe_key(const pwj_recipe *recipe);

/* A pwj_maker's function, for a pwj_recipe. */
pwj_status pwj_recipe_make(void *recipe, pwj_buffer *bytes);

/* Where the image starts in those bytes. */
static inline size_t pwj_image_offset(const pwj_prologue *prologue) {
    return (pwj_prologue_size(prologue) + 7) & ~(size_t)7;
}

/* Whether an image that is made with this device at hand differs from one made without. */
static inline bool pwj_recipe_needs_device(const pwj_open_device *device) {
    return device->driver->link || !device->is_ordinary;
}

#endif
