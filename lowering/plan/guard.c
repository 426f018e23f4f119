#include "lowering/plan/guard.h"

#include "ir/word.h"
#include "lowering/layout/shapes.h"
#include "lowering/plan/simt/loops.h"

/* Element sizes are powers of two. */
static pwj_status check_alignment(const pwj_operands *operands, uint32_t operand, uint64_t bytes,
                                  const char *what) {
    const unsigned size = pwj_dtypes[pwj_operand_view(operands, operand)->dtype].size;
    if (!(bytes & (size - 1)))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_SHAPE,
                    "%s is not aligned: on a GPU, %s must be a multiple of the element size, %u",
                    pwj_describe_operand(operands, operand).text, what, size);
}

/* `in_space` is the operand's number in the space. */
static pwj_status check_strides(const pwj_operands *operands, uint32_t operand,
                                const pwj_space *space, uint32_t in_space) {
    const pwj_view *view = pwj_operand_view(operands, operand);
    if (operand < operands->output_count && view->strides &&
        pwj_operand_overlaps_itself(space, in_space))
        return PWJ_FAIL(PWJ_ERROR_OVERLAP, "%s overlaps itself: shape %s, strides %s",
                        pwj_describe_operand(operands, operand).text,
                        pwj_describe_shape(view->shape, view->rank).text,
                        pwj_describe_shape(view->strides, view->rank).text);
    for (int32_t d = 0; operands->device.kind != PWJ_DEVICE_CPU && d < space->rank; d++)
        PWJ_TRY(check_alignment(operands, operand, (uint64_t)pwj_space_stride(space, d, in_space),
                                "each stride"));
    return PWJ_OK;
}

static uint8_t alignment_mask(const pwj_operands *operands) {
    return operands->device.kind == PWJ_DEVICE_CPU ? 0 : PWJ_SIMT_ACCESS_BYTES - 1;
}

pwj_status pwj_guard_start(pwj_guard *guard, const pwj_operands *operands, size_t input_count,
                           const pwj_space *space) {
    const uint32_t count = pwj_operand_count(operands);
    const uint32_t output_count = operands->output_count;
    const bool is_dense = pwj_operands_are_dense(operands);
    guard->count = (uint16_t)count;
    guard->output_count = (uint16_t)output_count;
    guard->alignment_mask = alignment_mask(operands);
    guard->has_groups = false;
    guard->pinned_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        pwj_guarded_operand *operand = &guard->operands[i];
        const uint64_t dense_size = (uint64_t)space->element_count * space->element_sizes[i];
        operand->range = is_dense ? (pwj_byte_range){0, dense_size} : pwj_byte_range_of(space, i);
        operand->anchor = (uint8_t)i;
        operand->misalignment = 0;
        operand->pointer = pwj_pointer_of(operands, input_count, i);
    }
    for (uint32_t i = 0; !is_dense && i < count; i++)
        PWJ_TRY(check_strides(operands, i, space, i));
    return PWJ_OK;
}

static __attribute__((cold)) pwj_status refuse_address(const pwj_operands *operands,
                                                       uint32_t operand, uint64_t base) {
    return PWJ_FAIL(base ? PWJ_ERROR_SHAPE : PWJ_ERROR_ARGUMENT, "%s %s",
                    pwj_describe_operand(operands, operand).text,
                    base ? "reaches past an end of the address space" : "has NULL data");
}

/* Merges the groups of two operands. */
static void join(pwj_guard *guard, const uint64_t *bases, uint32_t a, uint32_t b) {
    const uint8_t first = guard->operands[a].anchor;
    const uint8_t second = guard->operands[b].anchor;
    const uint8_t anchor = first < second ? first : second;
    guard->has_groups = true;
    for (uint32_t i = 0; i < guard->count; i++) {
        pwj_guarded_operand *operand = &guard->operands[i];
        if (operand->anchor == first || operand->anchor == second) {
            operand->anchor = anchor;
            operand->distance = bases[i] - bases[anchor];
        }
    }
}

static inline pwj_status take_address(const pwj_guard *guard, pwj_guarded_operand *guarded,
                                      const pwj_operands *operands, uint32_t operand,
                                      uint64_t base) {
    if (!pwj_byte_range_fits(guarded->range, base))
        return refuse_address(operands, operand, base);
    guarded->misalignment = (uint8_t)(base & guard->alignment_mask);
    return guarded->misalignment ? check_alignment(operands, operand, base, "its address") : PWJ_OK;
}

