#include "habit.h"

#include "call.h"

#include <string.h>

/* Preparing costs what about ten calls save, so calls that keep changing must not prepare. */
enum { REPEATS_TO_PREPARE = 16 };

static uint64_t habits_formed;

static void describe_manner(const pwj_py_call *call, int order, pwj_py_manner *manner) {
    uint64_t *word = manner->words;
    *word++ = (uintptr_t)call->kernel;
    *word++ = (uintptr_t)call->adapter;
    *word++ = (uint64_t)order << 8 | call->casting;
    manner->count = 0;
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        const pwj_view *view = &call->views[i];
        if (manner->words + PWJ_PY_MAX_MANNER_WORDS - word < 1 + 2 * view->rank ||
            (view->rank && !view->strides))
            return;
        *word++ = (uint64_t)(uint32_t)view->device.index << 32 | view->device.kind << 24 |
                  (uint32_t)view->rank << 16 | view->flags << 8 | view->dtype;
        for (int32_t d = 0; d < view->rank; d++) {
            *word++ = (uint64_t)view->shape[d];
            *word++ = (uint64_t)view->strides[d];
        }
    }
    /* What the option `dtype` names is known only after inferring. */
    manner->count = call->dtype || call->shard ? 0 : (size_t)(word - manner->words);
}

static bool same_manner(const pwj_py_manner *a, const pwj_py_manner *b) {
    bool same = a->count && a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->words[i] == b->words[i];
    return same;
}

static void copy_manner(pwj_py_manner *to, const pwj_py_manner *from) {
    to->count = from->count;
    memcpy(to->words, from->words, from->count * sizeof *from->words);
}

void pwj_py_recognise(pwj_py_call *call, int order) {
    const pwj_py_history *history = &call->dispatcher->history;
    describe_manner(call, order, &call->manner);
    if (history->habit && same_manner(&call->manner, &history->habit->manner)) {
        call->habit = history->habit;
        call->habit->users++;
    }
    call->is_familiar = call->habit || same_manner(&call->manner, &history->latest);
}

/* A habit only saves time, so failing to make one is no error. */
static pwj_py_habit *make_habit(const pwj_py_call *call, const pwj_outputs *outputs) {
    const pwj_call_options options = {.size = sizeof options,
                                      .casting = call->casting,
                                      .thread_limit = call->adapter->thread_count};
    pwj_py_habit *habit = PyMem_Malloc(sizeof *habit);
    if (!habit || pwj_call_prepare(call->kernel, call->views, call->input_count,
                                   &call->views[call->input_count], call->output_count, &options,
                                   &habit->prepared) != PWJ_OK) {
        PyMem_Free(habit);
        return NULL;
    }
    habits_formed++;
    habit->users = 1;
    copy_manner(&habit->manner, &call->manner);
    if (outputs)
        habit->outputs = *outputs;
    return habit;
}

void pwj_py_remember(const pwj_py_call *call, const pwj_outputs *outputs) {
    pwj_py_history *history = &call->dispatcher->history;
    if (call->habit) {
        history->repeats = 0;
    } else if (!same_manner(&call->manner, &history->latest)) {
        copy_manner(&history->latest, &call->manner);
        history->repeats = 0;
    } else if (++history->repeats == REPEATS_TO_PREPARE && pwj_py_element_count(call) > 0) {
        pwj_py_habit_release(history->habit);
        history->habit = make_habit(call, outputs);
    }
}

void pwj_py_habit_release(pwj_py_habit *habit) {
    if (!habit || --habit->users)
        return;
    pwj_call_destroy(habit->prepared);
    PyMem_Free(habit);
}

uint64_t pwj_py_habits_formed(void) {
    return habits_formed;
}
