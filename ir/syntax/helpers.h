/* The functions that a kernel's entry uses, which run under the entry's options. */
#ifndef PWJ_IR_SYNTAX_HELPERS_H
#define PWJ_IR_SYNTAX_HELPERS_H

#include "ir/syntax/tree.h"

/* Refuses a helper whose own @pwjit.kernel(...) asks for other values than the entry's `options`
 * would give it. The text's other kernels, which the entry does not use, may have any options. */
void pwj_check_helpers(pwj_arena *arena, const pwj_module *module,
                       const pwj_kernel_options *options);

#endif
