/* Moves a chunk between memory and registers.
 *
 * Everything passes through a *run*: a vector of the parts of consecutive elements, as memory holds
 * them. Complex parts, the planes of a packed operand and the members of a group are all shuffled
 * out of a run and back into one, which costs nothing, since a thread's vector is only so many
 * scalar registers. */
#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/simt/frame.h"

enum { WORD_BYTES = 4 };

static const pwj_program_operand *operand_of(const pwj_simt_kernel *k, uint32_t operand) {
    return &k->program->operands[operand];
}

LLVMValueRef pwj_simt_add_local(const pwj_simt_kernel *k, LLVMTypeRef element, uint64_t count) {
    LLVMTypeRef type = LLVMArrayType2(element, count);
    LLVMValueRef memory =
        LLVMAddGlobalInAddressSpace(k->emitter->module, type, "local", k->vendor->local_space);
    LLVMSetLinkage(memory, LLVMInternalLinkage);
    LLVMSetInitializer(memory, LLVMGetUndef(type));
    if (LLVMGetTypeKind(element) != LLVMVectorTypeKind)
        LLVMSetAlignment(memory, PWJ_SIMT_ACCESS_BYTES);
    return memory;
}

/* ---- Runs ------------------------------------------------------------------------------------ */

static unsigned length_of(LLVMValueRef vector) {
    return LLVMGetVectorSize(LLVMTypeOf(vector));
}

static LLVMTypeRef run_type(const pwj_simt_kernel *k, uint32_t operand, unsigned count) {
    return LLVMVectorType(pwj_scalar_type(k->emitter, operand_of(k, operand)->stored),
                          count * operand_of(k, operand)->parts);
}

static LLVMValueRef concatenate(const pwj_simt_kernel *k, const LLVMValueRef *pieces,
                                unsigned count) {
    unsigned rounded = 1;
    while (rounded < count)
        rounded *= 2;
    LLVMValueRef *padded = PWJ_NEW(k->emitter->arena, LLVMValueRef, rounded);
    for (unsigned i = 0; i < rounded; i++)
        padded[i] = i < count ? pieces[i] : LLVMGetPoison(LLVMTypeOf(pieces[0]));
    return pwj_emit_slice(k->emitter, pwj_emit_join(k->emitter, padded, rounded), 0, 1,
                          count * length_of(pieces[0]));
}

/* Takes `grain` entries from each of `count` vectors in turn. */
static LLVMValueRef interleave(const pwj_simt_kernel *k, const LLVMValueRef *vectors,
                               unsigned count, unsigned grain) {
    if (count == 1)
        return vectors[0];
    const unsigned length = length_of(vectors[0]);
    unsigned *indices = PWJ_NEW(k->emitter->arena, unsigned, (size_t)count *length);
    for (unsigned i = 0; i < count * length; i++)
        indices[i] = i / grain % count * length + i / grain / count * grain + i % grain;
    return pwj_emit_shuffle(k->emitter, concatenate(k, vectors, count), NULL, indices,
                            count * length);
}

/* Undoes `interleave`, and returns one of the vectors. */
static LLVMValueRef deinterleave(const pwj_simt_kernel *k, LLVMValueRef run, unsigned which,
                                 unsigned count, unsigned grain) {
    if (count == 1)
        return run;
    const unsigned length = length_of(run) / count;
    unsigned *indices = PWJ_NEW(k->emitter->arena, unsigned, length);
    for (unsigned i = 0; i < length; i++)
        indices[i] = (i / grain * count + which) * grain + i % grain;
    return pwj_emit_shuffle(k->emitter, run, NULL, indices, length);
}

static LLVMValueRef offset_by(const pwj_simt_kernel *k, LLVMValueRef address, LLVMValueRef bytes) {
    return LLVMBuildGEP2(k->builder, pwj_scalar_type(k->emitter, PWJ_UINT8), address, &bytes, 1,
                         "");
}

static LLVMValueRef word_of(const pwj_simt_kernel *k, uint64_t value) {
    return pwj_scalar_constant(k->emitter, PWJ_UINT32, value);
}

static LLVMValueRef bytes_on(const pwj_simt_kernel *k, LLVMValueRef address, unsigned bytes) {
    return offset_by(k, address, word_of(k, bytes));
}

