/* Chooses a GPU's loops. Take `x + bias` in float32, with x dense and the bias along its rows:
 *
 *     x of (512, 256)   Every row divides into aligned chunks of 4, so the kind is *rows*. The
 *                       output and x are linear, and only the bias needs coordinates.
 *     x of (512, 257)   Only chunks of 1 fit a row. The kind is still *rows*, with chunks of 4, and
 *                       those that cross rows are seams, which are done one element at a time.
 *     x of (512, 31)    There would be too many seams. The kind is *strided*, whose chunks cross
 *                       rows: the output and x keep their wide accesses, and the bias is gathered.
 *
 * The planner sees how each operand moves along the inner dimension, and takes the widest chunk
 * that the outputs' alignment and the rows' length allow. If that is narrow or an operand must be
 * gathered, it tries the interleaved, tiled and strided kinds in turn. An input or two never narrow
 * the chunk: the cache serves a thread's narrow loads well, whereas narrow stores that are not
 * neighbours reach memory as partial sectors. */
#include "lowering/plan/simt/loops.h"

#include <stdlib.h>

enum {
    NO_DIMENSION = -1,
    LEAST_TILE_ELEMENTS = 1024,
    LEAST_TILE_COLUMNS = 8,
    THIN_TILE_COLUMNS = 33,
    CHUNKS_FOR_A_SEAM = 64,  /* with under 32, a block would lack threads for its seams */
    MOST_STAGED_IF_FLAT = 4, /* so that a tile has room for 32 rows of that many columns */
};

/* The layout key stores an access in a byte: a pattern and two flags, or else a group's member. */
enum { PATTERN_BITS = 0x07, LINEAR = 0x08, UNALIGNED = 0x10, GROUPED = 0x80 };

static uint8_t group_code(unsigned group, unsigned step, unsigned member) {
    return (uint8_t)(GROUPED | group << 4 | (step - 1) << 2 | member);
}

static pwj_simt_access decode(uint8_t code, uint8_t planes) {
    if (code & GROUPED)
        return (pwj_simt_access){.pattern = PWJ_SIMT_GROUPED,
                                 .group = code >> 4 & 7,
                                 .step = (code >> 2 & 3) + 1,
                                 .member = code & 3};
    const pwj_simt_pattern pattern = code & PATTERN_BITS;
    return (pwj_simt_access){.pattern = pattern,
                             .is_linear = code & LINEAR,
                             .is_unaligned = code & UNALIGNED,
                             .step = pattern == PWJ_SIMT_PACKED ? planes : 1};
}

pwj_simt_access pwj_simt_access_of(const pwj_layout_key *layout, uint32_t operand) {
    return decode(layout->accesses[operand], layout->simt.planes);
}

typedef struct planner {
    const pwj_space *space;
    const uint64_t *bases;
    pwj_layout_key *layout;
    uint32_t memory_count; /* the operands before the positions */
    int32_t inner;         /* the dimension that chunks run along */
    int32_t interleaved;   /* NO_DIMENSION unless the kind is interleaved */
} planner;

static int64_t stride_of(const planner *d, int32_t dimension, uint32_t operand) {
    return pwj_space_stride(d->space, dimension, operand);
}

static int64_t size_of(const planner *d, uint32_t operand) {
    return d->space->element_sizes[operand];
}

/* ---- Patterns -------------------------------------------------------------------------------- */

static pwj_simt_pattern pattern_of(const planner *d, uint32_t operand) {
    const int64_t stride = stride_of(d, d->inner, operand);
    const int64_t size = size_of(d, operand);
    if (stride == 0)
        return PWJ_SIMT_BROADCAST;
    if (operand >= d->memory_count)
        return PWJ_SIMT_STRIDED;
    if (stride == size)
        return PWJ_SIMT_UNIT;
    if (d->interleaved != NO_DIMENSION && stride_of(d, d->interleaved, operand) == size &&
        stride == size * d->space->extents[d->interleaved])
        return PWJ_SIMT_PACKED;
    return PWJ_SIMT_STRIDED;
}

