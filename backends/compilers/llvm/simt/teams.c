/* The frame of a sweep that reduces; lowering/plan/simt/teams.h describes its two plans.
 *
 *     for each row of the run, if there are riders:
 *         for each phase:
 *             compute what the row's elements share
 *             for each round, if the row takes more than one:
 *                 load and compute the thread's chunks, and combine their terms
 *             combine the terms of the team's threads
 *         store what is written once for each row
 *
 * Without rounds, a chunk keeps its values from one phase to the next. No thread leaves early,
 * since they wait for each other. A team past the last row reads the first, and stores nothing.
 */
#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/simt/tree.h"
#include "lowering/statements.h"

enum { MANY_CHUNKS = 16 };

/* One evaluation of the body, for a chunk of elements or for their row. */
typedef struct values {
    pwj_simt_chunk chunk;
    const LLVMValueRef *bases; /* which its coordinates count from */
    LLVMValueRef is_valid;     /* an i1 */
    LLVMValueRef is_inside;    /* of its row; NULL if it always is */
    LLVMValueRef *by_node;
    bool *emitted;
} values;

typedef struct team {
    const pwj_simt_kernel *k;
    const pwj_sweep *sweep;
    const pwj_reduction_layout *layout;
    bool across;
    uint64_t by_element; /* a bit for each operand */
    const pwj_ref *results[PWJ_MAX_OPERANDS];
    LLVMValueRef member;     /* the thread's number in its team */
    LLVMValueRef place;      /* of the run's partial sums */
    LLVMValueRef first_leaf; /* of the run */
    LLVMValueRef turn;       /* as pwj_tree_team takes it */
    values row;
    values *chunks;
} team;

static LLVMValueRef index_of(const team *t, uint64_t value) {
    return pwj_simt_index(t->k, value);
}

static LLVMValueRef word(const team *t, unsigned which) {
    return t->k->words[which];
}

static LLVMValueRef operate(const team *t, LLVMOpcode op, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildBinOp(t->k->builder, op, a, b, "");
}

static LLVMValueRef is_below(const team *t, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(t->k->builder, LLVMIntULT, a, b, "");
}

static LLVMValueRef or_first(const team *t, LLVMValueRef is_valid, LLVMValueRef number) {
    return LLVMBuildSelect(t->k->builder, is_valid, number, index_of(t, 0), "");
}

/* As pwj_leaf_element. */
static LLVMValueRef leaf_element(const team *t, LLVMValueRef leaf, LLVMValueRef block_log2) {
    static const uint8_t masks[] = {0x55, 0x33, 0x0f};
    LLVMValueRef start = operate(t, LLVMShl, operate(t, LLVMLShr, leaf, block_log2), block_log2);
    LLVMValueRef bits = operate(t, LLVMXor, leaf, start);
    for (unsigned i = 0; i < sizeof masks; i++) {
        LLVMValueRef mask = index_of(t, masks[i]), distance = index_of(t, 1U << i);
        bits = operate(t, LLVMOr, operate(t, LLVMShl, operate(t, LLVMAnd, bits, mask), distance),
                       operate(t, LLVMAnd, operate(t, LLVMLShr, bits, distance), mask));
    }
    LLVMValueRef unused = operate(t, LLVMSub, index_of(t, PWJ_BLOCK_LOG2), block_log2);
    return operate(t, LLVMOr, start, operate(t, LLVMLShr, bits, unused));
}

/* ---- Rows and chunks ------------------------------------------------------------------------- */

/* Sets the kept or the reduced coordinates, from a number that counts those alone. */
static void locate(const team *t, bool kept, LLVMValueRef number, LLVMValueRef *coordinates) {
    pwj_simt_kernel part = *t->k;
    const uint32_t border =
        t->across ? t->k->layout->simt.rank - t->layout->kept_rank : t->layout->kept_rank;
    if (kept == t->across)
        part.first_record = border;
    else
        part.last_record = border - 1;
    const LLVMValueRef *found = pwj_simt_locate(&part, number).coordinates;
    for (uint32_t r = part.first_record; r <= part.last_record; r++)
        coordinates[r] = found[r];
}