pwj_status pwj_guard_addresses(pwj_guard *guard, const pwj_operands *operands,
                               const pwj_space *space, const uint64_t *bases, uint64_t *hazards) {
    *hazards = 0;
    for (uint32_t i = 0; i < guard->count; i++) {
        pwj_guarded_operand *operand = &guard->operands[i];
        PWJ_TRY(take_address(guard, operand, operands, i, bases[i]));
        for (uint32_t o = 0; o < i && o < guard->output_count; o++) {
            if (!pwj_byte_ranges_meet(guard->operands[o].range, bases[o], operand->range, bases[i]))
                continue;
            join(guard, bases, o, i);
            const bool is_output = i < guard->output_count;
            if ((!is_output && pwj_operands_coincide(space, bases, o, i)) ||
                !pwj_operands_overlap(space, bases, o, i))
                continue;
            if (is_output)
                return PWJ_FAIL(PWJ_ERROR_OVERLAP, "outputs %u and %u overlap", o, i);
            *hazards |= UINT64_C(1) << o | UINT64_C(1) << i;
        }
    }
    return PWJ_OK;
}

pwj_status pwj_guard_unrelated(pwj_guard *guard, const pwj_operands *operands, size_t input_count,
                               void *const *pointers, pwj_space *room, uint64_t *overlaps) {
    uint64_t bases[PWJ_MAX_OPERANDS];
    uint32_t numbers[PWJ_MAX_OPERANDS]; /* of the guard's operands among the call's */
    guard->count = guard->output_count = 0;
    guard->alignment_mask = alignment_mask(operands);
    guard->has_groups = false;
    guard->pinned_count = 0;
    for (uint32_t i = 0; i < pwj_operand_count(operands); i++) {
        const pwj_view *view = pwj_operand_view(operands, i);
        overlaps[i] = 0;
        pwj_space_of_views(view, NULL, room);
        if (!room->element_count)
            continue;
        const uint32_t own = guard->count++;
        pwj_guarded_operand *operand = &guard->operands[own];
        *operand = (pwj_guarded_operand){pwj_byte_range_of(room, 0), 0, (uint8_t)own,
                                         pwj_pointer_of(operands, input_count, i), 0};
        numbers[own] = i;
        bases[own] = (uintptr_t)pointers[operand->pointer];
        PWJ_TRY(check_strides(operands, i, room, 0));
        PWJ_TRY(take_address(guard, operand, operands, i, bases[own]));
        for (uint32_t o = 0; o < own && o < guard->output_count; o++) {
            if (!pwj_byte_ranges_meet(guard->operands[o].range, bases[o], operand->range,
                                      bases[own]))
                continue;
            join(guard, bases, o, own);
            pwj_space_of_views(&operands->outputs[numbers[o]], view, room);
            if (!pwj_operands_overlap(room, (uint64_t[]){bases[o], bases[own]}, 0, 1))
                continue;
            if (i < operands->output_count)
                return PWJ_FAIL(PWJ_ERROR_OVERLAP, "outputs %u and %u overlap", numbers[o], i);
            overlaps[numbers[o]] |= UINT64_C(1) << i;
        }
        guard->output_count += i < operands->output_count;
    }
    return PWJ_OK;
}

bool pwj_guard_holds_groups(const pwj_guard *guard, const uint64_t *bases) {
    const pwj_guarded_operand *operands = guard->operands;
    for (size_t i = 0; i < guard->count; i++) {
        const pwj_guarded_operand *operand = &operands[i];
        if (operand->anchor != i && bases[i] - bases[operand->anchor] != operand->distance)
            return false;
        for (size_t o = 0; o < i && o < guard->output_count; o++)
            if (operands[o].anchor != operand->anchor &&
                pwj_byte_ranges_meet(operands[o].range, bases[o], operand->range, bases[i]))
                return false;
    }
    return true;
}

void pwj_guard_layout(pwj_guard *guard, const pwj_layout_key *layout, const uint64_t *bases) {
    uint8_t latest[PWJ_SIMT_MAX_GROUPS] = {0}; /* one more than each group's latest member */
    for (uint32_t i = 0; layout->execution == PWJ_EXECUTION_SIMT && i < guard->count; i++) {
        const pwj_simt_access access = pwj_simt_access_of(layout, i);
        if (access.pattern != PWJ_SIMT_GROUPED)
            continue;
        if (latest[access.group])
            join(guard, bases, latest[access.group] - 1U, i);
        latest[access.group] = (uint8_t)(i + 1);
    }
}

void pwj_guard_pin(pwj_guard *guard, void *const *pointers, uint32_t input, pwj_dtype dtype) {
    const uint8_t size = pwj_dtypes[dtype].size;
    guard->operands[guard->count + guard->pinned_count++] =
        (pwj_guarded_operand){.distance = pwj_word_load(pointers[input], size),
                              .pointer = (uint8_t)input,
                              .misalignment = size};
}

bool pwj_guard_holds_scalars(const pwj_guard *guard, void *const *pointers) {
    const pwj_guarded_operand *first = guard->operands + guard->count;
    for (const pwj_guarded_operand *s = first; s < first + guard->pinned_count; s++)
        if (!pointers[s->pointer] ||
            pwj_word_load(pointers[s->pointer], s->misalignment) != s->distance)
            return false;
    return true;
}
