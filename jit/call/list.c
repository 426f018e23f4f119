/* Each entry of a list has a call plan of its own. They are all checked first, and then launched a
 * batch at a time (lowering/plan/batches.h). A batch goes in *rounds*. Here is `sum(x * x)` on
 * three tensors, of which the second is short enough to need no partial sums:
 *
 *                entry 0         entry 1     entry 2
 *     round 0    partial sums    its sum     partial sums
 *     round 1    their sum                   their sum
 *
 * On a CPU a round is one job. On a GPU its steps that have the same code share launches. */
#include "jit/call/list.h"

#include "backends/devices/list.h"
#include "base/memory.h"
#include "jit/call/launcher.h"
#include "jit/call/prepared.h"
#include "jit/code/eviction.h"
#include "lowering/passes/passes.h"
#include "lowering/plan/batches.h"

#include <string.h>

enum {
    MOST_ENTRIES = 1 << 24,
    /* A batch's temporaries exist all at once, so it ends before they come to more than this. */
    MOST_SCRATCH = 32 << 20,
    SCRATCH_ALIGNMENT = 256,
    ON_DEVICE = PWJ_FROM_DEVICE_SCRATCH - PWJ_FROM_ZERO,
};

typedef struct entry {
    pwj_call *call; /* the caller's, or one that was planned again for these pointers */
    void *const *data;
    size_t first_step, step_count;
    bool owns_call;
} entry;

typedef struct listed_step {
    pwj_list_item item; /* first, so that a pointer to it leads here */
    const pwj_step *step;
    uint64_t *bases, *uniforms;
    size_t entry;
} listed_step;

typedef struct list {
    const pwj_call_entry *given;
    size_t count;
    pwj_context *context;
    pwj_watch watch;
    entry *entries;
    uint8_t *flags; /* of each entry, from pwj_find_batches */
    listed_step *steps;
    const pwj_list_item **round, **rest; /* each has room for a step of every entry */
} list;

pwj_status pwj_check_entry_count(size_t count) {
    if (count > MOST_ENTRIES)
        return PWJ_FAIL(PWJ_ERROR_LIMIT, "%zu entries are more than the limit of %d", count,
                        MOST_ENTRIES);
    return PWJ_OK;
}

pwj_status pwj_blame_entry(size_t number, pwj_status status) {
    if (status == PWJ_OK)
        return status;
    int line, column;
    (void)pwj_error_position(&line, &column);
    pwj_error_set("entry %zu: %s", number, pwj_error_message());
    pwj_error_set_position(line, column);
    return status;
}

/* ---- Planning -------------------------------------------------------------------------------- */

static bool serves(const pwj_call *call, void *const *data) {
    uint64_t bases[PWJ_MAX_OPERANDS];
    return pwj_guard_holds(pwj_plan_guard(&call->plan), data, bases);
}

/* Finds a plan whose guard holds. If the last entry needed another than its own, so may this. */
static pwj_status find_plan(list *l, size_t number) {
    const pwj_call_entry *given = &l->given[number];
    entry *e = &l->entries[number];
    e->data = given->data;
    e->call = number && given[-1].call == given->call ? e[-1].call : given->call;
    if (!serves(e->call, e->data)) {
        e->call = given->call;
        if (!serves(e->call, e->data))
            PWJ_TRY(pwj_prepare_request(&given->call->request, e->data, &e->call));
        e->owns_call = e->call != given->call;
    }
    return pwj_check_scalars(&e->call->plan, e->data);
}

static size_t scalar_size(const entry *e, int input) {
    return pwj_dtypes[e->call->request.inputs[input].dtype].size;
}

/* An input that is an output too is listed once. */
static pwj_use *add_uses(const entry *e, uint32_t number, pwj_use *uses) {
    const pwj_call_plan *plan = &e->call->plan;
    const pwj_guard *guard = pwj_plan_guard(plan);
    const pwj_use *outputs = uses;
    for (uint32_t i = 0; i < guard->count; i++) {
        const pwj_guarded_operand *operand = &guard->operands[i];
        const uint64_t start = (uintptr_t)e->data[operand->pointer] - operand->range.below;
        const uint64_t end = start + operand->range.size;
        const bool is_written = i < guard->output_count;
        if (is_written || operand->anchor >= guard->output_count ||
            outputs[operand->anchor].start != start || outputs[operand->anchor].end != end)
            *uses++ = (pwj_use){start, end, number, is_written, false};
    }
    for (uint64_t left = plan->scalars; left; left &= left - 1) {
        const int input = __builtin_ctzll(left);
        const uint64_t start = (uintptr_t)e->data[input];
        *uses++ = (pwj_use){start, start + scalar_size(e, input), number, false, true};
    }
    return uses;
}