/* Its coordinates are all 0. */
static values start_values(const team *t, const LLVMValueRef *bases, unsigned lanes,
                           LLVMValueRef is_valid) {
    pwj_arena *arena = t->k->emitter->arena;
    const uint32_t rank = t->k->layout->simt.rank, count = t->k->program->body.node_count;
    const values v = {.chunk = {.lanes = lanes,
                                .first.coordinates = PWJ_NEW(arena, LLVMValueRef, rank),
                                .planes = PWJ_NEW(arena, pwj_evaluation, 1)},
                      .bases = bases,
                      .is_valid = is_valid,
                      .by_node = PWJ_NEW(arena, LLVMValueRef, count),
                      .emitted = PWJ_NEW(arena, bool, count)};
    for (uint32_t r = 0; r < rank; r++)
        v.chunk.first.coordinates[r] = index_of(t, 0);
    v.chunk.planes->uniforms = t->k->uniforms;
    v.chunk.planes->failure = t->k->failure;
    v.chunk.planes->same_in_lanes = t->across ? 0 : ~t->by_element;
    t->k->emitter->lanes = lanes;
    if (t->k->failure)
        v.chunk.planes->mask = pwj_emit_splat(t->k->emitter, is_valid);
    return v;
}

static pwj_simt_kernel kernel_for(const team *t, const values *v) {
    pwj_simt_kernel k = *t->k;
    k.bases = v->bases;
    return k;
}

/* The addresses of a row, or of an element in one. */
static const LLVMValueRef *move_bases(const team *t, const LLVMValueRef *bases, bool kept,
                                      LLVMValueRef number) {
    const values v = start_values(t, bases, 1, t->row.is_valid);
    const pwj_simt_kernel k = kernel_for(t, &v);
    locate(t, kept, number, v.chunk.first.coordinates);
    LLVMValueRef *moved = PWJ_NEW(k.emitter->arena, LLVMValueRef, t->sweep->operand_count);
    for (uint32_t i = 0; i < t->sweep->operand_count; i++)
        moved[i] = pwj_simt_address(&k, i, v.chunk.first);
    return moved;
}

static void start_row(team *t, LLVMValueRef row, LLVMValueRef is_valid) {
    t->row.is_valid = is_valid;
    t->row = start_values(t, move_bases(t, t->k->bases, true, or_first(t, is_valid, row)),
                          t->across ? t->k->schedule.width : 1, is_valid);
}

static unsigned block_threads_log2(const team *t) {
    const unsigned elements_log2 =
        t->layout->chunks_log2 - t->layout->blocks_log2 + pwj_log2_rounded_up(t->k->schedule.width);
    const unsigned in_block = PWJ_BLOCK_LOG2 - elements_log2;
    return in_block < t->layout->threads_log2 ? in_block : t->layout->threads_log2;
}

static unsigned warp_log2(const team *t) {
    if (t->across)
        return 0;
    return t->layout->threads_log2 < PWJ_WARP_LOG2 ? t->layout->threads_log2 : PWJ_WARP_LOG2;
}

/* `first` is the element that the thread's warp, or the thread alone, starts at. `are_inside` says
 * that no chunk lies past the end of the row. */
