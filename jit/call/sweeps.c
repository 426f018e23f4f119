/* Plans a call of a kernel that reduces, with one step for each sweep. For `x / sum(x)` on 2^24
 * float32 elements:
 *
 *     the modes   the signature in which every row is whole has one sweep, with one row. That
 *                 cannot fill the device, so its group is split, which is another signature
 *     step 0      sums each of 16 runs, to scratch + 0
 *     step 1      joins those, to scratch + 64
 *     step 2      is pointwise, and divides x by what is there
 *
 * An output that overlaps an input is written to a temporary, and copied back at the end, unless
 * each element is written only after the last read of it. */
#include "jit/call/planner.h"

#include "base/memory.h"
#include "lowering/plan/reduction.h"
#include "lowering/plan/simt/loops.h"

#include <string.h>

typedef struct sweeper {
    pwj_planner *planner;
    const pwj_checked_request *call;
    pwj_signature *signature;
    pwj_hardware hardware;
    uint32_t scratch;     /* its origin */
    uint64_t temporaries; /* a bit for each of the call's operands that is in one */
    pwj_location locations[PWJ_MAX_OPERANDS];
    pwj_location buffers[PWJ_MAX_BUFFERS];
    int64_t runs[PWJ_MAX_SWEEPS];
    pwj_space view, trial;
} sweeper;

/* ---- One sweep's space ----------------------------------------------------------------------- */

/* The number of an input or output among the call's operands. */
static uint32_t operand_number(const pwj_operands *operands, const pwj_sweep_operand *operand) {
    if (operand->role == PWJ_SWEEP_OUTPUT)
        return operand->number;
    uint32_t i = 0;
    while (operands->tensors[i] != operand->number)
        i++;
    return operands->output_count + i;
}

/* Writes a stride for each long dimension of a view, outermost first. */
static void find_view_strides(sweeper *s, uint32_t operand, int64_t *strides) {
    pwj_space_of_views(pwj_operand_view(&s->call->operands, operand), NULL, &s->view);
    if (s->temporaries >> operand & 1)
        pwj_pack_operand(&s->view, 0, strides);
    else
        memcpy(strides, s->view.strides, (size_t)s->view.rank * sizeof *strides);
}

/* The same for a position, whose first value is returned. */
static uint64_t find_position_strides(const sweeper *s, int8_t position, int64_t *strides) {
    const pwj_operands *operands = &s->call->operands;
    const pwj_index_frame *frame = &s->call->frame;
    int64_t all[PWJ_MAX_SHAPE_RANK];
    const uint64_t first = pwj_position_strides(position, operands->rank, frame, all, 1);
    for (int32_t d = 0; d < operands->rank; d++)
        if (operands->shape[d] != 1)
            *strides++ = all[d];
    return first;
}

/* The same for a row-major operand, whose runs are outermost if it has any. */
static void find_dense_strides(const int64_t *extents, pwj_dims axes, pwj_dims runs, int64_t size,
                               int64_t *strides) {
    int64_t *of_runs = NULL;
    strides += __builtin_popcount(axes);
    for (unsigned left = axes; left; left &= left - 1) {
        *--strides = size;
        if (left & -left & runs)
            of_runs = strides;
        else
            size *= extents[__builtin_ctz(left)];
    }
    if (of_runs)
        *of_runs = size;
}

/* Returns its location, unless that is in a buffer. `extents` are by axis. */
static pwj_location add_operand(sweeper *s, const pwj_sweep *sweep, const int64_t *extents,
                                uint32_t i, pwj_space *space) {
    const pwj_operands *operands = &s->call->operands;
    const pwj_sweep_operand *operand = &sweep->operands[i];
    const pwj_sweep_role role = operand->role;
    pwj_location location = {PWJ_FROM_ZERO, 0};
    int64_t strides[PWJ_MAX_SHAPE_RANK] = {0};
    space->element_sizes[i] = pwj_space_is_position(space, i) ? 1 : pwj_dtypes[operand->dtype].size;
    if (role == PWJ_SWEEP_OUTPUT || role == PWJ_SWEEP_INPUT) {
        const uint32_t number = operand_number(operands, operand);
        find_view_strides(s, number, strides);
        space->element_sizes[i] = s->view.element_sizes[0];
        location = s->locations[number];
    } else if (role == PWJ_SWEEP_POSITION) {
        location.offset =
            find_position_strides(s, s->call->frame.positions[operand->number], strides);
    } else if (role != PWJ_SWEEP_TERM && role != PWJ_SWEEP_TOTAL) {
        find_dense_strides(extents, operand->axes, role == PWJ_SWEEP_PARTIALS ? sweep->reduced : 0,
                           space->element_sizes[i], strides);
    }
    const pwj_dims all = pwj_long_dims(&sweep->shape);
    for (int32_t axis = PWJ_MAX_SHAPE_RANK - 1, d = 0, own = 0; axis >= 0; axis--)
        if (all >> axis & 1)
            pwj_space_strides(space, d++)[i] = operand->axes >> axis & 1 ? strides[own++] : 0;
    return location;
}

