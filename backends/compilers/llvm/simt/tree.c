/* Every way of combining is commutative, so two threads that exchange values get the same bits. */
#include "backends/compilers/llvm/simt/tree.h"

#include "backends/compilers/llvm/body/lanes.h"

static const pwj_program_operand *term_of(const pwj_simt_kernel *k, pwj_partial p) {
    return &k->program->operands[p.operand];
}

static unsigned lanes_of(pwj_partial p) {
    return LLVMGetVectorSize(LLVMTypeOf(p.parts[0]));
}

static unsigned bytes_of(const pwj_simt_kernel *k, const pwj_partial *items, unsigned count) {
    unsigned bytes = 0;
    for (unsigned i = 0; i < count; i++)
        bytes += lanes_of(items[i]) * term_of(k, items[i])->parts *
                 pwj_dtypes[term_of(k, items[i])->stored].size;
    return bytes;
}

static pwj_emitter with_lanes(const pwj_simt_kernel *k, unsigned lanes) {
    pwj_emitter emitter = *k->emitter;
    emitter.lanes = lanes;
    return emitter;
}

pwj_partial pwj_tree_identity(const pwj_simt_kernel *k, uint32_t operand, unsigned lanes) {
    const pwj_emitter emitter = with_lanes(k, lanes);
    const pwj_dtype dtype = k->program->operands[operand].stored;
    const uint64_t word = pwj_combine_identity(k->program->sweep->operands[operand].combine, dtype);
    return (pwj_partial){
        operand,
        {pwj_vector_constant(&emitter, dtype, word), pwj_vector_constant(&emitter, dtype, 0)}};
}

static pwj_partial choose(const pwj_simt_kernel *k, LLVMValueRef condition, pwj_partial yes,
                          pwj_partial no) {
    for (unsigned part = 0; part < term_of(k, yes)->parts; part++)
        yes.parts[part] =
            LLVMBuildSelect(k->builder, condition, yes.parts[part], no.parts[part], "");
    return yes;
}

pwj_partial pwj_tree_mask(const pwj_simt_kernel *k, pwj_partial p, LLVMValueRef is_valid) {
    return is_valid ? choose(k, is_valid, p, pwj_tree_identity(k, p.operand, lanes_of(p))) : p;
}

/* ---- Combining ------------------------------------------------------------------------------- */

static LLVMValueRef apply(const pwj_simt_kernel *k, pwj_op op, pwj_dtype dtype, LLVMValueRef a,
                          LLVMValueRef b) {
    pwj_emitter emitter = with_lanes(k, LLVMGetVectorSize(LLVMTypeOf(a)));
    const pwj_node node = {.op = (uint8_t)op, .dtype = (uint8_t)dtype};
    return pwj_emit_primitive(&emitter, &node, dtype, (LLVMValueRef[]){a, b, NULL});
}

static LLVMValueRef is_identity(const pwj_simt_kernel *k, pwj_partial p) {
    const pwj_emitter emitter = with_lanes(k, lanes_of(p));
    LLVMTypeRef bits =
        pwj_vector_type(&emitter, term_of(k, p)->stored == PWJ_FLOAT32 ? PWJ_UINT32 : PWJ_UINT64);
    const pwj_partial one = pwj_tree_identity(k, p.operand, emitter.lanes);
    LLVMValueRef same[2];
    for (unsigned part = 0; part < 2; part++)
        same[part] = LLVMBuildICmp(k->builder, LLVMIntEQ,
                                   LLVMBuildBitCast(k->builder, p.parts[part], bits, ""),
                                   LLVMBuildBitCast(k->builder, one.parts[part], bits, ""), "");
    return LLVMBuildAnd(k->builder, same[0], same[1], "");
}

/* Multiplying by 1 + 0j would turn an infinity into NaN, so padding is passed over. */
static pwj_partial multiply_complex(const pwj_simt_kernel *k, pwj_partial a, pwj_partial b) {
    const pwj_dtype dtype = term_of(k, a)->stored;
    pwj_partial product = a;
    for (unsigned part = 0; part < 2; part++)
        product.parts[part] = apply(k, part ? PWJ_OP_ADD : PWJ_OP_SUB, dtype,
                                    apply(k, PWJ_OP_MUL, dtype, a.parts[0], b.parts[part]),
                                    apply(k, PWJ_OP_MUL, dtype, a.parts[1], b.parts[!part]));
    return choose(k, is_identity(k, b), a, choose(k, is_identity(k, a), b, product));
}

