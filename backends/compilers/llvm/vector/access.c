/* A CPU's loads and stores. Memory is moved as it lies, in wide pieces wherever the access allows,
 * and shuffles then put one part of each element in each lane. */
#include "backends/compilers/llvm/vector/frame.h"

#include "backends/targets/block.h"

#include <stdlib.h>

static LLVMTypeRef span_type(const pwj_emitter *emitter, const pwj_row *row, unsigned elements) {
    return LLVMVectorType(pwj_scalar_type(emitter, row->dtype), elements * row->parts);
}

static unsigned element_bytes(const pwj_row *row) {
    return row->parts * pwj_dtypes[row->dtype].size;
}

static LLVMValueRef advance(const pwj_emitter *emitter, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMBuildGEP2(emitter->builder, pwj_scalar_type(emitter, PWJ_UINT8), pointer, &bytes, 1,
                         "");
}

/* The address so many elements from the row's start. */
static LLVMValueRef address(const pwj_emitter *emitter, const pwj_row *row, int64_t elements) {
    return advance(
        emitter, row->start,
        pwj_scalar_constant(emitter, PWJ_INT64, (uint64_t)(elements * element_bytes(row))));
}

/* In elements, of any access but the strided one. */
static int64_t signed_step(const pwj_row *row) {
    if (row->access >= PWJ_ACCESS_STEP_2)
        return pwj_access_step(row->access);
    return row->access == PWJ_ACCESS_REVERSED ? -1 : row->access == PWJ_ACCESS_UNIT;
}

pwj_row pwj_row_from(const pwj_emitter *emitter, pwj_row row, LLVMValueRef column) {
    LLVMValueRef stride =
        row.access == PWJ_ACCESS_STRIDED
            ? row.column_stride
            : pwj_scalar_constant(emitter, PWJ_INT64,
                                  (uint64_t)(signed_step(&row) * element_bytes(&row)));
    row.start = advance(emitter, row.start, LLVMBuildMul(emitter->builder, column, stride, ""));
    return row;
}

/* Returns the element that a lane holds. Shuffles are cheap only within 16 bytes, and separating
 * two registers' parts in that way leaves 8 bytes from one, then 8 from the other, and so on. */
static unsigned element_of_lane(const pwj_emitter *emitter, const pwj_row *row, unsigned lane) {
    if (row->access == PWJ_ACCESS_REVERSED)
        return emitter->lanes - 1 - lane;
    if (!row->is_scrambled)
        return lane;
    const unsigned size = pwj_dtypes[row->dtype].size;
    const unsigned in_register = emitter->register_bytes / size;
    const unsigned in_run = 8 / size;
    const unsigned run = lane % in_register / in_run;
    return lane - lane % in_register + run % 2 * (in_register / 2) + run / 2 * in_run +
           lane % in_run;
}

/* Where each part of each lane lies in a span of memory. */
static void find_places(const pwj_emitter *emitter, const pwj_row *row, unsigned *places) {
    for (unsigned p = 0; p < row->parts; p++)
        for (unsigned lane = 0; lane < emitter->lanes; lane++)
            places[p * emitter->lanes + lane] =
                element_of_lane(emitter, row, lane) * row->parts + p;
}

static bool is_in_lane_order(const pwj_row *row) {
    return row->parts == 1 && row->access != PWJ_ACCESS_REVERSED && !row->is_scrambled;
}

/* ---- Loads ----------------------------------------------------------------------------------- */

static LLVMValueRef load(const pwj_emitter *emitter, LLVMTypeRef type, LLVMValueRef pointer) {
    LLVMValueRef value = LLVMBuildLoad2(emitter->builder, type, pointer, "");
    LLVMSetAlignment(value, 1);
    return value;
}

