/* The processor that we run on. This is the one file whose code depends on its architecture. */
#ifndef PWJ_BACKENDS_CPU_PROCESSOR_H
#define PWJ_BACKENDS_CPU_PROCESSOR_H

#include "backends/target.h"

/* Fails on an architecture that there is no compiler for. */
pwj_status pwj_processor_target(pwj_target *target);

/* The model's name. */
void pwj_processor_describe(char *text, size_t capacity);

/* The size of the last-level cache that one core can use; a guess if the processor does not say. */
size_t pwj_processor_cache_bytes(void);

/* Makes this thread's streaming stores visible to the others. */
void pwj_processor_fence_streams(void);

#endif
