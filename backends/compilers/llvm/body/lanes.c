#include "backends/compilers/llvm/body/lanes.h"

LLVMValueRef pwj_emit_lane(const pwj_emitter *emitter, LLVMValueRef vector, unsigned lane) {
    return LLVMBuildExtractElement(emitter->builder, vector,
                                   pwj_scalar_constant(emitter, PWJ_INT32, lane), "");
}

LLVMValueRef pwj_emit_unwrapped(const pwj_emitter *emitter, LLVMValueRef vector) {
    return LLVMGetVectorSize(LLVMTypeOf(vector)) == 1 ? pwj_emit_lane(emitter, vector, 0) : vector;
}

LLVMValueRef pwj_emit_as_vector(const pwj_emitter *emitter, LLVMValueRef value) {
    if (LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind)
        return value;
    return LLVMBuildInsertElement(emitter->builder,
                                  LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), 1)), value,
                                  pwj_scalar_constant(emitter, PWJ_INT32, 0), "");
}

LLVMValueRef pwj_emit_lane_by_lane(const pwj_emitter *emitter, LLVMTypeRef type,
                                   LLVMValueRef callee, const LLVMValueRef *operands) {
    const unsigned arity = LLVMCountParamTypes(type);
    LLVMValueRef *arguments = PWJ_NEW(emitter->arena, LLVMValueRef, arity);
    LLVMValueRef result = LLVMGetPoison(LLVMVectorType(LLVMGetReturnType(type), emitter->lanes));
    for (unsigned lane = 0; lane < emitter->lanes; lane++) {
        for (unsigned i = 0; i < arity; i++)
            arguments[i] = pwj_emit_lane(emitter, operands[i], lane);
        LLVMValueRef value = LLVMBuildCall2(emitter->builder, type, callee, arguments, arity, "");
        result = LLVMBuildInsertElement(emitter->builder, result, value,
                                        pwj_scalar_constant(emitter, PWJ_INT32, lane), "");
    }
    return result;
}

LLVMValueRef pwj_emit_or_of_lanes(pwj_emitter *emitter, LLVMValueRef mask) {
    LLVMValueRef any = pwj_emit_lane(emitter, mask, 0);
    for (unsigned lane = 1; lane < emitter->lanes; lane++)
        any = LLVMBuildOr(emitter->builder, any, pwj_emit_lane(emitter, mask, lane), "");
    return any;
}
