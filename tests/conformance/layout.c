#include "tests/conformance/layout.h"

#include "tests/conformance/guarded.h"
#include "tests/support/element.h"
#include "tests/support/tensor.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

static bool chance(call_layout *l, unsigned percent) {
    return !l->is_plain && test_random_chance(&l->choices, percent);
}

static int64_t between(call_layout *l, int64_t lowest, int64_t highest) {
    return test_random_between(&l->choices, lowest, highest);
}

/* ---- Shapes ---------------------------------------------------------------------------------- */

static void shuffle(call_layout *l, int32_t *order) {
    for (int32_t i = l->rank - 1; i > 0; i--) {
        const int64_t other = between(l, 0, i);
        const int32_t moved = order[i];
        order[i] = order[other];
        order[other] = moved;
    }
}

/* Often next to a multiple of a vector's or a tile's width. */
static int64_t long_extent(call_layout *l, int64_t most) {
    int64_t extent = test_random_between(&l->sizes, 2, most > 2 ? most : 2);
    if (test_random_chance(&l->sizes, 60)) {
        const int64_t width = INT64_C(4) << test_random_below(&l->sizes, 7);
        const int64_t multiple = test_random_chance(&l->sizes, 50) ? 1 : extent / width;
        const int64_t near = multiple * width + test_random_between(&l->sizes, -1, 1);
        extent = near >= 2 && near <= most ? near : extent;
    }
    return extent;
}

void layout_choose_shape(call_layout *l) {
    static const int32_t ranks[] = {0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6};
    if (l->is_plain) {
        l->rank = 1;
        l->shape[0] = l->most_elements - test_random_between(&l->sizes, 0, l->most_elements / 8);
        return;
    }
    l->rank = TEST_PICK(&l->choices, ranks);
    if (l->reduces && l->rank < 2)
        l->rank = (int32_t)between(l, 1, 3);
    for (int32_t i = 0; i < l->rank; i++)
        l->order[i] = l->rank - 1 - i;
    if (chance(l, 25))
        shuffle(l, l->order);
    int64_t room = l->most_elements;
    for (int32_t i = 0; i < l->rank; i++) {
        const bool is_last = i == l->rank - 1;
        const int64_t short_extent = between(l, 1, 4);
        const int64_t share = is_last ? room : room / (2 + (int64_t)l->rank * l->rank);
        int64_t extent = long_extent(l, share);
        if (chance(l, is_last ? 5 : 25))
            extent = short_extent;
        /* A large case must stay large, to be shared among threads. */
        if (is_last && l->most_elements > 1 << 16)
            extent += room / 2;
        l->shape[l->order[i]] = extent;
        room /= extent;
    }
    if (l->rank > 0 && chance(l, 1))
        l->shape[between(l, 0, l->rank - 1)] = 0;
}

/* ---- Operands -------------------------------------------------------------------------------- */

static layout_operand *add_operand(call_layout *l, pwj_dtype dtype) {
    layout_operand *o = &l->operands[l->operand_count];
    *o = (layout_operand){
        .view = {.dtype = dtype, .rank = l->rank, .shape = o->shape, .strides = o->strides},
        .buffer = l->operand_count++,
    };
    memcpy(o->shape, l->shape, sizeof o->shape);
    return o;
}

static int64_t element_size(const layout_operand *o) {
    return (int64_t)test_dtype_size(o->view.dtype);
}

/* A count of bytes that the device allows between elements. */
static int64_t gap(call_layout *l, const layout_operand *o) {
    const int64_t count = between(l, 1, 5);
    return chance(l, 25) && l->any_alignment ? count : count * element_size(o);
}

static void choose_strides(call_layout *l, layout_operand *o, bool odd) {
    int32_t order[MOST_DIMENSIONS];
    memcpy(order, l->order, sizeof order);
    if (odd && chance(l, 30))
        shuffle(l, order);
    int64_t stride = element_size(o);
    if (odd && chance(l, 30))
        stride = chance(l, 80) ? stride * between(l, 2, 4) : stride + gap(l, o);
    for (int32_t i = 0; i < l->rank; i++) {
        const int32_t d = order[i];
        if (d >= o->view.rank)
            continue;
        o->strides[d] = odd && chance(l, 12) ? -stride : stride;
        stride *= o->shape[d] ? o->shape[d] : 1;
        if (odd && chance(l, 25))
            stride += gap(l, o);
    }
    if (odd && chance(l, 30))
        o->offset = gap(l, o);
}

/* By an extent of 1, a stride of 0, or a missing dimension. */
static void broadcast(call_layout *l, layout_operand *o) {
    for (int32_t d = 0; d < l->rank; d++)
        if (chance(l, 50))
            o->shape[d] = 1;
    choose_strides(l, o, chance(l, 30));
    const bool expanded = chance(l, 20);
    for (int32_t d = 0; d < l->rank && expanded; d++) {
        o->strides[d] = o->shape[d] == l->shape[d] ? o->strides[d] : 0;
        o->shape[d] = l->shape[d];
    }
    const int32_t missing = l->rank > 1 && chance(l, 30) ? (int32_t)between(l, 1, l->rank - 1) : 0;
    o->view.rank -= missing;
    memmove(o->shape, o->shape + missing, (size_t)o->view.rank * sizeof *o->shape);
    memmove(o->strides, o->strides + missing, (size_t)o->view.rank * sizeof *o->strides);
}

