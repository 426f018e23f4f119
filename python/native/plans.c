#include "plans.h"

#include "call.h"

#include <string.h>

enum { TABLE_BITS = 9, SMALL_CALL_ELEMENTS = 512 };

/* A plan replaces whichever one has the same place. */
static pwj_py_plan *table[1 << TABLE_BITS];

uint64_t pwj_py_calls_counted_twice;

/* Returns the key's length, which is 0 if the call is too large or unusual to cache. */
static size_t write_key(const pwj_py_call *call, int order, uint64_t *key) {
    uint64_t *word = key;
    *word++ = (uintptr_t)call->kernel;
    *word++ = (uintptr_t)call->adapter;
    *word++ = (uint64_t)order << 8 | call->casting;
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        const pwj_view *view = &call->views[i];
        if (key + PWJ_PY_MAX_KEY_WORDS - word < 1 + 2 * view->rank ||
            (view->rank && !view->strides))
            return 0;
        *word++ = (uint64_t)(uint32_t)view->device.index << 32 | view->device.kind << 24 |
                  (uint32_t)view->rank << 16 | view->flags << 8 | view->dtype;
        for (int32_t d = 0; d < view->rank; d++) {
            *word++ = (uint64_t)view->shape[d];
            *word++ = (uint64_t)view->strides[d];
        }
    }
    /* What the option `dtype` names is known only after inferring. */
    return call->dtype || call->shard ? 0 : (size_t)(word - key);
}

pwj_py_plan *pwj_py_plan_for(const pwj_py_call *call, int order) {
    uint64_t key[PWJ_PY_MAX_KEY_WORDS];
    const size_t length = write_key(call, order, key);
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = (hash << 7 | hash >> 57) + key[i];
    const size_t place = hash * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TABLE_BITS);

    pwj_py_plan *plan = table[place];
    bool is_found = plan && plan->key_length == length;
    for (size_t i = 0; is_found && i < length; i++)
        is_found = plan->key[i] == key[i];
    if (is_found) {
        plan->users++;
        return plan;
    }
    plan = PyMem_Malloc(sizeof *plan + length * sizeof *key);
    if (!plan)
        return (pwj_py_plan *)PyErr_NoMemory();
    plan->users = 1;
    plan->prepared = NULL;
    plan->is_small = false;
    plan->results.later = NULL;
    plan->owner = call->dispatcher;
    plan->place = place;
    plan->key_length = length;
    memcpy(plan->key, key, length * sizeof *key);
    return plan;
}

/* Of the shape that operands `first` to `end` broadcast to. */
static double count_elements(const pwj_py_call *call, size_t first, size_t end) {
    double count = 1;
    for (int32_t d = 1; d <= PWJ_MAX_RANK; d++) {
        int64_t extent = -1;
        for (const pwj_view *view = &call->views[first]; view < &call->views[end]; view++)
            if (view->rank >= d && view->shape[view->rank - d] > extent)
                extent = view->shape[view->rank - d];
        if (extent < 0)
            break;
        count *= (double)extent;
    }
    return count;
}

void pwj_py_plan_keep(const pwj_py_call *call) {
    pwj_py_plan *plan = call->plan;
    const size_t count = call->input_count + call->output_count;
    plan->is_small = count_elements(call, 0, count) <= SMALL_CALL_ELEMENTS;
    pwj_py_calls_counted_twice += count_elements(call, call->input_count, count) > 0;
    if (!plan->key_length)
        return;
    pwj_py_plan_release(table[plan->place]);
    table[plan->place] = plan;
    plan->users++;
}

void pwj_py_plan_release(pwj_py_plan *plan) {
    if (!plan || --plan->users)
        return;
    pwj_call_destroy(plan->prepared);
    PyMem_Free(plan->results.later);
    PyMem_Free(plan);
}

void pwj_py_plans_drop(const void *owner) {
    for (size_t i = 0; i < 1 << TABLE_BITS; i++) {
        if (table[i] && table[i]->owner == owner) {
            pwj_py_plan_release(table[i]);
            table[i] = NULL;
        }
    }
}