static pwj_status find_batches(list *l) {
    const pwj_allocator *allocator = &l->context->host.allocator;
    size_t most = 1;
    for (size_t i = 0; i < l->count; i++)
        most += l->entries[i].call->request.input_count + l->entries[i].call->request.output_count;
    pwj_use *uses = pwj_allocate(allocator, most * sizeof *uses);
    if (!uses)
        return PWJ_ERROR_MEMORY;
    pwj_use *end = uses;
    for (size_t i = 0; i < l->count; i++)
        end = add_uses(&l->entries[i], (uint32_t)i, end);
    const pwj_status status = pwj_find_batches(allocator, uses, (size_t)(end - uses), l->flags);
    pwj_release(allocator, uses);
    return status;
}

static size_t uniform_room(const pwj_step *step) {
    const pwj_prologue *prologue = step->code ? step->code->prologue : NULL;
    return prologue ? pwj_prologue_graph(prologue).result_count : 0;
}

/* Lists every entry's steps, each with room for its bases and uniforms. */
static pwj_status list_steps(list *l) {
    size_t count = 0, words = 0;
    for (entry *e = l->entries; e < l->entries + l->count; e++) {
        const pwj_call_plan *plan = &e->call->plan;
        e->first_step = count;
        for (const pwj_step *s = pwj_plan_first_step(plan); s != pwj_plan_end(plan);
             s = pwj_step_next(s), count++)
            words += pwj_step_space(s)->operand_count + uniform_room(s);
        e->step_count = count - e->first_step;
    }
    listed_step *listed = l->steps =
        pwj_allocate(&l->context->host.allocator, count * sizeof *listed + (words + 1) * 8);
    if (!listed)
        return PWJ_ERROR_MEMORY;
    uint64_t *word = (uint64_t *)(listed + count);
    for (size_t i = 0; i < l->count; i++) {
        const pwj_call_plan *plan = &l->entries[i].call->plan;
        for (const pwj_step *s = pwj_plan_first_step(plan); s != pwj_plan_end(plan);
             s = pwj_step_next(s), listed++) {
            uint64_t *uniforms = word + pwj_step_space(s)->operand_count;
            listed->item.launch =
                pwj_describe_launch(plan, s, word, uniforms, l->given[i].stream, &l->watch);
            listed->item.runner = s->code ? s->code->runner : NULL;
            listed->item.code = s->code ? s->code->executable : NULL;
            listed->step = s;
            listed->bases = word;
            listed->uniforms = uniforms;
            listed->entry = i;
            word = uniforms + uniform_room(s);
        }
    }
    return PWJ_OK;
}

/* ---- Uniforms -------------------------------------------------------------------------------- */

/* Whether a prologue that the two share would read the same values for both. */
static bool have_same_scalars(const entry *a, const entry *b) {
    const pwj_call_plan *plan = &a->call->plan, *other = &b->call->plan;
    if (plan->kernel != other->kernel || plan->scalars != other->scalars ||
        plan->rank != other->rank ||
        memcmp(pwj_plan_shape(plan), pwj_plan_shape(other), (size_t)plan->rank * 8) != 0)
        return false;
    for (uint64_t left = plan->scalars; left; left &= left - 1) {
        const int i = __builtin_ctzll(left);
        if (scalar_size(a, i) != scalar_size(b, i) ||
            (a->data[i] != b->data[i] && memcmp(a->data[i], b->data[i], scalar_size(a, i)) != 0))
            return false;
    }
    return true;
}

static pwj_status compute_own_uniforms(const list *l, const entry *e, const entry *previous) {
    const size_t shared = previous && have_same_scalars(e, previous) ? previous->step_count : 0;
    for (size_t i = 0; i < e->step_count; i++) {
        listed_step *s = &l->steps[e->first_step + i];
        const listed_step *twin = i < shared ? &l->steps[previous->first_step + i] : NULL;
        const pwj_code *code = s->step->code;
        const bool is_known = twin && twin->step->code == code;
        s->item.launch.uniforms = is_known ? twin->item.launch.uniforms : s->uniforms;
        if (!is_known && code && code->prologue)
            PWJ_TRY(pwj_run_prologue(&e->call->plan, code->prologue, e->data, s->uniforms));
    }
    return PWJ_OK;
}

