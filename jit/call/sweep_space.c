/* Gives each operand of a sweep its strides. It has one for each of its own long dimensions, which
 * either lies along one of the sweep's or is looked up along. */
#include "jit/call/sweeper.h"

typedef struct strides {
    int64_t items[PWJ_MAX_SHAPE_RANK]; /* the last dimension's first */
    pwj_location start;
    uint8_t element_size;
} strides;

uint32_t pwj_sweep_operand_number(const pwj_operands *operands, const pwj_sweep_operand *operand) {
    if (operand->role == PWJ_SWEEP_OUTPUT)
        return operand->number;
    uint32_t i = 0;
    while (operands->tensors[i] != operand->number)
        i++;
    return operands->output_count + i;
}

static int64_t extent_along(const pwj_sweeper *s, const pwj_sweep *sweep, int axis) {
    const uint8_t extent = sweep->shape.extents[axis];
    return extent == PWJ_EXTENT_RUNS ? s->runs[sweep->joined - 1]
                                     : pwj_extent_of(&s->call->shapes, extent);
}

static strides of_view(pwj_sweeper *s, uint32_t number) {
    int64_t packed[PWJ_MAX_SHAPE_RANK];
    pwj_space_of_views(pwj_operand_view(&s->call->operands, number), NULL, &s->view);
    const bool is_packed = s->temporaries >> number & 1;
    if (is_packed)
        pwj_pack_operand(&s->view, 0, packed);
    strides found = {.start = s->locations[number], .element_size = s->view.element_sizes[0]};
    for (int32_t d = 0; d < s->view.rank; d++)
        found.items[s->view.rank - 1 - d] = (is_packed ? packed : s->view.strides)[d];
    return found;
}

static strides of_position(const pwj_sweeper *s, uint32_t number) {
    const pwj_operands *operands = &s->call->operands;
    const pwj_index_frame *frame = &s->call->frame;
    int64_t all[PWJ_MAX_SHAPE_RANK];
    strides found = {.start = {PWJ_FROM_ZERO, pwj_position_strides(frame->positions[number],
                                                                   operands->rank, frame, all, 1)}};
    for (int32_t d = operands->rank - 1, own = 0; d >= 0; d--)
        if (operands->shape[d] != 1)
            found.items[own++] = all[d];
    return found;
}

/* Of a row-major operand along those axes, whose runs are outermost if it has any. */
static strides of_dense(const pwj_sweeper *s, const pwj_sweep *sweep, pwj_dims axes, pwj_dims runs,
                        uint8_t element_size) {
    strides found = {.start = {PWJ_FROM_ZERO, 0}, .element_size = element_size};
    int64_t size = element_size, *of_runs = NULL;
    for (unsigned left = axes, own = 0; left; left &= left - 1, own++) {
        found.items[own] = size;
        if (left & -left & runs)
            of_runs = &found.items[own];
        else
            size *= extent_along(s, sweep, __builtin_ctz(left));
    }
    if (of_runs)
        *of_runs = size;
    return found;
}

/* Totals lie as the sweep that kept them left them. */
static strides of_buffer(const pwj_sweeper *s, uint32_t buffer) {
    for (const pwj_sweep *sweep = s->signature->sweeps->items;; sweep++)
        for (const pwj_sweep_operand *o = sweep->operands;
             o < sweep->operands + sweep->output_count; o++)
            if (o->role == PWJ_SWEEP_KEPT && o->number == buffer)
                return of_dense(s, sweep, o->axes, 0, pwj_dtypes[o->dtype].size);
}

static strides find_strides(pwj_sweeper *s, const pwj_sweep *sweep,
                            const pwj_sweep_operand *operand) {
    const uint8_t size = pwj_dtypes[operand->dtype].size;
    switch ((pwj_sweep_role)operand->role) {
    case PWJ_SWEEP_OUTPUT:
    case PWJ_SWEEP_INPUT:
        return of_view(s, pwj_sweep_operand_number(&s->call->operands, operand));
    case PWJ_SWEEP_POSITION:
        return of_position(s, operand->number);
    case PWJ_SWEEP_BUFFER:
        return of_buffer(s, operand->number);
    case PWJ_SWEEP_KEPT:
    case PWJ_SWEEP_PARTIAL:
    case PWJ_SWEEP_RIDER:
        return of_dense(s, sweep, operand->axes, 0, size);
    case PWJ_SWEEP_PARTIALS:
        return of_dense(s, sweep, operand->axes, sweep->reduced, size);
    case PWJ_SWEEP_ARANGE:
        return of_dense(s, sweep, operand->axes, 0, 1);
    case PWJ_SWEEP_TERM:
    case PWJ_SWEEP_TOTAL:
    case PWJ_SWEEP_INSIDE:
        break;
    }
    return of_dense(s, sweep, 0, 0, size);
}

static pwj_location add_operand(pwj_sweeper *s, const pwj_sweep *sweep, uint32_t i,
                                pwj_space *space) {
    const pwj_sweep_operand *operand = &sweep->operands[i];
    const strides own = find_strides(s, sweep, operand);
    space->element_sizes[i] = pwj_is_position(operand) ? 1 : own.element_size;
    unsigned along = ~(unsigned)operand->indexed, left = pwj_long_dims(&sweep->shape);
    for (int32_t d = space->rank - 1; d >= 0; d--, left &= left - 1) {
        const bool moves = operand->axes & left & -left;
        pwj_space_strides(space, d)[i] = moves ? own.items[__builtin_ctz(along)] : 0;
        along &= along - moves;
    }
    const bool is_in_buffer =
        operand->role == PWJ_SWEEP_BUFFER || operand->role == PWJ_SWEEP_PARTIALS;
    if (!operand->stride_of)
        return is_in_buffer ? s->buffers[operand->number] : own.start;
    const pwj_dims which =
        pwj_move_dims((pwj_dims)(1U << (operand->stride_of - 1)), UINT16_MAX, operand->indexed);
    return (pwj_location){PWJ_FROM_ZERO, (uint64_t)own.items[__builtin_ctz(which)]};
}

pwj_status pwj_fill_sweep_space(pwj_sweeper *s, const pwj_sweep *sweep, pwj_space *space,
                                pwj_location *locations) {
    space->rank = space->repeat_rank = 0;
    space->operand_count = sweep->operand_count;
    space->output_count = sweep->output_count;
    space->position_count = sweep->position_count;
    for (int axis = PWJ_MAX_SHAPE_RANK - 1; axis >= 0; axis--)
        if (sweep->shape.extents[axis] != PWJ_EXTENT_ONE)
            space->extents[space->rank++] = extent_along(s, sweep, axis);
    if (pwj_count_elements(space->extents, space->rank, &space->element_count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "a value in the kernel %s", pwj_error_message());
    for (uint32_t i = 0; i < sweep->operand_count; i++) {
        const pwj_location location = add_operand(s, sweep, i, space);
        if (locations)
            locations[i] = location;
    }
    return PWJ_OK;
}

uint64_t pwj_table_stride_bits(pwj_sweeper *s, const pwj_sweep *sweep, uint32_t operand) {
    const strides own = find_strides(s, sweep, &sweep->operands[operand]);
    uint64_t bits = 0;
    for (unsigned left = sweep->operands[operand].indexed; left; left &= left - 1)
        bits |= (uint64_t)own.items[__builtin_ctz(left)];
    return bits;
}
