/* Pinning is one atomic addition. The thread that unloads takes a stand-in only from no pins to
 * UNLOADED, so whoever pins either sees that bit or keeps the code. What goes is chosen by the
 * clock algorithm: a stand-in that was used since it was last passed over is passed over again. The
 * call that loads one is no such use, or a stream of single calls would push out the busy ones. */
#include "jit/eviction.h"

#include "base/memory.h"
#include "jit/slow_path.h"

#include <string.h>

enum { UNLOADED = 1 << 30 };

typedef struct pwj_stand_in {
    pwj_variant shell;
    pwj_variant_request request; /* less its survey */
    _Atomic uint32_t pins;
    atomic_bool was_used;
    /* These change under the residence's mutex. */
    pwj_variant *real;
    struct pwj_stand_in *next, *previous;
} stand_in;

/* ---- The ring of those that are loaded ------------------------------------------------------- */

/* Unloading may wait for a GPU, so the caller destroys what this gives with the mutex unlocked. */
static pwj_variant *take_out(pwj_residence *residence, stand_in *s) {
    pwj_variant *real = s->real;
    s->previous->next = s->next;
    s->next->previous = s->previous;
    if (residence->hand == s)
        residence->hand = s->next == s ? NULL : s->next;
    residence->evictable_count--;
    residence->evictable_bytes -= real->bytes;
    s->real = NULL;
    return real;
}

/* Lets go of the mutex for each that it unloads. Two turns meet every one that is not pinned. */
static void make_room(pwj_context *context, size_t bytes) {
    pwj_residence *residence = &context->residence;
    for (size_t steps = 2 * residence->evictable_count;
         steps && residence->hand && residence->evictable_bytes + bytes > residence->limit;
         steps--) {
        stand_in *s = residence->hand;
        uint32_t no_pins = 0;
        residence->hand = s->next;
        if (atomic_exchange(&s->was_used, false) ||
            !atomic_compare_exchange_strong(&s->pins, &no_pins, UNLOADED))
            continue;
        pwj_variant *real = take_out(residence, s);
        pthread_mutex_unlock(&residence->mutex);
        pwj_variant_destroy(context, real);
        pthread_mutex_lock(&residence->mutex);
    }
}

/* It goes just behind the hand. */
static void install(pwj_residence *residence, stand_in *s, pwj_variant *real) {
    s->real = real;
    s->next = s->previous = s;
    if (!residence->hand)
        residence->hand = s;
    s->next = residence->hand;
    s->previous = s->next->previous;
    s->previous->next = s->next->previous = s;
    residence->evictable_count++;
    residence->evictable_bytes += real->bytes;
    s->pins &= ~(uint32_t)UNLOADED;
}

/* ---- Coming and going ------------------------------------------------------------------------ */

static stand_in *make_stand_in(const pwj_variant_request *request) {
    stand_in *s = pwj_allocate_zeroed(&request->kernel->context->host.allocator, sizeof *s);
    if (!s)
        return NULL;
    s->shell.stand_in = s;
    s->request = *request;
    s->request.operands = NULL;
    if (request->layout)
        s->request.layout =
            memcpy(&s->shell.layout, request->layout, pwj_layout_key_size(request->layout));
    return s;
}

pwj_status pwj_variant_admit(const pwj_variant_request *request, pwj_variant **variant) {
    pwj_context *context = request->kernel->context;
    pwj_residence *residence = &context->residence;
    pthread_mutex_lock(&residence->mutex);
    const bool lasts = residence->lasting_bytes + (*variant)->bytes <= residence->limit;
    stand_in *s = lasts ? NULL : make_stand_in(request);
    if (s) {
        make_room(context, (*variant)->bytes);
        install(residence, s, *variant);
        *variant = &s->shell;
    } else {
        residence->lasting_bytes += (*variant)->bytes;
    }
    pthread_mutex_unlock(&residence->mutex);
    return lasts || s ? PWJ_OK : PWJ_ERROR_MEMORY;
}

void pwj_variant_dismiss(void *context, void *variant) {
    pwj_residence *residence = &((pwj_context *)context)->residence;
    pwj_variant *v = variant;
    stand_in *s = v->stand_in;
    pthread_mutex_lock(&residence->mutex);
    residence->lasting_bytes -= v->bytes;
    if (s)
        v = s->real ? take_out(residence, s) : NULL;
    pthread_mutex_unlock(&residence->mutex);
    if (v)
        pwj_variant_destroy(context, v);
    pwj_release(&((pwj_context *)context)->host.allocator, s);
}

/* ---- Using one ------------------------------------------------------------------------------- */

typedef struct reloading {
    stand_in *stand_in;
    const pwj_operands *operands;
    pwj_counter counter;
} reloading;

/* Threads that race here compile once, thanks to the cache, and all but one drop their copy. */
static pwj_status reload(void *argument) {
    reloading *r = argument;
    stand_in *s = r->stand_in;
    pwj_variant_request request = s->request;
    pwj_context *context = request.kernel->context;
    pwj_variant *real;
    request.operands = r->operands;
    PWJ_TRY(pwj_variant_make(&request, &real, &r->counter));
    pthread_mutex_lock(&context->residence.mutex);
    if (!s->real)
        make_room(context, real->bytes);
    const bool is_first = !s->real; /* another may have come while room was made */
    if (is_first)
        install(&context->residence, s, real);
    pthread_mutex_unlock(&context->residence.mutex);
    if (!is_first)
        pwj_variant_destroy(context, real);
    return PWJ_OK;
}

pwj_status pwj_stand_in_pin(const pwj_variant **variant, const pwj_operands *operands,
                            pwj_counter *found) {
    stand_in *s = (*variant)->stand_in;
    if (s->pins++ & UNLOADED) {
        reloading r = {.stand_in = s, .operands = operands};
        const pwj_status status =
            pwj_slow_path_run(&s->request.kernel->context->interrupt, reload, &r);
        if (status != PWJ_OK) {
            s->pins--;
            return status;
        }
        if (*found == PWJ_COUNT_MEMORY_HIT)
            *found = r.counter;
    } else if (*found == PWJ_COUNT_MEMORY_HIT) {
        atomic_store_explicit(&s->was_used, true, memory_order_relaxed);
    }
    *variant = s->real;
    return PWJ_OK;
}

void pwj_stand_in_unpin(const pwj_variant *shell) {
    shell->stand_in->pins--;
}
