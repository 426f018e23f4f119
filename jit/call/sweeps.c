/* Plans a call whose signature has sweeps, with a step for each, or for each box of one. For `x /
 * sum(x)` on 2^24 float32 elements:
 *
 *     the modes   the signature in which every row is whole has one sweep, with one row. That
 *                 cannot fill the device, so its group is split, which is another signature
 *     step 0      sums each of 16 runs, to scratch + 0
 *     step 1      joins those, to scratch + 64
 *     step 2      is pointwise, and divides x by what is there
 *
 * An output that overlaps an input is written to a temporary, and copied back at the end, unless
 * each element is written only after the last read of it. */
#include "jit/call/sweeper.h"

#include "base/float_mode.h"
#include "base/memory.h"
#include "lowering/passes/prologue.h"
#include "lowering/plan/reduction.h"
#include "lowering/plan/simt/loops.h"

#include <string.h>

/* ---- Modes ----------------------------------------------------------------------------------- */

static bool can_ride_on(const pwj_sweep *rider, const pwj_sweep *carrier) {
    return memcmp(rider->shape.extents, carrier->shape.extents, sizeof rider->shape.extents) == 0 &&
           (rider->reduced ^ carrier->reduced) == pwj_long_dims(&rider->shape);
}

static pwj_status find_signature(const pwj_sweeper *s, pwj_choices choices,
                                 pwj_signature **signature) {
    pwj_shape_class shapes;
    memcpy(&shapes, &s->call->shapes.shape_class,
           pwj_shape_class_size(s->call->operands.source->input_count));
    shapes.choices = choices;
    const pwj_typing_key key = {s->planner->plan.kernel, s->call->operands.input_types, &shapes,
                                s->call->shapes.extents};
    return pwj_signature_find_shaped(&key, signature);
}

static pwj_status choose_modes(pwj_sweeper *s) {
    const pwj_sweeps *whole = s->call->signature->sweeps;
    const pwj_sweep *groups[PWJ_MAX_GROUPS] = {0};
    pwj_choices choices = {0};
    uint32_t riders = 0, carriers = 0;
    bool splits = false;
    for (const pwj_sweep *sweep = whole->items; sweep < whole->items + whole->count; sweep++) {
        if (!sweep->reduced || groups[sweep->group])
            continue;
        pwj_rows rows;
        PWJ_TRY(pwj_fill_sweep_space(s, sweep, &s->trial, NULL));
        pwj_find_rows(&s->trial, sweep, &rows);
        groups[sweep->group] = sweep;
        choices.modes[sweep->group] = (uint8_t)pwj_choose_mode(&s->trial, &rows, &s->hardware);
        riders |= (uint32_t)pwj_would_ride(&s->trial, &rows) << sweep->group;
        carriers |= (uint32_t)pwj_can_carry(&s->trial, &rows, &s->hardware) << sweep->group;
    }
    for (uint32_t group = 0; group < PWJ_MAX_GROUPS; group++) {
        for (uint32_t left = riders >> group & 1 ? carriers : 0; left; left &= left - 1)
            if (can_ride_on(groups[group], groups[__builtin_ctz(left)]))
                choices.modes[group] = PWJ_MODE_RIDE;
        splits |= choices.modes[group] != PWJ_MODE_WHOLE;
    }
    return splits ? find_signature(s, choices, &s->signature) : PWJ_OK;
}

/* ---- Shifted views --------------------------------------------------------------------------- */

/* The extents that a prologue reads: those of the symbols, and then the frame's. */
static int32_t list_extents(const pwj_checked_request *call, int64_t *extents) {
    const int32_t symbols = call->shapes.symbol_count;
    const int32_t count = symbols + (call->signature->typing.least_rank ? call->operands.rank : 0);
    for (int32_t d = 0; d < count; d++)
        extents[d] = d < symbols ? call->shapes.extents[d] : call->frame.global_shape[d - symbols];
    return count;
}

