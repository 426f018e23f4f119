/* A host may call from a thread with a small stack. Work that needs much of it asks here, and moves
 * to another thread or refuses rather than overflows. */
#ifndef PWJ_BASE_STACK_H
#define PWJ_BASE_STACK_H

#include "base/watch.h"

/* Whether the thread is known to have less stack left than this. Of a fiber's, nothing is known. */
bool pwj_stack_lacks(size_t bytes);

/* Whether it is known to have this much. */
bool pwj_stack_has(size_t bytes);

/* Whether a recursion that has reached `depth` is near the end of the stack. */
bool pwj_stack_is_short(uint32_t depth);

/* Calls work(argument) on a new thread with that much stack, and polls `watch`, which may be NULL,
 * until it returns. The work should end soon after the watch stops. */
pwj_status pwj_run_on_new_stack(size_t bytes, pwj_watch *watch, pwj_status (*work)(void *argument),
                                void *argument);

#endif