/* Elements first, first + step, ... of a span, part by part. */
static void separate(const pwj_emitter *emitter, const pwj_row *row, LLVMValueRef span,
                     unsigned first, int step, unsigned count, LLVMValueRef *parts) {
    for (unsigned p = 0; p < row->parts; p++)
        parts[p] =
            pwj_emit_slice(emitter, span, first * row->parts + p, step * (int)row->parts, count);
}

/* The same for a span that has just one element for each lane. */
static void distribute(const pwj_emitter *emitter, const pwj_row *row, LLVMValueRef span,
                       LLVMValueRef *parts) {
    unsigned places[2 * PWJ_MAX_LANES];
    find_places(emitter, row, places);
    for (size_t p = 0; p < row->parts; p++)
        parts[p] = is_in_lane_order(row)
                       ? span
                       : pwj_emit_shuffle(emitter, span, NULL, &places[p * emitter->lanes],
                                          emitter->lanes);
}

/* Loads pieces of `step` times the elements wanted. The last piece starts early, so as to end with
 * the last element and not with the gap after it. */
static void load_stepped(const pwj_emitter *emitter, const pwj_row *row, LLVMValueRef *parts) {
    const unsigned step = pwj_access_step(row->access);
    /* A piece gives a register of 32-bit lanes, which is what narrower elements tend to become. */
    unsigned piece_lanes =
        emitter->register_bytes / (element_bytes(row) > 4 ? element_bytes(row) : 4);
    if (piece_lanes > emitter->lanes / 2)
        piece_lanes = emitter->lanes / 2;
    const unsigned count = emitter->lanes / piece_lanes;
    LLVMValueRef pieces[2][PWJ_MAX_LANES];
    for (unsigned i = 0; i < count; i++) {
        const unsigned early = i == count - 1 ? step - 1 : 0;
        LLVMValueRef span = load(emitter, span_type(emitter, row, piece_lanes * step),
                                 address(emitter, row, i * piece_lanes * step - early));
        LLVMValueRef piece[2];
        separate(emitter, row, span, early, (int)step, piece_lanes, piece);
        for (unsigned p = 0; p < row->parts; p++)
            pieces[p][i] = piece[p];
    }
    for (unsigned p = 0; p < row->parts; p++)
        parts[p] = pwj_emit_join(emitter, pieces[p], count);
}

enum { SHUFFLE_BYTES = 16, WORD_BYTES = 4 };

/* Stepped bytes that are to become words, such as the channels of a pixel, can be put in their
 * words by one shuffle. LLVM then cancels the narrowing here against the program's widening. */
static bool spreads_to_words(const pwj_emitter *emitter, const pwj_row *row) {
    return element_bytes(row) == 1 && emitter->lanes >= SHUFFLE_BYTES &&
           pwj_block_working_dtype(emitter->program) == PWJ_INT32;
}

static LLVMValueRef load_spread(const pwj_emitter *emitter, const pwj_row *row) {
    enum { WORDS = SHUFFLE_BYTES / WORD_BYTES };
    const unsigned step = pwj_access_step(row->access);
    const unsigned bytes = emitter->lanes * WORD_BYTES;
    const unsigned last_start = (emitter->lanes - 1) * step + 1 - SHUFFLE_BYTES;
    LLVMValueRef pieces[PWJ_MAX_LANES / WORDS];
    unsigned indices[PWJ_MAX_LANES * WORD_BYTES];
    for (unsigned i = 0; i < emitter->lanes / WORDS; i++) {
        const unsigned first = i * WORDS * step;
        const unsigned start = first < last_start ? first : last_start;
        pieces[i] =
            load(emitter, span_type(emitter, row, SHUFFLE_BYTES), address(emitter, row, start));
        for (unsigned b = 0; b < SHUFFLE_BYTES; b++)
            indices[i * SHUFFLE_BYTES + b] =
                b % WORD_BYTES ? bytes : i * SHUFFLE_BYTES + first - start + b / WORD_BYTES * step;
    }
    LLVMValueRef all = pwj_emit_join(emitter, pieces, emitter->lanes / WORDS);
    LLVMValueRef spread =
        pwj_emit_shuffle(emitter, all, LLVMConstNull(LLVMTypeOf(all)), indices, bytes);
    LLVMValueRef words =
        LLVMBuildBitCast(emitter->builder, spread, pwj_vector_type(emitter, PWJ_UINT32), "");
    return LLVMBuildTrunc(emitter->builder, words, span_type(emitter, row, emitter->lanes), "");
}