static void start_chunks(team *t, LLVMValueRef first, bool are_inside) {
    const pwj_simt_kernel *k = t->k;
    const uint64_t width = k->schedule.width, in_block = UINT64_C(1) << block_threads_log2(t);
    LLVMValueRef apart = index_of(t, in_block * width);
    if (t->across) {
        apart = operate(t, LLVMShl, index_of(t, 1), word(t, PWJ_TEAM_LEAVES_LOG2));
        apart = operate(t, LLVMLShr, apart, index_of(t, t->layout->chunks_log2));
    } else {
        LLVMValueRef lane = operate(t, LLVMAnd, t->member, index_of(t, in_block - 1));
        LLVMValueRef block =
            operate(t, LLVMAnd, t->member, index_of(t, (PWJ_WARP_THREADS - 1) & -in_block));
        first = pwj_simt_scale(k, lane, width,
                               pwj_simt_scale(k, block, k->schedule.chunks * width, first));
    }
    const bool is_straight = k->layout->simt.rank - t->layout->kept_rank == 1;
    const LLVMValueRef *bases =
        is_straight ? move_bases(t, t->row.bases, false, first) : t->row.bases;
    LLVMValueRef left = operate(t, LLVMSub, word(t, PWJ_TEAM_LENGTH), first);
    t->chunks = PWJ_NEW(k->emitter->arena, values, k->schedule.chunks);
    for (uint32_t i = 0; i < k->schedule.chunks; i++) {
        LLVMValueRef distance = pwj_simt_scale(k, apart, i, index_of(t, 0));
        LLVMValueRef is_inside = are_inside || t->layout->flags & PWJ_REDUCTION_EXACT
                                     ? NULL
                                     : LLVMBuildICmp(k->builder, LLVMIntSLT, distance, left, "");
        t->chunks[i] = start_values(t, bases, (unsigned)width,
                                    is_inside ? operate(t, LLVMAnd, t->row.is_valid, is_inside)
                                              : t->row.is_valid);
        t->chunks[i].is_inside = is_inside;
        locate(t, false, is_straight ? distance : operate(t, LLVMAdd, first, distance),
               t->chunks[i].chunk.first.coordinates);
    }
}

/* ---- Computing ------------------------------------------------------------------------------- */

static bool is_shared_by_row(const team *t, pwj_ref ref) {
    const uint64_t operands = t->k->program->varies_with[ref];
    return operands && !(operands & t->by_element);
}

static void load_operands(const team *t, const values *v, uint64_t operands) {
    const pwj_simt_kernel k = kernel_for(t, v);
    for (; operands; operands &= operands - 1)
        pwj_simt_load_operand(&k, &v->chunk, (uint32_t)__builtin_ctzll(operands));
}

/* A chunk past the end of its row looks up in the table's first chunk. */
static void find_table(const team *t, const values *v, uint32_t table) {
    pwj_simt_kernel k = kernel_for(t, v);
    const values first = start_values(t, t->k->bases, v->chunk.lanes, v->is_valid);
    LLVMValueRef bases[PWJ_MAX_OPERANDS];
    bases[table] =
        LLVMBuildSelect(k.builder, v->is_inside, pwj_simt_address(&k, table, v->chunk.first),
                        t->k->bases[table], "");
    k.bases = bases;
    pwj_simt_chunk chunk = v->chunk;
    chunk.first = first.chunk.first;
    pwj_simt_load_operand(&k, &chunk, table);
}

/* A chunk past the end of its row gets zeros. Its address is left as it is, a constant distance
 * from its neighbour's. */
static void load(const team *t, const values *v, const bool *needed) {
    const pwj_simt_kernel *k = t->k;
    LLVMValueRef *parameters = v->chunk.planes->parameters;
    uint64_t operands = 0, guarded = 0;
    for (pwj_ref ref = 1; ref < k->program->body.node_count; ref++) {
        const pwj_node *node = &k->program->body.nodes[ref];
        if (node->op != PWJ_OP_PARAMETER || !needed[ref] || parameters[node->immediate])
            continue;
        const uint32_t i = (uint32_t)node->immediate / 2;
        const bool is_input = k->program->operands[i].role != PWJ_ROLE_POSITION;
        if (v->is_inside && k->program->operands[i].entry_size)
            find_table(t, v, i);
        else
            *(v->is_inside && is_input ? &guarded : &operands) |= UINT64_C(1) << i;
    }
    load_operands(t, v, operands);
    if (!guarded)
        return;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(k->builder);
    LLVMBasicBlockRef inside = pwj_add_block(k->emitter, "load");
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "loaded");
    LLVMBuildCondBr(k->builder, v->is_inside, inside, after);
    LLVMPositionBuilderAtEnd(k->builder, inside);
    load_operands(t, v, guarded);
    LLVMBuildBr(k->builder, after);
    LLVMPositionBuilderAtEnd(k->builder, after);
    for (uint32_t i = 0; i < 2 * k->program->operand_count; i++)
        if (guarded >> i / 2 & 1 && parameters[i]) {
            parameters[i] = pwj_emit_phi(k->emitter, parameters[i], inside);
            pwj_add_incoming(parameters[i], LLVMConstNull(LLVMTypeOf(parameters[i])), before);
        }
}

