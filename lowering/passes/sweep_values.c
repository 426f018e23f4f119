/* Copies a value into a sweep's graph. Nothing that moves elements is left in the copy: it changes
 * only where the operands behind it are read. With x and w of shape (n), and i of shape (m):
 *
 *     (x * w)[:, None]   x * w, with both lying along the sweep's second axis
 *     (x * w)[i]         load(x's address, i * its stride) * load(w's address, i * its stride)
 *     roll(x * w, 1)     the same with an index of the library's; or x * w, on shifted views
 *
 * A reduction becomes an operand, its total. */
#include "lowering/passes/scheduler.h"

#include "base/stack.h"
#include "ir/slice.h"

#include <string.h>

/* Nested shifts multiply the copies. */
enum { MOST_WORK = 20 * PWJ_MAX_NODES };

/* Where a value is read: each of its long dimensions lies along an axis, or has an index. */
typedef struct reading {
    pwj_alignment alignment;
    pwj_dims indexed;
    pwj_ref indices[PWJ_MAX_SHAPE_RANK]; /* by dimension, in the sweep's graph */
    uint32_t shift;                      /* as in pwj_sweep_operand */
} reading;

static void copy_values(pwj_sweep_writer *w, const pwj_ref *roots, uint32_t count,
                        const reading *where, pwj_ref *results);

static const pwj_shape *shape_named(const pwj_sweep_writer *w, pwj_shape_id id) {
    return &w->s->kernel->shapes.items[id];
}

static pwj_dims long_dims(const pwj_sweep_writer *w, pwj_shape_id id) {
    return pwj_long_dims(shape_named(w, id));
}

static pwj_shape_change change_of(const pwj_node *node) {
    return (pwj_shape_change){.immediate = node->immediate};
}

static pwj_dims align(pwj_dims dims, const reading *where) {
    return pwj_move_dims(dims, where->alignment.from, where->alignment.to);
}

/* The reading of a value whose dimensions `own` become, in order, those of `theirs` in another. */
static reading read_through(const reading *outer, pwj_dims own, pwj_dims theirs) {
    reading inner = {.indexed = pwj_move_dims(outer->indexed, theirs, own), .shift = outer->shift};
    inner.alignment = (pwj_alignment){own & (pwj_dims)~inner.indexed, align(theirs, outer)};
    for (; own; own &= own - 1, theirs &= theirs - 1)
        inner.indices[__builtin_ctz(own)] = outer->indices[__builtin_ctz(theirs)];
    return inner;
}

/* ---- Operands -------------------------------------------------------------------------------- */

pwj_ref pwj_read_operand(pwj_sweep_writer *w, pwj_sweep_operand operand) {
    uint32_t i = 0;
    while (i < w->operands.count && memcmp(&w->operands.items[i], &operand, sizeof operand) != 0)
        i++;
    w->s->work += i;
    if (i == w->operands.count)
        PWJ_PUSH(w->s->arena, w->operands, operand);
    return pwj_graph_leaf(&w->builder, PWJ_OP_PARAMETER,
                          pwj_is_position(&operand) ? PWJ_INT64 : operand.dtype,
                          PWJ_FIRST_SWEEP_INPUT + i);
}

static pwj_ref convert(pwj_sweep_writer *w, pwj_ref integer, pwj_dtype dtype) {
    return PWJ_ADD(&w->builder, PWJ_OP_CONVERT, dtype, integer);
}

/* From a table's address to the element that its indices name. */
static pwj_ref find_offset(pwj_sweep_writer *w, pwj_sweep_operand table, pwj_dims indexed,
                           const reading *where) {
    const bool is_short =
        table.role == PWJ_SWEEP_INPUT && !w->s->kernel->shape_class->has_long_tables;
    const pwj_dtype dtype = is_short ? PWJ_INT32 : PWJ_INT64;
    pwj_ref offset = pwj_graph_constant(&w->builder, dtype, 0);
    table.axes = table.shift = 0;
    for (unsigned left = indexed; left; left &= left - 1) {
        table.stride_of++;
        const pwj_ref index = convert(w, where->indices[__builtin_ctz(left)], dtype);
        const pwj_ref stride = convert(w, pwj_read_operand(w, table), dtype);
        offset = PWJ_ADD(&w->builder, PWJ_OP_ADD, dtype, offset,
                         PWJ_ADD(&w->builder, PWJ_OP_MUL, dtype, index, stride));
    }
    return offset;
}

