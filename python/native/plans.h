/* Most kernels are called over and over on operands that differ only in where their data lies. So
 * each call is prepared, and the recent ones are cached under a key that holds all of a call but
 * its data. A call that is found there needs neither inferring nor planning.
 *
 * One table serves all kernels. A prepared call keeps its code loaded, so a table for each kernel
 * would let a program with many kernels hold any amount of code. All of this is under the GIL. */
#ifndef PWJ_PYTHON_PLANS_H
#define PWJ_PYTHON_PLANS_H

#include "support.h"

enum { PWJ_PY_MAX_KEY_WORDS = 128 };

/* Only a kernel that reduces or sums gradients has outputs of several shapes. The dtypes are all in
 * `first`. */
typedef struct pwj_py_results {
    pwj_outputs first;
    pwj_outputs *later; /* from PyMem_Malloc, or NULL if they are like the first */
} pwj_py_results;

static inline const pwj_outputs *pwj_py_layout_of(const pwj_py_results *results, size_t output) {
    return output && results->later ? &results->later[output - 1] : &results->first;
}

typedef struct pwj_py_plan {
    size_t users;
    pwj_call *prepared;     /* NULL until its first launch */
    const void *owner;      /* the dispatcher */
    size_t place;           /* in the table */
    bool is_small;          /* too quick to give up the GIL for; false until it is prepared */
    pwj_py_results results; /* unless the call gives `out` */
    size_t key_length;      /* 0 for a call that is not cached */
    uint64_t key[];
} pwj_py_plan;

struct pwj_py_call;

/* The cached plan for a call, or else a new one that has only its key; NULL if there is no memory.
 * The caller must release it. */
pwj_py_plan *pwj_py_plan_for(const struct pwj_py_call *call, int order);

/* Caches a call's plan, which has just been prepared. */
void pwj_py_plan_keep(const struct pwj_py_call *call);

/* NULL is ignored. */
void pwj_py_plan_release(pwj_py_plan *plan);

/* Drops a dispatcher's plans, which must be done before its kernels are destroyed. */
void pwj_py_plans_drop(const void *owner);

/* The library counts preparing a call and launching it as two calls, and the user made one. */
extern uint64_t pwj_py_calls_counted_twice;

#endif
