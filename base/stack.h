/* The limits on nesting fit an ordinary stack many times over, but a host may call from a thread
 * with a small one. Deep recursion asks here, and refuses rather than overflows. */
#ifndef PWJ_BASE_STACK_H
#define PWJ_BASE_STACK_H

#include <pwjit/pwjit.h>

/* Whether the thread is near the end of its stack. Looking its bounds up is slow, so that is not
 * done while `depth`, the recursion's, is too small to matter. */
bool pwj_stack_is_short(uint32_t depth);

/* For a compiler, or compiled code. Calls work(argument) with that much stack: here if there
 * is room, and otherwise on a thread of its own, which it waits for. */
pwj_status pwj_stack_run(size_t bytes, pwj_status (*work)(void *argument), void *argument);

#endif