/* Only the shifts along an operand's own axes move it. */
static uint8_t last_shift_along(const pwj_sweep_writer *w, uint32_t shift, pwj_dims axes) {
    while (shift && !(axes >> w->shifts.items[shift - 1].axis & 1))
        shift = w->shifts.items[shift - 1].outer;
    return (uint8_t)shift;
}

/* Of an operand that has those long dimensions. */
static pwj_ref read_elements(pwj_sweep_writer *w, pwj_sweep_operand operand, pwj_dims dims,
                             const reading *where) {
    const pwj_dims indexed = dims & where->indexed;
    operand.axes = align(dims, where);
    operand.indexed = pwj_move_dims(indexed, dims, UINT16_MAX);
    operand.shift = last_shift_along(w, where->shift, operand.axes);
    const pwj_ref own = pwj_read_operand(w, operand);
    if (!indexed)
        return own;
    const pwj_ref offset = find_offset(w, operand, indexed, where);
    if (!pwj_is_table(&operand))
        return PWJ_ADD(&w->builder, PWJ_OP_ADD, PWJ_INT64, own, offset);
    const uint16_t flags = operand.role == PWJ_SWEEP_INPUT ? w->s->inputs[operand.number].flags : 0;
    return pwj_graph_add(&w->builder,
                         (pwj_node){PWJ_OP_LOAD, operand.dtype, flags, {offset, own}, 0});
}

static pwj_ref read_input(pwj_sweep_writer *w, const pwj_node *leaf, const reading *where) {
    if (w->s->inputs[leaf->immediate].flags & PWJ_OPERAND_SCALAR)
        return pwj_graph_add(&w->builder, *leaf);
    const pwj_sweep_operand input = {PWJ_SWEEP_INPUT, leaf->dtype,
                                     .number = (uint16_t)leaf->immediate};
    return read_elements(w, input,
                         pwj_long_dims(&w->s->kernel->shape_class->inputs[leaf->immediate]), where);
}

static pwj_ref read_total(pwj_sweep_writer *w, pwj_ref reduction, const reading *where) {
    const pwj_node *node = &w->s->graph.nodes[reduction];
    pwj_reduction_site *site = &w->s->sites[reduction];
    pwj_sweep_operand total = {PWJ_SWEEP_BUFFER, node->dtype, .number = site->buffer};
    if (site->sweep == w->number) {
        total.role = PWJ_SWEEP_TOTAL;
        for (total.number = 0;
             w->s->open[w->number].roots.items[total.number].reduction != reduction;)
            total.number++;
    } else {
        site->is_kept = true;
    }
    return read_elements(w, total, long_dims(w, change_of(node).to), where);
}

static pwj_ref read_hoisted(pwj_sweep_writer *w, pwj_ref original, const reading *where) {
    const pwj_dtype dtype = w->s->graph.nodes[original].dtype;
    const pwj_reduction_site *site = &w->s->sites[original];
    const pwj_sweep_operand kept = {PWJ_SWEEP_BUFFER, pwj_dtypes[dtype].compute,
                                    .number = site->buffer};
    return PWJ_ADD(
        &w->builder, PWJ_OP_PROMOTE, dtype,
        read_elements(w, kept, pwj_long_dims(&w->s->open[site->sweep].sweep.shape), where));
}

static pwj_ref read_position(pwj_sweep_writer *w, const pwj_node *leaf, const reading *where) {
    const pwj_typed_kernel *kernel = w->s->kernel;
    pwj_sweep_operand position = {PWJ_SWEEP_POSITION, PWJ_INT64, .number = 0};
    while (kernel->positions[position.number] != (int8_t)leaf->immediate)
        position.number++;
    return read_elements(w, position, long_dims(w, kernel->frame), where);
}

