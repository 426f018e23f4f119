/* OpenCL as a vendor of the SIMT emitter. */
#include "backends/compilers/llvm/spirv/writer.h"

#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/simt/vendor.h"

enum { LOCAL_MEMORY_FENCE = 1 };

static void mark_kernel(pwj_emitter *emitter, LLVMValueRef function, unsigned threads) {
    static const char kind[] = "reqd_work_group_size";
    LLVMMetadataRef one = LLVMValueAsMetadata(pwj_scalar_constant(emitter, PWJ_INT32, 1));
    LLVMMetadataRef sizes[] = {
        LLVMValueAsMetadata(pwj_scalar_constant(emitter, PWJ_INT32, threads)), one, one};
    LLVMSetFunctionCallConv(function, LLVMSPIRKERNELCallConv);
    LLVMGlobalSetMetadata(function,
                          LLVMGetMDKindIDInContext(emitter->context, kind, sizeof kind - 1),
                          LLVMMDNodeInContext2(emitter->context, sizes, 3));
}

static LLVMValueRef builtin(const pwj_emitter *emitter, const char *name, LLVMTypeRef type) {
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, name);
    return function ? function : pwj_add_function(emitter, name, type);
}

static LLVMValueRef call_with_number(const pwj_emitter *emitter, const char *name,
                                     LLVMTypeRef result, uint32_t number) {
    LLVMValueRef argument = pwj_scalar_constant(emitter, PWJ_UINT32, number);
    LLVMTypeRef type = LLVMFunctionType(result, (LLVMTypeRef[]){LLVMTypeOf(argument)}, 1, false);
    return LLVMBuildCall2(emitter->builder, type, builtin(emitter, name, type), &argument, 1, "");
}

static LLVMValueRef first_dimension(const pwj_emitter *emitter, const char *name) {
    LLVMValueRef index = call_with_number(emitter, name, pwj_scalar_type(emitter, PWJ_UINT64), 0);
    return LLVMBuildTrunc(emitter->builder, index, pwj_scalar_type(emitter, PWJ_UINT32), "");
}

static LLVMValueRef thread_index(pwj_emitter *emitter) {
    return first_dimension(emitter, PWJ_SPIRV_THREAD_INDEX);
}

static LLVMValueRef block_index(pwj_emitter *emitter) {
    return first_dimension(emitter, PWJ_SPIRV_BLOCK_INDEX);
}

static void barrier(pwj_emitter *emitter) {
    (void)call_with_number(emitter, PWJ_SPIRV_BARRIER, LLVMVoidTypeInContext(emitter->context),
                           LOCAL_MEMORY_FENCE);
}

static void emit_kernel(pwj_emitter *emitter) {
    static const pwj_simt_vendor opencl = {.global_space = PWJ_SPIRV_GLOBAL_SPACE,
                                           .local_space = PWJ_SPIRV_LOCAL_SPACE,
                                           .mark_kernel = mark_kernel,
                                           .thread_index = thread_index,
                                           .block_index = block_index,
                                           .barrier = barrier};
    LLVMSetTarget(emitter->module, "spirv64-unknown-unknown");
    pwj_emit_simt_kernel(emitter, &opencl);
}

/* The generic IR for this would need 128-bit integers. */
static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    if (node->op != PWJ_OP_MUL_HIGH || dtype != PWJ_UINT64)
        return NULL;
    LLVMTypeRef word = pwj_scalar_type(emitter, dtype);
    LLVMTypeRef type = LLVMFunctionType(word, (LLVMTypeRef[]){word, word}, 2, false);
    return pwj_emit_lane_by_lane(emitter, type, builtin(emitter, PWJ_SPIRV_MUL_HIGH, type),
                                 operands);
}

/* SPIR-V has vectors of only a few lengths, so all are taken apart but those that are loaded or
 * stored. */
const pwj_llvm_architecture pwj_llvm_spirv = {
    .passes = "scalarizer,early-cse,dce",
    .data_space = PWJ_SPIRV_CONSTANT_SPACE,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = pwj_emit_or_of_lanes,
    .generate = pwj_spirv_generate,
};
