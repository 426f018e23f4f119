#include "ir/primitive.h"

#define PRIMITIVE(op, ...) [PWJ_OP_##op] = {__VA_ARGS__},
#define OTHER(op, op_name, count) [PWJ_OP_##op] = {.name = (op_name), .arity = (count)},

const pwj_op_traits pwj_ops[PWJ_OP_COUNT] = {PWJ_PRIMITIVES(PRIMITIVE) PWJ_STRUCTURE_OPS(OTHER)
                                                 PWJ_TYPED_OPS(OTHER)};

#define OPS_OF(unused, dtype, ...) [PWJ_##dtype] = {PWJ_OP_FROM_##dtype, PWJ_OP_TO_##dtype},
const pwj_conversions pwj_narrow_ops[PWJ_DTYPE_COUNT] = {PWJ_NARROW_FORMATS(OPS_OF, )};

#define DTYPE_OF(unused, dtype, ...) \
    [PWJ_OP_FROM_##dtype] = PWJ_##dtype, [PWJ_OP_TO_##dtype] = PWJ_##dtype,
const pwj_dtype pwj_narrow_dtypes[PWJ_OP_COUNT] = {PWJ_NARROW_FORMATS(DTYPE_OF, )};