/* As _expand_maximum_by in the library, for a target that lacks the primitive. */
static LLVMValueRef expand_maximum(const pwj_simt_kernel *k, pwj_dtype dtype, LLVMValueRef a,
                                   LLVMValueRef b) {
    LLVMBuilderRef builder = k->builder;
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMTypeRef bits = LLVMVectorType(
        LLVMIntTypeInContext(k->emitter->context, pwj_dtype_bits(dtype)), LLVMGetVectorSize(type));
    LLVMValueRef one =
        LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOLT, b, a, ""), a, b, "");
    LLVMValueRef other =
        LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOLT, a, b, ""), b, a, "");
    one = LLVMBuildBitCast(builder, one, bits, "");
    other = LLVMBuildBitCast(builder, other, bits, "");
    return apply(k, PWJ_OP_SUB, dtype,
                 LLVMBuildBitCast(builder, LLVMBuildOr(builder, one, other, ""), type, ""),
                 LLVMBuildBitCast(builder, LLVMBuildXor(builder, one, other, ""), type, ""));
}

static pwj_combine combine_of(const pwj_simt_kernel *k, pwj_partial p) {
    return k->program->sweep->operands[p.operand].combine;
}

bool pwj_tree_has_order(const pwj_simt_kernel *k, pwj_partial p) {
    return combine_of(k, p) != PWJ_COMBINE_MAXIMUM && term_of(k, p)->stored != PWJ_INT64;
}

static pwj_partial combine(const pwj_simt_kernel *k, pwj_partial a, pwj_partial b) {
    if (term_of(k, a)->parts == 2)
        return multiply_complex(k, a, b);
    const pwj_op op = combine_of(k, a) == PWJ_COMBINE_SUM       ? PWJ_OP_ADD
                      : combine_of(k, a) == PWJ_COMBINE_PRODUCT ? PWJ_OP_MUL
                                                                : PWJ_OP_MAXIMUM;
    const pwj_dtype dtype = term_of(k, a)->stored;
    pwj_capabilities capabilities;
    pwj_target_capabilities(k->emitter->target, &capabilities);
    a.parts[0] = op == PWJ_OP_MAXIMUM && pwj_dtype_in(dtype, capabilities.lacks[op])
                     ? expand_maximum(k, dtype, a.parts[0], b.parts[0])
                     : apply(k, op, dtype, a.parts[0], b.parts[0]);
    return a;
}

/* Choosing between a sum and its first term is one predicated instruction, where choosing between
 * the second term and the identity would be two. */
pwj_partial pwj_tree_halves(const pwj_simt_kernel *k, pwj_partial *items,
                            const LLVMValueRef *are_valid, unsigned count) {
    for (unsigned half = count / 2; half; half /= 2)
        for (unsigned i = 0; i < half; i++) {
            const pwj_partial both = combine(k, items[i], items[i + half]);
            items[i] = are_valid[i + half] ? choose(k, are_valid[i + half], both, items[i]) : both;
        }
    return pwj_tree_mask(k, items[0], are_valid[0]);
}

pwj_partial pwj_tree_pairs(const pwj_simt_kernel *k, pwj_partial *items, unsigned count) {
    for (; count > 1; count /= 2)
        for (size_t i = 0; i < count / 2; i++)
            items[i] = combine(k, items[2 * i], items[2 * i + 1]);
    return items[0];
}

static pwj_partial half_of(const pwj_simt_kernel *k, pwj_partial p, unsigned which) {
    const unsigned half = lanes_of(p) / 2;
    for (unsigned part = 0; part < term_of(k, p)->parts; part++)
        p.parts[part] = pwj_emit_slice(k->emitter, p.parts[part], which * half, 1, half);
    return p;
}

static pwj_partial combine_lanes(const pwj_simt_kernel *k, pwj_partial p) {
    while (lanes_of(p) > 1)
        p = combine(k, half_of(k, p, 0), half_of(k, p, 1));
    return p;
}

/* ---- Between threads ------------------------------------------------------------------------- */