static void compute(const team *t, const values *v, const bool *needed) {
    t->k->emitter->lanes = v->chunk.lanes;
    pwj_emit_statements(t->k->emitter, v->chunk.planes, needed, v->emitted, v->by_node);
}

static void take_result(const team *t, const values *v, uint32_t output) {
    for (unsigned part = 0; part < t->k->program->operands[output].parts; part++)
        v->chunk.planes->results[2 * output + part] = v->by_node[t->results[output][part]];
}

/* What a phase needs: for each element, and of the row. A value of the row that an element reads is
 * in `borrowed`. */
typedef struct needs {
    bool *by_element, *by_row, *borrowed;
} needs;

static needs find_needs(const team *t, unsigned phase, bool is_per_row) {
    pwj_arena *arena = t->k->emitter->arena;
    const pwj_graph *body = &t->k->program->body;
    const needs n = {PWJ_NEW(arena, bool, body->node_count), PWJ_NEW(arena, bool, body->node_count),
                     PWJ_NEW(arena, bool, body->node_count)};
    for (uint32_t i = 0; i < t->sweep->output_count; i++)
        for (unsigned part = 0;
             t->sweep->operands[i].phase == phase && part < t->k->program->operands[i].parts;
             part++)
            (is_per_row ? n.by_row : n.by_element)[t->results[i][part]] = true;
    for (pwj_ref ref = 1; ref < body->node_count; ref++)
        n.borrowed[ref] = is_shared_by_row(t, ref) && body->nodes[ref].dtype;
    pwj_mark_needed(arena, body, n.borrowed, n.by_element);
    for (pwj_ref ref = 1; ref < body->node_count; ref++) {
        n.borrowed[ref] &= n.by_element[ref];
        n.by_element[ref] &= !n.borrowed[ref];
        n.by_row[ref] |= n.borrowed[ref];
    }
    pwj_mark_needed(arena, body, NULL, n.by_row);
    return n;
}

static void borrow(const team *t, const values *v, const bool *borrowed) {
    for (pwj_ref ref = 1; ref < t->k->program->body.node_count; ref++)
        if (borrowed[ref] && !v->by_node[ref])
            v->by_node[ref] = t->across ? t->row.by_node[ref]
                                        : pwj_emit_slice(t->k->emitter, t->row.by_node[ref], 0, 0,
                                                         v->chunk.lanes);
}

/* ---- Storing --------------------------------------------------------------------------------- */

static void store(const team *t, const values *v, uint64_t outputs, LLVMValueRef condition) {
    pwj_simt_kernel k = kernel_for(t, v);
    if (!outputs)
        return;
    LLVMBasicBlockRef inside = pwj_add_block(k.emitter, "store");
    LLVMBasicBlockRef after = pwj_add_block(k.emitter, "stored");
    LLVMBuildCondBr(k.builder, condition, inside, after);
    LLVMPositionBuilderAtEnd(k.builder, inside);
    LLVMValueRef *bases =
        pwj_arena_copy(k.emitter->arena, k.bases, t->sweep->operand_count * sizeof(LLVMValueRef));
    k.bases = bases;
    for (; outputs; outputs &= outputs - 1) {
        const uint32_t i = (uint32_t)__builtin_ctzll(outputs);
        if (pwj_is_term(t->sweep->operands[i].role))
            bases[i] = pwj_simt_advance(&k, bases[i],
                                        operate(t, LLVMMul, t->place, word(t, PWJ_TEAM_RUN_STRIDE)),
                                        index_of(t, pwj_simt_element_size(&k, i)));
        pwj_simt_store_output(&k, &v->chunk, i);
    }
    LLVMBuildBr(k.builder, after);
    LLVMPositionBuilderAtEnd(k.builder, after);
}

