/* Every way of combining is commutative, so two threads that exchange values get the same bits. */
#include "backends/compilers/llvm/simt/tree.h"

#include "backends/compilers/llvm/body/lanes.h"

static const pwj_program_operand *term_of(const pwj_simt_kernel *k, pwj_partial p) {
    return &k->program->operands[p.operand];
}

static unsigned lanes_of(pwj_partial p) {
    return LLVMGetVectorSize(LLVMTypeOf(p.parts[0]));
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

static pwj_partial combine(const pwj_simt_kernel *k, pwj_partial a, pwj_partial b) {
    static const pwj_op ops[] = {[PWJ_COMBINE_SUM] = PWJ_OP_ADD,
                                 [PWJ_COMBINE_PRODUCT] = PWJ_OP_MUL,
                                 [PWJ_COMBINE_MAXIMUM] = PWJ_OP_MAXIMUM};
    if (term_of(k, a)->parts == 2)
        return multiply_complex(k, a, b);
    a.parts[0] = apply(k, ops[k->program->sweep->operands[a.operand].combine],
                       term_of(k, a)->stored, a.parts[0], b.parts[0]);
    return a;
}

pwj_partial pwj_tree_halves(const pwj_simt_kernel *k, pwj_partial *items, unsigned count) {
    for (unsigned half = count / 2; half; half /= 2)
        for (unsigned i = 0; i < half; i++)
            items[i] = combine(k, items[i], items[i + half]);
    return items[0];
}

static pwj_partial combine_lanes(const pwj_simt_kernel *k, pwj_partial p) {
    for (unsigned half = lanes_of(p) / 2; half; half /= 2) {
        pwj_partial low = p, high = p;
        for (unsigned part = 0; part < term_of(k, p)->parts; part++) {
            low.parts[part] = pwj_emit_slice(k->emitter, p.parts[part], 0, 1, half);
            high.parts[part] = pwj_emit_slice(k->emitter, p.parts[part], half, 1, half);
        }
        p = combine(k, low, high);
    }
    return p;
}

/* ---- Between threads ------------------------------------------------------------------------- */

static pwj_partial combine_with_partner(const pwj_simt_kernel *k, pwj_partial p, unsigned mask) {
    const unsigned count = lanes_of(p) * pwj_dtypes[term_of(k, p)->stored].size / sizeof(uint32_t);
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
    return combine(k, p, theirs);
}

pwj_partial pwj_tree_warp(const pwj_simt_kernel *k, pwj_partial p, unsigned block_log2,
                          unsigned warp_log2) {
    if (pwj_dtype_in(term_of(k, p)->stored, PWJ_INTEGER_SET)) /* whose order makes no difference */
        p = combine_lanes(k, p);
    for (unsigned bit = block_log2; bit-- > 0;)
        p = combine_with_partner(k, p, 1U << bit);
    p = combine_lanes(k, p);
    for (unsigned bit = block_log2; bit < warp_log2; bit++)
        p = combine_with_partner(k, p, 1U << bit);
    return p;
}

static LLVMValueRef local_address(const pwj_simt_kernel *k, LLVMValueRef memory, pwj_partial p,
                                  LLVMValueRef index) {
    return LLVMBuildGEP2(k->builder, pwj_scalar_type(k->emitter, term_of(k, p)->stored), memory,
                         &index, 1, "");
}

/* Turns alternate between two halves of the memory, so that one barrier serves each. */
void pwj_tree_team(const pwj_simt_kernel *k, pwj_partial *items, unsigned count,
                   LLVMValueRef turn) {
    LLVMBuilderRef builder = k->builder;
    const unsigned team_log2 = k->layout->reduction.threads_log2;
    if (team_log2 <= PWJ_WARP_LOG2 || !count)
        return;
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
    LLVMBasicBlockRef first_lane = pwj_add_block(k->emitter, "first_lane");
    LLVMBasicBlockRef shared = pwj_add_block(k->emitter, "shared");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, lane, ""), first_lane, shared);

    LLVMPositionBuilderAtEnd(builder, first_lane);
    LLVMValueRef *memories = PWJ_NEW(k->emitter->arena, LLVMValueRef, 2 * (size_t)count);
    for (size_t i = 0; i < count; i++)
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            LLVMTypeRef type = LLVMArrayType2(
                pwj_scalar_type(k->emitter, term_of(k, items[i])->stored), 2 * (uint64_t)warps);
            LLVMValueRef memory = memories[2 * i + part] = LLVMAddGlobalInAddressSpace(
                k->emitter->module, type, "warps", k->vendor->local_space);
            LLVMSetLinkage(memory, LLVMInternalLinkage);
            LLVMSetInitializer(memory, LLVMGetUndef(type));
            LLVMBuildStore(builder, pwj_emit_lane(k->emitter, items[i].parts[part], 0),
                           local_address(k, memory, items[i], own));
        }
    LLVMBuildBr(builder, shared);

    LLVMPositionBuilderAtEnd(builder, shared);
    k->vendor->barrier(k->emitter);
    for (size_t i = 0; i < count; i++) {
        LLVMTypeRef type = pwj_scalar_type(k->emitter, term_of(k, items[i])->stored);
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++)
            items[i].parts[part] = pwj_emit_as_vector(
                k->emitter,
                LLVMBuildLoad2(builder, type,
                               local_address(k, memories[2 * i + part], items[i], other), ""));
        items[i] = pwj_tree_warp(k, items[i], 0, team_log2 - PWJ_WARP_LOG2);
    }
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
    LLVMBasicBlockRef taken = pwj_add_block(k->emitter, "inside");
    loop->skipped = pwj_add_block(k->emitter, "outside");
    LLVMBuildCondBr(k->builder, condition, taken, loop->skipped);
    LLVMPositionBuilderAtEnd(k->builder, taken);
}