static pwj_partial exchange(const pwj_simt_kernel *k, pwj_partial p, unsigned mask) {
    const unsigned count = lanes_of(p) * pwj_dtypes[term_of(k, p)->stored].size / 4;
    LLVMTypeRef words_type = LLVMVectorType(pwj_scalar_type(k->emitter, PWJ_UINT32), count);
    pwj_partial theirs = p;
    for (unsigned part = 0; part < term_of(k, p)->parts; part++) {
        LLVMValueRef words = LLVMBuildBitCast(k->builder, p.parts[part], words_type, "");
        for (unsigned i = 0; i < count; i++)
            words = LLVMBuildInsertElement(
                k->builder, words,
                k->vendor->exchange(k->emitter, pwj_emit_lane(k->emitter, words, i), mask),
                pwj_scalar_constant(k->emitter, PWJ_INT32, i), "");
        theirs.parts[part] = LLVMBuildBitCast(k->builder, words, LLVMTypeOf(p.parts[part]), "");
    }
    return theirs;
}

/* Each of two partners takes half of the lanes, which halves what they exchange. */
static pwj_partial share_lanes(const pwj_simt_kernel *k, pwj_partial p, unsigned mask) {
    LLVMValueRef is_low = LLVMBuildIsNull(
        k->builder, LLVMBuildAnd(k->builder, k->thread, pwj_simt_index(k, mask), ""), "");
    const pwj_partial low = half_of(k, p, 0), high = half_of(k, p, 1);
    return combine(k, choose(k, is_low, low, high),
                   exchange(k, choose(k, is_low, high, low), mask));
}

/* An element's number has the thread's bits above the lane's, and is halved from the top. Once
 * partners have shared their lanes, their bit stands for one of the lane's, and has another turn.
 */
pwj_partial pwj_tree_block(const pwj_simt_kernel *k, pwj_partial p, unsigned block_log2) {
    for (unsigned turn = 0, turns = block_log2; turn < turns; turn++) {
        const unsigned mask = 1U << (block_log2 - 1 - turn % block_log2);
        const bool shares = lanes_of(p) > 1 && block_log2 > 1;
        p = shares ? share_lanes(k, p, mask) : combine(k, p, exchange(k, p, mask));
        turns += shares;
    }
    return combine_lanes(k, p);
}

pwj_partial pwj_tree_threads(const pwj_simt_kernel *k, pwj_partial p, unsigned first_bit,
                             unsigned end_bit) {
    for (unsigned bit = first_bit; bit < end_bit; bit++)
        p = combine(k, p, exchange(k, p, 1U << bit));
    return p;
}

/* The threads of a team lie as far apart as the block has teams. */
static void combine_across(const pwj_simt_kernel *k, pwj_partial *items, unsigned count) {
    LLVMBuilderRef builder = k->builder;
    const unsigned threads = k->schedule.threads;
    const unsigned teams = threads >> k->schedule.teams.threads_log2;
    const unsigned apart = teams > PWJ_WARP_THREADS ? teams : PWJ_WARP_THREADS;
    for (unsigned i = 0; i < count; i++)
        items[i] = pwj_tree_threads(k, items[i], pwj_log2_rounded_up(teams), PWJ_WARP_LOG2);
    LLVMValueRef *memories = PWJ_NEW(k->emitter->arena, LLVMValueRef, 2 * (size_t)count);
    LLVMValueRef own = k->thread;
    for (size_t i = 0; i < count; i++)
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            LLVMTypeRef type = LLVMTypeOf(items[i].parts[part]);
            memories[2 * i + part] = pwj_simt_add_local(k, type, threads);
            LLVMBuildStore(builder, items[i].parts[part],
                           LLVMBuildGEP2(builder, type, memories[2 * i + part], &own, 1, ""));
        }
    k->vendor->barrier(k->emitter);
    LLVMValueRef first = LLVMBuildAnd(builder, own, pwj_simt_index(k, apart - 1), "");
    for (size_t i = 0; i < count; i++) {
        pwj_partial all[PWJ_MOST_ROW_THREADS / PWJ_WARP_THREADS];
        for (unsigned member = 0; member < threads / apart; member++) {
            LLVMValueRef index =
                LLVMBuildAdd(builder, first, pwj_simt_index(k, (uint64_t)member * apart), "");
            all[member] = items[i];
            for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
                LLVMTypeRef type = LLVMTypeOf(items[i].parts[part]);
                all[member].parts[part] = LLVMBuildLoad2(
                    builder, type,
                    LLVMBuildGEP2(builder, type, memories[2 * i + part], &index, 1, ""), "");
            }
        }
        items[i] = pwj_tree_pairs(k, all, threads / apart);
    }
}

