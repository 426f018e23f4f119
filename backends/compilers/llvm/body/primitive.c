/* Generic IR for each primitive. No instruction carries a fast-math or no-wrap flag, and whatever
 * LLVM would make poison is masked or frozen, so every lane always holds some value. */
#include "backends/compilers/llvm/body/masks.h"

#include "ir/word.h"

/* One primitive that is being emitted. */
typedef struct operation {
    const pwj_emitter *emitter;
    LLVMBuilderRef builder;
    const LLVMValueRef *operands;
    unsigned arity;
    pwj_dtype from; /* the operands' dtype */
    pwj_dtype to;
    LLVMTypeRef result;
} operation;

static bool is_signed(pwj_dtype dtype) {
    return pwj_dtype_in(dtype, PWJ_SIGNED_SET);
}

static LLVMValueRef binary(const operation *o, LLVMOpcode opcode) {
    return LLVMBuildBinOp(o->builder, opcode, o->operands[0], o->operands[1], "");
}

static LLVMValueRef intrinsic(const operation *o, const char *name) {
    return pwj_emit_intrinsic(o->emitter, name, o->result, o->operands, o->arity);
}

/* For the intrinsics whose last argument says whether an edge case is poison. */
static LLVMValueRef total_intrinsic(const operation *o, const char *name) {
    LLVMValueRef arguments[] = {o->operands[0], pwj_scalar_constant(o->emitter, PWJ_BOOL, false)};
    return pwj_emit_intrinsic(o->emitter, name, o->result, arguments, 2);
}

static LLVMValueRef intrinsic_by_kind(const operation *o, const char *floats,
                                      const char *signed_integers, const char *unsigned_integers) {
    if (pwj_dtype_is_machine_float(o->from))
        return intrinsic(o, floats);
    return intrinsic(o, is_signed(o->from) ? signed_integers : unsigned_integers);
}

static LLVMValueRef compare(const operation *o, LLVMRealPredicate floats,
                            LLVMIntPredicate signed_integers, LLVMIntPredicate unsigned_integers) {
    if (pwj_dtype_is_machine_float(o->from))
        return LLVMBuildFCmp(o->builder, floats, o->operands[0], o->operands[1], "");
    return LLVMBuildICmp(o->builder, is_signed(o->from) ? signed_integers : unsigned_integers,
                         o->operands[0], o->operands[1], "");
}

/* One count for all lanes stays a splat, since x86 can shift short integers by no other. */
static LLVMValueRef shift(const operation *o, LLVMOpcode opcode) {
    const unsigned last_bit = pwj_dtype_bits(o->from) - 1;
    LLVMValueRef count = pwj_splatted(o->operands[1]);
    if (count)
        count = pwj_emit_splat(
            o->emitter, LLVMBuildAnd(o->builder, count,
                                     pwj_scalar_constant(o->emitter, o->from, last_bit), ""));
    else
        count = LLVMBuildAnd(o->builder, o->operands[1],
                             pwj_vector_constant(o->emitter, o->from, last_bit), "");
    return LLVMBuildBinOp(o->builder, opcode, o->operands[0], count, "");
}

static LLVMValueRef multiply_high(const operation *o) {
    const unsigned bits = pwj_dtype_bits(o->from);
    LLVMTypeRef wide = LLVMIntTypeInContext(o->emitter->context, 2 * bits);
    LLVMTypeRef wide_vector = LLVMVectorType(wide, o->emitter->lanes);
    LLVMValueRef product =
        LLVMBuildMul(o->builder, LLVMBuildZExt(o->builder, o->operands[0], wide_vector, ""),
                     LLVMBuildZExt(o->builder, o->operands[1], wide_vector, ""), "");
    LLVMValueRef half = pwj_emit_splat(o->emitter, LLVMConstInt(wide, bits, false));
    return LLVMBuildTrunc(o->builder, LLVMBuildLShr(o->builder, product, half, ""), o->result, "");
}

