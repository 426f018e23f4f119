/* Plans a call in which some operands have temporaries. The kernel sees the temporary, in scratch
 * memory, and other steps copy the operand to or from it. Overlapping operands use scratch on the
 * device, and the fallback to the CPU uses scratch on the host.
 *
 * A temporary is packed: it keeps the operand's order of dimensions, has no gaps, and holds
 * broadcast elements once. For extents (4, 3, 5), a float32 view with strides (0, -8, 400) is
 * packed with strides (0, 4, 12), in 60 bytes. Copying changes no bit. */
#include "jit/call/planner.h"

#include <string.h>

enum { TO, FROM };

/* A copy of elements between two locations. There is room to add a dimension, because a simplified
 * space has at most 2^56 elements and so at most 56 dimensions. */
typedef struct move {
    int32_t rank;
    uint8_t element_size;
    int64_t extents[PWJ_MAX_RANK];
    int64_t strides[2][PWJ_MAX_RANK];
    pwj_location locations[2];
} move;

uint64_t pwj_pack_operand(const pwj_space *space, uint32_t operand, int64_t *strides) {
    uint64_t bytes = space->element_sizes[operand];
    for (int32_t d = 0; d < space->rank; d++) {
        const uint64_t stride = pwj_magnitude(pwj_space_stride(space, d, operand));
        strides[d] = stride ? space->element_sizes[operand] : 0;
        bytes *= stride ? (uint64_t)space->extents[d] : 1;
        for (int32_t other = 0; other < space->rank; other++) {
            const uint64_t step = pwj_magnitude(pwj_space_stride(space, other, operand));
            if (step && (step < stride || (step == stride && other > d)))
                strides[d] *= space->extents[other];
        }
    }
    return bytes;
}

uint64_t pwj_choose_temporaries(const pwj_space *space, uint64_t hazards) {
    const uint64_t outputs = UINT64_MAX >> (64 - space->output_count);
    int64_t strides[PWJ_MAX_RANK];
    double saved = 0; /* the bytes saved by choosing the outputs */
    for (uint64_t left = hazards; left; left &= left - 1) {
        const uint32_t operand = (uint32_t)__builtin_ctzll(left);
        saved += (outputs >> operand & 1 ? -1.0 : 1.0) *
                 (double)pwj_pack_operand(space, operand, strides);
    }
    return hazards & (saved > 0 ? outputs : ~outputs);
}

/* ---- Copies ---------------------------------------------------------------------------------- */

pwj_status pwj_find_copier(const pwj_kernel *kernel, pwj_kernel **copier) {
    static const char text[] = "def copy_operand(x):\n    return x\n";
    _Atomic(pwj_kernel *) *slot = &kernel->context->copiers[kernel->backend];
    *copier = *slot;
    if (*copier)
        return PWJ_OK;
    const pwj_kernel_options options = {.size = sizeof options,
                                        .backend = pwj_backend_name(kernel->backend)};
    pwj_kernel *made;
    PWJ_TRY(pwj_kernel_create(kernel->context, text, strlen(text), &options, &made));
    if (atomic_compare_exchange_strong(slot, copier, made))
        *copier = made;
    else
        pwj_kernel_destroy(made);
    return PWJ_OK;
}

pwj_dtype pwj_copy_dtype(size_t size) {
    return size > sizeof(uint64_t) ? PWJ_COMPLEX128 : PWJ_UINT8 + __builtin_ctzll(size);
}

static pwj_step *open_move(pwj_planner *p, const move *m) {
    pwj_step *step = pwj_plan_open_step(&p->plan, m->rank, 2);
    if (!step)
        return NULL;
    pwj_space *space = pwj_step_space(step);
    space->rank = m->rank;
    space->repeat_rank = 0;
    space->operand_count = 2;
    space->output_count = 1;
    space->position_count = 0;
    space->element_count = 1;
    for (int side = TO; side <= FROM; side++) {
        step->locations[side] = m->locations[side];
        space->element_sizes[side] = m->element_size;
        for (int32_t d = 0; d < m->rank; d++)
            pwj_space_strides(space, d)[side] = m->strides[side][d];
    }
    for (int32_t d = 0; d < m->rank; d++)
        space->element_count *= space->extents[d] = m->extents[d];
    pwj_space_simplify(space);
    return step;
}