/* Scalar loads, which few processors' gather instructions beat. */
static LLVMValueRef gather(const pwj_emitter *emitter, const pwj_row *row) {
    LLVMValueRef pointer = row->start;
    LLVMValueRef elements[PWJ_MAX_LANES];
    for (unsigned lane = 0; lane < emitter->lanes; lane++) {
        elements[lane] = load(emitter, span_type(emitter, row, 1), pointer);
        pointer = advance(emitter, pointer, row->column_stride);
    }
    return pwj_emit_join(emitter, elements, emitter->lanes);
}

void pwj_emit_load(const pwj_emitter *emitter, const pwj_row *row, LLVMValueRef *parts) {
    const unsigned lanes = emitter->lanes;
    LLVMTypeRef whole = span_type(emitter, row, lanes);
    switch (row->access) {
    case PWJ_ACCESS_UNIT:
        distribute(emitter, row, load(emitter, whole, row->start), parts);
        break;
    case PWJ_ACCESS_BROADCAST:
        separate(emitter, row, load(emitter, span_type(emitter, row, 1), row->start), 0, 0, lanes,
                 parts);
        break;
    case PWJ_ACCESS_STRIDED:
        distribute(emitter, row, gather(emitter, row), parts);
        break;
    case PWJ_ACCESS_REVERSED:
        distribute(emitter, row, load(emitter, whole, address(emitter, row, 1 - (int64_t)lanes)),
                   parts);
        break;
    case PWJ_ACCESS_STEP_2:
    case PWJ_ACCESS_STEP_3:
    case PWJ_ACCESS_STEP_4:
        if (spreads_to_words(emitter, row))
            parts[0] = load_spread(emitter, row);
        else
            load_stepped(emitter, row, parts);
        break;
    }
}

/* ---- Prefetches ------------------------------------------------------------------------------ */

enum { INTO_OUTER_LEVELS = 2, INTO_EVERY_LEVEL = 3 };

static void prefetch(const pwj_emitter *emitter, LLVMValueRef pointer, unsigned locality) {
    enum { FOR_READING = 0, AS_DATA = 1 };
    const LLVMValueRef arguments[] = {pointer, pwj_scalar_constant(emitter, PWJ_INT32, FOR_READING),
                                      pwj_scalar_constant(emitter, PWJ_INT32, locality),
                                      pwj_scalar_constant(emitter, PWJ_INT32, AS_DATA)};
    pwj_emit_intrinsic(emitter, "llvm.prefetch", LLVMVoidTypeInContext(emitter->context), arguments,
                       4);
}

void pwj_emit_prefetch(const pwj_emitter *emitter, const pwj_row *row) {
    const int64_t step = signed_step(row);
    for (int64_t at = 0; at < llabs(step) * emitter->lanes;
         at += PWJ_CACHE_LINE / element_bytes(row))
        prefetch(emitter, address(emitter, row, step < 0 ? -at : at), INTO_EVERY_LEVEL);
}

void pwj_emit_distant_prefetch(const pwj_emitter *emitter, LLVMValueRef pointer) {
    prefetch(emitter, pointer, INTO_OUTER_LEVELS);
}

/* ---- Stores ---------------------------------------------------------------------------------- */

static LLVMValueRef store(const pwj_emitter *emitter, LLVMValueRef value, LLVMValueRef pointer) {
    LLVMValueRef instruction = LLVMBuildStore(emitter->builder, value, pointer);
    LLVMSetAlignment(instruction, 1);
    return instruction;
}