/* One variable for each part of each item. They start as identities, and LLVM makes them registers.
 */
static const pwj_partial *add_variables(const pwj_simt_kernel *k, const pwj_partial *items,
                                        unsigned count) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(k->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(here));
    pwj_partial *variables = PWJ_NEW(k->emitter->arena, pwj_partial, count);
    LLVMPositionBuilderBefore(k->builder, LLVMGetFirstInstruction(entry));
    for (unsigned i = 0; i < count; i++) {
        const pwj_partial identity = pwj_tree_identity(k, items[i].operand, lanes_of(items[i]));
        for (unsigned part = 0; part < term_of(k, items[i])->parts; part++) {
            variables[i].parts[part] =
                LLVMBuildAlloca(k->builder, LLVMTypeOf(identity.parts[part]), "");
            LLVMBuildStore(k->builder, identity.parts[part], variables[i].parts[part]);
        }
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
    const pwj_partial *variables = add_variables(k, items, count);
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

/* Each bit that is set in the round's number, from the lowest, stands for a subtree that was
 * waiting for this one. The first that is clear is where the result waits in turn, unless it is the
 * last. */
void pwj_tree_end(const pwj_simt_kernel *k, const pwj_tree_loop *loop, pwj_partial *items,
                  unsigned count) {
    LLVMBuilderRef builder = k->builder;
    if (loop->skipped)
        rejoin(k, loop->skipped, items, count);
    LLVMValueRef next = LLVMBuildAdd(builder, loop->round, pwj_simt_index(k, 1), "");
    LLVMValueRef is_last = LLVMBuildICmp(builder, LLVMIntEQ, next, loop->rounds, "");
    const pwj_partial *sums = add_variables(k, items, count);
    LLVMBasicBlockRef again = pwj_add_block(k->emitter, "again");
    LLVMBasicBlockRef done = pwj_add_block(k->emitter, "done");
    const unsigned levels = count ? k->layout->reduction.levels : 1;
    for (unsigned level = 0; level < levels; level++) {
        const pwj_partial *waiting = add_variables(k, items, count);
        LLVMBasicBlockRef carry = pwj_add_block(k->emitter, "carry");
        LLVMBasicBlockRef clear = pwj_add_block(k->emitter, "clear");
        LLVMBasicBlockRef wait = pwj_add_block(k->emitter, "wait");
        LLVMBasicBlockRef last = pwj_add_block(k->emitter, "last");
        LLVMValueRef bit = LLVMBuildAnd(builder, loop->round,
                                        pwj_simt_index(k, count ? UINT64_C(1) << level : 0), "");
        LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, bit, ""), clear, carry);
        LLVMPositionBuilderAtEnd(builder, clear);
        LLVMBuildCondBr(builder, is_last, last, wait);
        LLVMPositionBuilderAtEnd(builder, wait);
        leave(k, items, count, waiting, again);
        LLVMPositionBuilderAtEnd(builder, last);
        leave(k, items, count, sums, done);
        LLVMPositionBuilderAtEnd(builder, carry);
        for (unsigned i = 0; i < count; i++)
            items[i] = combine(k, fetch(k, items[i], waiting[i]), items[i]);
    }
    leave(k, items, count, sums, done);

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
