/* The decorators that a function may have: @promote, @pwjit.kernel, and in the library @variant. */
#ifndef PWJ_IR_SYNTAX_DECORATOR_H
#define PWJ_IR_SYNTAX_DECORATOR_H

#include "ir/source.h"
#include "ir/syntax/tree.h"

/* Checks them all, and sets the function's promotion class. If there are `semantics`, the options
 * of a @pwjit.kernel(...) are written there. */
void pwj_read_decorators(pwj_arena *arena, pwj_definition *function, pwj_semantics *semantics);

#endif