static LLVMValueRef local_address(const pwj_simt_kernel *k, LLVMValueRef memory, pwj_partial p,
                                  LLVMValueRef index) {
    return LLVMBuildGEP2(k->builder, pwj_scalar_type(k->emitter, term_of(k, p)->stored), memory,
                         &index, 1, "");
}

/* The sum that a warp of the team left at `index`, which is its number if that is NULL. A warp that
 * lies past the end of the row may not have been launched. */
static pwj_partial fetch_from_warp(const pwj_simt_kernel *k, pwj_partial p,
                                   const LLVMValueRef *memories, LLVMValueRef warp,
                                   LLVMValueRef index) {
    LLVMTypeRef type = pwj_scalar_type(k->emitter, term_of(k, p)->stored);
    for (unsigned part = 0; part < term_of(k, p)->parts; part++)
        p.parts[part] = pwj_emit_as_vector(
            k->emitter,
            LLVMBuildLoad2(k->builder, type,
                           local_address(k, memories[part], p, index ? index : warp), ""));
    if (!pwj_teams_are_trimmed(&k->schedule.teams, k->schedule.has_riders))
        return p;
    const uint64_t elements = (uint64_t)PWJ_WARP_THREADS * k->schedule.chunks * k->schedule.width;
    LLVMValueRef first = pwj_simt_scale(k, warp, elements, pwj_simt_index(k, 0));
    return pwj_tree_mask(
        k, p, LLVMBuildICmp(k->builder, LLVMIntULT, first, k->words[PWJ_TEAM_LENGTH], ""));
}

/* Turns alternate between two halves of the memory, so that one barrier serves each. */
static void combine_along(const pwj_simt_kernel *k, pwj_partial *items, unsigned count,
                          LLVMValueRef turn) {
    LLVMBuilderRef builder = k->builder;
    const unsigned team_log2 = k->schedule.teams.threads_log2;
    const unsigned warps = k->schedule.threads >> PWJ_WARP_LOG2;
    const uint64_t in_team = (1U << (team_log2 - PWJ_WARP_LOG2)) - 1;
    LLVMValueRef own = LLVMBuildLShr(builder, k->thread, pwj_simt_index(k, PWJ_WARP_LOG2), "");
    if (turn)
        own = pwj_simt_scale(k, LLVMBuildAnd(builder, turn, pwj_simt_index(k, 1), ""), warps, own);
    LLVMValueRef other =
        LLVMBuildOr(builder, LLVMBuildAnd(builder, own, pwj_simt_index(k, ~in_team), ""),
                    LLVMBuildAnd(builder, k->thread, pwj_simt_index(k, in_team), ""), "");
    LLVMValueRef lane =
        LLVMBuildAnd(builder, k->thread, pwj_simt_index(k, PWJ_WARP_THREADS - 1), "");
    LLVMBasicBlockRef shared =
        pwj_begin_if(k->emitter, LLVMBuildIsNull(builder, lane, ""), "first_lane");
    LLVMValueRef *memories = PWJ_NEW(k->emitter->arena, LLVMValueRef, 2 * (size_t)count);
    for (size_t i = 0; i < count; i++)
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            LLVMValueRef memory = memories[2 * i + part] = pwj_simt_add_local(
                k, pwj_scalar_type(k->emitter, term_of(k, items[i])->stored), 2 * (uint64_t)warps);
            LLVMBuildStore(builder, pwj_emit_lane(k->emitter, items[i].parts[part], 0),
                           local_address(k, memory, items[i], own));
        }
    pwj_end_if(k->emitter, shared);
    k->vendor->barrier(k->emitter);
    LLVMValueRef warp = LLVMBuildAnd(builder, k->thread, pwj_simt_index(k, in_team), "");
    for (size_t i = 0; i < count; i++)
        items[i] = pwj_tree_threads(k, fetch_from_warp(k, items[i], &memories[2 * i], warp, other),
                                    0, team_log2 - PWJ_WARP_LOG2);
}