static void make_scalar(call_layout *l, layout_operand *o) {
    o->view.rank = 0;
    if (chance(l, 40))
        return;
    const pwj_dtype dtype = o->view.dtype;
    o->view.flags = PWJ_VIEW_WEAK;
    if (test_is_complex(dtype))
        o->view.dtype = PWJ_COMPLEX128;
    else if (dtype != PWJ_BOOL)
        o->view.dtype = test_is_float(dtype) ? PWJ_FLOAT64 : PWJ_INT64;
}

/* Makes `o` the view that `other` is, `shift` elements further on. */
static void share(layout_operand *o, const layout_operand *other, int64_t shift) {
    *o = *other;
    o->view.shape = o->shape;
    o->view.strides = o->strides;
    o->view.flags = 0;
    o->offset += shift * element_size(o);
}

/* Whether an output could be laid out like this. */
static bool covers_the_shape(const call_layout *l, const layout_operand *o) {
    for (int32_t d = 0; d < o->view.rank; d++)
        if (o->shape[d] != l->shape[d] || o->strides[d] == 0)
            return false;
    return o->view.rank == l->rank && l->rank > 0;
}

static void choose_flags(call_layout *l, layout_operand *o, unsigned percent) {
    const bool conjugate = chance(l, 3 * percent);
    const bool negate = chance(l, percent);
    if (conjugate && test_is_complex(o->view.dtype))
        o->view.flags |= PWJ_VIEW_CONJUGATE;
    if (negate && o->view.dtype != PWJ_BOOL)
        o->view.flags |= PWJ_VIEW_NEGATE;
}

void layout_add_input(call_layout *l, pwj_dtype suggested) {
    layout_operand *o = add_operand(l, suggested);
    const bool is_first = l->input_count++ == 0;
    const bool odd = chance(l, l->oddness);
    const bool may_shrink = !is_first || !l->reduces;
    if (may_shrink && chance(l, is_first ? 2 : 15))
        make_scalar(l, o);
    else if (odd && !is_first && chance(l, 20) && o[-1].view.rank > 0)
        share(o, o - 1, between(l, 0, 2));
    else if (may_shrink && odd && chance(l, 40))
        broadcast(l, o);
    else
        choose_strides(l, o, odd);
    if (!(o->view.flags & PWJ_VIEW_WEAK))
        choose_flags(l, o, 8);
}

static bool holds_an_output(const call_layout *l, size_t buffer_index) {
    for (size_t i = l->input_count; i + 1 < l->operand_count; i++)
        if (l->operands[i].buffer == buffer_index)
            return true;
    return false;
}

/* Whether the element after each of `o`'s is free, as the odd columns are beside the even ones. */
static bool has_room_beside(const call_layout *l, const layout_operand *o) {
    if (l->reduces && !covers_the_shape(l, o))
        return false;
    for (int32_t d = 0; d < l->rank; d++)
        if (o->strides[d] % (2 * element_size(o)) != 0)
            return false;
    return o->buffer == (size_t)(o - l->operands);
}

void layout_add_output(call_layout *l, pwj_dtype suggested) {
    layout_operand *o = add_operand(l, suggested);
    const layout_operand *input = &l->operands[between(l, 0, (int64_t)l->input_count - 1)];
    const bool follows_an_output = l->operand_count > l->input_count + 1;
    const bool odd = chance(l, l->oddness);
    const int64_t shift = odd && chance(l, 30) ? between(l, -2, 2) : 0;
    if (chance(l, 15) && covers_the_shape(l, input) && !holds_an_output(l, input->buffer))
        share(o, input, shift);
    else if (chance(l, 70) && follows_an_output && has_room_beside(l, o - 1))
        share(o, o - 1, 1);
    else
        choose_strides(l, o, odd && chance(l, 70));
    choose_flags(l, o, 2);
}

