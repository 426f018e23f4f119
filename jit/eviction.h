/* Bounds the code that a context keeps loaded, at no cost to most calls.
 *
 * Until a limit is reached, a variant lasts as long as its kernel, and so a call can use it without
 * saying so. Past the limit a table holds a *stand-in*, which is itself a variant with no code. Its
 * real variant is pinned for each use, and may be unloaded in between. Those get as much room
 * again. */
#ifndef PWJ_JIT_EVICTION_H
#define PWJ_JIT_EVICTION_H

#include "jit/variant.h"

/* Counts a new variant against the limit, or else replaces it with its stand-in. Either is later
 * given to pwj_variant_dismiss, whatever the outcome. Both are called on the slow path. */
pwj_status pwj_variant_admit(const pwj_variant_request *request, pwj_variant **variant);

/* For pwj_table_destroy. */
void pwj_variant_dismiss(void *context, void *variant);

/* Replaces a stand-in with its real variant, which stays until the stand-in is unpinned. If that
 * must be loaded again, for the call of that survey, a memory hit in `found` is corrected. */
pwj_status pwj_stand_in_pin(const pwj_variant **variant, const pwj_operands *operands,
                            pwj_counter *found);
void pwj_stand_in_unpin(const pwj_variant *shell);

#endif
