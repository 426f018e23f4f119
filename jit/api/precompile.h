/* Fills the cache folder with code for a process that may have no compiler. */
#ifndef PWJ_JIT_API_PRECOMPILE_H
#define PWJ_JIT_API_PRECOMPILE_H

#include "jit/call/request.h"

typedef enum pwj_key_set {
    PWJ_KEYS_OWN = 1 << 0,     /* the key of the request's own layout */
    PWJ_KEYS_COMMON = 1 << 1,  /* dense, and with inputs broadcast along rows or columns */
    PWJ_KEYS_GENERAL = 1 << 2, /* the key whose code serves every layout */
} pwj_key_set;

/* Precompiles the chosen sets of layout keys; pwj_kernel_precompile chooses all. `target` may be
 * NULL. */
pwj_status pwj_precompile(const pwj_request *request, const pwj_target *target, unsigned keys);

#endif
