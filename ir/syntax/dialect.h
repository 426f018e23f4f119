/* The modules whose names may stand before a function, constant or dtype. */
#ifndef PWJ_IR_SYNTAX_DIALECT_H
#define PWJ_IR_SYNTAX_DIALECT_H

#include "ir/syntax/tree.h"

/* The dialect of the module with that name, as it is imported or by custom abbreviated. */
pwj_dialect pwj_dialect_named(const char *name);

/* The dialect of that part of a module, as in torch.nn.functional; NONE if it is no part. */
pwj_dialect pwj_submodule_named(pwj_dialect module, const char *name);

/* What the library's @variant calls it; NULL if it has no variants. */
const char *pwj_dialect_prefix(pwj_dialect dialect);

/* The dialect whose meaning it has where it has none of its own; else itself. */
pwj_dialect pwj_dialect_base(pwj_dialect dialect);

#endif