static void send(const pwj_simt_kernel *k, LLVMValueRef block, LLVMValueRef address,
                 LLVMValueRef value, unsigned bytes, LLVMValueRef mailbox) {
    LLVMTypeRef word = pwj_scalar_type(k->emitter, PWJ_UINT32);
    LLVMValueRef words = LLVMBuildBitCast(k->builder, value, LLVMVectorType(word, bytes / 4), "");
    for (unsigned i = 0; i < bytes / 4; i++) {
        LLVMValueRef index = pwj_simt_index(k, i);
        k->vendor->cluster->send(k->emitter, block,
                                 LLVMBuildGEP2(k->builder, word, address, &index, 1, ""),
                                 pwj_emit_lane(k->emitter, words, i), mailbox);
    }
}

/* Each warp sends its sums to every block, and then combines all that its own block has got. */
void pwj_tree_cluster(const pwj_simt_kernel *k, pwj_partial *items, unsigned count,
                      LLVMValueRef member, LLVMValueRef warps, LLVMValueRef mailbox) {
    LLVMBuilderRef builder = k->builder;
    const pwj_reduction_layout *layout = &k->schedule.teams;
    const unsigned warps_log2 = layout->threads_log2 - PWJ_WARP_LOG2;
    const unsigned lanes_log2 = warps_log2 < PWJ_WARP_LOG2 ? warps_log2 : PWJ_WARP_LOG2;
    const unsigned each = 1U << (warps_log2 - lanes_log2);
    LLVMValueRef own = LLVMBuildLShr(builder, member, pwj_simt_index(k, PWJ_WARP_LOG2), "");
    LLVMValueRef lane =
        LLVMBuildAnd(builder, k->thread, pwj_simt_index(k, PWJ_WARP_THREADS - 1), "");
    LLVMValueRef blocks = pwj_simt_index(k, 1U << layout->cluster_log2);
    LLVMBasicBlockRef sent =
        pwj_begin_if(k->emitter, LLVMBuildICmp(builder, LLVMIntULT, lane, blocks, ""), "send");
    LLVMValueRef *memories = PWJ_NEW(k->emitter->arena, LLVMValueRef, 2 * (size_t)count);
    for (size_t i = 0; i < count; i++)
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            LLVMValueRef memory = memories[2 * i + part] = pwj_simt_add_local(
                k, pwj_scalar_type(k->emitter, term_of(k, items[i])->stored), 1U << warps_log2);
            send(k, lane, local_address(k, memory, items[i], own), items[i].parts[part],
                 pwj_dtypes[term_of(k, items[i])->stored].size, mailbox);
        }
    pwj_end_if(k->emitter, sent);
    k->vendor->cluster->receive(
        k->emitter, mailbox,
        pwj_simt_scale(k, warps, bytes_of(k, items, count), pwj_simt_index(k, 0)),
        LLVMBuildIsNull(builder, k->thread, ""));
    lane = LLVMBuildAnd(builder, lane, pwj_simt_index(k, (1U << lanes_log2) - 1), "");
    pwj_partial *sums = PWJ_NEW(k->emitter->arena, pwj_partial, each);
    for (size_t i = 0; i < count; i++) {
        for (unsigned j = 0; j < each; j++)
            sums[j] = fetch_from_warp(k, items[i], &memories[2 * i],
                                      pwj_simt_scale(k, lane, each, pwj_simt_index(k, j)), NULL);
        items[i] = pwj_tree_threads(k, pwj_tree_pairs(k, sums, each), 0, lanes_log2);
    }
}

void pwj_tree_team(const pwj_simt_kernel *k, pwj_partial *items, unsigned count,
                   LLVMValueRef turn) {
    const pwj_reduction_layout *layout = &k->schedule.teams;
    if (count && layout->lanes == PWJ_LANES_ACROSS_ROWS && layout->threads_log2)
        combine_across(k, items, count);
    else if (count && layout->threads_log2 > PWJ_WARP_LOG2)
        combine_along(k, items, count, turn);
}

/* ---- Loops ----------------------------------------------------------------------------------- */

pwj_tree_loop pwj_tree_begin(const pwj_simt_kernel *k, LLVMValueRef rounds) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(k->builder);
    pwj_tree_loop loop = {.rounds = rounds, .head = pwj_add_block(k->emitter, "round")};
    LLVMBuildBr(k->builder, loop.head);
    LLVMPositionBuilderAtEnd(k->builder, loop.head);
    loop.round = pwj_emit_phi(k->emitter, pwj_simt_index(k, 0), before);
    return loop;
}