static pwj_ref read_arange(pwj_sweep_writer *w, const pwj_shape *shape, const reading *where) {
    const pwj_dims dims = pwj_long_dims(shape);
    if (!(dims & where->indexed))
        return read_elements(w, (pwj_sweep_operand){.role = PWJ_SWEEP_ARANGE, .dtype = PWJ_INT64},
                             dims, where);
    const unsigned last = (unsigned)__builtin_ctz(dims);
    const pwj_shape outer = pwj_shape_without(*shape, (pwj_dims)(1U << last));
    const pwj_shape inner = pwj_shape_without(*shape, pwj_long_dims(&outer));
    const pwj_ref own = where->indexed >> last & 1 ? convert(w, where->indices[last], PWJ_INT64)
                                                   : read_arange(w, &inner, where);
    if (!pwj_long_dims(&outer))
        return own;
    const pwj_ref extent = pwj_graph_leaf(&w->builder, PWJ_OP_EXTENT, PWJ_INT64,
                                          shape->extents[last] - (uint64_t)PWJ_FIRST_SYMBOL);
    const pwj_ref before =
        PWJ_ADD(&w->builder, PWJ_OP_MUL, PWJ_INT64, read_arange(w, &outer, where), extent);
    return PWJ_ADD(&w->builder, PWJ_OP_ADD, PWJ_INT64, before, own);
}

/* ---- Nodes that move elements ---------------------------------------------------------------- */

static pwj_ref read_reshaped(pwj_sweep_writer *w, pwj_ref reshape, const reading *outer) {
    const pwj_node *node = &w->s->graph.nodes[reshape];
    const reading inner =
        read_through(outer, long_dims(w, change_of(node).from), long_dims(w, change_of(node).to));
    const bool is_plain = !inner.indexed && !inner.shift && !w->builder.region;
    pwj_known_reshape made = {.original = reshape, .axes = inner.alignment.to};
    for (uint32_t i = 0; is_plain && i < w->reshapes.count; i++)
        if (w->reshapes.items[i].original == reshape && w->reshapes.items[i].axes == made.axes)
            return w->reshapes.items[i].copy;
    copy_values(w, node->operands, 1, &inner, &made.copy);
    if (is_plain)
        PWJ_PUSH(w->s->arena, w->reshapes, made);
    return made.copy;
}

static pwj_ref original_of(const pwj_node *leaf) {
    return (pwj_ref)(leaf->immediate - PWJ_FIRST_CUT);
}

/* Numbers a SHIFT or INSIDE as pwj_sweep_operand does. Returns 0 if it uses no view. */
static uint32_t find_shift(pwj_sweep_writer *w, const pwj_node *node, const reading *where) {
    const pwj_dims axis = align(change_of(node).dims, where);
    if (node->op == PWJ_OP_TAKE || !node->flags || !axis || w->s->open[w->number].sweep.reduced)
        return 0;
    w->s->can_shift_views = true;
    if (!w->shifts_views)
        return 0;
    const pwj_shift shift = {(uint8_t)__builtin_ctz(axis), (uint8_t)change_of(node).border,
                             (uint8_t)(node->flags - 1), (uint8_t)where->shift};
    uint32_t i = 0;
    while (i < w->shifts.count && memcmp(&w->shifts.items[i], &shift, sizeof shift) != 0)
        i++;
    if (i == w->shifts.count)
        PWJ_PUSH(w->s->arena, w->shifts, shift);
    w->shifts_views = i < PWJ_MAX_SHIFTS;
    return i + 1;
}