static void store_for_row(const team *t, uint64_t outputs) {
    store(t, &t->row, outputs,
          operate(t, LLVMAnd, t->row.is_valid, LLVMBuildIsNull(t->k->builder, t->member, "")));
}

static uint64_t outputs_of(const team *t, unsigned phase, pwj_sweep_role role) {
    uint64_t outputs = 0;
    for (uint32_t i = 0; i < t->sweep->output_count; i++)
        outputs |=
            (uint64_t)(t->sweep->operands[i].phase == phase && t->sweep->operands[i].role == role)
            << i;
    return outputs;
}

static void take_results(const team *t, const values *v, uint64_t outputs) {
    for (; outputs; outputs &= outputs - 1)
        take_result(t, v, (uint32_t)__builtin_ctzll(outputs));
}

static void set_result(const values *v, pwj_partial p) {
    for (unsigned part = 0; part < 2; part++)
        v->chunk.planes->results[2 * p.operand + part] = p.parts[part];
}

/* ---- Phases ---------------------------------------------------------------------------------- */

static pwj_partial term_in(const team *t, const values *v, uint32_t term, LLVMValueRef is_valid) {
    take_result(t, v, term);
    const LLVMValueRef *parts = &v->chunk.planes->results[(size_t)2 * term];
    return pwj_tree_mask(t->k, (pwj_partial){term, {parts[0], parts[1]}}, is_valid);
}

/* `terms` has one for each chunk. */
static pwj_partial sum_in_warp(const team *t, pwj_partial *terms) {
    const unsigned blocks = 1U << t->layout->blocks_log2, each = t->k->schedule.chunks / blocks;
    for (unsigned i = 0; i < blocks; i++)
        terms[i] = pwj_tree_block(t->k, pwj_tree_halves(t->k, terms + (size_t)i * each, each),
                                  block_threads_log2(t));
    return pwj_tree_threads(t->k, pwj_tree_pairs(t->k, terms, blocks), block_threads_log2(t),
                            warp_log2(t));
}

/* Computes the chunks, and writes the sum of each term over the thread's warp, or over the thread
 * alone if the order makes no difference. Returns their count. */
static unsigned emit_round(const team *t, unsigned phase, needs n, pwj_partial *sums) {
    const uint32_t chunks = t->k->schedule.chunks;
    const uint64_t outputs = outputs_of(t, phase, PWJ_SWEEP_OUTPUT);
    for (uint32_t i = 0; i < chunks; i++)
        load(t, &t->chunks[i], n.by_element);
    for (const values *v = t->chunks; v < t->chunks + chunks; v++) {
        borrow(t, v, n.borrowed);
        compute(t, v, n.by_element);
        take_results(t, v, outputs);
        store(t, v, outputs, v->is_valid);
    }
    unsigned count = 0;
    pwj_partial *terms = PWJ_NEW(t->k->emitter->arena, pwj_partial, chunks);
    for (uint64_t left =
             outputs_of(t, phase, PWJ_SWEEP_TERM) | outputs_of(t, phase, PWJ_SWEEP_PARTIAL);
         left; left &= left - 1) {
        for (uint32_t i = 0; i < chunks; i++)
            terms[i] =
                term_in(t, &t->chunks[i], (uint32_t)__builtin_ctzll(left), t->chunks[i].is_inside);
        if (t->across)
            sums[count++] = pwj_tree_halves(t->k, terms, chunks);
        else if (pwj_tree_has_order(t->k, *terms))
            sums[count++] = sum_in_warp(t, terms);
        else
            sums[count++] = pwj_tree_block(t->k, pwj_tree_halves(t->k, terms, chunks), 0);
    }
    return count;
}

/* Of the elements that one warp, or across the rows one thread, takes in a round. */
static unsigned round_log2(const team *t) {
    return t->layout->chunks_log2 +
           (t->across ? 0 : warp_log2(t) + pwj_log2_rounded_up(t->k->schedule.width));
}

