/* The library checks the stack for its own needs. But before a call gets there, it may import
 * modules and run Python code on top of its own large frame. */
#ifndef PWJ_PYTHON_STACK_H
#define PWJ_PYTHON_STACK_H

#include "support.h"

bool pwj_py_measure_stack(void);

/* Refuses a thread that has too little stack left. A call from the same depth as the last is not
 * measured again. */
static inline bool pwj_py_check_stack(void) {
    static const void *last_frame;
    const void *frame = __builtin_frame_address(0);
    if (frame != last_frame && !pwj_py_measure_stack())
        return false;
    last_frame = frame;
    return true;
}

#endif