/* Whether the operand goes on from row to row just as it does within one. */
static bool is_linear(const planner *d, uint32_t operand) {
    uint64_t expected = (uint64_t)stride_of(d, d->inner, operand);
    for (int32_t dimension = d->inner; dimension >= 0; dimension--) {
        if (dimension == d->interleaved)
            continue;
        if ((uint64_t)stride_of(d, dimension, operand) != expected)
            return false;
        expected *= (uint64_t)d->space->extents[dimension];
    }
    return true;
}

static void classify(const planner *d) {
    for (uint32_t i = 0; i < d->space->operand_count; i++) {
        const pwj_simt_pattern pattern = pattern_of(d, i);
        const bool linear = pattern != PWJ_SIMT_STRIDED && is_linear(d, i);
        d->layout->accesses[i] = (uint8_t)(pattern | (linear ? LINEAR : 0));
    }
}

static pwj_simt_access access_of(const planner *d, uint32_t operand) {
    return pwj_simt_access_of(d->layout, operand);
}

static bool is_run(pwj_simt_access access) {
    return access.pattern == PWJ_SIMT_UNIT || access.pattern == PWJ_SIMT_PACKED ||
           access.pattern == PWJ_SIMT_GROUPED;
}

/* ---- Interleave groups ----------------------------------------------------------------------- */

static bool move_together(const planner *d, uint32_t a, uint32_t b) {
    for (int32_t dimension = 0; dimension < d->space->rank; dimension++)
        if (stride_of(d, dimension, a) != stride_of(d, dimension, b))
            return false;
    return size_of(d, a) == size_of(d, b);
}

/* The operand that lies `member` elements after `first`; `end` if there is none. */
static uint32_t find_member(const planner *d, uint32_t first, unsigned member, uint32_t begin,
                            uint32_t end) {
    const uint64_t base = d->bases[first] + member * (uint64_t)size_of(d, first);
    while (begin < end && !(d->bases[begin] == base && move_together(d, first, begin) &&
                            d->layout->accesses[begin] == PWJ_SIMT_STRIDED))
        begin++;
    return begin;
}

/* Only a group with no member missing counts, so that no access strays outside the operands. */
static bool try_group(const planner *d, uint32_t first, unsigned group) {
    const int64_t stride = stride_of(d, d->inner, first);
    if (stride <= 0 || stride > PWJ_SIMT_MAX_STEP * size_of(d, first))
        return false;
    const unsigned step = (unsigned)stride / (unsigned)size_of(d, first);
    const bool is_output = first < d->space->output_count;
    const uint32_t begin = is_output ? 0 : d->space->output_count;
    const uint32_t end = is_output ? d->space->output_count : d->memory_count;
    uint32_t members[PWJ_SIMT_MAX_STEP] = {first};
    for (unsigned member = 1; member < step; member++) {
        members[member] = find_member(d, first, member, begin, end);
        if (members[member] == end)
            return false;
    }
    for (unsigned member = 0; member < step; member++)
        d->layout->accesses[members[member]] = group_code(group, step, member);
    return true;
}

static void find_groups(const planner *d) {
    unsigned count = 0;
    for (uint32_t i = 0; i < d->memory_count && count < PWJ_SIMT_MAX_GROUPS; i++)
        if (d->layout->accesses[i] == PWJ_SIMT_STRIDED)
            count += try_group(d, i, count);
}

/* ---- Width ----------------------------------------------------------------------------------- */

uint32_t pwj_simt_head(const pwj_space *space, const uint64_t *bases, uint32_t width) {
    const uint32_t size = space->element_sizes[0];
    if (pwj_space_stride(space, 0, 0) != size)
        return 0;
    return (uint32_t)((0 - bases[0]) >> __builtin_ctz(size)) & (width - 1);
}

/* Ors the base with all but two of the strides. A low bit is clear only if it is in all of them. */
static uint64_t offset_bits(const planner *d, uint32_t operand, uint64_t base, int32_t skipped,
                            int32_t also_skipped) {
    for (int32_t dimension = 0; dimension < d->space->rank; dimension++)
        if (dimension != skipped && dimension != also_skipped)
            base |= (uint64_t)stride_of(d, dimension, operand);
    return base;
}