static LLVMValueRef convert(const operation *o) {
    LLVMValueRef x = o->operands[0];
    if (pwj_dtype_is_machine_float(o->from) && pwj_dtype_is_machine_float(o->to))
        return LLVMBuildFPCast(o->builder, x, o->result, "");
    if (pwj_dtype_is_machine_float(o->from)) {
        const LLVMOpcode opcode = is_signed(o->to) ? LLVMFPToSI : LLVMFPToUI;
        return LLVMBuildFreeze(o->builder, LLVMBuildCast(o->builder, opcode, x, o->result, ""), "");
    }
    if (o->from == PWJ_BOOL && pwj_dtype_is_machine_float(o->to)) /* a mask, not a conversion */
        return LLVMBuildSelect(o->builder, x,
                               pwj_vector_constant(o->emitter, o->to, pwj_word_of_real(o->to, 1)),
                               LLVMConstNull(o->result), "");
    if (pwj_dtype_is_machine_float(o->to))
        return LLVMBuildCast(o->builder, is_signed(o->from) ? LLVMSIToFP : LLVMUIToFP, x, o->result,
                             "");
    return LLVMBuildIntCast2(o->builder, x, o->result, is_signed(o->from), "");
}

static LLVMValueRef from_narrow(const operation *o, LLVMTypeRef narrow) {
    LLVMTypeRef vector = LLVMVectorType(narrow, o->emitter->lanes);
    return LLVMBuildFPExt(o->builder, LLVMBuildBitCast(o->builder, o->operands[0], vector, ""),
                          o->result, "");
}

static LLVMValueRef to_narrow(const operation *o, LLVMTypeRef narrow) {
    LLVMTypeRef vector = LLVMVectorType(narrow, o->emitter->lanes);
    return LLVMBuildBitCast(o->builder, LLVMBuildFPTrunc(o->builder, o->operands[0], vector, ""),
                            o->result, "");
}

static LLVMValueRef from_bfloat16(const operation *o) {
    LLVMValueRef wide =
        LLVMBuildZExt(o->builder, o->operands[0], pwj_vector_type(o->emitter, PWJ_UINT32), "");
    LLVMValueRef bits =
        LLVMBuildShl(o->builder, wide, pwj_vector_constant(o->emitter, PWJ_UINT32, 16), "");
    return LLVMBuildBitCast(o->builder, bits, o->result, "");
}