static LLVMValueRef first_element(const team *t, LLVMValueRef rounds, LLVMValueRef round) {
    LLVMValueRef warp = operate(t, LLVMLShr, t->member, index_of(t, warp_log2(t)));
    LLVMValueRef before = operate(t, LLVMAdd, operate(t, LLVMMul, warp, rounds), round);
    LLVMValueRef leaf = pwj_simt_scale(t->k, before, UINT64_C(1) << round_log2(t),
                                       t->sweep->is_split ? t->first_leaf : index_of(t, 0));
    return t->across ? leaf_element(t, leaf, word(t, PWJ_TEAM_LEAVES_LOG2)) : leaf;
}

/* Only a row's last round can pass its end. With many chunks, testing each is a fifth of a round's
 * instructions, so the others get code without the tests. */
static unsigned emit_whole_or_last_round(team *t, LLVMValueRef first, unsigned phase, needs n,
                                         pwj_partial *sums) {
    const pwj_simt_kernel *k = t->k;
    LLVMBasicBlockRef whole = pwj_add_block(k->emitter, "whole");
    LLVMBasicBlockRef last = pwj_add_block(k->emitter, "last");
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "summed");
    LLVMValueRef end = operate(t, LLVMAdd, first, index_of(t, UINT64_C(1) << round_log2(t)));
    LLVMBuildCondBr(k->builder, is_below(t, word(t, PWJ_TEAM_LENGTH), end), last, whole);

    LLVMPositionBuilderAtEnd(k->builder, whole);
    pwj_partial of_whole[PWJ_MAX_OPERANDS];
    start_chunks(t, first, true);
    emit_round(t, phase, n, of_whole);
    whole = LLVMGetInsertBlock(k->builder);
    LLVMBuildBr(k->builder, after);

    LLVMPositionBuilderAtEnd(k->builder, last);
    start_chunks(t, first, false);
    const unsigned count = emit_round(t, phase, n, sums);
    last = LLVMGetInsertBlock(k->builder);
    LLVMBuildBr(k->builder, after);

    LLVMPositionBuilderAtEnd(k->builder, after);
    for (unsigned i = 0; i < count; i++)
        for (unsigned part = 0; part < 2 && sums[i].parts[part]; part++) {
            sums[i].parts[part] = pwj_emit_phi(k->emitter, sums[i].parts[part], last);
            pwj_add_incoming(sums[i].parts[part], of_whole[i].parts[part], whole);
        }
    return count;
}

static unsigned emit_rounds(team *t, unsigned phase, needs n, pwj_partial *sums) {
    const unsigned team_log2 = round_log2(t) + t->layout->threads_log2 - warp_log2(t);
    LLVMValueRef rounds =
        operate(t, LLVMShl, index_of(t, 1),
                operate(t, LLVMSub, word(t, PWJ_TEAM_RUN_LOG2), index_of(t, team_log2)));
    pwj_tree_loop loop = pwj_tree_begin(t->k, rounds);
    LLVMValueRef first = first_element(t, rounds, loop.round);
    const bool is_exact = t->layout->flags & PWJ_REDUCTION_EXACT;
    if (!is_exact)
        pwj_tree_skip_unless(t->k, &loop, is_below(t, first, word(t, PWJ_TEAM_LENGTH)));
    unsigned count;
    if (!is_exact && !t->across && t->k->schedule.chunks >= MANY_CHUNKS) {
        count = emit_whole_or_last_round(t, first, phase, n, sums);
    } else {
        start_chunks(t, first, false);
        count = emit_round(t, phase, n, sums);
    }
    pwj_tree_end(t->k, &loop, sums, count);
    return count;
}