static bool is_aligned(const planner *d, uint32_t operand, uint32_t width) {
    const pwj_simt_access access = access_of(d, operand);
    const uint32_t size = (uint32_t)size_of(d, operand);
    const bool is_packed = access.pattern == PWJ_SIMT_PACKED;
    uint64_t bits = d->bases[operand] - (uint64_t)access.member * size;
    if (d->layout->kind == PWJ_LOOP_DENSE)
        bits += (uint64_t)pwj_simt_head(d->space, d->bases, width) * access.step * size;
    else if (!access.is_linear && d->layout->simt.has_seams)
        bits = size;
    else if (!access.is_linear)
        bits = offset_bits(d, operand, bits, d->inner, is_packed ? d->interleaved : NO_DIMENSION);
    else if (d->interleaved != NO_DIMENSION && !is_packed)
        bits |= (uint64_t)stride_of(d, d->interleaved, operand);
    return (bits & (pwj_simt_run_alignment(width * access.step * size) - 1)) == 0;
}

/* The width at which the operand with the most bytes to a lane makes the widest access. */
static uint32_t natural_width(const planner *d) {
    uint32_t widest = 1;
    for (uint32_t i = 0; i < d->memory_count; i++) {
        const pwj_simt_access access = access_of(d, i);
        const uint32_t bytes = pwj_simt_run_alignment(access.step * (uint32_t)size_of(d, i));
        if (access.pattern != PWJ_SIMT_BROADCAST && bytes > widest)
            widest = bytes;
    }
    return PWJ_SIMT_ACCESS_BYTES >> __builtin_ctz(widest);
}

static bool outputs_allow(const planner *d, uint32_t width) {
    for (uint32_t i = 0; i < d->space->output_count; i++)
        if (!is_run(access_of(d, i)) || !is_aligned(d, i, width))
            return false;
    return true;
}

static uint32_t width_within_rows(const planner *d, uint32_t width) {
    const bool has_one_row = d->space->rank - (d->interleaved != NO_DIMENSION) == 1;
    const int64_t extent = has_one_row ? 0 : d->space->extents[d->inner];
    while (width > 1 && ((extent & (width - 1)) != 0 || !outputs_allow(d, width)))
        width /= 2;
    return width;
}

static void set_width(const planner *d, uint32_t width) {
    d->layout->simt.width = (uint8_t)width;
    for (uint32_t i = 0; i < d->memory_count; i++) {
        const pwj_simt_access access = access_of(d, i);
        if (!is_run(access) || is_aligned(d, i, width))
            continue;
        if (access.pattern == PWJ_SIMT_GROUPED)
            d->layout->accesses[i] = PWJ_SIMT_STRIDED;
        else
            d->layout->accesses[i] |= UNALIGNED;
    }
}

/* ---- Interleaved ----------------------------------------------------------------------------- */

/* Interleaving pays when some operand is packed and none is left to be gathered. A packed output of
 * three planes takes three stores a chunk, each of partial sectors. That beats gathering only if
 * its elements are narrow, and its rows whole chunks. */
static bool suits_interleaving(const planner *d) {
    bool has_packed = false;
    for (uint32_t i = 0; i < d->memory_count; i++) {
        const pwj_simt_pattern pattern = pattern_of(d, i);
        if (pattern == PWJ_SIMT_STRIDED)
            return false;
        if (pattern != PWJ_SIMT_PACKED)
            continue;
        const uint32_t lane_bytes = (uint32_t)stride_of(d, d->inner, i);
        const bool is_whole = d->space->rank == 2 || d->space->extents[d->inner] % 4 == 0;
        if (i < d->space->output_count && pwj_simt_run_alignment(lane_bytes) != lane_bytes &&
            (size_of(d, i) > 2 || !is_whole))
            return false;
        has_packed = true;
    }
    return has_packed;
}

static bool try_interleaved(planner d) {
    const int32_t last = d.space->rank - 1;
    for (d.interleaved = last; d.interleaved >= 0; d.interleaved--) {
        d.inner = d.interleaved == last ? last - 1 : last;
        if (d.space->extents[d.interleaved] > PWJ_SIMT_MAX_STEP || !suits_interleaving(&d))
            continue;
        d.layout->kind = PWJ_LOOP_INTERLEAVED;
        d.layout->simt.second = (uint8_t)d.interleaved;
        d.layout->simt.planes = (uint8_t)d.space->extents[d.interleaved];
        classify(&d);
        set_width(&d, width_within_rows(&d, natural_width(&d)));
        return true;
    }
    return false;
}

