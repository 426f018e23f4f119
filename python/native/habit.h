/* Most kernels are called over and over on operands that differ only in where their data lies. Once
 * a kernel has been called in one manner a few times running, that call is prepared and becomes its
 * habit, and further calls in that manner need neither inferring nor planning. */
#ifndef PWJ_PYTHON_HABIT_H
#define PWJ_PYTHON_HABIT_H

#include "support.h"

enum { PWJ_PY_MAX_MANNER_WORDS = 128 };

/* All of a call but its data. */
typedef struct pwj_py_manner {
    size_t count; /* 0 if the call does not fit, and then it is like no other */
    uint64_t words[PWJ_PY_MAX_MANNER_WORDS];
} pwj_py_manner;

/* Only `users` changes, under the GIL. */
typedef struct pwj_py_habit {
    size_t users;
    pwj_call *prepared;
    pwj_py_manner manner;
    pwj_outputs outputs; /* unless the call gives `out` */
} pwj_py_habit;

/* A kernel's recent calls. All zeros is none. */
typedef struct pwj_py_history {
    pwj_py_habit *habit;
    size_t repeats; /* of `latest` */
    pwj_py_manner latest;
} pwj_py_history;

struct pwj_py_call;

/* Fills in the call's `manner`, `is_familiar` and `habit`, which the caller must release. */
void pwj_py_recognise(struct pwj_py_call *call, int order);

/* Notes a call that has succeeded. `outputs` is NULL if it gave `out`. */
void pwj_py_remember(const struct pwj_py_call *call, const pwj_outputs *outputs);

void pwj_py_habit_release(pwj_py_habit *habit);

/* The library counts preparing a call as a memory hit, though the user made no call. */
uint64_t pwj_py_habits_formed(void);

#endif