static void emit_phase(team *t, unsigned phase, bool has_rounds) {
    const needs n = find_needs(t, phase, false);
    load(t, &t->row, n.by_row);
    compute(t, &t->row, n.by_row);
    pwj_partial sums[PWJ_MAX_OPERANDS];
    const unsigned count =
        has_rounds ? emit_rounds(t, phase, n, sums) : emit_round(t, phase, n, sums);
    for (unsigned i = 0; i < count && !t->across; i++)
        if (!pwj_tree_has_order(t->k, sums[i]))
            sums[i] = pwj_tree_threads(t->k, sums[i], 0, warp_log2(t));
    pwj_tree_team(t->k, sums, count, t->turn);
    for (const pwj_partial *sum = sums; sum < sums + count; sum++) {
        set_result(&t->row, *sum);
        for (uint32_t i = t->sweep->output_count; i < t->sweep->operand_count; i++)
            for (unsigned part = 0; part < 2 && t->sweep->operands[i].role == PWJ_SWEEP_TOTAL &&
                                    t->sweep->operands[i].number == sum->operand;
                 part++)
                t->row.chunk.planes->parameters[2 * i + part] = sum->parts[part];
    }
    store_for_row(t, outputs_of(t, phase, PWJ_SWEEP_PARTIAL));
}

static void emit_row(team *t, LLVMValueRef row, LLVMValueRef is_valid) {
    const bool has_rounds = t->layout->levels && !t->k->schedule.has_riders;
    const unsigned last = pwj_last_phase(t->sweep);
    start_row(t, row, is_valid);
    if (!has_rounds)
        start_chunks(t, first_element(t, index_of(t, 1), index_of(t, 0)), false);
    for (unsigned phase = 0; phase <= last; phase++)
        emit_phase(t, phase, has_rounds);

    const needs n = find_needs(t, last + 1, true);
    const uint64_t outputs =
        outputs_of(t, last + 1, PWJ_SWEEP_OUTPUT) | outputs_of(t, last + 1, PWJ_SWEEP_KEPT);
    load(t, &t->row, n.by_row);
    compute(t, &t->row, n.by_row);
    take_results(t, &t->row, outputs);
    store_for_row(t, outputs);
}

/* A team waits at a barrier for each row, and would ask nothing of memory meanwhile. */
static void prefetch_row(team *t, LLVMValueRef leaf) {
    const pwj_simt_kernel *k = t->k;
    LLVMValueRef row = leaf_element(t, leaf, word(t, PWJ_TEAM_LEAVES_LOG2));
    start_row(t, row, is_below(t, row, word(t, PWJ_TEAM_ROWS)));
    start_chunks(t, first_element(t, index_of(t, 1), index_of(t, 0)), false);
    for (const values *v = t->chunks; v < t->chunks + k->schedule.chunks; v++) {
        const pwj_simt_kernel own = kernel_for(t, v);
        LLVMBasicBlockRef inside = pwj_add_block(k->emitter, "prefetch");
        LLVMBasicBlockRef after = pwj_add_block(k->emitter, "prefetched");
        LLVMBuildCondBr(k->builder,
                        v->is_inside ? v->is_inside : LLVMConstAllOnes(LLVMTypeOf(v->is_valid)),
                        inside, after);
        LLVMPositionBuilderAtEnd(k->builder, inside);
        for (uint32_t i = t->sweep->output_count; i < t->sweep->operand_count; i++)
            if (t->sweep->operands[i].role == PWJ_SWEEP_INPUT && !t->sweep->operands[i].indexed &&
                t->sweep->operands[i].axes == pwj_long_dims(&t->sweep->shape))
                k->vendor->prefetch(k->emitter, pwj_simt_address(&own, i, v->chunk.first));
        LLVMBuildBr(k->builder, after);
        LLVMPositionBuilderAtEnd(k->builder, after);
    }
}