/* ---- Tiled ----------------------------------------------------------------------------------- */

/* Whether the input's elements are near each other across the rows, and far apart along them. */
static bool runs_along(const planner *d, uint32_t input, int32_t second) {
    const int64_t near = PWJ_SIMT_MAX_STEP * size_of(d, input);
    const int64_t stride = stride_of(d, second, input);
    return stride != 0 && llabs(stride) <= near && llabs(stride_of(d, d->inner, input)) > near;
}

static int32_t find_second_dimension(const planner *d) {
    const int64_t *extents = d->space->extents;
    for (uint32_t i = d->space->output_count; i < d->memory_count; i++)
        for (int32_t second = d->inner - 1; second >= 0; second--)
            if (runs_along(d, i, second) && extents[second] > PWJ_SIMT_MAX_STEP &&
                extents[second] * extents[d->inner] >= LEAST_TILE_ELEMENTS)
                return second;
    return NO_DIMENSION;
}

static uint32_t width_along(const planner *d, uint32_t input, int32_t second, uint32_t width) {
    const uint64_t size = (uint64_t)size_of(d, input);
    if ((uint64_t)stride_of(d, second, input) != size)
        return 1;
    const uint64_t bits = offset_bits(d, input, d->bases[input], second, NO_DIMENSION) |
                          (uint64_t)d->space->extents[second] * size | PWJ_SIMT_ACCESS_BYTES;
    while (width > 1 && (bits & (width * size - 1)) != 0)
        width /= 2;
    return width;
}

/* Short rows of narrow elements that do not divide into chunks can be taken end to end, if they lie
 * so in every operand that is not staged. Returns the width of the chunks, or 0. */
static uint32_t flat_width(const planner *d, int32_t second) {
    const int64_t columns = d->space->extents[d->inner];
    const uint32_t width = natural_width(d);
    if (columns >= THIN_TILE_COLUMNS || columns % 4 == 0 || width < 8 ||
        columns * d->space->extents[second] % width != 0)
        return 0;
    uint32_t staged = 0;
    for (uint32_t i = 0; i < d->space->operand_count; i++) {
        const pwj_simt_pattern pattern = access_of(d, i).pattern;
        const uint64_t bits = offset_bits(d, i, d->bases[i], d->inner, second);
        const bool is_aligned =
            pattern == PWJ_SIMT_UNIT && bits % (width * (uint64_t)size_of(d, i)) == 0;
        staged += pattern == PWJ_SIMT_STAGED;
        if (pattern != PWJ_SIMT_STAGED &&
            (stride_of(d, second, i) != columns * stride_of(d, d->inner, i) ||
             (pattern != PWJ_SIMT_BROADCAST && !is_aligned)))
            return 0;
    }
    return staged <= MOST_STAGED_IF_FLAT ? width : 0;
}

static bool try_tiled(planner d) {
    const int64_t columns = d.space->extents[d.inner];
    const int32_t second = columns > PWJ_SIMT_MAX_STEP ? find_second_dimension(&d) : NO_DIMENSION;
    if (second == NO_DIMENSION)
        return false;
    pwj_layout_key *chosen = d.layout, trial = *chosen;
    d.layout = &trial;
    /* In a thin tile a warp goes down one column, and long chunks would all meet in a few banks. */
    uint32_t staged_width = columns < THIN_TILE_COLUMNS ? 4 : PWJ_SIMT_ACCESS_BYTES;
    int64_t room = PWJ_SIMT_MAX_STAGED_BYTES;
    for (uint32_t i = 0; i < d.space->operand_count; i++) {
        const bool is_input = i >= d.space->output_count && i < d.memory_count;
        trial.accesses[i] = (uint8_t)pattern_of(&d, i);
        if (is_input && runs_along(&d, i, second) && size_of(&d, i) <= room) {
            trial.accesses[i] = PWJ_SIMT_STAGED;
            room -= size_of(&d, i);
            staged_width = width_along(&d, i, second, staged_width);
        }
    }
    trial.kind = PWJ_LOOP_TILED;
    trial.simt.second = (uint8_t)second;
    trial.simt.staged_width = (uint8_t)staged_width;
    trial.simt.width = (uint8_t)flat_width(&d, second);
    trial.simt.is_flat = trial.simt.width != 0;
    if (!trial.simt.is_flat && columns < LEAST_TILE_COLUMNS)
        return false;
    if (!trial.simt.is_flat)
        set_width(&d, width_within_rows(&d, natural_width(&d)));
    *chosen = trial;
    return true;
}