/* Alternates the elements of two vectors, and returns the pairs as integers. */
static LLVMValueRef zip(const pwj_emitter *emitter, LLVMValueRef a, LLVMValueRef b, unsigned bits) {
    unsigned indices[2 * PWJ_MAX_LANES];
    for (unsigned i = 0; i < 2 * emitter->lanes; i++)
        indices[i] = i / 2 + i % 2 * emitter->lanes;
    LLVMTypeRef pairs =
        LLVMVectorType(LLVMIntTypeInContext(emitter->context, 2 * bits), emitter->lanes);
    return LLVMBuildBitCast(
        emitter->builder, pwj_emit_shuffle(emitter, a, b, indices, 2 * emitter->lanes), pairs, "");
}

/* The elements as memory holds them. */
static LLVMValueRef combine(const pwj_emitter *emitter, const pwj_row *row,
                            const LLVMValueRef *parts) {
    if (is_in_lane_order(row))
        return parts[0];
    const unsigned count = emitter->lanes * row->parts, bits = pwj_dtype_bits(row->dtype);
    if (row->parts == 4) /* LLVM finds fewer instructions for two zips than for one shuffle */
        return LLVMBuildBitCast(emitter->builder,
                                zip(emitter, zip(emitter, parts[0], parts[1], bits),
                                    zip(emitter, parts[2], parts[3], bits), 2 * bits),
                                span_type(emitter, row, emitter->lanes), "");
    unsigned places[PWJ_MOST_PARTS * PWJ_MAX_LANES] = {0};
    unsigned indices[PWJ_MOST_PARTS * PWJ_MAX_LANES];
    find_places(emitter, row, places);
    for (unsigned i = 0; i < count; i++)
        indices[places[i]] = i;
    if (row->parts <= 2)
        return pwj_emit_shuffle(emitter, parts[0], row->parts == 2 ? parts[1] : NULL, indices,
                                count);
    const LLVMValueRef rest[] = {parts[2], LLVMGetPoison(LLVMTypeOf(parts[2]))};
    return pwj_emit_shuffle(emitter, pwj_emit_join(emitter, parts, 2),
                            pwj_emit_join(emitter, rest, 2), indices, count);
}

static void bypass_cache(const pwj_emitter *emitter, LLVMValueRef instruction, unsigned alignment) {
    static const char kind[] = "nontemporal";
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef one = LLVMValueAsMetadata(pwj_scalar_constant(emitter, PWJ_INT32, 1));
    LLVMSetAlignment(instruction, alignment);
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(context, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &one, 1)));
}

static void scatter(const pwj_emitter *emitter, const pwj_row *row, LLVMValueRef span) {
    LLVMValueRef pointer = row->start;
    for (unsigned lane = 0; lane < emitter->lanes; lane++) {
        store(emitter, pwj_emit_slice(emitter, span, lane * row->parts, 1, row->parts), pointer);
        pointer = advance(emitter, pointer, row->column_stride);
    }
}

unsigned pwj_streamed_piece(const pwj_emitter *emitter, const pwj_row *row, unsigned most) {
    const unsigned bytes = (emitter->lanes * element_bytes(row)) | most;
    return bytes % PWJ_STREAM_ALIGNMENT ? 0 : bytes & -bytes;
}

void pwj_emit_store(const pwj_emitter *emitter, const pwj_row *row, const LLVMValueRef *parts,
                    unsigned streamed_piece) {
    LLVMValueRef span = combine(emitter, row, parts);
    if (row->access == PWJ_ACCESS_STRIDED) {
        scatter(emitter, row, span);
    } else if (row->access == PWJ_ACCESS_REVERSED) {
        store(emitter, span, address(emitter, row, 1 - (int64_t)emitter->lanes));
    } else {
        LLVMValueRef instruction = store(emitter, span, row->start);
        if (streamed_piece)
            bypass_cache(emitter, instruction, streamed_piece);
    }
}