/* The team takes the rows of its run one after another, in the order of the riders' sums. */
static void emit_run_of_rows(team *t, LLVMValueRef is_valid) {
    const pwj_simt_kernel *k = t->k;
    const uint64_t riders = outputs_of(t, pwj_last_phase(t->sweep), PWJ_SWEEP_RIDER);
    const pwj_tree_loop loop =
        pwj_tree_begin(k, operate(t, LLVMShl, index_of(t, 1), word(t, PWJ_TEAM_RUN_LOG2)));
    LLVMValueRef leaf = operate(t, LLVMAdd, t->first_leaf, loop.round);
    LLVMValueRef row = leaf_element(t, leaf, word(t, PWJ_TEAM_LEAVES_LOG2));
    LLVMValueRef later = operate(t, LLVMAdd, loop.round, index_of(t, 1));
    prefetch_row(t, operate(t, LLVMAdd, t->first_leaf,
                            LLVMBuildSelect(k->builder, is_below(t, later, loop.rounds), later,
                                            loop.round, "")));
    t->turn = loop.round;
    emit_row(t, row, operate(t, LLVMAnd, is_valid, is_below(t, row, word(t, PWJ_TEAM_ROWS))));

    pwj_partial *sums = PWJ_NEW(k->emitter->arena, pwj_partial,
                                (size_t)k->schedule.chunks * (size_t)__builtin_popcountll(riders));
    unsigned count = 0;
    for (uint64_t left = riders; left; left &= left - 1)
        for (uint32_t i = 0; i < k->schedule.chunks; i++)
            sums[count++] =
                term_in(t, &t->chunks[i], (uint32_t)__builtin_ctzll(left), t->row.is_valid);
    pwj_tree_end(k, &loop, sums, count);
    for (unsigned i = 0; i < count; i++)
        set_result(&t->chunks[i % k->schedule.chunks], sums[i]);
    for (const values *v = t->chunks; v < t->chunks + k->schedule.chunks; v++)
        store(t, v, riders, v->is_inside ? operate(t, LLVMAnd, is_valid, v->is_inside) : is_valid);
}

void pwj_simt_emit_teams(const pwj_simt_kernel *k) {
    team *t = PWJ_NEW(k->emitter->arena, team, 1);
    *t = (team){.k = k, .sweep = k->program->sweep, .layout = &k->layout->reduction};
    t->across = t->layout->lanes == PWJ_LANES_ACROSS_ROWS;
    const pwj_ref *results = k->program->body.results;
    for (uint32_t i = 0; i < t->sweep->operand_count; i++) {
        t->by_element |= (uint64_t)!pwj_is_per_row(t->sweep, &t->sweep->operands[i]) << i;
        t->results[i] = results;
        results += i < t->sweep->output_count ? k->program->operands[i].parts : 0;
    }

    const unsigned team_log2 = t->layout->threads_log2, teams = k->schedule.threads >> team_log2;
    const unsigned low_log2 = t->across ? pwj_log2_rounded_up(teams) : team_log2;
    LLVMValueRef low = operate(t, LLVMAnd, k->thread, index_of(t, (1U << low_log2) - 1));
    LLVMValueRef high = operate(t, LLVMLShr, k->thread, index_of(t, low_log2));
    t->member = !team_log2 ? index_of(t, 0) : t->across ? high : low;
    LLVMValueRef number =
        teams == 1 ? k->block : pwj_simt_scale(k, k->block, teams, t->across ? low : high);
    LLVMValueRef is_valid = is_below(t, number, word(t, PWJ_SIMT_EXTENT));
    if (t->sweep->is_split || k->schedule.has_riders) {
        LLVMValueRef place = pwj_simt_divide(k, number, k->words);
        number = operate(t, LLVMSub, number, operate(t, LLVMMul, place, word(t, PWJ_SIMT_EXTENT)));
        is_valid = is_below(t, place, word(t, PWJ_TEAM_RUNS));
        t->place = or_first(t, is_valid, place);
        t->first_leaf = operate(t, LLVMShl, leaf_element(t, t->place, word(t, PWJ_TEAM_RUNS_LOG2)),
                                word(t, PWJ_TEAM_RUN_LOG2));
    }
    if (k->schedule.has_riders)
        emit_run_of_rows(t, is_valid);
    else
        emit_row(t, pwj_simt_scale(k, number, t->across ? k->schedule.width : 1, index_of(t, 0)),
                 is_valid);
    LLVMBuildBr(k->builder, k->exit);
}