/* ---- Strided --------------------------------------------------------------------------------- */

/* Seams keep a block waiting on memory a second time. That pays if they are few, and if it saves
 * working out an address for each element of every input. */
static bool suits_seams(const planner *d, uint32_t width) {
    for (uint32_t i = 0; i < d->memory_count; i++)
        if (access_of(d, i).pattern != PWJ_SIMT_UNIT &&
            access_of(d, i).pattern != PWJ_SIMT_BROADCAST)
            return false;
    return d->space->extents[d->inner] >= (int64_t)CHUNKS_FOR_A_SEAM * width;
}

/* For rows that are short or of odd length: dense outputs keep their wide stores if chunks take no
 * notice of the rows. Then either the chunks that cross rows become seams, or
 * every operand that is not linear is gathered. */
static bool try_crossing_rows(const planner *d, uint32_t width) {
    for (uint32_t i = 0; i < d->space->output_count; i++)
        if (!access_of(d, i).is_linear || !is_aligned(d, i, width))
            return false;
    if (suits_seams(d, width)) {
        d->layout->simt.has_seams = true;
        set_width(d, width);
        return true;
    }
    const bool has_long_rows = d->space->extents[d->inner] >= width;
    for (uint32_t i = 0; i < d->space->operand_count; i++) {
        const pwj_simt_access access = access_of(d, i);
        if (!access.is_linear && !(has_long_rows && access.pattern == PWJ_SIMT_BROADCAST))
            d->layout->accesses[i] = PWJ_SIMT_STRIDED;
    }
    d->layout->simt.has_long_rows = has_long_rows;
    d->layout->kind = PWJ_LOOP_STRIDED;
    set_width(d, width);
    return true;
}

/* ---- The choice ------------------------------------------------------------------------------ */

static bool needs_64_bits(const pwj_space *space) {
    const size_t count = (size_t)space->rank * space->operand_count;
    for (size_t i = 0; i < count; i++)
        if (space->strides[i] != (int32_t)space->strides[i])
            return true;
    return space->element_count > INT32_MAX;
}

static bool gathers(const planner *d) {
    for (uint32_t i = 0; i < d->memory_count; i++)
        if (d->layout->accesses[i] == PWJ_SIMT_STRIDED)
            return true;
    return false;
}

/* A fast path for the commonest call. The full planner gives the same key in ten times as long. */
static bool try_aligned_and_dense(const planner *d) {
    if (d->space->rank != 1 || d->space->position_count != 0)
        return false;
    uint32_t widest = 1;
    for (uint32_t i = 0; i < d->memory_count; i++) {
        if (stride_of(d, 0, i) != size_of(d, i) || d->bases[i] % PWJ_SIMT_ACCESS_BYTES != 0)
            return false;
        if (size_of(d, i) > widest)
            widest = (uint32_t)size_of(d, i);
        d->layout->accesses[i] = PWJ_SIMT_UNIT | LINEAR;
    }
    d->layout->simt.width = (uint8_t)(PWJ_SIMT_ACCESS_BYTES >> __builtin_ctz(widest));
    return true;
}

static uint32_t count_unaligned(const planner *d) {
    uint32_t count = 0;
    for (uint32_t i = d->space->output_count; i < d->memory_count; i++)
        count += access_of(d, i).is_unaligned;
    return count;
}

