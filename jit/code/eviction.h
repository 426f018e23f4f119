/* A signature's table holds a slot for each piece of code that its calls have wanted. Slots bound
 * the code that a context keeps loaded, at no cost to most calls.
 *
 * While the code budget has room, code is permanent: it lasts as long as its kernel, and a call
 * need not pin it. Code past the budget is evictable. A plan pins it, and it may be
 * unloaded when no plan does. Evictable code gets as much room again. */
#ifndef PWJ_JIT_CODE_EVICTION_H
#define PWJ_JIT_CODE_EVICTION_H

#include "base/memory.h"
#include "jit/code/code.h"
#include "lowering/plan/call_plan.h"

typedef struct pwj_code_slot {
    _Atomic(const pwj_code *) permanent;
    _Atomic(char *) refusal; /* why the device cannot run the kernel, if it cannot */
    _Atomic uint32_t pins;
    atomic_bool was_used;
    /* These change under the budget's mutex. */
    pwj_code *code;
    struct pwj_code_slot *next, *previous; /* in the ring of evictable code */
} pwj_code_slot;

/* The rest of pwj_code_find, for a slot that is missing or whose code is not permanent. */
pwj_status pwj_code_pin(const pwj_code_request *request, pwj_key key, pwj_code_slot *slot,
                        pwj_step *step);

/* Sets the code of a step that has its loop plan, compiling or loading it if need be. The caller
 * must unpin `step->pinned` once the plan is done with. */
static inline pwj_status pwj_code_find(pwj_code_request *request, pwj_step *step) {
    const pwj_loop_plan *loops = &step->loops;
    const pwj_device device = request->device->device;
    uint64_t words[PWJ_MAX_TYPE_WORDS + PWJ_COUNT(loops->layout_words)];
    pwj_key key = {words, pwj_pack_types((uint16_t)(device.kind << 8 | (uint32_t)device.index),
                                         request->output_types,
                                         request->signature->typing.output_count, words)};
    const size_t size = pwj_layout_key_size(&loops->layout);
    for (size_t i = 0; 8 * i < size; i++)
        words[key.count++] = loops->layout_words[i];
    words[key.count - 1] &= UINT64_MAX >> 8 * (-size % 8);

    pwj_code_slot *slot = pwj_table_find(&request->signature->slots, key);
    step->code = slot ? atomic_load_explicit(&slot->permanent, memory_order_acquire) : NULL;
    if (step->code)
        return PWJ_OK;
    request->layout = &loops->layout;
    return pwj_code_pin(request, key, slot, step);
}

/* The same for the code that does what SIMT code does for many entries of a list. It sets only the
 * step's code and pin. PWJ_ERROR_UNSUPPORTED means that there is none. */
pwj_status pwj_code_find_for_list(const pwj_code *code, pwj_list_size size, pwj_step *step);

/* NULL is ignored. */
static inline void pwj_code_unpin(pwj_code_slot *slot) {
    if (slot)
        slot->pins--;
}

/* For pwj_table_destroy. */
void pwj_code_slot_destroy(void *context, void *slot);

#endif