LLVMValueRef pwj_simt_load_run(const pwj_simt_kernel *k, uint32_t operand, LLVMValueRef address,
                               unsigned count, unsigned alignment) {
    const unsigned size = pwj_simt_element_size(k, operand);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no element is empty */
    const unsigned piece_count = count * size / alignment;
    LLVMValueRef *pieces = PWJ_NEW(k->emitter->arena, LLVMValueRef, piece_count);
    LLVMTypeRef type = run_type(k, operand, alignment / size);
    if (LLVMGetVectorSize(type) == 1) /* which SPIR-V does not have */
        type = LLVMGetElementType(type);
    for (unsigned i = 0; i < piece_count; i++) {
        LLVMValueRef piece =
            LLVMBuildLoad2(k->builder, type, bytes_on(k, address, i * alignment), "");
        LLVMSetAlignment(piece, alignment);
        pieces[i] = pwj_emit_as_vector(k->emitter, piece);
    }
    return concatenate(k, pieces, piece_count);
}

/* Loads a misaligned run of narrow elements in words, and touches no byte outside it. All but one
 * word's worth lies in aligned words. The elements after those and before them make the last, which
 * gives the run rotated:
 *
 *     memory    . a b c | d e f g | h . . .        loaded    d e f g | h a b c
 */
static LLVMValueRef load_rotated(const pwj_simt_kernel *k, uint32_t operand, LLVMValueRef address,
                                 unsigned count) {
    LLVMBuilderRef builder = k->builder;
    LLVMTypeRef word = pwj_scalar_type(k->emitter, PWJ_UINT32);
    const unsigned size = pwj_simt_element_size(k, operand), bytes = count * size;
    const unsigned last = bytes / WORD_BYTES - 1;
    LLVMValueRef lead = LLVMBuildAnd(
        builder, LLVMBuildNeg(builder, LLVMBuildPtrToInt(builder, address, word, ""), ""),
        word_of(k, WORD_BYTES - size), "");
    LLVMValueRef aligned = offset_by(k, address, lead);
    LLVMValueRef *words = PWJ_NEW(k->emitter->arena, LLVMValueRef, last + 1), ends[WORD_BYTES];
    for (unsigned i = 0; i < last; i++) {
        words[i] = LLVMBuildLoad2(builder, word, bytes_on(k, aligned, i * WORD_BYTES), "");
        LLVMSetAlignment(words[i], WORD_BYTES);
    }
    for (unsigned at = 0; at < WORD_BYTES; at += size) {
        LLVMValueRef wraps =
            at ? LLVMBuildICmp(builder, LLVMIntUGE, lead, word_of(k, WORD_BYTES - at), "")
               : pwj_scalar_constant(k->emitter, PWJ_BOOL, false);
        LLVMValueRef start = LLVMBuildSelect(builder, wraps, bytes_on(k, aligned, 0U - WORD_BYTES),
                                             bytes_on(k, aligned, last * WORD_BYTES), "");
        ends[at / size] = pwj_simt_load_run(k, operand, bytes_on(k, start, at), 1, size);
    }
    words[last] = LLVMBuildBitCast(builder, concatenate(k, ends, WORD_BYTES / size), word, "");

    LLVMValueRef *pieces = PWJ_NEW(k->emitter->arena, LLVMValueRef, last + 1);
    for (unsigned i = 0; i <= last; i++) {
        const LLVMValueRef operands[] = {words[i], words[i ? i - 1 : last],
                                         LLVMBuildMul(builder, lead, word_of(k, 8), "")};
        pieces[i] = LLVMBuildBitCast(builder,
                                     pwj_emit_intrinsic(k->emitter, "llvm.fshl", word, operands, 3),
                                     run_type(k, operand, WORD_BYTES / size), "");
    }
    return concatenate(k, pieces, last + 1);
}

static unsigned entry_bytes(LLVMValueRef run) {
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(run));
    if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind)
        return LLVMGetIntTypeWidth(type) / 8;
    return LLVMGetTypeKind(type) == LLVMFloatTypeKind ? sizeof(float) : sizeof(double);
}

void pwj_simt_store_run(const pwj_simt_kernel *k, LLVMValueRef address, LLVMValueRef run,
                        unsigned alignment) {
    const unsigned length = alignment / entry_bytes(run);
    for (unsigned i = 0; i < length_of(run) / length; i++) {
        LLVMValueRef piece =
            pwj_emit_unwrapped(k->emitter, pwj_emit_slice(k->emitter, run, i * length, 1, length));
        LLVMSetAlignment(LLVMBuildStore(k->builder, piece, bytes_on(k, address, i * alignment)),
                         alignment);
    }
}

/* ---- Where a chunk is ------------------------------------------------------------------------ */

static LLVMValueRef along_row(const pwj_simt_kernel *k, uint32_t operand, LLVMValueRef address,
                              int lanes) {
    return pwj_simt_advance(k, address, pwj_simt_index(k, (uint64_t)lanes),
                            pwj_simt_stride(k, k->last_record, operand));
}

