/* What an expression stands for while it is typed. Only a number can vary from element to element;
 * every other kind of value, and the shape of a tuple, is settled at compile time. */
#ifndef PWJ_IR_TYPING_VALUE_H
#define PWJ_IR_TYPING_VALUE_H

#include "base/hash.h"
#include "ir/graph.h"
#include "ir/promotion.h"
#include "ir/syntax/tree.h"

typedef enum pwj_value_kind {
    PWJ_VALUE_NOTHING,  /* no lane that matters has a value here */
    PWJ_VALUE_CONFLICT, /* paths have met with values that no one type covers */
    PWJ_VALUE_NUMBER,
    PWJ_VALUE_LONG, /* a constant integer of more than 64 bits, whose halves are in `words` */
    PWJ_VALUE_TUPLE,
    PWJ_VALUE_NONE,
    PWJ_VALUE_STRING,
    PWJ_VALUE_DTYPE,
    PWJ_VALUE_LIMITS, /* finfo or iinfo of `dtype` */
    PWJ_VALUE_FUNCTION,
    PWJ_VALUE_BUILTIN,
    PWJ_VALUE_PRIMITIVE,
    PWJ_VALUE_MODULE,
    PWJ_VALUE_DEVICE, /* `x.device`, which is the call's */
    PWJ_VALUE_SLICE,  /* of an array, which it holds in `items`; see slice.c */
    /* Functions that hold values in `items`, as a tuple does; see closure.c. */
    PWJ_VALUE_INNER,
    PWJ_VALUE_LENT,
    PWJ_VALUE_CLOSURE,
    PWJ_VALUE_PARTIAL,
} pwj_value_kind;

enum {
    /* Of a condition. */
    PWJ_VALUE_UNLIKELY = 1 << 0,
    PWJ_VALUE_LIKELY = 1 << 1,
    /* Of a variable: it may be unassigned in lanes that are here, or in those that have left this
     * round of a loop by `break` or `continue`. */
    PWJ_VALUE_UNSET_HERE = 1 << 2,
    PWJ_VALUE_UNSET_IF_LEFT = 1 << 3,
    PWJ_VALUE_UNSET = PWJ_VALUE_UNSET_HERE | PWJ_VALUE_UNSET_IF_LEFT,
    /* Of a tuple: Python has something that can be read only once, as from `zip`. */
    PWJ_VALUE_ITERATOR = 1 << 4,
};

typedef struct pwj_value {
    uint8_t kind;     /* a pwj_value_kind */
    uint8_t dtype;    /* a pwj_dtype */
    uint8_t category; /* a pwj_category; a dtype that is weak is Python's `int` or `float` */
    uint8_t flags;
    pwj_ref ref; /* of a number; absent from a constant, which belongs to no graph */
    union {
        uint64_t words[2]; /* a constant's parts, as convert.h holds them */
        struct {
            const struct pwj_value *items;
            uint16_t count;
            uint16_t weight; /* how many values it holds at any depth */
            uint16_t depth;
        };
        const char *string;
        const pwj_definition *function;
        const struct pwj_builtin *builtin;
        pwj_op primitive;
        pwj_dialect dialect;
    };
} pwj_value;

static inline pwj_value pwj_weak_constant(pwj_dtype dtype, uint64_t word) {
    return (pwj_value){.kind = PWJ_VALUE_NUMBER, .dtype = dtype, .words = {word, 0}};
}

static inline pwj_value pwj_bool_value(bool truth) {
    return pwj_weak_constant(PWJ_BOOL, truth);
}

static inline pwj_value pwj_dtype_value(pwj_dtype dtype) {
    return (pwj_value){.kind = PWJ_VALUE_DTYPE, .dtype = dtype, .category = PWJ_CATEGORY_TENSOR};
}

static inline pwj_value pwj_string_value(const char *string) {
    return (pwj_value){.kind = PWJ_VALUE_STRING, .string = string};
}

static inline pwj_type pwj_type_of(pwj_value number) {
    return (pwj_type){number.dtype, number.category};
}

static inline bool pwj_is_weak(pwj_value number) {
    return number.category == PWJ_CATEGORY_WEAK;
}

static inline bool pwj_is_constant_number(pwj_value value) {
    return value.kind == PWJ_VALUE_NUMBER && !value.ref;
}

/* Whether a condition is known at compile time to be `truth`. */
static inline bool pwj_is_known(pwj_value condition, bool truth) {
    return pwj_is_constant_number(condition) && condition.words[0] == truth;
}

static inline bool pwj_has_items(pwj_value value) {
    return value.kind == PWJ_VALUE_TUPLE || value.kind >= PWJ_VALUE_SLICE;
}

/* How many values a walk over it meets, itself aside. */
static inline uint32_t pwj_value_weight(pwj_value value) {
    return pwj_has_items(value) ? value.weight : 0;
}

/* Whether all of it is known at compile time. */
bool pwj_is_constant(pwj_value value);

/* Whether two values are the same in all that is known at compile time: types, and constants. */
bool pwj_values_alike(pwj_value a, pwj_value b);

/* Equal for values that are alike. */
uint64_t pwj_value_hash(pwj_value value);

/* Such as "a tuple", for messages. */
const char *pwj_value_description(pwj_value value);

#endif
