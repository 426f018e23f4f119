/* What a target can do. Lowering replaces the rest with expansions from the op library. */
#ifndef PWJ_LOWERING_CAPABILITIES_H
#define PWJ_LOWERING_CAPABILITIES_H

#include "ir/primitive.h"

typedef struct pwj_capabilities {
    /* For each primitive, the operand dtypes for which the target has no instruction. Lowering
     * calls the library's `_expand_<name>` for those. A target that has everything leaves this
     * zeroed. */
    pwj_dtype_set lacks[PWJ_PRIMITIVE_COUNT];
    /* A branch whose arm costs no more than this is not worth jumping over, and becomes selects. */
    uint32_t branch_cost;
    /* Integers that are sooner multiplied by a scalar's inverse than divided. */
    pwj_dtype_set inverted_divisors;
    /* The number of vector registers, if loops are to be pipelined (pipeline.h); otherwise 0. */
    uint8_t pipeline_registers;
    bool packs_roundings; /* it has the form of TO_BFLOAT16 that passes/stores.c describes */
    bool permutes;        /* one instruction takes any lanes of two registers */
    const struct pwj_device_traits *device; /* NULL for code that is for no device in particular */
} pwj_capabilities;

#endif