static bool may_be_in_either_row(const pwj_simt_chunk *chunk, unsigned lane) {
    return chunk->lanes_in_first_row && lane > 0 && lane < chunk->lanes - 1;
}

static LLVMValueRef by_row(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, unsigned lane,
                           LLVMValueRef first, LLVMValueRef second) {
    LLVMValueRef is_in_first = LLVMBuildICmp(k->builder, LLVMIntULT, pwj_simt_index(k, lane),
                                             chunk->lanes_in_first_row, "");
    return LLVMBuildSelect(k->builder, is_in_first, first, second, "");
}

static LLVMValueRef lane_address(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                                 uint32_t operand, unsigned plane, unsigned lane) {
    if (chunk->each && !may_be_in_either_row(chunk, lane))
        return pwj_simt_address(k, operand, chunk->each[lane]);
    LLVMValueRef start = pwj_simt_advance(k, pwj_simt_address(k, operand, chunk->first),
                                          pwj_simt_index(k, plane), pwj_simt_stride(k, 0, operand));
    if (chunk->each) {
        LLVMValueRef last = pwj_simt_address(k, operand, chunk->each[chunk->lanes - 1]);
        start = by_row(k, chunk, lane, start, along_row(k, operand, last, 1 - (int)chunk->lanes));
    }
    return along_row(k, operand, start, (int)lane);
}

static unsigned run_alignment(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                              uint32_t operand) {
    const pwj_simt_access access = pwj_simt_access_of(k->layout, operand);
    const unsigned size = pwj_simt_element_size(k, operand);
    return access.is_unaligned ? size : pwj_simt_run_alignment(chunk->lanes * access.step * size);
}

/* The operands of a group, by member. */
static void find_members(const pwj_simt_kernel *k, uint32_t operand, uint32_t *members) {
    const uint8_t wanted = pwj_simt_access_of(k->layout, operand).group;
    for (uint32_t i = 0; i < k->program->operand_count; i++) {
        const pwj_simt_access access = pwj_simt_access_of(k->layout, i);
        if (access.pattern == PWJ_SIMT_GROUPED && access.group == wanted)
            members[access.member] = i;
    }
}

/* ---- Loads ----------------------------------------------------------------------------------- */

void pwj_simt_bind(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, unsigned plane,
                   uint32_t operand, LLVMValueRef run) {
    const unsigned parts = operand_of(k, operand)->parts;
    for (unsigned part = 0; part < parts; part++)
        chunk->planes[plane].parameters[2 * operand + part] = deinterleave(k, run, part, parts, 1);
}

static LLVMValueRef load_element(const pwj_simt_kernel *k, uint32_t operand, LLVMValueRef address) {
    if (operand_of(k, operand)->role == PWJ_ROLE_POSITION)
        return pwj_emit_as_vector(
            k->emitter,
            operand_of(k, operand)->entry_size
                ? LLVMBuildPtrToInt(k->builder, address, pwj_scalar_type(k->emitter, PWJ_INT64), "")
                : address);
    return pwj_simt_load_run(k, operand, address, 1, pwj_simt_element_size(k, operand));
}

static LLVMValueRef gather(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t operand,
                           unsigned plane) {
    LLVMValueRef *elements = PWJ_NEW(k->emitter->arena, LLVMValueRef, chunk->lanes);
    for (unsigned lane = 0; lane < chunk->lanes; lane++)
        elements[lane] = load_element(k, operand, lane_address(k, chunk, operand, plane, lane));
    return concatenate(k, elements, chunk->lanes);
}

static LLVMValueRef broadcast(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                              uint32_t operand, unsigned plane) {
    const unsigned last = chunk->lanes - 1;
    LLVMValueRef *elements = PWJ_NEW(k->emitter->arena, LLVMValueRef, chunk->lanes);
    LLVMValueRef first = load_element(k, operand, lane_address(k, chunk, operand, plane, 0));
    for (unsigned lane = 0; lane <= last; lane++)
        elements[lane] = first;
    if (chunk->each && !pwj_simt_access_of(k->layout, operand).is_linear) {
        elements[last] = load_element(k, operand, lane_address(k, chunk, operand, plane, last));
        for (unsigned lane = 1; lane < last; lane++)
            elements[lane] = by_row(k, chunk, lane, first, elements[last]);
    }
    return concatenate(k, elements, chunk->lanes);
}

