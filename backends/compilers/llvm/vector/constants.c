/* LLVM lifts each float constant out of the loops, comparing it with all that it lifted before, so
 * that takes time in the square of their number; and beyond a few, none stays in a register anyway.
 * A kernel with very many therefore reads them from a table, through a pointer that LLVM
 * knows nothing of: any store might then change the table, and the loads stay where they are. */
#include "backends/compilers/llvm/vector/frame.h"

enum { MOST_LIFTED_USES = 500 };

typedef struct use {
    LLVMValueRef instruction;
    unsigned operand;
} use;

typedef struct table {
    PWJ_LIST(use) uses;
    PWJ_LIST(LLVMValueRef) scalars; /* one for each use */
} table;

/* The float that a constant vector has in every lane; NULL for any other value, and for zero. */
static LLVMValueRef splatted_float(LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind || !LLVMIsConstant(value) || LLVMIsNull(value))
        return NULL;
    LLVMValueRef first = LLVMGetAggregateElement(value, 0);
    for (unsigned lane = 1; lane < LLVMGetVectorSize(type); lane++)
        if (LLVMGetAggregateElement(value, lane) != first)
            return NULL;
    return LLVMIsAConstantFP(first);
}

static void find_uses(pwj_arena *arena, LLVMBasicBlockRef block, table *t) {
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
         instruction = LLVMGetNextInstruction(instruction)) {
        const int count = LLVMIsAPHINode(instruction) ? 0 : LLVMGetNumOperands(instruction);
        for (unsigned i = 0; (int)i < count; i++) {
            LLVMValueRef scalar = splatted_float(LLVMGetOperand(instruction, i));
            if (scalar) {
                PWJ_PUSH(arena, t->uses, ((use){instruction, i}));
                PWJ_PUSH(arena, t->scalars, scalar);
            }
        }
    }
}

/* Returns the same address through empty inline assembly, so that LLVM cannot tell what it is. */
static LLVMValueRef disguise(const pwj_emitter *emitter, LLVMValueRef function,
                             LLVMValueRef global) {
    static const char constraints[] = "=r,0";
    LLVMTypeRef pointer = LLVMTypeOf(global);
    LLVMTypeRef type = LLVMFunctionType(pointer, &pointer, 1, false);
    LLVMValueRef nothing = LLVMGetInlineAsm(type, "", 0, constraints, sizeof constraints - 1, false,
                                            false, LLVMInlineAsmDialectATT, false);
    LLVMPositionBuilderBefore(emitter->builder,
                              LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    return LLVMBuildCall2(emitter->builder, type, nothing, &global, 1, "constants");
}

static void read_from_table(pwj_emitter emitter, LLVMTypeRef layout, LLVMValueRef start,
                            unsigned index, use at) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(at.instruction, at.operand));
    LLVMPositionBuilderBefore(emitter.builder, at.instruction);
    LLVMValueRef place = LLVMBuildStructGEP2(emitter.builder, layout, start, index, "");
    LLVMValueRef scalar = LLVMBuildLoad2(emitter.builder, LLVMGetElementType(type), place, "");
    emitter.lanes = LLVMGetVectorSize(type);
    LLVMSetOperand(at.instruction, at.operand, pwj_emit_splat(&emitter, scalar));
}

void pwj_tabulate_constants(const pwj_emitter *emitter, LLVMValueRef function) {
    if (emitter->program->body.node_count <= MOST_LIFTED_USES)
        return;
    table t = {0};
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        find_uses(emitter->arena, block, &t);
    if (t.uses.count <= MOST_LIFTED_USES)
        return;

    LLVMValueRef contents =
        LLVMConstStructInContext(emitter->context, t.scalars.items, t.scalars.count, false);
    LLVMValueRef global = LLVMAddGlobal(emitter->module, LLVMTypeOf(contents), "constants");
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMValueRef start = disguise(emitter, function, global);
    for (unsigned i = 0; i < t.uses.count; i++)
        read_from_table(*emitter, LLVMTypeOf(contents), start, i, t.uses.items[i]);
}
