/* The processor that we run on. Each architecture has a processor_*.c, which is empty on others. */
#ifndef PWJ_BACKENDS_TARGETS_PROCESSOR_H
#define PWJ_BACKENDS_TARGETS_PROCESSOR_H

#include "backends/targets/target.h"

pwj_target pwj_processor_target(void);

#define PWJ_UNSUPPORTED_TARGET                                              \
    (pwj_target) {                                                          \
        .name = "unsupported", .architecture = PWJ_ARCHITECTURE_UNSUPPORTED \
    }

/* The model's name. */
void pwj_processor_describe(char *text, size_t capacity);

/* The size of the last-level cache that one core can use; a guess if the processor does not say. */
size_t pwj_processor_cache_bytes(void);
enum { PWJ_GUESSED_CACHE_BYTES = 16 << 20 };

/* Whether the hardware fetches from that cache so well that prefetch instructions only slow it. */
bool pwj_processor_needs_no_hints_in_cache(void);

/* Makes this thread's streaming stores visible to the others. */
void pwj_processor_fence_streams(void);

#endif
