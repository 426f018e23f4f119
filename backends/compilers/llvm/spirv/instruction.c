/* Translates LLVM's instructions one at a time. Most have an equivalent in SPIR-V, but there a bool
 * is not an integer, and a pointer says what it points at. */
#include "backends/compilers/llvm/spirv/writer.h"

#include "base/memory.h"

#include <string.h>

/* An instruction that is being translated. */
typedef struct step {
    pwj_spirv *s;
    LLVMValueRef instruction;
    uint32_t type; /* this and `result` are 0 if it has no value */
    uint32_t result;
    PWJ_LIST(pwj_spirv_operand) operands;
} step;

static noreturn void refuse(const step *t) {
    char *text = LLVMPrintValueToString(t->instruction);
    const pwj_status status = PWJ_FAIL(PWJ_ERROR_COMPILER, "SPIR-V has no form of %s", text);
    LLVMDisposeMessage(text);
    pwj_arena_unwind(t->s->module.arena, status);
}

static bool is_bool(LLVMValueRef value) {
    return LLVMTypeOf(value) == LLVMInt1TypeInContext(LLVMGetTypeContext(LLVMTypeOf(value)));
}

/* ---- Operands -------------------------------------------------------------------------------- */

static void push(step *t, pwj_spirv_operand operand) {
    PWJ_PUSH(t->s->module.arena, t->operands, operand);
}

static void push_value(step *t, LLVMValueRef value) {
    push(t, pwj_spirv_id(pwj_spirv_value(t->s, value)));
}

static void push_operand(step *t, unsigned index) {
    push_value(t, LLVMGetOperand(t->instruction, index));
}

static void push_operands(step *t, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        push_operand(t, i);
}

/* Adds an instruction on the operands so far, whose result is then the only one. */
static void prepare(step *t, pwj_spirv_op op, uint32_t type) {
    const uint32_t id = ++t->s->module.last_id;
    pwj_spirv_add(&t->s->module, PWJ_SPIRV_CODE,
                  (pwj_spirv_instruction){op, type, id, t->operands.count, t->operands.items});
    t->operands.count = 0;
    push(t, pwj_spirv_id(id));
}

/* Each function from here on pushes the operands, and returns the instruction for them. */

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static pwj_spirv_op equivalent(step *t, LLVMOpcode opcode) {
    /* The second column is for bools. */
    static const pwj_spirv_op equivalents[][2] = {
        [LLVMAdd] = {PWJ_SPIRV_IAdd},
        [LLVMSub] = {PWJ_SPIRV_ISub},
        [LLVMMul] = {PWJ_SPIRV_IMul},
        [LLVMUDiv] = {PWJ_SPIRV_UDiv},
        [LLVMSDiv] = {PWJ_SPIRV_SDiv},
        [LLVMFAdd] = {PWJ_SPIRV_FAdd},
        [LLVMFSub] = {PWJ_SPIRV_FSub},
        [LLVMFMul] = {PWJ_SPIRV_FMul},
        [LLVMFDiv] = {PWJ_SPIRV_FDiv},
        [LLVMFNeg] = {PWJ_SPIRV_FNegate},
        [LLVMShl] = {PWJ_SPIRV_ShiftLeftLogical},
        [LLVMLShr] = {PWJ_SPIRV_ShiftRightLogical},
        [LLVMAShr] = {PWJ_SPIRV_ShiftRightArithmetic},
        [LLVMAnd] = {PWJ_SPIRV_BitwiseAnd, PWJ_SPIRV_LogicalAnd},
        [LLVMOr] = {PWJ_SPIRV_BitwiseOr, PWJ_SPIRV_LogicalOr},
        [LLVMXor] = {PWJ_SPIRV_BitwiseXor, PWJ_SPIRV_LogicalNotEqual},
        [LLVMTrunc] = {PWJ_SPIRV_UConvert},
        [LLVMZExt] = {PWJ_SPIRV_UConvert},
        [LLVMSExt] = {PWJ_SPIRV_SConvert},
        [LLVMFPToUI] = {PWJ_SPIRV_ConvertFToU},
        [LLVMFPToSI] = {PWJ_SPIRV_ConvertFToS},
        [LLVMUIToFP] = {PWJ_SPIRV_ConvertUToF},
        [LLVMSIToFP] = {PWJ_SPIRV_ConvertSToF},
        [LLVMFPTrunc] = {PWJ_SPIRV_FConvert},
        [LLVMFPExt] = {PWJ_SPIRV_FConvert},
        [LLVMPtrToInt] = {PWJ_SPIRV_ConvertPtrToU},
        [LLVMIntToPtr] = {PWJ_SPIRV_ConvertUToPtr},
        [LLVMBitCast] = {PWJ_SPIRV_Bitcast},
        [LLVMSelect] = {PWJ_SPIRV_Select, PWJ_SPIRV_Select},
        [LLVMFreeze] = {PWJ_SPIRV_CopyObject, PWJ_SPIRV_CopyObject},
    };
    push_operands(t, (unsigned)LLVMGetNumOperands(t->instruction));
    return opcode < PWJ_COUNT(equivalents) ? equivalents[opcode][is_bool(t->instruction)]
                                           : PWJ_SPIRV_Nop;
}

