/* Pinning is one atomic addition. The thread that unloads a slot's code changes its count from no
 * pins to UNLOADED in one step, so whoever pins either sees that bit or keeps the code.
 *
 * The clock algorithm chooses what to evict: code that was used since the hand last passed it is
 * passed over again. Loading does not count as a use. Otherwise kernels that run once would evict
 * the hot ones. */
#include "jit/code/eviction.h"

#include "jit/compile_guard.h"

#include <string.h>

enum { UNLOADED = 1 << 30 };

/* ---- The budget ------------------------------------------------------------------------------ */

/* The caller unlocks the mutex before it destroys the result, since that may wait for a GPU. */
static pwj_code *take_out(pwj_code_budget *budget, pwj_code_slot *slot) {
    pwj_code *code = slot->code;
    slot->code = NULL;
    if (slot->permanent) {
        budget->permanent_bytes -= code->bytes;
        return code;
    }
    slot->previous->next = slot->next;
    slot->next->previous = slot->previous;
    if (budget->hand == slot)
        budget->hand = slot->next == slot ? NULL : slot->next;
    budget->evictable_count--;
    budget->evictable_bytes -= code->bytes;
    return code;
}

/* Lets go of the mutex while it unloads. Two turns of the hand meet all code that is not pinned. */
static void make_room(pwj_code_budget *budget, size_t bytes) {
    for (size_t steps = 2 * budget->evictable_count;
         steps && budget->hand && budget->evictable_bytes + bytes > budget->limit; steps--) {
        pwj_code_slot *slot = budget->hand;
        uint32_t no_pins = 0;
        budget->hand = slot->next;
        if (atomic_exchange(&slot->was_used, false) ||
            !atomic_compare_exchange_strong(&slot->pins, &no_pins, UNLOADED))
            continue;
        pwj_code *code = take_out(budget, slot);
        pthread_mutex_unlock(&budget->mutex);
        pwj_code_destroy(code);
        pthread_mutex_lock(&budget->mutex);
    }
}

/* The slot goes just behind the hand. */
static void add_to_ring(pwj_code_budget *budget, pwj_code_slot *slot) {
    slot->next = slot->previous = slot;
    if (!budget->hand)
        budget->hand = slot;
    slot->next = budget->hand;
    slot->previous = slot->next->previous;
    slot->previous->next = slot->next->previous = slot;
    budget->evictable_count++;
    budget->evictable_bytes += slot->code->bytes;
}

/* Returns false if another thread has filled the slot first. */
static bool install(pwj_code_budget *budget, pwj_code_slot *slot, pwj_code *code) {
    pthread_mutex_lock(&budget->mutex);
    const bool is_permanent = budget->permanent_bytes + code->bytes <= budget->limit;
    if (!slot->code && !is_permanent)
        make_room(budget, code->bytes);
    const bool is_first = !slot->code;
    if (is_first) {
        slot->code = code;
        if (is_permanent) {
            budget->permanent_bytes += code->bytes;
            slot->permanent = code;
        } else {
            add_to_ring(budget, slot);
        }
        slot->pins &= ~(uint32_t)UNLOADED;
    }
    pthread_mutex_unlock(&budget->mutex);
    return is_first;
}

void pwj_code_slot_destroy(void *context, void *slot) {
    pwj_code_budget *budget = &((pwj_context *)context)->code_budget;
    const pwj_allocator *allocator = &((pwj_context *)context)->host.allocator;
    pwj_code_slot *s = slot;
    pthread_mutex_lock(&budget->mutex);
    pwj_code *code = s->code ? take_out(budget, s) : NULL;
    pthread_mutex_unlock(&budget->mutex);
    pwj_code_destroy(code);
    pwj_release(allocator, s->refusal);
    pwj_release(allocator, s);
}

/* ---- A miss ---------------------------------------------------------------------------------- */

static pwj_status add_slot(const pwj_code_request *request, pwj_key key, pwj_code_slot **slot) {
    const pwj_allocator *allocator = &request->kernel->context->host.allocator;
    pwj_code_slot *made = pwj_allocate_zeroed(allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    made->pins = UNLOADED;
    void *published = made;
    const pwj_status status =
        pwj_kernel_publish(request->kernel, &request->signature->slots, key, &published);
    if (status != PWJ_OK || published != made)
        pwj_release(allocator, made);
    *slot = published;
    return status;
}

/* Keeps the thread's message, so that later calls are refused without lowering the kernel again. */
static pwj_status refuse(const pwj_allocator *allocator, pwj_code_slot *slot) {
    const size_t size = strlen(pwj_error_message()) + 1;
    char *reason = pwj_allocate(allocator, size);
    if (!reason)
        return PWJ_ERROR_MEMORY;
    memcpy(reason, pwj_error_message(), size);
    if (!atomic_compare_exchange_strong(&slot->refusal, &(char *){NULL}, reason))
        pwj_release(allocator, reason);
    return PWJ_ERROR_UNSUPPORTED;
}

typedef struct filling {
    const pwj_code_request *request;
    pwj_code_slot *slot;
    bool is_new;
} filling;

/* Threads that race here compile once, thanks to the cache, and all but one drop their copy. The
 * interpreter's programs are not cached, so there the copy that is kept counts as the compile. */
static pwj_status fill(void *argument) {
    filling *f = argument;
    pwj_context *context = f->request->kernel->context;
    pwj_code *code;
    pwj_counter counter;
    const pwj_status status = pwj_code_make(f->request, &code, &counter);
    if (status != PWJ_OK)
        return status == PWJ_ERROR_UNSUPPORTED ? refuse(&context->host.allocator, f->slot) : status;
    f->is_new = counter != PWJ_COUNT_MEMORY_HIT;
    if (!install(&context->code_budget, f->slot, code)) {
        f->is_new &= code->runner != &pwj_interpreter_runner;
        pwj_code_destroy(code);
    }
    if (f->is_new)
        pwj_count(context, counter);
    return PWJ_OK;
}

pwj_status pwj_code_pin(const pwj_code_request *request, pwj_key key, pwj_code_slot *slot,
                        pwj_step *step) {
    if (!slot)
        PWJ_TRY(add_slot(request, key, &slot));
    if (slot->refusal)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "%s", slot->refusal);
    if (slot->pins++ & UNLOADED) {
        filling f = {.request = request, .slot = slot};
        const pwj_status status =
            pwj_compile_guard_run(&request->kernel->context->interrupt, fill, &f);
        if (status != PWJ_OK) {
            slot->pins--;
            return status;
        }
        step->has_new_code = f.is_new;
    } else {
        atomic_store_explicit(&slot->was_used, true, memory_order_relaxed);
    }
    step->code = slot->code;
    step->pinned = slot;
    return PWJ_OK;
}

/* Precompiled code may be another target's, with other uniforms, and its user wants no compile. */
pwj_status pwj_code_find_for_list(const pwj_code *code, pwj_list_size size, pwj_step *step) {
    if (code->is_precompiled)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "precompiled code does not serve lists");
    pwj_code_request request = {.kernel = code->kernel,
                                .signature = code->signature,
                                .output_types = code->output_types,
                                .device = code->device};
    *step = (pwj_step){.loops.layout = code->layout};
    step->loops.layout.simt.list = (uint8_t)size;
    return pwj_code_find(&request, step);
}
