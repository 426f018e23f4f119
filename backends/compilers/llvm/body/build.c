/* Small pieces of IR that take several calls of LLVM's C API. */
#include "backends/compilers/llvm/body/emitter.h"

#include <string.h>

/* With these odds LLVM moves a rare block out of line, and spills there and not on the hot path. */
enum { LIKELY_WEIGHT = 1 << 16 };

LLVMTypeRef pwj_scalar_type(const pwj_emitter *emitter, pwj_dtype dtype) {
    if (dtype == PWJ_FLOAT32)
        return LLVMFloatTypeInContext(emitter->context);
    if (dtype == PWJ_FLOAT64)
        return LLVMDoubleTypeInContext(emitter->context);
    return LLVMIntTypeInContext(emitter->context, dtype == PWJ_BOOL ? 1 : pwj_dtype_bits(dtype));
}

LLVMTypeRef pwj_vector_type(const pwj_emitter *emitter, pwj_dtype dtype) {
    if (dtype == PWJ_BOOL && emitter->mask_dtype)
        dtype = emitter->mask_dtype;
    return LLVMVectorType(pwj_scalar_type(emitter, dtype), emitter->lanes);
}

LLVMValueRef pwj_scalar_constant(const pwj_emitter *emitter, pwj_dtype dtype, uint64_t word) {
    LLVMTypeRef type = pwj_scalar_type(emitter, dtype);
    if (!pwj_dtype_in(dtype, PWJ_FLOAT_SET))
        return LLVMConstInt(type, word, false);
    LLVMTypeRef bits = LLVMIntTypeInContext(emitter->context, pwj_dtype_bits(dtype));
    return LLVMConstBitCast(LLVMConstInt(bits, word, false), type);
}

LLVMValueRef pwj_vector_constant(const pwj_emitter *emitter, pwj_dtype dtype, uint64_t word) {
    if (dtype == PWJ_BOOL && word)
        return LLVMConstAllOnes(pwj_vector_type(emitter, dtype));
    if (dtype == PWJ_BOOL)
        return LLVMConstNull(pwj_vector_type(emitter, dtype));
    return pwj_emit_splat(emitter, pwj_scalar_constant(emitter, dtype, word));
}

LLVMValueRef pwj_emit_splat(const pwj_emitter *emitter, LLVMValueRef scalar) {
    LLVMValueRef nothing = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), emitter->lanes));
    LLVMValueRef first = LLVMBuildInsertElement(emitter->builder, nothing, scalar,
                                                pwj_scalar_constant(emitter, PWJ_INT32, 0), "");
    LLVMValueRef zeros = LLVMConstNull(pwj_vector_type(emitter, PWJ_INT32));
    return LLVMBuildShuffleVector(emitter->builder, first, nothing, zeros, "");
}

LLVMValueRef pwj_splatted(LLVMValueRef vector) {
    LLVMValueRef first = LLVMIsAShuffleVectorInst(vector) ? LLVMGetOperand(vector, 0) : vector;
    const bool is_splat = first != vector && LLVMIsAInsertElementInst(first) &&
                          LLVMIsPoison(LLVMGetOperand(first, 0)) &&
                          LLVMIsPoison(LLVMGetOperand(vector, 1));
    return is_splat ? LLVMGetOperand(first, 1) : NULL;
}

