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
#include "base/extremes.h"
#include "lowering/statements.h"

enum { MANY_CHUNKS = 8 };

/* One evaluation of the body, for a chunk of elements or for their row. */
typedef struct values {
    pwj_simt_chunk chunk;
    const LLVMValueRef *bases; /* which its coordinates count from */
    LLVMValueRef is_valid;     /* an i1: whether its row is */
    LLVMValueRef distance; /* from the thread's first chunk; NULL if it is always inside its row */
    LLVMValueRef *by_node;
    bool *emitted;
} values;

typedef struct team {
    const pwj_simt_kernel *k;
    const pwj_sweep *sweep;
    const pwj_reduction_layout *layout;
    bool across;
    uint64_t by_element;                  /* a bit for each operand */
    pwj_ref results[PWJ_MAX_OPERANDS][2]; /* by output and part */
    LLVMValueRef member;                  /* the thread's number in its team */
    LLVMValueRef place;                   /* of the run's partial sums */
    LLVMValueRef first_leaf;              /* of the run */
    LLVMValueRef turn;                    /* as pwj_tree_team takes it */
    values row;
    values *chunks;
    LLVMValueRef left; /* of the row, from the first chunk on */
    /* An i1: whether the warp's chunks are all inside the row. NULL unless that is worth asking. */
    LLVMValueRef is_whole;
    unsigned forks;
    unsigned most_bytes; /* that an element has held in registers so far */
    /* Of a cluster: how many warps it has, and a mailbox for each phase. */
    LLVMValueRef warps, *mailboxes;
    bool has_sent;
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

static LLVMValueRef is_inside(const team *t, const values *v) {
    return v->distance ? LLVMBuildICmp(t->k->builder, LLVMIntSLT, v->distance, t->left, "") : NULL;
}

static LLVMValueRef and_inside(const team *t, const values *v, LLVMValueRef condition) {
    return v->distance ? operate(t, LLVMAnd, condition, is_inside(t, v)) : condition;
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

/* Of the elements that one warp, or across the rows one thread, takes in a round. */
static unsigned round_log2(const team *t) {
    return t->layout->chunks_log2 +
           (t->across ? 0 : warp_log2(t) + pwj_log2_rounded_up(t->k->schedule.width));
}

/* Whether an element is inside the row. Along the rows, it must be the same for a whole warp. */
static LLVMValueRef is_in_row(const team *t, LLVMValueRef element) {
    LLVMValueRef holds = is_below(t, element, word(t, PWJ_TEAM_LENGTH));
    return warp_log2(t) == PWJ_WARP_LOG2 ? t->k->vendor->agree(t->k->emitter, holds) : holds;
}

/* `first` is the element that the thread's warp, or the thread alone, starts at. */
static void start_chunks(team *t, LLVMValueRef first) {
    const pwj_simt_kernel *k = t->k;
    const bool is_exact = t->layout->flags & PWJ_REDUCTION_EXACT;
    if (!is_exact && !t->across && k->schedule.chunks >= MANY_CHUNKS &&
        t->layout->threads_log2 + (t->sweep->is_split ? 1U : 0U) > PWJ_WARP_LOG2)
        t->is_whole = is_in_row(
            t, operate(t, LLVMAdd, first, index_of(t, (UINT64_C(1) << round_log2(t)) - 1)));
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
    t->left = operate(t, LLVMSub, word(t, PWJ_TEAM_LENGTH), first);
    t->chunks = PWJ_NEW(k->emitter->arena, values, k->schedule.chunks);
    for (uint32_t i = 0; i < k->schedule.chunks; i++) {
        LLVMValueRef distance = pwj_simt_scale(k, apart, i, index_of(t, 0));
        values *v = &t->chunks[i];
        *v = start_values(t, bases, (unsigned)width, t->row.is_valid);
        v->distance = is_exact ? NULL : distance;
        if (k->failure)
            v->chunk.planes->mask = pwj_emit_splat(k->emitter, and_inside(t, v, v->is_valid));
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
        LLVMBuildSelect(k.builder, is_inside(t, v), pwj_simt_address(&k, table, v->chunk.first),
                        t->k->bases[table], "");
    k.bases = bases;
    pwj_simt_chunk chunk = v->chunk;
    chunk.first = first.chunk.first;
    pwj_simt_load_operand(&k, &chunk, table);
}

/* Loads what needs no test of the row's end, and returns a bit for each operand that does. */
static uint64_t load_unguarded(const team *t, const values *v, const bool *needed) {
    const pwj_simt_kernel *k = t->k;
    uint64_t operands = 0, guarded = 0;
    for (pwj_ref ref = 1; ref < k->program->body.node_count; ref++) {
        const pwj_node *node = &k->program->body.nodes[ref];
        if (node->op != PWJ_OP_PARAMETER || !needed[ref] ||
            v->chunk.planes->parameters[node->immediate])
            continue;
        const uint32_t i = (uint32_t)node->immediate / 2;
        const bool is_input = k->program->operands[i].role != PWJ_ROLE_POSITION;
        if (v->distance && k->program->operands[i].entry_size)
            find_table(t, v, i);
        else
            *(v->distance && is_input ? &guarded : &operands) |= UINT64_C(1) << i;
    }
    load_operands(t, v, operands);
    return guarded;
}

/* A chunk past the end of its row gets zeros. Its address is left as it is, a constant distance
 * from its neighbour's. */
static void load_guarded(const team *t, const values *v, uint64_t operands) {
    const pwj_simt_kernel *k = t->k;
    LLVMValueRef *parameters = v->chunk.planes->parameters;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(k->builder);
    LLVMBasicBlockRef after = pwj_begin_if(k->emitter, is_inside(t, v), "load");
    LLVMBasicBlockRef inside = LLVMGetInsertBlock(k->builder);
    load_operands(t, v, operands);
    pwj_end_if(k->emitter, after);
    for (uint32_t i = 0; i < 2 * k->program->operand_count; i++)
        if (operands >> i / 2 & 1 && parameters[i]) {
            parameters[i] = pwj_emit_phi(k->emitter, parameters[i], inside);
            pwj_add_incoming(parameters[i], LLVMConstNull(LLVMTypeOf(parameters[i])), before);
        }
}

/* Only one warp of a row passes its end. With many chunks, testing each would be a fifth of the
 * instructions, so loads, sums and stores have a second form without the tests. */
typedef struct fork {
    LLVMBasicBlockRef whole, ragged, after;
    LLVMValueRef left;
} fork;

static fork begin_whole(const team *t, LLVMValueRef condition) {
    pwj_emitter *emitter = t->k->emitter;
    const fork f = {pwj_add_block(emitter, "whole"), pwj_add_block(emitter, "ragged"),
                    pwj_add_block(emitter, "either"), t->left};
    LLVMBuildCondBr(emitter->builder, condition, f.whole, f.ragged);
    LLVMPositionBuilderAtEnd(emitter->builder, f.whole);
    return f;
}

/* The clamp changes no test. It differs from fork to fork, or the compiler would share the tests,
 * and so make them where every warp passes. */
static void begin_ragged(team *t, fork *f) {
    f->whole = LLVMGetInsertBlock(t->k->builder);
    LLVMBuildBr(t->k->builder, f->after);
    LLVMPositionBuilderAtEnd(t->k->builder, f->ragged);
    const LLVMValueRef pair[] = {t->left, index_of(t, (UINT64_C(1) << round_log2(t)) + t->forks++)};
    t->left = pwj_emit_intrinsic(t->k->emitter, "llvm.smin", t->k->index_type, pair, 2);
}

static void end_fork(team *t, fork *f) {
    f->ragged = LLVMGetInsertBlock(t->k->builder);
    LLVMBuildBr(t->k->builder, f->after);
    LLVMMoveBasicBlockAfter(f->after, f->ragged);
    t->left = f->left;
    LLVMPositionBuilderAtEnd(t->k->builder, f->after);
}

static void merge(const team *t, const fork *f, LLVMValueRef whole, LLVMValueRef *ragged) {
    if (whole == *ragged)
        return;
    *ragged = pwj_emit_phi(t->k->emitter, *ragged, f->ragged);
    pwj_add_incoming(*ragged, whole, f->whole);
}

static void load_chunks(team *t, const bool *needed) {
    const uint32_t chunks = t->k->schedule.chunks;
    const size_t count = 2 * (size_t)t->k->program->operand_count;
    uint64_t guarded = 0;
    for (uint32_t i = 0; i < chunks; i++)
        guarded = load_unguarded(t, &t->chunks[i], needed);
    if (!guarded)
        return;
    fork f = {0};
    LLVMValueRef **whole = PWJ_NEW(t->k->emitter->arena, LLVMValueRef *, chunks);
    if (t->is_whole) {
        f = begin_whole(t, t->is_whole);
        for (uint32_t i = 0; i < chunks; i++) {
            load_operands(t, &t->chunks[i], guarded);
            whole[i] = pwj_arena_copy(t->k->emitter->arena, t->chunks[i].chunk.planes->parameters,
                                      count * sizeof(LLVMValueRef));
        }
        begin_ragged(t, &f);
    }
    for (uint32_t i = 0; i < chunks; i++)
        load_guarded(t, &t->chunks[i], guarded);
    if (!t->is_whole)
        return;
    end_fork(t, &f);
    for (uint32_t i = 0; i < chunks; i++)
        for (size_t j = 0; j < count; j++)
            merge(t, &f, whole[i][j], &t->chunks[i].chunk.planes->parameters[j]);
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

/* `condition` may be NULL for true. */
static void store(const team *t, const values *v, uint64_t outputs, LLVMValueRef condition) {
    pwj_simt_kernel k = kernel_for(t, v);
    LLVMBasicBlockRef after =
        outputs && condition ? pwj_begin_if(k.emitter, condition, "store") : NULL;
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
    if (after)
        pwj_end_if(k.emitter, after);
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

/* Combines a term over the thread's chunks in each of that many blocks of the sum. */
static void sum_in_thread(const team *t, uint32_t term, bool is_whole, unsigned blocks,
                          pwj_partial *sums) {
    const unsigned each = t->k->schedule.chunks / blocks;
    pwj_partial *terms = PWJ_NEW(t->k->emitter->arena, pwj_partial, each);
    LLVMValueRef *are_inside = PWJ_NEW(t->k->emitter->arena, LLVMValueRef, each);
    for (unsigned block = 0; block < blocks; block++) {
        for (unsigned i = 0; i < each; i++) {
            const values *v = &t->chunks[block * each + i];
            terms[i] = term_in(t, v, term, NULL);
            are_inside[i] = is_whole ? NULL : is_inside(t, v);
        }
        sums[block] = pwj_tree_halves(t->k, terms, are_inside, each);
    }
}

/* Sums a term over the thread's warp, or over the thread alone if the order makes no difference. */
static pwj_partial sum_term(team *t, uint32_t term) {
    const bool has_order = !t->across && pwj_tree_has_order(t->k, (pwj_partial){.operand = term});
    const unsigned blocks = has_order ? 1U << t->layout->blocks_log2 : 1;
    pwj_partial *sums = PWJ_NEW(t->k->emitter->arena, pwj_partial, 2 * (size_t)blocks);
    if (t->is_whole) {
        fork f = begin_whole(t, t->is_whole);
        sum_in_thread(t, term, true, blocks, sums + blocks);
        begin_ragged(t, &f);
        sum_in_thread(t, term, false, blocks, sums);
        end_fork(t, &f);
        for (unsigned i = 0; i < 2 * blocks; i++)
            merge(t, &f, sums[blocks + i / 2].parts[i % 2], &sums[i / 2].parts[i % 2]);
    } else {
        sum_in_thread(t, term, false, blocks, sums);
    }
    if (!has_order)
        return t->across ? *sums : pwj_tree_block(t->k, *sums, 0);
    for (unsigned i = 0; i < blocks; i++)
        sums[i] = pwj_tree_block(t->k, sums[i], block_threads_log2(t));
    return pwj_tree_threads(t->k, pwj_tree_pairs(t->k, sums, blocks), block_threads_log2(t),
                            warp_log2(t));
}

static void store_chunks(team *t, uint64_t outputs) {
    const values *end = t->chunks + t->k->schedule.chunks;
    fork f = begin_whole(t, operate(t, LLVMAnd, t->is_whole, t->row.is_valid));
    for (const values *v = t->chunks; v < end; v++)
        store(t, v, outputs, NULL);
    begin_ragged(t, &f);
    for (const values *v = t->chunks; v < end; v++)
        store(t, v, outputs, and_inside(t, v, t->row.is_valid));
    end_fork(t, &f);
}

/* The bytes of an element's values that are loaded or computed, and have a use that is not. */
static unsigned held_bytes(const team *t) {
    const pwj_graph *body = &t->k->program->body;
    const values *v = t->chunks;
    bool *is_wanted = PWJ_NEW(t->k->emitter->arena, bool, body->node_count);
    unsigned bytes = 0;
    for (pwj_ref ref = body->node_count - 1; ref; ref--) {
        const pwj_node *node = &body->nodes[ref];
        if (!(t->k->program->varies_with[ref] & t->by_element))
            continue;
        const bool is_loaded =
            node->op == PWJ_OP_PARAMETER && v->chunk.planes->parameters[node->immediate];
        if (is_wanted[ref] && (v->emitted[ref] || is_loaded))
            bytes += (unsigned)pwj_larger(pwj_dtypes[node->dtype].size, 4 / v->chunk.lanes);
        for (unsigned i = 0; i < 3 && !v->emitted[ref]; i++)
            is_wanted[node->operands[i]] = true;
    }
    return bytes;
}

/* Computes the chunks, and writes the sum of each term. Returns their count. */
static unsigned emit_round(team *t, unsigned phase, needs n, pwj_partial *sums) {
    const uint64_t outputs = outputs_of(t, phase, PWJ_SWEEP_OUTPUT);
    load_chunks(t, n.by_element);
    t->most_bytes = (unsigned)pwj_larger(t->most_bytes, held_bytes(t));
    if (!phase || t->layout->levels)
        pwj_simt_issue_loads(t->k);
    for (const values *v = t->chunks; v < t->chunks + t->k->schedule.chunks; v++) {
        borrow(t, v, n.borrowed);
        compute(t, v, n.by_element);
        take_results(t, v, outputs);
        if (!t->is_whole)
            store(t, v, outputs, and_inside(t, v, v->is_valid));
    }
    if (t->is_whole && outputs)
        store_chunks(t, outputs);
    unsigned count = 0;
    for (uint64_t left =
             outputs_of(t, phase, PWJ_SWEEP_TERM) | outputs_of(t, phase, PWJ_SWEEP_PARTIAL);
         left; left &= left - 1)
        sums[count++] = sum_term(t, (uint32_t)__builtin_ctzll(left));
    return count;
}

static LLVMValueRef first_element(const team *t, LLVMValueRef rounds, LLVMValueRef round) {
    LLVMValueRef warp = operate(t, LLVMLShr, t->member, index_of(t, warp_log2(t)));
    LLVMValueRef before = operate(t, LLVMAdd, operate(t, LLVMMul, warp, rounds), round);
    LLVMValueRef leaf = pwj_simt_scale(t->k, before, UINT64_C(1) << round_log2(t),
                                       t->sweep->is_split ? t->first_leaf : index_of(t, 0));
    return t->across ? leaf_element(t, leaf, word(t, PWJ_TEAM_LEAVES_LOG2)) : leaf;
}

static unsigned emit_rounds(team *t, unsigned phase, needs n, pwj_partial *sums) {
    const unsigned team_log2 = round_log2(t) + t->layout->threads_log2 - warp_log2(t);
    LLVMValueRef rounds =
        operate(t, LLVMShl, index_of(t, 1),
                operate(t, LLVMSub, word(t, PWJ_TEAM_RUN_LOG2), index_of(t, team_log2)));
    pwj_tree_loop loop = pwj_tree_begin(t->k, rounds);
    LLVMValueRef first = first_element(t, rounds, loop.round);
    if (!(t->layout->flags & PWJ_REDUCTION_EXACT))
        pwj_tree_skip_unless(t->k, &loop, is_in_row(t, first));
    start_chunks(t, first);
    const unsigned count = emit_round(t, phase, n, sums);
    pwj_tree_end(t->k, &loop, sums, count);
    return count;
}

static void emit_phase(team *t, unsigned phase, bool has_rounds) {
    const needs n = find_needs(t, phase, false);
    load_unguarded(t, &t->row, n.by_row);
    compute(t, &t->row, n.by_row);
    pwj_partial sums[PWJ_MAX_OPERANDS];
    const unsigned count =
        has_rounds ? emit_rounds(t, phase, n, sums) : emit_round(t, phase, n, sums);
    for (unsigned i = 0; i < count && !t->across; i++)
        if (!pwj_tree_has_order(t->k, sums[i]))
            sums[i] = pwj_tree_threads(t->k, sums[i], 0, warp_log2(t));
    if (!t->layout->cluster_log2) {
        pwj_tree_team(t->k, sums, count, t->turn);
    } else if (count) {
        if (!t->has_sent)
            t->k->vendor->cluster->wait(t->k->emitter);
        t->has_sent = true;
        pwj_tree_cluster(t->k, sums, count, t->member, t->warps, t->mailboxes[phase]);
    }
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
        start_chunks(t, first_element(t, index_of(t, 1), index_of(t, 0)));
    for (unsigned phase = 0; phase <= last; phase++)
        emit_phase(t, phase, has_rounds);

    const needs n = find_needs(t, last + 1, true);
    const uint64_t outputs =
        outputs_of(t, last + 1, PWJ_SWEEP_OUTPUT) | outputs_of(t, last + 1, PWJ_SWEEP_KEPT);
    load_unguarded(t, &t->row, n.by_row);
    compute(t, &t->row, n.by_row);
    take_results(t, &t->row, outputs);
    store_for_row(t, outputs);
}

/* A team waits at a barrier for each row, and would ask nothing of memory meanwhile. */
static void prefetch_row(team *t, LLVMValueRef leaf) {
    const pwj_simt_kernel *k = t->k;
    LLVMValueRef row = leaf_element(t, leaf, word(t, PWJ_TEAM_LEAVES_LOG2));
    start_row(t, row, is_below(t, row, word(t, PWJ_TEAM_ROWS)));
    start_chunks(t, first_element(t, index_of(t, 1), index_of(t, 0)));
    for (const values *v = t->chunks; v < t->chunks + k->schedule.chunks; v++) {
        const pwj_simt_kernel own = kernel_for(t, v);
        LLVMBasicBlockRef after = pwj_begin_if(
            k->emitter, and_inside(t, v, LLVMConstAllOnes(LLVMTypeOf(v->is_valid))), "prefetch");
        for (uint32_t i = t->sweep->output_count; i < t->sweep->operand_count; i++)
            if (t->sweep->operands[i].role == PWJ_SWEEP_INPUT && !t->sweep->operands[i].indexed &&
                t->sweep->operands[i].axes == pwj_long_dims(&t->sweep->shape))
                k->vendor->prefetch(k->emitter, pwj_simt_address(&own, i, v->chunk.first));
        pwj_end_if(k->emitter, after);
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
        store(t, v, riders, and_inside(t, v, is_valid));
}

/* A few registers more can cost a multiprocessor one of its two or three large blocks, and nothing
 * then hides their barriers. A simple body needs few beyond those that hold its elements. */
static void limit_registers(const team *t) {
    enum { LARGE_BLOCK = 256, SIMPLE_WORDS = 16, MANY = 32, FOR_MANY = 56, FOR_TWO_BLOCKS = 64 };
    const pwj_simt_kernel *k = t->k;
    const unsigned held = (t->most_bytes * k->schedule.chunks * k->schedule.width + 31) / 32 * 8;
    if (!k->vendor->limit_registers || k->schedule.has_riders || k->program->routine_count ||
        k->program->peak_words > SIMPLE_WORDS)
        return;
    if (held == MANY && !t->across && k->schedule.threads >= LARGE_BLOCK)
        k->vendor->limit_registers(k->emitter, FOR_MANY);
    else if (held <= MANY + (t->across ? 0U : 8U) && k->schedule.threads > LARGE_BLOCK)
        k->vendor->limit_registers(k->emitter, FOR_TWO_BLOCKS);
}

static void open_mailboxes(team *t) {
    const pwj_simt_kernel *k = t->k;
    const unsigned phases = pwj_last_phase(t->sweep) + 1;
    LLVMBasicBlockRef opened =
        pwj_begin_if(k->emitter, LLVMBuildIsNull(k->builder, k->thread, ""), "open");
    t->mailboxes = PWJ_NEW(k->emitter->arena, LLVMValueRef, phases);
    for (unsigned phase = 0; phase < phases; phase++) {
        t->mailboxes[phase] = pwj_simt_add_local(k, pwj_scalar_type(k->emitter, PWJ_UINT64), 1);
        k->vendor->cluster->open_mailbox(k->emitter, t->mailboxes[phase]);
    }
    pwj_end_if(k->emitter, opened);
    k->vendor->cluster->arrive(k->emitter);
}

/* The team is a cluster, whose blocks have equal shares of the warps that the row needs. */
static void emit_cluster(team *t) {
    const pwj_simt_kernel *k = t->k;
    const unsigned blocks_log2 = t->layout->cluster_log2;
    open_mailboxes(t);
    LLVMValueRef last = operate(t, LLVMSub, word(t, PWJ_TEAM_LENGTH), index_of(t, 1));
    LLVMValueRef own_warps =
        operate(t, LLVMAdd, operate(t, LLVMLShr, last, index_of(t, round_log2(t) + blocks_log2)),
                index_of(t, 1));
    LLVMValueRef rank = operate(t, LLVMAnd, k->block, index_of(t, (1U << blocks_log2) - 1));
    t->warps = operate(t, LLVMShl, own_warps, index_of(t, blocks_log2));
    t->member =
        pwj_simt_scale(k, operate(t, LLVMMul, rank, own_warps), PWJ_WARP_THREADS, k->thread);
    emit_row(t, operate(t, LLVMLShr, k->block, index_of(t, blocks_log2)),
             pwj_scalar_constant(k->emitter, PWJ_BOOL, true));
    LLVMBuildBr(k->builder, k->exit);
}

/* The block has one team or several. */
static void emit_block(team *t) {
    const pwj_simt_kernel *k = t->k;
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

void pwj_simt_emit_teams(const pwj_simt_kernel *k) {
    team *t = PWJ_NEW(k->emitter->arena, team, 1);
    *t = (team){.k = k, .sweep = k->program->sweep, .layout = &k->schedule.teams};
    t->across = t->layout->lanes == PWJ_LANES_ACROSS_ROWS;
    const pwj_ref *results = k->program->body.results;
    for (uint32_t i = 0; i < t->sweep->operand_count; i++)
        t->by_element |= (uint64_t)!pwj_is_per_row(t->sweep, &t->sweep->operands[i]) << i;
    for (uint32_t i = 0; i < t->sweep->output_count; i++)
        for (unsigned part = 0; part < k->program->operands[i].parts; part++)
            t->results[i][part] = *results++;
    if (t->layout->cluster_log2)
        emit_cluster(t);
    else
        emit_block(t);
    limit_registers(t);
}