void layout_add_reduced_output(call_layout *l, pwj_dtype suggested, int32_t rank,
                               const int64_t *shape) {
    const size_t shape_size = (size_t)rank * sizeof *shape;
    if (rank == l->rank && memcmp(shape, l->shape, shape_size) == 0) {
        layout_add_output(l, suggested);
        return;
    }
    layout_operand *o = add_operand(l, suggested);
    o->view.rank = rank;
    memcpy(o->shape, shape, shape_size);
    choose_strides(l, o, chance(l, l->oddness));
    choose_flags(l, o, 2);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static test_span span_of_buffer(const call_layout *l, size_t owner) {
    test_span whole = {INT64_MAX, INT64_MIN};
    for (const layout_operand *o = l->operands; o < l->operands + l->operand_count; o++) {
        if (o->buffer != owner)
            continue;
        const test_span span = test_span_of(&o->view);
        whole.begin = o->offset + span.begin < whole.begin ? o->offset + span.begin : whole.begin;
        whole.end = o->offset + span.end > whole.end ? o->offset + span.end : whole.end;
    }
    return whole;
}

/* The owner's offset is what keeps its operands from touching the guard, and misaligns them. */
static void map_buffer(call_layout *l, size_t owner) {
    const test_span span = span_of_buffer(l, owner);
    const int64_t slack = l->operands[owner].offset;
    const size_t page = page_size();
    layout_buffer *b = &l->buffers[owner];
    b->size = ((size_t)(span.end - span.begin + slack) / page + 1) * page;
    b->bytes = map_guarded(b->size);
    for (size_t i = 0; i < b->size; i += sizeof(uint64_t))
        test_store_bits(PWJ_UINT64, b->bytes + i, test_random_bits(&l->sizes));

    char *origin =
        l->against_the_end ? b->bytes + b->size - slack - span.end : b->bytes + slack - span.begin;
    for (size_t i = owner; i < l->operand_count; i++) {
        if (l->operands[i].buffer == owner) {
            l->operands[i].view.data = origin + l->operands[i].offset;
            b->has_output |= i >= l->input_count;
        }
    }
}

/* Chance alone seldom brings an infinity and a NaN together in one element's operands. */
static void store_special(call_layout *l, pwj_dtype dtype, char *element) {
    static const double magnitudes[] = {0, 1, INFINITY, NAN, 0x1p-140, 0x1p127};
    const pwj_dtype part = test_part_dtype(dtype);
    const size_t size = test_dtype_size(part);
    for (char *at = element; at < element + test_dtype_size(dtype); at += size) {
        test_store(part, at, TEST_PICK(&l->sizes, magnitudes));
        test_store_bits(
            part, at, test_load_bits(part, at) ^ test_random_below(&l->sizes, 2) << (8 * size - 1));
    }
}

/* A large integer would mostly be refused under NumPy's rules. */
static void fill_input(call_layout *l, const pwj_view *view) {
    const int64_t count = test_element_count(view);
    const bool is_float = test_is_float(test_part_dtype(view->dtype));
    const bool is_mild = l->reduces && is_float;
    if (is_mild)
        test_fill_uniform(view, &l->sizes, -2, 2);
    for (int64_t i = 0; i < count; i++)
        if (!is_mild || test_random_below(&l->sizes, 4 * (uint64_t)count) == 0)
            test_random_element(&l->sizes, view->dtype, test_element(view, i));
    const bool has_specials = l->is_plain && is_float;
    for (int64_t i = 0; has_specials && i < count / 2; i++)
        store_special(l, view->dtype, test_element(view, i));
    if (view->flags == PWJ_VIEW_WEAK && view->dtype == PWJ_INT64 &&
        test_random_chance(&l->sizes, 80))
        test_set(view, 0, (double)test_random_below(&l->sizes, 100));
}

void layout_fill(call_layout *l) {
    for (size_t i = 0; i < l->operand_count; i++)
        if (l->operands[i].buffer == i)
            map_buffer(l, i);
    for (size_t i = 0; i < l->input_count; i++)
        fill_input(l, &l->operands[i].view);
    for (const layout_buffer *b = l->buffers; b < l->buffers + l->operand_count; b++)
        if (b->bytes && !b->has_output)
            cr_assert_eq(mprotect(b->bytes, b->size, PROT_READ), 0);
}

void layout_release(call_layout *l) {
    for (const layout_buffer *b = l->buffers; b < l->buffers + l->operand_count; b++)
        if (b->bytes)
            unmap_guarded(b->bytes, b->size);
}

/* ---- Printing -------------------------------------------------------------------------------- */

static void print_numbers(FILE *out, const char *label, const int64_t *numbers, int32_t count) {
    fprintf(out, " %s (", label);
    for (int32_t d = 0; d < count; d++)
        fprintf(out, "%s%" PRId64, d ? ", " : "", numbers[d]);
    fputc(')', out);
}

void layout_print(FILE *out, const call_layout *l) {
    for (size_t i = 0; i < l->operand_count; i++) {
        const layout_operand *o = &l->operands[i];
        if (i < l->input_count)
            fprintf(out, "%c: %s", (char)('a' + i), pwj_dtype_name(o->view.dtype));
        else
            fprintf(out, "output %zu: %s", i - l->input_count, pwj_dtype_name(o->view.dtype));
        print_numbers(out, "shape", o->shape, o->view.rank);
        print_numbers(out, "strides", o->strides, o->view.rank);
        fprintf(out, " at byte %td of buffer %zu%s%s%s\n",
                (char *)o->view.data - l->buffers[o->buffer].bytes, o->buffer,
                o->view.flags & PWJ_VIEW_WEAK ? ", weak" : "",
                o->view.flags & PWJ_VIEW_CONJUGATE ? ", conjugated" : "",
                o->view.flags & PWJ_VIEW_NEGATE ? ", negated" : "");
    }
}
