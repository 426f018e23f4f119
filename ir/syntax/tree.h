/* The syntax tree. What can go on for thousands of terms is a list, never a deep tree: operators of
 * falling precedence, `elif`s and statements. So recursion over it is bounded by its nesting. */
#ifndef PWJ_IR_SYNTAX_TREE_H
#define PWJ_IR_SYNTAX_TREE_H

#include "base/names.h"
#include "ir/syntax/token.h"

#include <string.h>

typedef enum pwj_expression_kind {
    PWJ_EXPRESSION_NUMBER,      /* `dtype` and `word`; of an imaginary literal, its one part */
    PWJ_EXPRESSION_STRING,      /* `name` holds the contents */
    PWJ_EXPRESSION_NONE,        /* */
    PWJ_EXPRESSION_NAME,        /* `name`, and `slot` if it is a local */
    PWJ_EXPRESSION_TUPLE,       /* any number of items */
    PWJ_EXPRESSION_UNARY,       /* one item, with its operator */
    PWJ_EXPRESSION_BINARY,      /* each item after the first applies its operator to all before */
    PWJ_EXPRESSION_COMPARISON,  /* each item after the first is compared with the one before */
    PWJ_EXPRESSION_LOGICAL,     /* items joined by one of `and` and `or` */
    PWJ_EXPRESSION_CONDITIONAL, /* value, condition, value, ..., the last `else` value */
    PWJ_EXPRESSION_CALL,        /* the function, then the arguments, whose `sign` may be STAR */
    PWJ_EXPRESSION_ATTRIBUTE,   /* one item, and `name` */
    PWJ_EXPRESSION_SUBSCRIPT,   /* what is indexed, then the parts between the commas */
    PWJ_EXPRESSION_SLICE,       /* such a part: start, stop and step; or no items, for `...` */
    PWJ_EXPRESSION_FUNCTION, /* a lambda or an inner `def`: `function`, and its defaults as items */
    /* The element, then each part after a `for`, `in` or `if`, which is its `sign`. */
    PWJ_EXPRESSION_COMPREHENSION,
    PWJ_EXPRESSION_GENERATOR, /* the same, without square brackets */
} pwj_expression_kind;

typedef struct pwj_item {
    struct pwj_expression *value;
    pwj_token_kind sign;
    uint32_t offset;     /* of the operator or keyword, else of the value */
    const char *keyword; /* of an argument, if it has one */
} pwj_item;

#define PWJ_NOT_LOCAL UINT32_MAX

typedef struct pwj_expression {
    pwj_expression_kind kind;
    uint32_t offset;
    bool is_bracketed;
    PWJ_LIST(pwj_item) items;
    const char *name;
    uint32_t slot;
    pwj_dtype dtype;
    union {
        uint64_t word;
        const struct pwj_definition *function;
    };
} pwj_expression;

typedef PWJ_LIST(pwj_expression *) pwj_expressions;
typedef PWJ_LIST(struct pwj_statement *) pwj_block;

typedef struct pwj_clause {
    const pwj_expression *condition; /* absent from the `else` that ends every list of clauses */
    pwj_block body;
} pwj_clause;

typedef enum pwj_statement_kind {
    PWJ_STATEMENT_ASSIGN, /* `targets` = `value`; `x += y` is held as `x = x + y` */
    PWJ_STATEMENT_IF,     /* `clauses` */
    PWJ_STATEMENT_WHILE,  /* while `value`: `body` */
    PWJ_STATEMENT_FOR,    /* for the one of `targets` in `value`: `body` */
    PWJ_STATEMENT_BREAK,
    PWJ_STATEMENT_CONTINUE,
    PWJ_STATEMENT_RETURN, /* `value` */
    PWJ_STATEMENT_ASSERT, /* `value`, and maybe `message` */
    PWJ_STATEMENT_RAISE,  /* `message` holds the text after the keyword */
} pwj_statement_kind;