/* `locations` may be NULL. */
static pwj_status fill_space(sweeper *s, const pwj_sweep *sweep, pwj_space *space,
                             pwj_location *locations) {
    int64_t extents[PWJ_MAX_SHAPE_RANK];
    space->rank = space->repeat_rank = 0;
    space->operand_count = sweep->operand_count;
    space->output_count = sweep->output_count;
    space->position_count = sweep->position_count;
    for (int32_t axis = PWJ_MAX_SHAPE_RANK - 1; axis >= 0; axis--) {
        const uint8_t extent = sweep->shape.extents[axis];
        extents[axis] = extent == PWJ_EXTENT_RUNS ? s->runs[sweep->joined - 1]
                                                  : pwj_extent_of(&s->call->shapes, extent);
        if (extent != PWJ_EXTENT_ONE)
            space->extents[space->rank++] = extents[axis];
    }
    if (pwj_count_elements(space->extents, space->rank, &space->element_count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "a value in the kernel %s", pwj_error_message());
    for (uint32_t i = 0; i < sweep->operand_count; i++) {
        const pwj_location location = add_operand(s, sweep, extents, i, space);
        if (locations)
            locations[i] = location;
    }
    return PWJ_OK;
}

/* ---- Modes ----------------------------------------------------------------------------------- */

static bool can_ride_on(const pwj_sweep *rider, const pwj_sweep *carrier) {
    return memcmp(rider->shape.extents, carrier->shape.extents, sizeof rider->shape.extents) == 0 &&
           (rider->reduced ^ carrier->reduced) == pwj_long_dims(&rider->shape);
}

static pwj_status choose_modes(sweeper *s) {
    const pwj_sweeps *whole = s->call->signature->sweeps;
    const pwj_sweep *groups[PWJ_MAX_GROUPS] = {0};
    pwj_shape_class shapes;
    memcpy(&shapes, &s->call->shapes.shape_class,
           pwj_shape_class_size(s->call->operands.source->input_count));
    uint32_t riders = 0, carriers = 0;
    bool splits = false;
    for (const pwj_sweep *sweep = whole->items; sweep < whole->items + whole->count; sweep++) {
        if (!sweep->reduced || groups[sweep->group])
            continue;
        pwj_rows rows;
        PWJ_TRY(fill_space(s, sweep, &s->trial, NULL));
        pwj_find_rows(&s->trial, sweep, &rows);
        groups[sweep->group] = sweep;
        shapes.modes[sweep->group] = (uint8_t)pwj_choose_mode(&s->trial, &rows, &s->hardware);
        riders |= (uint32_t)pwj_would_ride(&s->trial, &rows) << sweep->group;
        carriers |= (uint32_t)pwj_can_carry(&s->trial, &rows, &s->hardware) << sweep->group;
    }
    for (uint32_t group = 0; group < PWJ_MAX_GROUPS; group++) {
        for (uint32_t left = riders >> group & 1 ? carriers : 0; left; left &= left - 1)
            if (can_ride_on(groups[group], groups[__builtin_ctz(left)]))
                shapes.modes[group] = PWJ_MODE_RIDE;
        splits |= shapes.modes[group] != PWJ_MODE_WHOLE;
    }
    const pwj_typing_key key = {s->planner->plan.kernel, s->call->operands.input_types, &shapes,
                                s->call->shapes.extents};
    return splits ? pwj_signature_find_shaped(&key, &s->signature) : PWJ_OK;
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static void place_buffers(sweeper *s, const pwj_sweep *sweep, pwj_step *step) {
    const pwj_rows *rows = &step->loops.rows;
    for (uint32_t i = 0; i < sweep->operand_count; i++) {
        const pwj_sweep_operand *operand = &sweep->operands[i];
        const pwj_sweep_role role = operand->role;
        const bool is_written =
            role == PWJ_SWEEP_KEPT || role == PWJ_SWEEP_PARTIAL || role == PWJ_SWEEP_RIDER;
        if (is_written) {
            const int64_t count =
                role == PWJ_SWEEP_KEPT ? rows->count : rows->runs * rows->run_stride;
            s->buffers[operand->number] = pwj_plan_add_scratch(
                &s->planner->plan, s->scratch, (uint64_t)count * pwj_dtypes[operand->dtype].size);
        }
        if (is_written || role == PWJ_SWEEP_BUFFER || role == PWJ_SWEEP_PARTIALS)
            step->locations[i] = s->buffers[operand->number];
    }
}

/* The loops are chosen from the bases' alignments alone. Distances between inputs are not guarded.
 */
static pwj_status open_step(sweeper *s, uint32_t number, pwj_step **opened) {
    const pwj_sweep *sweep = &s->signature->sweeps->items[number];
    pwj_step *step = *opened =
        pwj_plan_open_step(&s->planner->plan, sweep->shape.rank + 1, sweep->operand_count);
    if (!step)
        return PWJ_ERROR_MEMORY;
    pwj_space *space = pwj_step_space(step);
    PWJ_TRY(fill_space(s, sweep, space, step->locations));
    uint64_t bases[PWJ_MAX_OPERANDS] = {0};
    pwj_step_bases(step, s->planner->pointers, &pwj_planned_scratch, bases);
    for (uint32_t i = 0; i < sweep->operand_count; i++)
        bases[i] = pwj_space_is_position(space, i)
                       ? bases[i]
                       : bases[i] % PWJ_SIMT_ACCESS_BYTES + ((uint64_t)i << 56);
    if (sweep->reduced) {
        pwj_find_rows(space, sweep, &step->loops.rows);
        pwj_reduction_choose(space, bases, sweep, &s->hardware, &s->trial, &step->loops);
        s->runs[number] = step->loops.rows.runs;
    } else {
        pwj_space_simplify(space);
        pwj_loop_plan_choose(space, bases, s->hardware.style, &step->loops);
    }
    step->loops.layout.sweep = (uint8_t)number;
    place_buffers(s, sweep, step);
    return PWJ_OK;
}

static pwj_location callers_location(const sweeper *s, uint32_t operand) {
    return (pwj_location){
        pwj_pointer_of(&s->call->operands, s->call->request->input_count, operand), 0};
}

/* Copies the inputs that have temporaries to them, or the outputs from them. */
static pwj_status add_copies(sweeper *s, bool of_outputs) {
    const pwj_operands *operands = &s->call->operands;
    for (uint64_t left = s->temporaries; left; left &= left - 1) {
        const uint32_t i = (uint32_t)__builtin_ctzll(left);
        pwj_space_of_views(pwj_operand_view(operands, i), NULL, &s->view);
        s->view.output_count = of_outputs;
        if ((i < operands->output_count) == of_outputs && s->view.element_count)
            PWJ_TRY(pwj_plan_add_copy(s->planner, &s->view, 0, callers_location(s, i),
                                      s->locations[i]));
    }
    return PWJ_OK;
}

/* ---- Overlap --------------------------------------------------------------------------------- */

static bool is_same_view(sweeper *s, uint32_t a, uint32_t b) {
    const pwj_operands *operands = &s->call->operands;
    void *const *pointers = s->planner->pointers;
    pwj_space_of_views(pwj_operand_view(operands, a), NULL, &s->view);
    pwj_space_of_views(pwj_operand_view(operands, b), NULL, &s->trial);
    return pointers[callers_location(s, a).origin] == pointers[callers_location(s, b).origin] &&
           s->view.element_sizes[0] == s->trial.element_sizes[0] && s->view.rank == s->trial.rank &&
           memcmp(s->view.strides, s->trial.strides, (size_t)s->view.rank * sizeof(int64_t)) == 0;
}

/* `inputs` has a bit for each operand that the output overlaps. */
static bool needs_temporary(sweeper *s, uint32_t output, uint64_t inputs) {
    const pwj_sweeps *sweeps = s->signature->sweeps;
    const pwj_sweep_operand *written = NULL;
    const pwj_sweep *writer = NULL;
    for (const pwj_sweep *sweep = sweeps->items; sweep < sweeps->items + sweeps->count; sweep++)
        for (const pwj_sweep_operand *o = sweep->operands;
             o < sweep->operands + sweep->operand_count; o++) {
            if (o->role == PWJ_SWEEP_OUTPUT && o->number == output) {
                written = o;
                writer = sweep;
            }
            const uint32_t input =
                o->role == PWJ_SWEEP_INPUT ? operand_number(&s->call->operands, o) : 0;
            if (written && input && inputs >> input & 1 &&
                (sweep != writer || o->axes != written->axes || pwj_is_per_row(sweep, written) ||
                 !is_same_view(s, output, input)))
                return true;
        }
    return false;
}

/* With no `overlaps`, every operand gets one. */
static void choose_temporaries(sweeper *s, const uint64_t *overlaps) {
    const pwj_operands *operands = &s->call->operands;
    for (uint32_t i = 0; i < pwj_operand_count(operands); i++) {
        if (overlaps &&
            (i >= operands->output_count || !overlaps[i] || !needs_temporary(s, i, overlaps[i])))
            continue;
        int64_t strides[PWJ_MAX_SHAPE_RANK];
        pwj_space_of_views(pwj_operand_view(operands, i), NULL, &s->view);
        s->temporaries |= UINT64_C(1) << i;
        s->locations[i] = pwj_plan_add_scratch(&s->planner->plan, s->scratch,
                                               pwj_pack_operand(&s->view, 0, strides));
    }
}

/* ---- The call -------------------------------------------------------------------------------- */

static void restart(sweeper *s) {
    s->signature = s->call->signature;
    s->temporaries = 0;
    for (uint32_t i = 0; i < pwj_operand_count(&s->call->operands); i++)
        s->locations[i] = callers_location(s, i);
}

static sweeper *new_sweeper(pwj_planner *planner, pwj_hardware hardware) {
    sweeper *s = pwj_allocate(planner->plan.allocator, sizeof *s);
    if (s) {
        s->planner = planner;
        s->call = planner->call;
        s->hardware = hardware;
        s->scratch = planner->plan.falls_back ? PWJ_FROM_HOST_SCRATCH : PWJ_FROM_DEVICE_SCRATCH;
        restart(s);
    }
    return s;
}

pwj_status pwj_guard_sweeps(pwj_planner *planner, uint64_t *overlaps) {
    const pwj_checked_request *call = planner->call;
    const pwj_operands *operands = &call->operands;
    const pwj_call_shapes *shapes = &call->shapes;
    pwj_call_plan *plan = &planner->plan;
    plan->scalar_types = call->signature->input_types;
    plan->rank = shapes->symbol_count + (call->signature->typing.least_rank ? operands->rank : 0);
    plan->size = plan->first_step =
        pwj_guard_size(pwj_operand_count(operands)) + (size_t)plan->rank * sizeof(int64_t);
    for (int32_t d = 0; d < plan->rank; d++)
        pwj_plan_shape(plan)[d] = d < shapes->symbol_count
                                      ? shapes->extents[d]
                                      : call->frame.global_shape[d - shapes->symbol_count];
    pwj_space *room = pwj_allocate(plan->allocator, sizeof *room);
    if (!room)
        return PWJ_ERROR_MEMORY;
    const pwj_status status =
        pwj_guard_unrelated(pwj_plan_guard(plan), operands, call->request->input_count,
                            planner->pointers, room, overlaps);
    pwj_release(plan->allocator, room);
    return status;
}

static pwj_status add_steps(sweeper *s, const uint64_t *overlaps, pwj_open_device *device) {
    choose_temporaries(s, overlaps);
    PWJ_TRY(add_copies(s, false));
    for (uint32_t i = 0; i < s->signature->sweeps->count; i++) {
        pwj_step *step;
        uint64_t bases[PWJ_MAX_OPERANDS];
        pwj_code_request request = pwj_code_request_for(s->call, device);
        request.signature = s->signature;
        request.has_alternative = s->signature != s->call->signature;
        PWJ_TRY(open_step(s, i, &step));
        pwj_step_bases(step, s->planner->pointers, &pwj_planned_scratch, bases);
        PWJ_TRY(pwj_plan_add_step(s->planner, step, &request, bases));
    }
    return add_copies(s, true);
}

/* With no compiler at hand, general code may have been precompiled for whole rows alone. */
pwj_status pwj_plan_sweeps(pwj_planner *planner, const uint64_t *overlaps,
                           pwj_open_device *device) {
    sweeper *s = new_sweeper(planner, device->hardware);
    pwj_status status = s ? choose_modes(s) : PWJ_ERROR_MEMORY;
    if (status == PWJ_OK)
        status = add_steps(s, overlaps, device);
    if (status == PWJ_ERROR_COMPILER && s->signature != s->call->signature) {
        pwj_plan_restart(&planner->plan);
        restart(s);
        status = add_steps(s, overlaps, device);
    }
    pwj_release(planner->plan.allocator, s);
    return status;
}

pwj_status pwj_visit_sweeps(pwj_planner *planner, const pwj_step_visitor *visitor) {
    sweeper *s = new_sweeper(planner, visitor->hardware);
    if (!s)
        return PWJ_ERROR_MEMORY;
    pwj_status status = visitor->keeps_rows_whole ? PWJ_OK : choose_modes(s);
    for (uint32_t i = 0; status == PWJ_OK && i < s->signature->sweeps->count; i++) {
        pwj_step *step;
        status = open_step(s, i, &step);
        if (status == PWJ_OK)
            status = visitor->visit(visitor->user, s->signature, step);
    }
    pwj_release(planner->plan.allocator, s);
    return status;
}