static pwj_spirv_op compare_integers(step *t) {
    static const pwj_spirv_op equivalents[LLVMIntSLE + 1][2] = {
        [LLVMIntEQ] = {PWJ_SPIRV_IEqual, PWJ_SPIRV_LogicalEqual},
        [LLVMIntNE] = {PWJ_SPIRV_INotEqual, PWJ_SPIRV_LogicalNotEqual},
        [LLVMIntULT] = {PWJ_SPIRV_ULessThan},
        [LLVMIntULE] = {PWJ_SPIRV_ULessThanEqual},
        [LLVMIntSLT] = {PWJ_SPIRV_SLessThan},
        [LLVMIntSLE] = {PWJ_SPIRV_SLessThanEqual},
    };
    push_operands(t, 2);
    return equivalents[LLVMGetICmpPredicate(t->instruction)]
                      [is_bool(LLVMGetOperand(t->instruction, 0))];
}

static pwj_spirv_op compare_floats(step *t) {
    static const pwj_spirv_op equivalents[LLVMRealPredicateTrue + 1] = {
        [LLVMRealOEQ] = PWJ_SPIRV_FOrdEqual,
        [LLVMRealUNE] = PWJ_SPIRV_FUnordNotEqual,
        [LLVMRealOLT] = PWJ_SPIRV_FOrdLessThan,
        [LLVMRealOLE] = PWJ_SPIRV_FOrdLessThanEqual,
    };
    push_operands(t, 2);
    return equivalents[LLVMGetFCmpPredicate(t->instruction)];
}

static pwj_spirv_op from_bool(step *t, LLVMOpcode opcode) {
    LLVMTypeRef type = LLVMTypeOf(t->instruction);
    push_operand(t, 0);
    push_value(t, opcode == LLVMUIToFP ? LLVMConstReal(type, 1) : LLVMConstInt(type, 1, false));
    push_value(t, LLVMConstNull(type));
    return PWJ_SPIRV_Select;
}

static pwj_spirv_op lowest_bit(step *t) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(t->instruction, 0));
    push_operand(t, 0);
    push_value(t, LLVMConstInt(type, 1, false));
    prepare(t, PWJ_SPIRV_BitwiseAnd, pwj_spirv_type(t->s, type));
    push_value(t, LLVMConstNull(type));
    return PWJ_SPIRV_INotEqual;
}

/* ---- Vectors and structs --------------------------------------------------------------------- */

static void push_place(step *t) {
    if (LLVMIsAExtractValueInst(t->instruction) || LLVMIsAInsertValueInst(t->instruction)) {
        push(t, pwj_spirv_number(LLVMGetIndices(t->instruction)[0]));
        return;
    }
    LLVMValueRef lane =
        LLVMGetOperand(t->instruction, (unsigned)LLVMGetNumOperands(t->instruction) - 1);
    push(t, pwj_spirv_number((uint32_t)LLVMConstIntGetZExtValue(lane)));
}

static pwj_spirv_op extract(step *t) {
    push_operand(t, 0);
    push_place(t);
    return PWJ_SPIRV_CompositeExtract;
}

