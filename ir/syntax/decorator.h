/* The decorators that a function may have: @promote, @derivative and @pwjit.kernel, and in the
 * library @variant and @composite. */
#ifndef PWJ_IR_SYNTAX_DECORATOR_H
#define PWJ_IR_SYNTAX_DECORATOR_H

#include "ir/syntax/tree.h"

/* Checks them all, and sets the function's promotion class. Those options that a
 * @pwjit.kernel(...) sets are written to `options`, unless it is NULL. */
void pwj_read_decorators(pwj_arena *arena, pwj_definition *function, pwj_kernel_options *options);

/* Checks a @derivative against the definition that it names, which may be NULL, and makes it that
 * function's rule. */
void pwj_attach_rule(pwj_arena *arena, const pwj_definition *rule, pwj_definition *function);

#endif