LLVMValueRef pwj_emit_shuffle(const pwj_emitter *emitter, LLVMValueRef first, LLVMValueRef second,
                              const unsigned *indices, unsigned count) {
    LLVMValueRef *mask = PWJ_NEW(emitter->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        mask[i] = pwj_scalar_constant(emitter, PWJ_INT32, indices[i]);
    return LLVMBuildShuffleVector(emitter->builder, first,
                                  second ? second : LLVMGetPoison(LLVMTypeOf(first)),
                                  LLVMConstVector(mask, count), "");
}

static unsigned *progression(const pwj_emitter *emitter, unsigned start, int step, unsigned count) {
    unsigned *indices = PWJ_NEW(emitter->arena, unsigned, count);
    for (unsigned i = 0; i < count; i++)
        indices[i] = start + i * (unsigned)step;
    return indices;
}

static bool is_join(LLVMValueRef vector) {
    if (!LLVMIsAShuffleVectorInst(vector))
        return false;
    const unsigned width = LLVMGetNumMaskElements(vector);
    for (unsigned i = 0; i < width; i++)
        if (LLVMGetMaskValue(vector, i) != (int)i)
            return false;
    return width == 2 * LLVMGetVectorSize(LLVMTypeOf(LLVMGetOperand(vector, 0)));
}

LLVMValueRef pwj_emit_slice(const pwj_emitter *emitter, LLVMValueRef vector, unsigned start,
                            int step, unsigned count) {
    const unsigned width = LLVMGetVectorSize(LLVMTypeOf(vector));
    if (step == 1 && count == width)
        return vector;
    const unsigned half = width / 2;
    if (step == 1 && is_join(vector) && start % half + count <= half)
        return pwj_emit_slice(emitter, LLVMGetOperand(vector, start / half), start % half, 1,
                              count);
    return pwj_emit_shuffle(emitter, vector, NULL, progression(emitter, start, step, count), count);
}

LLVMValueRef pwj_emit_join(const pwj_emitter *emitter, const LLVMValueRef *pieces, unsigned count) {
    if (count == 1)
        return pieces[0];
    LLVMValueRef low = pwj_emit_join(emitter, pieces, count / 2);
    LLVMValueRef high = pwj_emit_join(emitter, pieces + count / 2, count / 2);
    const unsigned width = 2 * LLVMGetVectorSize(LLVMTypeOf(low));
    return pwj_emit_shuffle(emitter, low, high, progression(emitter, 0, 1, width), width);
}

/* An overloaded intrinsic's name ends with its first operand's type. A conversion's has its
 * result's type before that. An intrinsic with no result is not a conversion. */
static LLVMValueRef declare_intrinsic(const pwj_emitter *emitter, const char *name,
                                      LLVMTypeRef result, const LLVMValueRef *arguments,
                                      unsigned count) {
    const unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id)
        PWJ_RAISE(emitter->arena, PWJ_ERROR_COMPILER, "this LLVM has no intrinsic %s", name);
    LLVMTypeRef overloads[2] = {result, count ? LLVMTypeOf(arguments[0]) : result};
    if (LLVMGetTypeKind(result) == LLVMVoidTypeKind)
        overloads[0] = overloads[1];
    size_t overload_count = 0;
    if (LLVMIntrinsicIsOverloaded(id))
        overload_count = overloads[0] == overloads[1] ? 1 : 2;
    return LLVMGetIntrinsicDeclaration(emitter->module, id, overloads, overload_count);
}

LLVMValueRef pwj_emit_intrinsic(const pwj_emitter *emitter, const char *name, LLVMTypeRef result,
                                const LLVMValueRef *arguments, unsigned count) {
    LLVMValueRef function = declare_intrinsic(emitter, name, result, arguments, count);
    return LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(function), function,
                          (LLVMValueRef *)arguments, count, "");
}

void pwj_add_valued_attribute(const pwj_emitter *emitter, LLVMValueRef function, const char *name,
                              uint64_t value) {
    const unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(emitter->context, kind, value));
}

void pwj_add_attribute(const pwj_emitter *emitter, LLVMValueRef function, const char *name) {
    pwj_add_valued_attribute(emitter, function, name, 0);
}

LLVMValueRef pwj_add_function(const pwj_emitter *emitter, const char *name, LLVMTypeRef type) {
    LLVMValueRef function = LLVMAddFunction(emitter->module, name, type);
    pwj_add_attribute(emitter, function, "nounwind");
    return function;
}

LLVMBasicBlockRef pwj_add_block(const pwj_emitter *emitter, const char *name) {
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(emitter->builder));
    return LLVMAppendBasicBlockInContext(emitter->context, function, name);
}

LLVMBasicBlockRef pwj_begin_if(const pwj_emitter *emitter, LLVMValueRef condition,
                               const char *name) {
    LLVMBasicBlockRef inside = pwj_add_block(emitter, name);
    LLVMBasicBlockRef after = pwj_add_block(emitter, "after");
    LLVMBuildCondBr(emitter->builder, condition, inside, after);
    LLVMPositionBuilderAtEnd(emitter->builder, inside);
    return after;
}

void pwj_end_if(const pwj_emitter *emitter, LLVMBasicBlockRef after) {
    LLVMBuildBr(emitter->builder, after);
    LLVMPositionBuilderAtEnd(emitter->builder, after);
}

LLVMValueRef pwj_emit_phi(const pwj_emitter *emitter, LLVMValueRef value, LLVMBasicBlockRef from) {
    LLVMValueRef phi = LLVMBuildPhi(emitter->builder, LLVMTypeOf(value), "");
    pwj_add_incoming(phi, value, from);
    return phi;
}

void pwj_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from) {
    LLVMAddIncoming(phi, &value, &from, 1);
}

void pwj_emit_rare_branch(const pwj_emitter *emitter, LLVMValueRef condition,
                          LLVMBasicBlockRef rare, LLVMBasicBlockRef likely) {
    static const char tag[] = "branch_weights";
    static const char kind[] = "prof";
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef weights[] = {
        LLVMMDStringInContext2(context, tag, sizeof tag - 1),
        LLVMValueAsMetadata(pwj_scalar_constant(emitter, PWJ_INT32, 1)),
        LLVMValueAsMetadata(pwj_scalar_constant(emitter, PWJ_INT32, LIKELY_WEIGHT)),
    };
    LLVMSetMetadata(LLVMBuildCondBr(emitter->builder, condition, rare, likely),
                    LLVMGetMDKindIDInContext(context, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, weights, 3)));
}