/* Runs every prologue whose scalars are known, since any may refuse its entry. A run of entries
 * with the same scalars shares one set of uniforms. */
static pwj_status compute_uniforms(const list *l) {
    const entry *previous = NULL;
    for (size_t i = 0; i < l->count; i++) {
        if (l->flags[i] & PWJ_HAS_LATE_SCALAR || !l->entries[i].step_count)
            continue;
        PWJ_TRY(pwj_blame_entry(i, compute_own_uniforms(l, &l->entries[i], previous)));
        previous = &l->entries[i];
    }
    return PWJ_OK;
}

/* ---- Rounds ---------------------------------------------------------------------------------- */

static const listed_step *listed(const pwj_list_item *item) {
    return (const listed_step *)item;
}

static pwj_status launch_in_turn(pwj_list_launch *group) {
    for (size_t i = 0; i < group->count; i++) {
        const pwj_list_item *item = group->failed = group->items[i];
        group->launches++;
        PWJ_TRY(item->runner->launch(group->device, item->code, &item->launch));
    }
    return PWJ_OK;
}

/* The items have the same code. */
static pwj_status launch_on_grid(pwj_list_launch *group) {
    const pwj_list_size size = pwj_grid_choose_list(group);
    if (size == PWJ_NO_LIST)
        return launch_in_turn(group);
    pwj_step shared;
    pwj_status status = pwj_code_find_for_list(listed(group->items[0])->step->code, size, &shared);
    if (status != PWJ_OK)
        return status == PWJ_ERROR_UNSUPPORTED ? launch_in_turn(group) : status;
    status = pwj_grid_launch_list(group, size, shared.code->executable);
    pwj_code_unpin(shared.pinned);
    return status;
}

static pwj_status launch_group(const list *l, pwj_open_device *device, size_t count) {
    pwj_list_launch group = {.device = device, .items = l->round, .count = count};
    const pwj_status status = device->device.kind == PWJ_DEVICE_CPU ? pwj_cpu_launch_list(&group)
                                                                    : launch_on_grid(&group);
    for (size_t i = 0; i < group.launches; i++)
        pwj_count(l->context, PWJ_COUNT_LAUNCH);
    return group.failed ? pwj_blame_entry(listed(group.failed)->entry, status) : status;
}

/* Launches the `count` steps in `rest`. */
static pwj_status launch_round(const list *l, pwj_open_device *device, size_t count) {
    while (count) {
        const pwj_executable *code = l->rest[0]->code;
        size_t taken = 0, left = 0;
        for (size_t i = 0; i < count; i++) {
            if (device->device.kind == PWJ_DEVICE_CPU || l->rest[i]->code == code)
                l->round[taken++] = l->rest[i];
            else
                l->rest[left++] = l->rest[i];
        }
        PWJ_TRY(launch_group(l, device, taken));
        count = left;
    }
    return PWJ_OK;
}

/* ---- Batches --------------------------------------------------------------------------------- */

typedef struct batch {
    size_t first, end; /* of the entries */
    size_t size;       /* how many of those have steps */
    size_t rounds;
    uint64_t scratch_bytes;
    pwj_open_device *device;
    void *stream;
} batch;

static uint64_t scratch_of(const entry *e) {
    const uint64_t bytes = e->call->plan.scratch.by_origin[ON_DEVICE];
    return (bytes + SCRATCH_ALIGNMENT - 1) & -(uint64_t)SCRATCH_ALIGNMENT;
}

/* The others are launched as any call is. That copes with a driver that refuses one, and with a
 * plan that was made for another value of a late scalar. */
static bool can_share(const list *l, const entry *e) {
    const pwj_call_plan *plan = &e->call->plan;
    if (l->flags[e - l->entries] & PWJ_HAS_LATE_SCALAR || plan->falls_back ||
        (plan->device->device.kind != PWJ_DEVICE_CPU &&
         pwj_grid_longest_list(plan->device) == PWJ_NO_LIST))
        return false;
    for (const listed_step *s = &l->steps[e->first_step];
         s < &l->steps[e->first_step + e->step_count]; s++)
        if (!s->item.code || s->item.launch.space->repeat_rank)
            return false;
    return true;
}