/* If the offsets cannot be had, the sweeps look up instead, and their launch reports why. */
static pwj_status find_offsets(pwj_sweeper *s) {
    pwj_choices choices = s->signature->shape_class->choices;
    choices.shifts_views = true;
    pwj_signature *viewing;
    PWJ_TRY(find_signature(s, choices, &viewing));
    const pwj_prologue *offsets = pwj_sweep_offsets(viewing->sweeps);
    int64_t extents[PWJ_MAX_RANK];
    const pwj_prologue_arguments arguments = {s->planner->pointers, extents,
                                              list_extents(s->call, extents), NULL};
    for (uint64_t left = pwj_prologue_scalars(offsets); left; left &= left - 1)
        if (!arguments.data[__builtin_ctzll(left)])
            return PWJ_OK;
    const uint64_t mode = pwj_enter_ieee_mode();
    if (pwj_prologue_run(offsets, s->call->operands.source, s->planner->plan.allocator, &arguments,
                         (uint64_t *)s->offsets) == PWJ_OK)
        s->viewing = viewing;
    pwj_restore_float_mode(mode);
    return PWJ_OK;
}

static pwj_status make_choices(pwj_sweeper *s) {
    PWJ_TRY(choose_modes(s));
    return s->signature->sweeps->can_shift_views ? find_offsets(s) : PWJ_OK;
}

/* Returns 0 if the sweep should look up. A GPU does that in one launch, with aligned stores, and
 * with wide loads wherever its rows are moved whole. So it takes views only if they make one box.
 */
static uint32_t count_boxes(pwj_sweeper *s, uint32_t number) {
    enum { MOST_ON_CPU = 256 };
    const pwj_sweep *sweep = s->viewing ? &s->viewing->sweeps->items[number] : NULL;
    if (!sweep || !sweep->shift_count || pwj_fill_sweep_space(s, sweep, &s->trial, NULL) != PWJ_OK)
        return 0;
    return pwj_cut_boxes(&s->boxes, &s->trial,
                         s->hardware.style == PWJ_LOOPS_VECTOR ? MOST_ON_CPU : 1, sweep,
                         s->offsets);
}