static pwj_spirv_op insert(step *t) {
    push_operand(t, 1);
    push_operand(t, 0);
    push_place(t);
    return PWJ_SPIRV_CompositeInsert;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static void push_pointer(step *t, unsigned index, LLVMTypeRef pointee) {
    LLVMValueRef pointer = LLVMGetOperand(t->instruction, index);
    push_value(t, pointer);
    if (LLVMIsAGlobalVariable(pointer) || pointee != pwj_scalar_type(t->s->emitter, PWJ_UINT8))
        prepare(t, PWJ_SPIRV_Bitcast, pwj_spirv_pointer_type(t->s, LLVMTypeOf(pointer), pointee));
}

static pwj_spirv_op advance(step *t) {
    push_pointer(t, 0, LLVMGetGEPSourceElementType(t->instruction));
    push_operand(t, 1);
    return PWJ_SPIRV_PtrAccessChain;
}

static pwj_spirv_op load_or_store(step *t, bool is_store) {
    push_pointer(t, is_store,
                 LLVMTypeOf(is_store ? LLVMGetOperand(t->instruction, 0) : t->instruction));
    if (is_store)
        push_operand(t, 0);
    push(t, (pwj_spirv_operand)PWJ_SPIRV_NAMED(Aligned, 2));
    push(t, pwj_spirv_number(LLVMGetAlignment(t->instruction)));
    return is_store ? PWJ_SPIRV_Store : PWJ_SPIRV_Load;
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static pwj_spirv_op first_dimension(step *t, uint32_t variable) {
    push(t, pwj_spirv_id(variable));
    prepare(t, PWJ_SPIRV_Load, pwj_spirv_type(t->s, LLVMVectorType(LLVMTypeOf(t->instruction), 3)));
    push(t, pwj_spirv_number(0));
    return PWJ_SPIRV_CompositeExtract;
}

static pwj_spirv_op barrier(step *t) {
    enum { BLOCK = 2, SEQUENTIALLY_CONSISTENT = 0x10, LOCAL_MEMORY = 0x100 };
    const uint32_t words[] = {BLOCK, BLOCK, SEQUENTIALLY_CONSISTENT | LOCAL_MEMORY};
    for (size_t i = 0; i < PWJ_COUNT(words); i++)
        push_value(t, pwj_scalar_constant(t->s->emitter, PWJ_UINT32, words[i]));
    return PWJ_SPIRV_ControlBarrier;
}

static pwj_spirv_op call_library(step *t, const char *name) {
    static const struct {
        const char *prefix;
        unsigned arity;
        pwj_spirv_operand instruction;
    } functions[] = {
        {"llvm.ceil.", 1, PWJ_SPIRV_NAMED(ceil, 12)},
        {"llvm.copysign.", 2, PWJ_SPIRV_NAMED(copysign, 13)},
        {"llvm.fabs.", 1, PWJ_SPIRV_NAMED(fabs, 23)},
        {"llvm.floor.", 1, PWJ_SPIRV_NAMED(floor, 25)},
        {"llvm.fma.", 3, PWJ_SPIRV_NAMED(fma, 26)},
        {"llvm.fmuladd.", 3, PWJ_SPIRV_NAMED(fma, 26)},
        {"llvm.roundeven.", 1, PWJ_SPIRV_NAMED(rint, 53)},
        {"llvm.sqrt.", 1, PWJ_SPIRV_NAMED(sqrt, 61)},
        {"llvm.trunc.", 1, PWJ_SPIRV_NAMED(trunc, 66)},
        {"llvm.abs.", 1, PWJ_SPIRV_NAMED(s_abs, 141)},
        {"llvm.ctlz.", 1, PWJ_SPIRV_NAMED(clz, 151)},
        {"llvm.smax.", 2, PWJ_SPIRV_NAMED(s_max, 156)},
        {"llvm.umax.", 2, PWJ_SPIRV_NAMED(u_max, 157)},
        {"llvm.smin.", 2, PWJ_SPIRV_NAMED(s_min, 158)},
        {"llvm.umin.", 2, PWJ_SPIRV_NAMED(u_min, 159)},
        {"llvm.ctpop.", 1, PWJ_SPIRV_NAMED(popcount, 166)},
        {PWJ_SPIRV_MUL_HIGH, 2, PWJ_SPIRV_NAMED(u_mul_hi, 203)},
    };
    for (size_t i = 0; i < PWJ_COUNT(functions); i++) {
        if (strncmp(name, functions[i].prefix, strlen(functions[i].prefix)) != 0)
            continue;
        push(t, pwj_spirv_id(t->s->library));
        push(t, functions[i].instruction);
        push_operands(t, functions[i].arity);
        return PWJ_SPIRV_ExtInst;
    }
    return PWJ_SPIRV_Nop;
}

static pwj_spirv_op call(step *t) {
    LLVMValueRef callee = LLVMGetCalledValue(t->instruction);
    const char *name = LLVMGetValueName2(callee, &(size_t){0});
    if (strcmp(name, PWJ_SPIRV_THREAD_INDEX) == 0)
        return first_dimension(t, t->s->thread_index);
    if (strcmp(name, PWJ_SPIRV_BLOCK_INDEX) == 0)
        return first_dimension(t, t->s->block_index);
    if (strcmp(name, PWJ_SPIRV_BARRIER) == 0)
        return barrier(t);
    if (LLVMIsDeclaration(callee))
        return call_library(t, name);
    push_value(t, callee);
    push_operands(t, LLVMGetNumArgOperands(t->instruction));
    return PWJ_SPIRV_FunctionCall;
}

/* ---- Control --------------------------------------------------------------------------------- */

static pwj_spirv_op phi(step *t) {
    for (unsigned i = 0; i < LLVMCountIncoming(t->instruction); i++) {
        push_value(t, LLVMGetIncomingValue(t->instruction, i));
        push_value(t, LLVMBasicBlockAsValue(LLVMGetIncomingBlock(t->instruction, i)));
    }
    return PWJ_SPIRV_Phi;
}

static pwj_spirv_op branch(step *t) {
    const bool is_conditional = LLVMIsConditional(t->instruction);
    if (is_conditional)
        push_value(t, LLVMGetCondition(t->instruction));
    for (unsigned i = 0; i < LLVMGetNumSuccessors(t->instruction); i++)
        push_value(t, LLVMBasicBlockAsValue(LLVMGetSuccessor(t->instruction, i)));
    return is_conditional ? PWJ_SPIRV_BranchConditional : PWJ_SPIRV_Branch;
}

/* Returns Nop if SPIR-V has no such instruction. */
static pwj_spirv_op choose(step *t) {
    const LLVMOpcode opcode = LLVMGetInstructionOpcode(t->instruction);
    switch (opcode) {
    case LLVMICmp:
        return compare_integers(t);
    case LLVMFCmp:
        return compare_floats(t);
    case LLVMZExt:
    case LLVMUIToFP:
        return is_bool(LLVMGetOperand(t->instruction, 0)) ? from_bool(t, opcode)
                                                          : equivalent(t, opcode);
    case LLVMTrunc:
        return is_bool(t->instruction) ? lowest_bit(t) : equivalent(t, opcode);
    case LLVMExtractElement:
    case LLVMExtractValue:
        return extract(t);
    case LLVMInsertElement:
    case LLVMInsertValue:
        return insert(t);
    case LLVMGetElementPtr:
        return advance(t);
    case LLVMLoad:
    case LLVMStore:
        return load_or_store(t, opcode == LLVMStore);
    case LLVMCall:
        return call(t);
    case LLVMPHI:
        return phi(t);
    case LLVMBr:
        return branch(t);
    case LLVMRet:
        push_operands(t, (unsigned)LLVMGetNumOperands(t->instruction));
        return t->operands.count ? PWJ_SPIRV_ReturnValue : PWJ_SPIRV_Return;
    default:
        return equivalent(t, opcode);
    }
}

void pwj_spirv_translate(pwj_spirv *s, LLVMValueRef instruction) {
    step t = {.s = s, .instruction = instruction};
    if (LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMVoidTypeKind) {
        t.type = pwj_spirv_type(s, LLVMTypeOf(instruction));
        t.result = pwj_spirv_value(s, instruction);
    }
    const pwj_spirv_op op = choose(&t);
    if (op == PWJ_SPIRV_Nop)
        refuse(&t);
    pwj_spirv_add(
        &s->module, PWJ_SPIRV_CODE,
        (pwj_spirv_instruction){op, t.type, t.result, t.operands.count, t.operands.items});
}
