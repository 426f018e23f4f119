#include "ir/primitive.h"

#define PRIMITIVE(op, ...) [PWJ_OP_##op] = {__VA_ARGS__},
#define OTHER(op, op_name, count) [PWJ_OP_##op] = {.name = (op_name), .arity = (count)},

const pwj_op_traits pwj_ops[PWJ_OP_COUNT] = {PWJ_PRIMITIVES(PRIMITIVE) PWJ_STRUCTURE_OPS(OTHER)
                                                 PWJ_TYPED_OPS(OTHER)};