/* Of a TAKE or SHIFT among a slice's nodes. */
static pwj_ref read_table(pwj_sweep_writer *w, const pwj_node *nodes, const pwj_node *node,
                          const pwj_ref *copies, const reading *outer) {
    const pwj_node *table = &w->s->graph.nodes[original_of(&nodes[node->operands[0]])];
    const pwj_shape_change change = change_of(table);
    const pwj_dims all = long_dims(w, change.from);
    const uint32_t shift = find_shift(w, node, outer);
    reading inner = shift ? read_through(outer, all, all)
                          : read_through(outer, all & (pwj_dims)~change.dims, change.kept);
    inner.shift = shift ? shift : inner.shift;
    inner.indexed |= shift ? 0 : change.dims;
    for (unsigned left = shift ? 0 : change.dims, link = node->operands[1]; left;
         left &= left - 1, link = nodes[link].operands[1])
        inner.indices[__builtin_ctz(left)] = copies[nodes[link].operands[0]];
    pwj_ref value;
    copy_values(w, table->operands, 1, &inner, &value);
    return value;
}

static pwj_ref read_inside(pwj_sweep_writer *w, const pwj_node *node, const pwj_ref *copies,
                           const reading *where) {
    const pwj_sweep_operand inside = {PWJ_SWEEP_INSIDE, PWJ_INT64,
                                      .axes = align(change_of(node).dims, where),
                                      .shift = (uint8_t)find_shift(w, node, where)};
    if (!inside.shift)
        return copies[node->operands[0]];
    return PWJ_ADD(&w->builder, PWJ_OP_NE, PWJ_BOOL, pwj_read_operand(w, inside),
                   pwj_graph_constant(&w->builder, PWJ_INT64, 0));
}

/* A TABLE is read by what looks up in it. */
static pwj_ref read_cut(pwj_sweep_writer *w, pwj_ref original, const reading *where) {
    const pwj_op op = w->s->graph.nodes[original].op;
    return op == PWJ_OP_REDUCE    ? read_total(w, original, where)
           : op == PWJ_OP_RESHAPE ? read_reshaped(w, original, where)
           : op == PWJ_OP_TABLE   ? 0
                                  : read_hoisted(w, original, where);
}

static void copy_values(pwj_sweep_writer *w, const pwj_ref *roots, uint32_t count,
                        const reading *where, pwj_ref *results) {
    pwj_scheduler *s = w->s;
    s->work += s->graph.node_count;
    w->depth++;
    if (s->work > MOST_WORK || w->depth > PWJ_MAX_NESTING || pwj_stack_is_short(w->depth))
        PWJ_RAISE(s->arena, PWJ_ERROR_LIMIT,
                  "this kernel's shifts and look-ups are too many or too deeply nested; divide it "
                  "into several kernels");
    const bool *cut = s->is_hoisted && w->number >= s->hoisting_count ? s->is_hoisted : s->is_cut;
    const pwj_graph slice = pwj_graph_slice(s->arena, &s->graph, cut, roots, count);
    pwj_ref *copies = PWJ_NEW(s->arena, pwj_ref, slice.node_count);
    for (pwj_ref ref = 1; ref < slice.node_count; ref++) {
        const pwj_node *node = &slice.nodes[ref];
        if (node->op == PWJ_OP_PARAMETER)
            copies[ref] = node->immediate >= PWJ_FIRST_CUT ? read_cut(w, original_of(node), where)
                                                           : read_input(w, node, where);
        else if (node->op == PWJ_OP_POSITION)
            copies[ref] = read_position(w, node, where);
        else if (node->op == PWJ_OP_ARANGE)
            copies[ref] = read_arange(w, shape_named(w, change_of(node).to), where);
        else if (node->op == PWJ_OP_TAKE || node->op == PWJ_OP_SHIFT)
            copies[ref] = read_table(w, slice.nodes, node, copies, where);
        else if (node->op == PWJ_OP_INSIDE)
            copies[ref] = read_inside(w, node, copies, where);
        else
            copies[ref] = pwj_graph_copy_node(&w->builder, *node, copies);
    }
    for (uint32_t i = 0; i < count; i++)
        results[i] = copies[slice.results[i]];
    w->depth--;
}

void pwj_copy_values(pwj_sweep_writer *w, const pwj_ref *roots, uint32_t count,
                     pwj_alignment alignment, pwj_ref *results) {
    w->reshapes.count = 0;
    copy_values(w, roots, count, &(reading){.alignment = alignment}, results);
}