/* Has the driver copy each run of bytes, which needs no kernel. */
static pwj_status add_driver_copies(pwj_planner *p, const move *m) {
    pwj_step *step = open_move(p, m);
    if (!step)
        return PWJ_ERROR_MEMORY;
    pwj_space *space = pwj_step_space(step);
    const int32_t inner = space->rank - 1;
    const bool has_runs = pwj_space_stride(space, inner, TO) == m->element_size &&
                          pwj_space_stride(space, inner, FROM) == m->element_size;
    space->element_count = m->element_size * (has_runs ? space->extents[inner] : 1);
    space->repeat_rank = space->rank - has_runs;
    space->rank = 0;
    pwj_step_start_setup(step);
    pwj_plan_close_step(&p->plan, step, 0);
    return PWJ_OK;
}

/* A copy that is past the device's launch limits is made in halves. If the device has no code for
 * it, the driver makes it. */
static pwj_status add_kernel_copy(pwj_planner *p, move *m, pwj_code_request request) {
    pwj_step *step = open_move(p, m);
    if (!step)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = pwj_plan_add_kernel(p, step, request);
    if (status != PWJ_ERROR_UNSUPPORTED)
        return status;
    if (!step->code)
        return add_driver_copies(p, m);

    int32_t d = 0;
    for (int32_t other = 1; other < m->rank; other++)
        d = m->extents[other] > m->extents[d] ? other : d;
    const int64_t extent = m->extents[d];
    m->extents[d] = extent / 2;
    PWJ_TRY(add_kernel_copy(p, m, request));
    m->extents[d] = extent - extent / 2;
    for (int side = TO; side <= FROM; side++)
        m->locations[side].offset += (uint64_t)(extent / 2 * m->strides[side][d]);
    PWJ_TRY(add_kernel_copy(p, m, request));
    m->extents[d] = extent;
    for (int side = TO; side <= FROM; side++)
        m->locations[side].offset -= (uint64_t)(extent / 2 * m->strides[side][d]);
    return PWJ_OK;
}

/* A device that lacks words as wide as the elements moves each as several of 32 bits. */
static pwj_status add_device_copy(pwj_planner *p, move m) {
    pwj_open_device *device = p->plan.device;
    if (p->is_refused)
        return add_driver_copies(p, &m);
    if (!(device->info.dtypes >> pwj_copy_dtype(m.element_size) & 1)) {
        const uint8_t inner = (uint8_t)m.rank++;
        m.extents[inner] = m.element_size / (int64_t)sizeof(uint32_t);
        m.strides[TO][inner] = m.strides[FROM][inner] = m.element_size = sizeof(uint32_t);
    }
    const pwj_operand_type types[PWJ_MAX_OPERANDS] = {{(uint8_t)pwj_copy_dtype(m.element_size), 0}};
    pwj_code_request request = {.output_types = types, .device = device};
    PWJ_TRY(pwj_find_copier(p->plan.kernel, &request.kernel));
    PWJ_TRY(pwj_signature_find(request.kernel, types, &request.signature));
    return add_kernel_copy(p, &m, request);
}

/* A driver copies only runs of bytes to and from the host. So an operand with any other layout is
 * packed or unpacked on the device, in scratch that all such operands use in turn. */