static LLVMValueRef load_whole(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                               uint32_t operand, unsigned plane) {
    const pwj_simt_access access = pwj_simt_access_of(k->layout, operand);
    const unsigned size = pwj_simt_element_size(k, operand), count = chunk->lanes * access.step;
    LLVMValueRef address = lane_address(k, chunk, operand, plane, 0);
    if (access.is_unaligned && size < WORD_BYTES && count >= 2 * WORD_BYTES &&
        k->vendor->has_funnel_shift)
        return load_rotated(k, operand, address, count);
    return pwj_simt_load_run(k, operand, address, count, run_alignment(k, chunk, operand));
}

static void load_packed(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t operand) {
    const unsigned planes = k->layout->simt.planes;
    LLVMValueRef run = load_whole(k, chunk, operand, 0);
    for (unsigned plane = 0; plane < planes; plane++)
        pwj_simt_bind(k, chunk, plane, operand,
                      deinterleave(k, run, plane, planes, operand_of(k, operand)->parts));
}

static void load_group(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t first) {
    const unsigned step = pwj_simt_access_of(k->layout, first).step;
    uint32_t members[PWJ_SIMT_MAX_STEP] = {0};
    find_members(k, first, members);
    LLVMValueRef run = load_whole(k, chunk, first, 0);
    for (unsigned i = 0; i < step; i++) {
        LLVMValueRef vector = deinterleave(k, run, i, step, operand_of(k, first)->parts);
        LLVMTypeRef type = run_type(k, members[i], chunk->lanes);
        pwj_simt_bind(k, chunk, 0, members[i], LLVMBuildBitCast(k->builder, vector, type, ""));
    }
}

/* Tells the body what its look-ups may assume of an operand's lanes. */
static void describe_lanes(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                           uint32_t operand) {
    const pwj_simt_access access = pwj_simt_access_of(k->layout, operand);
    const bool is_same = access.pattern == PWJ_SIMT_BROADCAST && (!chunk->each || access.is_linear);
    for (unsigned plane = 0; plane < k->layout->simt.planes; plane++) {
        pwj_evaluation *evaluation = &chunk->planes[plane];
        evaluation->same_in_lanes |= (uint64_t)is_same << operand;
        if (!operand_of(k, operand)->entry_size)
            continue;
        k->emitter->table_space = k->vendor->global_space;
        evaluation->tables[operand] =
            (pwj_table_lanes){.first = lane_address(k, chunk, operand, plane, 0),
                              .are_dense = access.pattern == PWJ_SIMT_UNIT
                                               ? pwj_scalar_constant(k->emitter, PWJ_BOOL, true)
                                               : NULL,
                              .alignment = run_alignment(k, chunk, operand)};
    }
}

void pwj_simt_load_operand(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                           uint32_t operand) {
    pwj_simt_access access = pwj_simt_access_of(k->layout, operand);
    describe_lanes(k, chunk, operand);
    if (operand_of(k, operand)->entry_size && access.pattern == PWJ_SIMT_UNIT)
        access.pattern = PWJ_SIMT_STRIDED; /* its lanes are addresses, and not what lies there */
    switch (access.pattern) {
    case PWJ_SIMT_UNIT:
        for (unsigned plane = 0; plane < k->layout->simt.planes; plane++)
            pwj_simt_bind(k, chunk, plane, operand, load_whole(k, chunk, operand, plane));
        break;
    case PWJ_SIMT_BROADCAST:
        for (unsigned plane = 0; plane < k->layout->simt.planes; plane++)
            pwj_simt_bind(k, chunk, plane, operand, broadcast(k, chunk, operand, plane));
        break;
    case PWJ_SIMT_STRIDED:
        for (unsigned plane = 0; plane < k->layout->simt.planes; plane++)
            pwj_simt_bind(k, chunk, plane, operand, gather(k, chunk, operand, plane));
        break;
    case PWJ_SIMT_PACKED:
        load_packed(k, chunk, operand);
        break;
    case PWJ_SIMT_GROUPED:
        if (access.member == 0)
            load_group(k, chunk, operand);
        break;
    case PWJ_SIMT_STAGED:
        break;
    }
}

static void locate_lanes(const pwj_simt_kernel *k, pwj_simt_chunk *chunk) {
    if (k->layout->simt.has_long_rows)
        chunk->lanes_in_first_row = LLVMBuildSub(k->builder, pwj_simt_row_length(k),
                                                 chunk->first.coordinates[k->last_record], "");
    pwj_simt_point *each = PWJ_NEW(k->emitter->arena, pwj_simt_point, chunk->lanes);
    each[0] = chunk->first;
    for (unsigned lane = 1; lane < chunk->lanes; lane++)
        if (!may_be_in_either_row(chunk, lane))
            each[lane] = pwj_simt_locate(
                k, LLVMBuildNUWAdd(k->builder, chunk->first.number, pwj_simt_index(k, lane), ""));
    chunk->each = each;
}