typedef struct pwj_statement {
    pwj_statement_kind kind;
    uint32_t offset;
    pwj_expressions targets;
    const pwj_expression *value;
    const pwj_expression *message;
    PWJ_LIST(pwj_clause) clauses;
    pwj_block body;
    /* Of a loop: the run of its function's `stores` that stands in it. */
    uint32_t first_store;
    uint32_t end_store;
    bool can_stop; /* of a loop: there is a `break` or `return` in it */
} pwj_statement;

typedef struct pwj_parameter {
    const char *name;
    const pwj_expression *default_value;
    bool keyword_only;
    bool kept; /* left out of the function's promotion */
} pwj_parameter;

/* As docs/op-library.md describes them. */
typedef enum pwj_promotion_class {
    PWJ_CLASS_NONE,
    PWJ_CLASS_COMMON,
    PWJ_CLASS_NUMBER,
    PWJ_CLASS_FLOAT,
    PWJ_CLASS_DIVIDE,
} pwj_promotion_class;

/* Whose meaning a name has. */
typedef enum pwj_dialect {
    PWJ_DIALECT_NONE, /* a bare name */
    PWJ_DIALECT_PWJIT,
    PWJ_DIALECT_NUMPY,
    PWJ_DIALECT_TORCH,
    PWJ_DIALECT_TORCH_LINALG, /* whose `norm` is not torch.norm */
    PWJ_DIALECT_MATH,
    /* From here on, a part of the module that dialect.c does not list has no meaning. */
    PWJ_DIALECT_SCIPY,
    PWJ_DIALECT_JAX, /* which only holds the next four */
    PWJ_DIALECT_JAX_NUMPY,
    PWJ_DIALECT_JAX_NN,
    PWJ_DIALECT_JAX_SCIPY,
    PWJ_DIALECT_JAX_LAX,
    PWJ_DIALECT_FUNCTOOLS,
    PWJ_DIALECT_COUNT,
} pwj_dialect;

typedef enum pwj_definition_kind {
    PWJ_DEFINITION_FUNCTION,
    PWJ_DEFINITION_CONSTANT, /* `value` */
    PWJ_DEFINITION_IMPORT,   /* the module of `dialect`, or its `member` */
} pwj_definition_kind;

/* What a name at the top level stands for. */
typedef struct pwj_definition {
    pwj_definition_kind kind;
    const char *name;
    pwj_place place;
    bool in_library;
    const pwj_expression *value;
    pwj_dialect dialect;
    const char *member;

    pwj_expressions decorators;
    pwj_promotion_class promotion_class;
    const char *kinds;
    bool exact;
    bool is_variant;    /* of the library: it is not the plain definition of its name */
    bool is_fusible;    /* of the library: fast math may fuse its sums, as it may a user's */
    bool is_variadic;   /* of the library: it takes two values, and is folded over any number */
    bool is_composite;  /* of the library: it is differentiated through its body */
    bool is_classifier; /* of the library: see typing/rounding.c */
    bool is_reduction;  /* of the library: it sees the shapes of its arguments */
    const struct pwj_definition *rule; /* its @derivative; see pwj_library_rule for the library's */
    const pwj_expression *rule_of;     /* of a @derivative: the name of its function */
    PWJ_LIST(pwj_parameter) parameters;
    const char *signature; /* the parameters as written */
    const char *docstring;
    pwj_block body;
    PWJ_LIST(const char *) locals; /* by slot, the parameters first */
    pwj_expressions stores;        /* every name that is assigned to, in the text's order */

    /* An inner function takes the variables that it reads from outside as its last parameters. */
    const struct pwj_definition *outer;
    pwj_expressions captures; /* their names in `outer` */
    bool is_captured_from;    /* an inner function reads one of its variables */
} pwj_definition;

/* The parameter's number, or PWJ_NOT_LOCAL. */
static inline uint32_t pwj_parameter_named(const pwj_definition *function, const char *name) {
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (strcmp(name, function->parameters.items[i].name) == 0)
            return i;
    return PWJ_NOT_LOCAL;
}

/* A user's text. */
typedef struct pwj_module {
    pwj_names globals;   /* to definitions */
    pwj_names constants; /* those of the `constants` option, which also stand for parameters */
    const pwj_definition *entry;
} pwj_module;

#endif