static void pin_offsets(const pwj_sweeper *s) {
    pwj_guard *guard = pwj_plan_guard(&s->planner->plan);
    guard->pinned_count = 0;
    for (uint64_t left = s->has_boxes ? pwj_prologue_scalars(pwj_sweep_offsets(s->viewing->sweeps))
                                      : 0;
         left; left &= left - 1) {
        const uint32_t input = (uint32_t)__builtin_ctzll(left);
        pwj_guard_pin(guard, s->planner->pointers, input,
                      s->call->operands.input_types[input].dtype);
    }
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static void place_buffers(pwj_sweeper *s, const pwj_sweep *sweep, pwj_step *step) {
    const pwj_rows *rows = &step->loops.rows;
    for (uint32_t i = 0; i < sweep->operand_count; i++) {
        const pwj_sweep_operand *operand = &sweep->operands[i];
        const pwj_sweep_role role = operand->role;
        const bool is_written =
            role == PWJ_SWEEP_KEPT || role == PWJ_SWEEP_PARTIAL || role == PWJ_SWEEP_RIDER;
        if (is_written) {
            const int64_t count = !sweep->reduced          ? pwj_step_space(step)->element_count
                                  : role == PWJ_SWEEP_KEPT ? rows->count
                                                           : rows->runs * rows->run_stride;
            s->buffers[operand->number] = pwj_plan_add_scratch(
                &s->planner->plan, s->scratch, (uint64_t)count * pwj_dtypes[operand->dtype].size);
        }
        if (is_written)
            step->locations[i] = s->buffers[operand->number];
    }
}

static void widen_tables(pwj_sweeper *s, const pwj_sweep *sweep, const uint64_t *bases,
                         pwj_step *step) {
    pwj_layout_key *layout = &step->loops.layout;
    const pwj_space *space = pwj_step_space(step);
    const int32_t inner =
        (layout->reduction.lanes == PWJ_LANES_ACROSS_ROWS ? step->loops.rows.kept_rank
                                                          : space->rank) -
        1;
    for (uint32_t i = 0; layout->execution == PWJ_EXECUTION_SIMT && i < sweep->operand_count; i++)
        if (pwj_is_table(&sweep->operands[i]))
            pwj_simt_widen_table(space, bases, inner, i, pwj_dtypes[sweep->operands[i].dtype].size,
                                 pwj_table_stride_bits(s, sweep, i), layout);
}

/* The loops are chosen from the bases' alignments alone. Distances between inputs are not guarded.
 */
static void choose_loops(pwj_sweeper *s, const pwj_sweep *sweep, pwj_step *step) {
    pwj_space *space = pwj_step_space(step);
    uint64_t bases[PWJ_MAX_OPERANDS] = {0};
    pwj_step_bases(step, s->planner->pointers, &pwj_planned_scratch, bases);
    for (uint32_t i = 0; i < sweep->operand_count; i++)
        bases[i] = bases[i] % PWJ_SIMT_ACCESS_BYTES + ((uint64_t)i << 56);
    if (sweep->reduced) {
        pwj_find_rows(space, sweep, &step->loops.rows);
        pwj_reduction_choose(space, bases, sweep, &s->hardware, &s->trial, &step->loops);
    } else {
        pwj_space_simplify(space);
        pwj_loop_plan_choose(space, bases, s->hardware.style, &step->loops);
    }
    widen_tables(s, sweep, bases, step);
}

/* Of a sweep of that signature; if that is `viewing`, of one of its boxes. */
static pwj_status add_step(pwj_sweeper *s, pwj_signature *signature, uint32_t number,
                           uint32_t box) {
    const pwj_sweep *sweep = &signature->sweeps->items[number];
    const bool is_box = signature == s->viewing;
    pwj_step *step =
        pwj_plan_open_step(&s->planner->plan, sweep->shape.rank + (is_box ? sweep->shape.rank : 1),
                           sweep->operand_count);
    if (!step)
        return PWJ_ERROR_MEMORY;
    PWJ_TRY(pwj_fill_sweep_space(s, sweep, pwj_step_space(step), step->locations));
    uint64_t words[PWJ_MAX_OPERANDS];
    if (is_box)
        pwj_enter_box(&s->boxes, box, pwj_step_space(step), words);
    for (uint32_t i = 0; is_box && i < sweep->operand_count; i++)
        step->locations[i].offset += words[i];
    choose_loops(s, sweep, step);
    s->runs[number] = sweep->reduced ? step->loops.rows.runs : 0;
    step->loops.layout.sweep = (uint8_t)number;
    place_buffers(s, sweep, step);
    if (s->visitor)
        return s->visitor->visit(s->visitor->user, signature, step);

    pwj_code_request request = pwj_code_request_for(s->call, s->device);
    request.signature = signature;
    request.has_alternative = signature != s->call->signature;
    pwj_step_bases(step, s->planner->pointers, &pwj_planned_scratch, words);
    return pwj_plan_add_step(s->planner, step, &request, words);
}

static pwj_status add_sweeps(pwj_sweeper *s) {
    for (uint32_t i = 0; i < s->signature->sweeps->count; i++) {
        const uint32_t boxes = count_boxes(s, i);
        s->has_boxes |= boxes > 0;
        if (!boxes)
            PWJ_TRY(add_step(s, s->signature, i, 0));
        for (uint32_t box = 0; box < boxes; box++)
            PWJ_TRY(add_step(s, s->viewing, i, box));
    }
    return PWJ_OK;
}

static pwj_location callers_location(const pwj_sweeper *s, uint32_t operand) {
    return (pwj_location){
        pwj_pointer_of(&s->call->operands, s->call->request->input_count, operand), 0};
}

/* Copies the inputs that have temporaries to them, or the outputs from them. */
static pwj_status add_copies(pwj_sweeper *s, bool of_outputs) {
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

static bool is_same_view(pwj_sweeper *s, uint32_t a, uint32_t b) {
    const pwj_operands *operands = &s->call->operands;
    void *const *pointers = s->planner->pointers;
    pwj_space_of_views(pwj_operand_view(operands, a), NULL, &s->view);
    pwj_space_of_views(pwj_operand_view(operands, b), NULL, &s->trial);
    return pointers[callers_location(s, a).origin] == pointers[callers_location(s, b).origin] &&
           s->view.element_sizes[0] == s->trial.element_sizes[0] && s->view.rank == s->trial.rank &&
           memcmp(s->view.strides, s->trial.strides, (size_t)s->view.rank * sizeof(int64_t)) == 0;
}

/* `inputs` has a bit for each operand that the output overlaps. */
static bool needs_temporary(pwj_sweeper *s, uint32_t output, uint64_t inputs) {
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
                o->role == PWJ_SWEEP_INPUT ? pwj_sweep_operand_number(&s->call->operands, o) : 0;
            if (written && input && inputs >> input & 1 &&
                (sweep != writer || o->indexed || o->axes != written->axes ||
                 pwj_is_per_row(sweep, written) || !is_same_view(s, output, input)))
                return true;
        }
    return false;
}

/* With no `overlaps`, every operand gets one. */
static void choose_temporaries(pwj_sweeper *s, const uint64_t *overlaps) {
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

static void restart(pwj_sweeper *s) {
    s->signature = s->call->signature;
    s->viewing = NULL;
    s->has_boxes = false;
    s->temporaries = 0;
    for (uint32_t i = 0; i < pwj_operand_count(&s->call->operands); i++)
        s->locations[i] = callers_location(s, i);
}

static pwj_sweeper *new_sweeper(pwj_planner *planner, pwj_hardware hardware) {
    pwj_sweeper *s = pwj_allocate(planner->plan.allocator, sizeof *s);
    if (s) {
        s->planner = planner;
        s->call = planner->call;
        s->visitor = NULL;
        s->hardware = hardware;
        s->scratch = planner->plan.falls_back ? PWJ_FROM_HOST_SCRATCH : PWJ_FROM_DEVICE_SCRATCH;
        restart(s);
    }
    return s;
}

pwj_status pwj_guard_sweeps(pwj_planner *planner, uint64_t *overlaps) {
    const pwj_checked_request *call = planner->call;
    const pwj_operands *operands = &call->operands;
    pwj_call_plan *plan = &planner->plan;
    int64_t extents[PWJ_MAX_RANK];
    plan->scalar_types = call->signature->input_types;
    plan->rank = list_extents(call, extents);
    const uint32_t entries =
        pwj_operand_count(operands) + (uint32_t)__builtin_popcountll(operands->scalars);
    plan->size = plan->first_step = pwj_guard_size(entries) + (size_t)plan->rank * sizeof(int64_t);
    memcpy(pwj_plan_shape(plan), extents, (size_t)plan->rank * sizeof(int64_t));
    pwj_space *room = pwj_allocate(plan->allocator, sizeof *room);
    if (!room)
        return PWJ_ERROR_MEMORY;
    const pwj_status status =
        pwj_guard_unrelated(pwj_plan_guard(plan), operands, call->request->input_count,
                            planner->pointers, room, overlaps);
    pwj_release(plan->allocator, room);
    return status;
}

static pwj_status add_steps(pwj_sweeper *s, const uint64_t *overlaps) {
    choose_temporaries(s, overlaps);
    PWJ_TRY(add_copies(s, false));
    PWJ_TRY(add_sweeps(s));
    pin_offsets(s);
    return add_copies(s, true);
}

/* With no compiler at hand, general code may have been precompiled for the call's own signature. */
pwj_status pwj_plan_sweeps(pwj_planner *planner, const uint64_t *overlaps,
                           pwj_open_device *device) {
    pwj_sweeper *s = new_sweeper(planner, device->hardware);
    if (!s)
        return PWJ_ERROR_MEMORY;
    s->device = device;
    pwj_status status = make_choices(s);
    if (status == PWJ_OK)
        status = add_steps(s, overlaps);
    if (status == PWJ_ERROR_COMPILER && (s->signature != s->call->signature || s->viewing)) {
        pwj_plan_restart(&planner->plan);
        restart(s);
        status = add_steps(s, overlaps);
    }
    pwj_release(planner->plan.allocator, s);
    return status;
}

pwj_status pwj_visit_sweeps(pwj_planner *planner, const pwj_step_visitor *visitor) {
    pwj_sweeper *s = new_sweeper(planner, visitor->hardware);
    if (!s)
        return PWJ_ERROR_MEMORY;
    s->visitor = visitor;
    pwj_status status = visitor->is_simplest ? PWJ_OK : make_choices(s);
    if (status == PWJ_OK)
        status = add_sweeps(s);
    pwj_release(planner->plan.allocator, s);
    return status;
}