/* The entry `first` has steps. */
static batch open_batch(const list *l, size_t first) {
    const entry *leader = &l->entries[first];
    const pwj_call_plan *plan = &leader->call->plan;
    batch b = {first,
               first + 1,
               1,
               leader->step_count,
               scratch_of(leader),
               plan->device,
               l->given[first].stream};
    if (!can_share(l, leader))
        return b;
    for (; b.end < l->count; b.end++) {
        const entry *e = &l->entries[b.end];
        if (!e->step_count)
            continue;
        if (l->flags[b.end] & PWJ_STARTS_BATCH || e->call->plan.device != b.device ||
            l->given[b.end].stream != b.stream ||
            e->call->plan.thread_limit != plan->thread_limit || !can_share(l, e) ||
            b.scratch_bytes + scratch_of(e) > MOST_SCRATCH)
            break;
        b.size++;
        b.rounds = e->step_count > b.rounds ? e->step_count : b.rounds;
        b.scratch_bytes += scratch_of(e);
    }
    return b;
}

static pwj_status launch_rounds(const list *l, const batch *b, void *memory) {
    for (size_t round = 0; round < b->rounds; round++) {
        pwj_scratch scratch = {.by_origin[ON_DEVICE] = (uintptr_t)memory};
        size_t count = 0;
        for (const entry *e = &l->entries[b->first]; e < &l->entries[b->end]; e++) {
            if (round < e->step_count) {
                const listed_step *s = &l->steps[e->first_step + round];
                pwj_step_bases(s->step, e->data, &scratch, s->bases);
                pwj_count(l->context, PWJ_COUNT_MEMORY_HIT);
                l->rest[count++] = &s->item;
            }
            scratch.by_origin[ON_DEVICE] += scratch_of(e);
        }
        PWJ_TRY(launch_round(l, b->device, count));
    }
    return PWJ_OK;
}

static pwj_status launch_batch(const list *l, const batch *b) {
    const entry *leader = &l->entries[b->first];
    if (b->size == 1)
        return pwj_blame_entry(b->first, pwj_call_launch(leader->call, leader->data, b->stream));
    void *memory = NULL;
    if (b->scratch_bytes)
        PWJ_TRY(pwj_device_allocate_temporary(b->device, b->scratch_bytes, b->stream, &memory));
    const pwj_status status = launch_rounds(l, b, memory);
    if (memory)
        pwj_device_release_temporary(b->device, memory, b->scratch_bytes, b->stream);
    return status;
}

static pwj_status plan_and_launch(list *l) {
    for (size_t i = 0; i < l->count; i++)
        PWJ_TRY(pwj_blame_entry(i, find_plan(l, i)));
    PWJ_TRY(find_batches(l));
    PWJ_TRY(list_steps(l));
    PWJ_TRY(compute_uniforms(l));
    for (size_t next = 0; next < l->count;) {
        if (!l->entries[next].step_count) {
            next++;
            continue;
        }
        const batch b = open_batch(l, next);
        PWJ_TRY(pwj_watch_poll(&l->watch));
        PWJ_TRY(launch_batch(l, &b));
        next = b.end;
    }
    return PWJ_OK;
}

pwj_status pwj_launch_list(const pwj_call_entry *entries, size_t count) {
    PWJ_TRY(pwj_check_entry_count(count));
    pwj_context *context = entries->call->plan.kernel->context;
    const pwj_allocator *allocator = &context->host.allocator;
    list l = {entries, count, context, .watch = {.interrupt = &context->interrupt}};
    l.entries = pwj_allocate_zeroed(allocator, count * (sizeof(entry) + 2 * sizeof(void *) + 1));
    if (!l.entries)
        return PWJ_ERROR_MEMORY;
    l.round = (const pwj_list_item **)(l.entries + count);
    l.rest = l.round + count;
    l.flags = (uint8_t *)(l.rest + count);
    const pwj_status status = plan_and_launch(&l);
    for (size_t i = 0; i < count; i++)
        if (l.entries[i].owns_call)
            pwj_call_destroy(l.entries[i].call);
    pwj_release(allocator, l.steps);
    pwj_release(allocator, l.entries);
    return status;
}