void pwj_tree_skip_unless(const pwj_simt_kernel *k, pwj_tree_loop *loop, LLVMValueRef condition) {
    loop->skipped = pwj_begin_if(k->emitter, condition, "inside");
}

/* Returns the addresses of room for `depth` of each item. LLVM makes registers of a depth of 1. */
static pwj_partial *add_variables(const pwj_simt_kernel *k, const pwj_partial *items,
                                  unsigned count, unsigned depth) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(k->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(here));
    pwj_partial *variables = PWJ_NEW(k->emitter->arena, pwj_partial, count);
    LLVMPositionBuilderBefore(k->builder, LLVMGetFirstInstruction(entry));
    for (unsigned i = 0; i < count; i++)
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            LLVMTypeRef type = LLVMTypeOf(items[i].parts[part]);
            variables[i].parts[part] =
                LLVMBuildAlloca(k->builder, depth > 1 ? LLVMArrayType2(type, depth) : type, "");
        }
    LLVMPositionBuilderAtEnd(k->builder, here);
    return variables;
}

/* Stores the items, and jumps. */
static void leave(const pwj_simt_kernel *k, const pwj_partial *items, unsigned count,
                  const pwj_partial *variables, LLVMBasicBlockRef next) {
    for (unsigned i = 0; i < count; i++)
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++)
            LLVMBuildStore(k->builder, items[i].parts[part], variables[i].parts[part]);
    LLVMBuildBr(k->builder, next);
}

static pwj_partial fetch(const pwj_simt_kernel *k, pwj_partial like, pwj_partial variable) {
    for (unsigned part = 0; part < term_of(k, like)->parts; part++)
        like.parts[part] =
            LLVMBuildLoad2(k->builder, LLVMTypeOf(like.parts[part]), variable.parts[part], "");
    return like;
}

static void rejoin(const pwj_simt_kernel *k, LLVMBasicBlockRef skipped, pwj_partial *items,
                   unsigned count) {
    const pwj_partial *variables = add_variables(k, items, count, 1);
    LLVMBasicBlockRef joined = pwj_add_block(k->emitter, "joined");
    leave(k, items, count, variables, joined);
    LLVMPositionBuilderAtEnd(k->builder, skipped);
    for (unsigned i = 0; i < count; i++)
        items[i] = pwj_tree_identity(k, items[i].operand, lanes_of(items[i]));
    leave(k, items, count, variables, joined);
    LLVMPositionBuilderAtEnd(k->builder, joined);
    for (unsigned i = 0; i < count; i++)
        items[i] = fetch(k, items[i], variables[i]);
}

/* Each level is used half as often as the one below, and registers that it takes would keep other
 * threads from running. So the upper ones go to the thread's own memory. Riders' would be pushed
 * out of the cache from there, and take what the block's local memory can hold. */
static unsigned levels_in_registers(const pwj_simt_kernel *k, unsigned bytes) {
    enum { MOST_BYTES = 64, MOST_LOCAL_BYTES = 40 << 10 };
    const unsigned levels = bytes ? k->schedule.teams.levels : 0;
    if (!bytes || !k->vendor->exchange)
        return levels;
    if (!k->schedule.has_riders)
        return levels > MOST_BYTES / bytes + 1 ? MOST_BYTES / bytes : levels;
    const unsigned fitting = MOST_LOCAL_BYTES / (bytes * k->schedule.threads);
    return levels > fitting ? levels - fitting : 0;
}

/* Where a round's subtrees can go. */
typedef struct exits {
    LLVMValueRef is_last;
    const pwj_partial *sums; /* variables, for the last round */
    LLVMBasicBlockRef again, done;
} exits;

/* A bit that is set in the round's number stands for a subtree that was waiting for this one. The
 * lowest that is clear is where the result waits in turn, unless it is the last. */
