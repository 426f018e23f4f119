/* The op library's definitions by name. Opening it only finds where each one starts; a definition
 * is parsed when it is first asked for. */
#ifndef PWJ_IR_SYNTAX_LIBRARY_H
#define PWJ_IR_SYNTAX_LIBRARY_H

#include "ir/syntax/tree.h"

typedef struct pwj_library {
    pwj_arena *arena;
    pwj_names entries;
} pwj_library;

/* How a name was reached, which chooses among its variants. */
typedef struct pwj_spelling {
    pwj_dialect dialect;
    bool numpy_rules;
    bool by_user; /* and not by the library */
    bool is_method;
} pwj_spelling;

void pwj_library_open(pwj_library *library, pwj_arena *arena);

/* Follows aliases; NULL if there is no such name. */
const pwj_definition *pwj_library_find(pwj_library *library, const char *name,
                                       pwj_spelling spelling);

/* The @derivative of a function that the library has given; NULL if it has none. */
const pwj_definition *pwj_library_rule(pwj_library *library, const pwj_definition *function);

/* Whether users can write that name without a prefix. */
bool pwj_library_is_public(const pwj_library *library, const char *name);

#endif
