#include "lowering/plan/vector/planes.h"

#include "lowering/program.h"

#include <string.h>

enum {
    FEWEST_ELEMENTS = 1 << 16,
    /* From memory, three channels of 32 bits are a tenth quicker to stage than to shuffle apart. */
    MOST_STEPPED_WORDS = 1 << 22,
    SHORTEST_PLANE = 256,
    MOST_OPERANDS = 8,
    /* Streaming needs the ends of a row to be short beside its middle. */
    WIDEST_PIXEL = 16,
};

void pwj_planes_choose(const pwj_space *space, pwj_traversal *traversal, pwj_layout_key *layout) {
    const int32_t inner = space->rank - 1;
    const int64_t planes = space->extents[inner];
    if (traversal->order != PWJ_ORDER_FLATTENED || traversal->row_dimension != inner - 1 ||
        planes > PWJ_MOST_PARTS || space->extents[inner - 1] < SHORTEST_PLANE ||
        space->element_count < FEWEST_ELEMENTS || space->operand_count > MOST_OPERANDS)
        return;
    uint8_t accesses[MOST_OPERANDS] = {0};
    unsigned repeated = 0;
    bool has_planes = space->position_count;
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const int64_t size = space->element_sizes[i], step = pwj_space_stride(space, inner - 1, i);
        if (i < space->output_count) {
            if (pwj_space_stride(space, inner, i) != size || step != planes * size ||
                step > WIDEST_PIXEL)
                return;
            continue;
        }
        const pwj_access access = pwj_direct_access(space, i, inner - 1);
        if (access == PWJ_ACCESS_STRIDED || access == PWJ_ACCESS_REVERSED ||
            (access >= PWJ_ACCESS_STEP_2 && size >= 4 && planes > 2 &&
             space->element_count > MOST_STEPPED_WORDS))
            return;
        const int64_t across = pwj_space_stride(space, inner, i);
        accesses[i] = (uint8_t)access;
        has_planes |= step && across && step != planes * across;
        repeated |= (unsigned)!across << i;
    }
    if (!has_planes)
        return;
    traversal->staged =
        (UINT64_C(1) << space->operand_count) - (UINT64_C(1) << space->output_count);
    layout->simt.planes = (uint8_t)planes;
    layout->simt.second = (uint8_t)repeated;
    memcpy(layout->accesses, accesses, space->operand_count);
}

void pwj_planes_layout(const pwj_layout_key *whole, uint32_t output_count, bool is_copied,
                       pwj_layout_key *own) {
    *own = (pwj_layout_key){.sweep = whole->sweep, .operand_count = whole->operand_count};
    if (!is_copied)
        return;
    own->operand_count = (uint8_t)output_count;
    for (uint32_t i = output_count; i < whole->operand_count; i++)
        for (unsigned plane = 0; plane < pwj_plane_count(whole); plane++)
            own->accesses[own->operand_count++] = whole->accesses[i];
}

void pwj_planes_space(const pwj_space *whole, const uint64_t *whole_bases, pwj_space *own,
                      uint64_t *own_bases) {
    const int32_t inner = whole->rank - 1;
    const uint32_t planes = (uint32_t)whole->extents[inner], outputs = whole->output_count;
    memcpy(own, whole, pwj_space_size(0, 0));
    own->rank = inner;
    own->element_count /= planes;
    own->position_count *= planes;
    own->operand_count = outputs + (whole->operand_count - outputs) * planes;
    for (uint32_t i = 0; i < own->operand_count; i++) {
        const uint32_t from = i < outputs ? i : outputs + (i - outputs) / planes;
        const int64_t plane = i < outputs ? 0 : (i - outputs) % planes;
        own_bases[i] = whole_bases[from] + (uint64_t)(plane * pwj_space_stride(whole, inner, from));
        own->element_sizes[i] = (uint8_t)(whole->element_sizes[from] * (i < outputs ? planes : 1));
        for (int32_t d = 0; d < inner; d++)
            pwj_space_strides(own, d)[i] = pwj_space_stride(whole, d, from);
    }
}