static void carry_or_wait(const pwj_simt_kernel *k, const exits *e, LLVMValueRef bits,
                          const pwj_partial *waiting, pwj_partial *items, unsigned count) {
    LLVMBuilderRef builder = k->builder;
    LLVMBasicBlockRef carry = pwj_add_block(k->emitter, "carry");
    LLVMBasicBlockRef clear = pwj_add_block(k->emitter, "clear");
    LLVMBasicBlockRef wait = pwj_add_block(k->emitter, "wait");
    LLVMBasicBlockRef last = pwj_add_block(k->emitter, "last");
    LLVMBuildCondBr(
        builder,
        LLVMBuildIsNull(builder, LLVMBuildAnd(builder, bits, pwj_simt_index(k, 1), ""), ""), clear,
        carry);
    LLVMPositionBuilderAtEnd(builder, clear);
    LLVMBuildCondBr(builder, e->is_last, last, wait);
    LLVMPositionBuilderAtEnd(builder, wait);
    leave(k, items, count, waiting, e->again);
    LLVMPositionBuilderAtEnd(builder, last);
    leave(k, items, count, e->sums, e->done);
    LLVMPositionBuilderAtEnd(builder, carry);
    for (unsigned i = 0; i < count; i++)
        items[i] = combine(k, fetch(k, items[i], waiting[i]), items[i]);
}

/* The same in a loop over the levels, which are then an array. */
static void carry_in_memory(const pwj_simt_kernel *k, const exits *e, LLVMValueRef bits,
                            unsigned levels, pwj_partial *items, unsigned count) {
    LLVMBuilderRef builder = k->builder;
    const unsigned threads = k->schedule.has_riders ? k->schedule.threads : 0;
    pwj_partial *waiting = add_variables(k, items, count, threads ? 1 : levels);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder),
                      head = pwj_add_block(k->emitter, "level");
    leave(k, items, count, e->sums, head);
    LLVMPositionBuilderAtEnd(builder, head);
    LLVMValueRef level = pwj_emit_phi(k->emitter, pwj_simt_index(k, 0), before);
    LLVMValueRef index = threads ? pwj_simt_scale(k, level, threads, k->thread) : level;
    for (unsigned i = 0; i < count; i++) {
        items[i] = fetch(k, items[i], e->sums[i]);
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            LLVMTypeRef type = LLVMTypeOf(items[i].parts[part]);
            LLVMValueRef array = threads ? pwj_simt_add_local(k, type, (uint64_t)levels * threads)
                                         : waiting[i].parts[part];
            waiting[i].parts[part] = LLVMBuildGEP2(builder, type, array, &index, 1, "");
        }
    }
    carry_or_wait(k, e, LLVMBuildLShr(builder, bits, level, ""), waiting, items, count);
    pwj_add_incoming(level, LLVMBuildAdd(builder, level, pwj_simt_index(k, 1), ""),
                     LLVMGetInsertBlock(builder));
    leave(k, items, count, e->sums, head);
}

void pwj_tree_end(const pwj_simt_kernel *k, const pwj_tree_loop *loop, pwj_partial *items,
                  unsigned count) {
    LLVMBuilderRef builder = k->builder;
    if (loop->skipped)
        rejoin(k, loop->skipped, items, count);
    LLVMValueRef next = LLVMBuildAdd(builder, loop->round, pwj_simt_index(k, 1), "");
    const pwj_partial *sums = add_variables(k, items, count, 1);
    LLVMBasicBlockRef again = pwj_add_block(k->emitter, "again");
    LLVMBasicBlockRef done = pwj_add_block(k->emitter, "done");
    const exits e = {LLVMBuildICmp(builder, LLVMIntEQ, next, loop->rounds, ""), sums, again, done};
    const unsigned levels = count ? k->schedule.teams.levels : 0;
    const unsigned in_registers = levels_in_registers(k, bytes_of(k, items, count));
    LLVMValueRef bits = loop->round;
    for (unsigned level = 0; level < in_registers; level++) {
        carry_or_wait(k, &e, bits, add_variables(k, items, count, 1), items, count);
        bits = LLVMBuildLShr(builder, bits, pwj_simt_index(k, 1), "");
    }
    if (in_registers < levels)
        carry_in_memory(k, &e, bits, levels - in_registers, items, count);
    else if (count)
        leave(k, items, count, sums, done);
    else
        LLVMBuildCondBr(builder, e.is_last, done, again);

    LLVMBasicBlockRef end = LLVMGetLastBasicBlock(LLVMGetBasicBlockParent(done));
    LLVMMoveBasicBlockAfter(again, end);
    LLVMMoveBasicBlockAfter(done, again);
    LLVMPositionBuilderAtEnd(builder, again);
    pwj_add_incoming(loop->round, next, again);
    LLVMBuildBr(builder, loop->head);
    LLVMPositionBuilderAtEnd(builder, done);
    for (unsigned i = 0; i < count; i++)
        items[i] = fetch(k, items[i], sums[i]);
}