static pwj_status add_transfer(pwj_planner *p, const move *m, int host, uint64_t bytes) {
    if (memcmp(m->strides[TO], m->strides[FROM], (size_t)m->rank * sizeof(int64_t)) == 0)
        return add_driver_copies(p, m);
    uint64_t *room = &p->plan.scratch.by_origin[PWJ_FROM_DEVICE_SCRATCH - PWJ_FROM_ZERO];
    *room = bytes > *room ? bytes : *room;
    move on_device = *m;
    move transfer = *m;
    on_device.locations[host] = transfer.locations[!host] =
        (pwj_location){PWJ_FROM_DEVICE_SCRATCH, 0};
    memcpy(transfer.strides[!host], m->strides[host], (size_t)m->rank * sizeof(int64_t));
    if (host == TO)
        PWJ_TRY(add_device_copy(p, on_device));
    PWJ_TRY(add_driver_copies(p, &transfer));
    return host == FROM ? add_device_copy(p, on_device) : PWJ_OK;
}

pwj_status pwj_plan_add_copy(pwj_planner *p, const pwj_space *space, uint32_t operand,
                             pwj_location own, pwj_location scratch) {
    const int packed = operand < space->output_count ? FROM : TO;
    move m = {.rank = space->rank, .element_size = space->element_sizes[operand]};
    const uint64_t bytes = pwj_pack_operand(space, operand, m.strides[packed]);
    m.locations[packed] = scratch;
    m.locations[!packed] = own;
    for (int32_t d = 0; d < space->rank; d++) {
        m.strides[!packed][d] = pwj_space_stride(space, d, operand);
        m.extents[d] = m.strides[packed][d] ? space->extents[d] : 1;
    }
    return scratch.origin == PWJ_FROM_HOST_SCRATCH ? add_transfer(p, &m, packed, bytes)
                                                   : add_device_copy(p, m);
}

/* ---- The call -------------------------------------------------------------------------------- */

static pwj_status add_kernel_on_scratch(pwj_planner *p, const pwj_step *direct,
                                        uint64_t temporaries, const pwj_location *locations,
                                        pwj_open_device *device) {
    const pwj_space *original = pwj_step_space(direct);
    pwj_step *step = pwj_plan_open_step(&p->plan, original->rank, original->operand_count);
    if (!step)
        return PWJ_ERROR_MEMORY;
    pwj_space *space = pwj_step_space(step);
    memcpy(space, original, pwj_space_size(original->rank, original->operand_count));
    for (uint32_t i = 0; i < space->operand_count; i++) {
        step->locations[i] = temporaries >> i & 1 ? locations[i] : direct->locations[i];
        if (!(temporaries >> i & 1))
            continue;
        int64_t strides[PWJ_MAX_RANK];
        pwj_pack_operand(original, i, strides);
        for (int32_t d = 0; d < original->rank; d++)
            pwj_space_strides(space, d)[i] = strides[d];
    }
    pwj_space_simplify(space);
    return pwj_plan_add_kernel(p, step, pwj_code_request_for(p->call, device));
}

pwj_status pwj_plan_with_temporaries(pwj_planner *planner, const pwj_step *direct,
                                     uint64_t temporaries, uint32_t origin,
                                     pwj_open_device *device) {
    const pwj_space *space = pwj_step_space(direct);
    pwj_location locations[PWJ_MAX_OPERANDS] = {{0}};
    int64_t strides[PWJ_MAX_RANK];
    for (uint32_t i = 0; i < space->operand_count; i++) {
        if (!(temporaries >> i & 1))
            continue;
        locations[i] =
            pwj_plan_add_scratch(&planner->plan, origin, pwj_pack_operand(space, i, strides));
        if (i >= space->output_count)
            PWJ_TRY(pwj_plan_add_copy(planner, space, i, direct->locations[i], locations[i]));
    }
    PWJ_TRY(add_kernel_on_scratch(planner, direct, temporaries, locations, device));
    for (uint32_t i = 0; i < space->output_count; i++)
        if (temporaries >> i & 1)
            PWJ_TRY(pwj_plan_add_copy(planner, space, i, direct->locations[i], locations[i]));
    return PWJ_OK;
}