pwj_simt_chunk pwj_simt_load(const pwj_simt_kernel *k, pwj_simt_point first, unsigned lanes) {
    pwj_simt_chunk chunk = {
        .lanes = lanes,
        .first = first,
        .planes = PWJ_NEW(k->emitter->arena, pwj_evaluation, k->layout->simt.planes),
    };
    if (k->layout->kind == PWJ_LOOP_STRIDED && lanes > 1)
        locate_lanes(k, &chunk);
    for (uint32_t i = k->program->output_count; i < k->program->operand_count; i++)
        pwj_simt_load_operand(k, &chunk, i);
    return chunk;
}

/* ---- Stores ---------------------------------------------------------------------------------- */

static LLVMValueRef result_run(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                               uint32_t output, unsigned plane) {
    return interleave(k, &chunk->planes[plane].results[(size_t)2 * output],
                      operand_of(k, output)->parts, 1);
}

static void scatter(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t output,
                    unsigned plane) {
    const unsigned parts = operand_of(k, output)->parts;
    LLVMValueRef run = result_run(k, chunk, output, plane);
    for (unsigned lane = 0; lane < chunk->lanes; lane++)
        pwj_simt_store_run(k, lane_address(k, chunk, output, plane, lane),
                           pwj_emit_slice(k->emitter, run, lane * parts, 1, parts),
                           pwj_simt_element_size(k, output));
}

/* Interleaves the vectors, and stores them where the output's chunk starts. */
static void store_whole(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t output,
                        unsigned plane, const LLVMValueRef *vectors) {
    LLVMValueRef run = interleave(k, vectors, pwj_simt_access_of(k->layout, output).step,
                                  operand_of(k, output)->parts);
    pwj_simt_store_run(k, lane_address(k, chunk, output, plane, 0), run,
                       run_alignment(k, chunk, output));
}

static void store_group(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t first) {
    uint32_t members[PWJ_SIMT_MAX_STEP] = {0};
    LLVMValueRef vectors[PWJ_SIMT_MAX_STEP] = {0};
    find_members(k, first, members);
    for (unsigned i = 0; i < pwj_simt_access_of(k->layout, first).step; i++)
        vectors[i] = LLVMBuildBitCast(k->builder, result_run(k, chunk, members[i], 0),
                                      run_type(k, first, chunk->lanes), "");
    store_whole(k, chunk, first, 0, vectors);
}

void pwj_simt_store_output(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t output) {
    const pwj_simt_access access = pwj_simt_access_of(k->layout, output);
    LLVMValueRef vectors[PWJ_SIMT_MAX_STEP] = {0};
    switch (access.pattern) {
    case PWJ_SIMT_UNIT:
        for (unsigned plane = 0; plane < k->layout->simt.planes; plane++) {
            vectors[0] = result_run(k, chunk, output, plane);
            store_whole(k, chunk, output, plane, vectors);
        }
        break;
    case PWJ_SIMT_PACKED:
        for (unsigned plane = 0; plane < k->layout->simt.planes; plane++)
            vectors[plane] = result_run(k, chunk, output, plane);
        store_whole(k, chunk, output, 0, vectors);
        break;
    case PWJ_SIMT_GROUPED:
        if (access.member == 0)
            store_group(k, chunk, output);
        break;
    case PWJ_SIMT_STRIDED:
    case PWJ_SIMT_BROADCAST: /* no output is broadcast or staged */
    case PWJ_SIMT_STAGED:
        for (unsigned plane = 0; plane < k->layout->simt.planes; plane++)
            scatter(k, chunk, output, plane);
        break;
    }
}

void pwj_simt_finish(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk) {
    k->emitter->lanes = chunk->lanes;
    for (unsigned plane = 0; plane < k->layout->simt.planes; plane++) {
        chunk->planes[plane].uniforms = k->uniforms;
        chunk->planes[plane].failure = k->failure;
        pwj_emit_body(k->emitter, &chunk->planes[plane]);
    }
    for (uint32_t i = 0; i < k->program->output_count; i++)
        pwj_simt_store_output(k, chunk, i);
}

void pwj_simt_finish_if(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                        LLVMValueRef condition) {
    LLVMBasicBlockRef next = pwj_begin_if(k->emitter, condition, "inside");
    pwj_simt_finish(k, chunk);
    pwj_end_if(k->emitter, next);
}