/* Chooses among the kinds, for chunks that are narrower than natural by a power of two. */
static void choose_kind(const planner *d, bool may_tile, unsigned halvings) {
    d->layout->kind = d->space->rank == 1 ? PWJ_LOOP_DENSE : PWJ_LOOP_ROWS;
    d->layout->simt.has_seams = false;
    classify(d);
    find_groups(d);
    const uint32_t natural = natural_width(d) >> halvings;
    const uint32_t width = width_within_rows(d, natural);
    if (d->space->rank > 1 && (width < natural || gathers(d))) {
        if (try_interleaved(*d) || (may_tile && try_tiled(*d)))
            return;
        const bool is_wide_enough = width == natural || (width >= 4 && 2 * width == natural);
        if (!is_wide_enough && try_crossing_rows(d, natural))
            return;
    }
    set_width(d, width);
}

void pwj_simt_plan_choose(const pwj_space *space, const uint64_t *bases, bool may_tile,
                          pwj_layout_key *layout) {
    const planner d = {.space = space,
                       .bases = bases,
                       .layout = layout,
                       .memory_count = space->operand_count - space->position_count,
                       .inner = space->rank - 1,
                       .interleaved = NO_DIMENSION};
    layout->execution = PWJ_EXECUTION_SIMT;
    layout->kind = PWJ_LOOP_DENSE;
    layout->operand_count = (uint8_t)space->operand_count;
    layout->simt = (pwj_simt_layout){
        .rank = (uint8_t)space->rank, .index_bytes = needs_64_bits(space) ? 8 : 4, .planes = 1};
    if (try_aligned_and_dense(&d))
        return;
    choose_kind(&d, may_tile, 0);
    const bool is_plain = layout->kind == PWJ_LOOP_DENSE || layout->kind == PWJ_LOOP_ROWS;
    if (is_plain && layout->simt.width > 1 && count_unaligned(&d) >= PWJ_SIMT_MANY_UNALIGNED)
        choose_kind(&d, may_tile, 1);
}

void pwj_simt_widen_table(const pwj_space *space, const uint64_t *bases, int32_t inner,
                          uint32_t operand, uint32_t size, uint64_t stride_bits,
                          pwj_layout_key *layout) {
    const uint32_t width = layout->simt.width;
    if (layout->kind == PWJ_LOOP_STRIDED || layout->kind == PWJ_LOOP_INTERLEAVED ||
        layout->simt.has_seams || pwj_space_stride(space, inner, operand) != size ||
        width * size > 2 * PWJ_SIMT_ACCESS_BYTES)
        return;
    uint64_t start = bases[operand];
    if (layout->kind == PWJ_LOOP_DENSE)
        start += (uint64_t)pwj_simt_head(space, bases, width) * size;
    const uint64_t bits =
        offset_bits(&(planner){.space = space}, operand, start | stride_bits, inner, NO_DIMENSION);
    if (bits % pwj_simt_run_alignment(width * size) == 0)
        layout->accesses[operand] = PWJ_SIMT_UNIT;
}

void pwj_simt_plan_print(pwj_buffer *text, const pwj_layout_key *layout) {
    static const char *const patterns[] = {
        [PWJ_SIMT_UNIT] = "unit",       [PWJ_SIMT_BROADCAST] = "broadcast",
        [PWJ_SIMT_STRIDED] = "strided", [PWJ_SIMT_PACKED] = "packed",
        [PWJ_SIMT_STAGED] = "staged",   [PWJ_SIMT_GROUPED] = "grouped"};
    pwj_buffer_print(text, "rank %u, chunks of %u, %u-bit indices\n", layout->simt.rank,
                     layout->simt.width, 8U * layout->simt.index_bytes);
    if (layout->simt.has_seams)
        pwj_buffer_print(text, "the chunks that cross rows are done one element at a time\n");
    if (layout->simt.is_flat)
        pwj_buffer_print(text, "the tiles are flat\n");
    for (uint32_t i = 0; i < layout->operand_count; i++) {
        const pwj_simt_access access = pwj_simt_access_of(layout, i);
        pwj_buffer_print(text, "operand %u: %s%s%s\n", (unsigned)i, patterns[access.pattern],
                         access.is_linear ? ", linear" : "",
                         access.is_unaligned ? ", unaligned" : "");
    }
}