/* Returns NULL if the primitive has no generic IR. */
static LLVMValueRef generic_ir(const operation *o, pwj_op op) {
    LLVMContextRef context = o->emitter->context;
    LLVMValueRef x = o->operands[0];
    const bool floats = pwj_dtype_is_machine_float(o->from);
    switch (op) {
    case PWJ_OP_ADD:
        return binary(o, floats ? LLVMFAdd : LLVMAdd);
    case PWJ_OP_SUB:
        return binary(o, floats ? LLVMFSub : LLVMSub);
    case PWJ_OP_MUL:
        return binary(o, floats ? LLVMFMul : LLVMMul);
    case PWJ_OP_DIV:
    case PWJ_OP_TAME_DIV:
    case PWJ_OP_FAST_DIV:
        return binary(o, LLVMFDiv);
    case PWJ_OP_NEG:
        return floats ? LLVMBuildFNeg(o->builder, x, "") : LLVMBuildNeg(o->builder, x, "");
    case PWJ_OP_ABS:
        return floats ? intrinsic(o, "llvm.fabs") : total_intrinsic(o, "llvm.abs");
    case PWJ_OP_MINIMUM:
        return intrinsic_by_kind(o, "llvm.minimum", "llvm.smin", "llvm.umin");
    case PWJ_OP_MAXIMUM:
        return intrinsic_by_kind(o, "llvm.maximum", "llvm.smax", "llvm.umax");
    case PWJ_OP_QUOTIENT:
        return binary(o, is_signed(o->from) ? LLVMSDiv : LLVMUDiv);
    case PWJ_OP_MUL_HIGH:
        return multiply_high(o);
    case PWJ_OP_FMA:
        return intrinsic(o, "llvm.fma");
    case PWJ_OP_FAST_MULTIPLY_ADD:
        return intrinsic(o, "llvm.fmuladd");
    case PWJ_OP_SQRT:
    case PWJ_OP_TAME_SQRT:
    case PWJ_OP_FAST_SQRT:
        return intrinsic(o, "llvm.sqrt");
    case PWJ_OP_COPYSIGN:
        return intrinsic(o, "llvm.copysign");
    case PWJ_OP_FLOOR:
        return intrinsic(o, "llvm.floor");
    case PWJ_OP_CEIL:
        return intrinsic(o, "llvm.ceil");
    case PWJ_OP_TRUNC:
        return intrinsic(o, "llvm.trunc");
    case PWJ_OP_RINT:
        return intrinsic(o, "llvm.roundeven");
    case PWJ_OP_AND:
        return binary(o, LLVMAnd);
    case PWJ_OP_OR:
        return binary(o, LLVMOr);
    case PWJ_OP_XOR:
        return binary(o, LLVMXor);
    case PWJ_OP_NOT:
        return LLVMBuildNot(o->builder, x, "");
    case PWJ_OP_SHIFT_LEFT:
        return shift(o, LLVMShl);
    case PWJ_OP_SHIFT_RIGHT:
        return shift(o, is_signed(o->from) ? LLVMAShr : LLVMLShr);
    case PWJ_OP_COUNT_ONES:
        return intrinsic(o, "llvm.ctpop");
    case PWJ_OP_LEADING_ZEROS:
        return total_intrinsic(o, "llvm.ctlz");
    case PWJ_OP_EQ:
        return compare(o, LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ);
    case PWJ_OP_NE:
        return compare(o, LLVMRealUNE, LLVMIntNE, LLVMIntNE);
    case PWJ_OP_LT:
        return compare(o, LLVMRealOLT, LLVMIntSLT, LLVMIntULT);
    case PWJ_OP_LE:
        return compare(o, LLVMRealOLE, LLVMIntSLE, LLVMIntULE);
    case PWJ_OP_SELECT:
        return LLVMBuildSelect(o->builder, x, o->operands[1], o->operands[2], "");
    case PWJ_OP_CONVERT:
        return convert(o);
    case PWJ_OP_SATURATE:
        return intrinsic(o, is_signed(o->to) ? "llvm.fptosi.sat" : "llvm.fptoui.sat");
    case PWJ_OP_BITCAST:
        return LLVMBuildBitCast(o->builder, x, o->result, "");
    case PWJ_OP_FROM_FLOAT16:
        return from_narrow(o, LLVMHalfTypeInContext(context));
    case PWJ_OP_TO_FLOAT16:
        return to_narrow(o, LLVMHalfTypeInContext(context));
    case PWJ_OP_FROM_BFLOAT16:
        return from_bfloat16(o);
    case PWJ_OP_TO_BFLOAT16:
        return to_narrow(o, LLVMBFloatTypeInContext(context));
    case PWJ_OP_FAST_RSQRT:
    case PWJ_OP_FAST_EXP2:
    case PWJ_OP_FAST_LOG2:
    case PWJ_OP_FAST_SIN:
    case PWJ_OP_FAST_COS:
    case PWJ_OP_FAST_TANH:
        PWJ_FLOAT8_OPS(PWJ_OP_CASE)
        PWJ_STRUCTURE_OPS(PWJ_OP_CASE)
        PWJ_TYPED_OPS(PWJ_OP_CASE)
        break;
    }
    return NULL;
}

LLVMValueRef pwj_emit_primitive(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                                const LLVMValueRef *operands) {
    if (emitter->mask_dtype &&
        (dtype == PWJ_BOOL || node->dtype == PWJ_BOOL || node->op == PWJ_OP_SELECT))
        return pwj_emit_on_masks(emitter, node, dtype, operands);
    LLVMValueRef value = emitter->architecture->native(emitter, node, dtype, operands);
    if (value)
        return value;
    const operation o = {.emitter = emitter,
                         .builder = emitter->builder,
                         .operands = operands,
                         .arity = pwj_ops[node->op].arity,
                         .from = dtype,
                         .to = node->dtype,
                         .result = pwj_vector_type(emitter, node->dtype)};
    value = generic_ir(&o, node->op);
    if (!value)
        PWJ_RAISE(emitter->arena, PWJ_ERROR_COMPILER, "%s has no form of the primitive %s on %s",
                  emitter->target->name, pwj_ops[node->op].name, pwj_dtypes[dtype].name);
    return value;
}
