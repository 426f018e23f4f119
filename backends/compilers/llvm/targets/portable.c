/* A plugin's device as a vendor of the SIMT emitter. Its kernel is a plain function that is told
 * which thread it is, so the code has no intrinsic or calling convention of any vendor's. Nor has
 * it a barrier, since such a device is given no tiled plan. */
#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/simt/vendor.h"

#include <pwjit/plugin.h>

#include <stdio.h>
#include <string.h>

#define ENTRY "entry_point"

enum { ARGUMENTS, BLOCK, THREAD };

static void describe(const pwj_emitter *emitter, pwj_llvm_machine *machine) {
    const pwj_device_traits *device = emitter->program->device;
    if (!device || !device->llvm_triple)
        return;
    const char *processor = device->llvm_processor ? device->llvm_processor : "";
    const char *features = device->llvm_features ? device->llvm_features : "";
    if (strlen(processor) >= sizeof machine->processor ||
        strlen(features) >= sizeof machine->features)
        PWJ_RAISE(emitter->arena, PWJ_ERROR_LIMIT,
                  "the device's llvm_processor or llvm_features is too long");
    machine->triple = device->llvm_triple;
    (void)snprintf(machine->processor, sizeof machine->processor, "%s", processor);
    (void)snprintf(machine->features, sizeof machine->features, "%s", features);
}

static void mark_kernel(pwj_emitter *emitter, LLVMValueRef function, unsigned threads) {
    (void)emitter;
    (void)function;
    (void)threads;
}

static LLVMValueRef thread_index(pwj_emitter *emitter) {
    return LLVMGetParam(LLVMGetNamedFunction(emitter->module, ENTRY), THREAD);
}

static LLVMValueRef block_index(pwj_emitter *emitter) {
    return LLVMGetParam(LLVMGetNamedFunction(emitter->module, ENTRY), BLOCK);
}

/* Replaces each of the kernel's parameters with a load from the entry point's arguments. */
static void load_parameters(const pwj_emitter *emitter, LLVMValueRef kernel, LLVMValueRef entry) {
    LLVMTypeRef word = pwj_scalar_type(emitter, PWJ_UINT32);
    uint64_t offset = 0; /* in words */
    for (LLVMValueRef parameter = LLVMGetFirstParam(kernel); parameter;
         parameter = LLVMGetNextParam(parameter)) {
        LLVMTypeRef type = LLVMTypeOf(parameter);
        const unsigned words = type == word ? 1 : 2;
        LLVMValueRef index = pwj_scalar_constant(emitter, PWJ_UINT32, offset);
        LLVMValueRef place =
            LLVMBuildGEP2(emitter->builder, word, LLVMGetParam(entry, ARGUMENTS), &index, 1, "");
        LLVMValueRef value = LLVMBuildLoad2(emitter->builder, type, place, "");
        LLVMSetAlignment(value, 4 * words);
        LLVMReplaceAllUsesWith(parameter, value);
        offset += words; /* the long ones come first, so there is no padding */
    }
}

/* The kernel is emitted as for any vendor, and its blocks are then moved into the entry point. */
static void emit_kernel(pwj_emitter *emitter) {
    const pwj_device_traits *device = emitter->program->device;
    const pwj_simt_vendor vendor = {.global_space = device ? device->llvm_address_space : 0,
                                    .mark_kernel = mark_kernel,
                                    .thread_index = thread_index,
                                    .block_index = block_index};
    LLVMTypeRef number = pwj_scalar_type(emitter, PWJ_UINT32);
    LLVMTypeRef types[] = {LLVMPointerTypeInContext(emitter->context, 0), number, number};
    LLVMValueRef entry = pwj_add_function(
        emitter, ENTRY, LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, 3, false));
    pwj_emit_simt_kernel(emitter, &vendor);

    LLVMValueRef kernel = LLVMGetNamedFunction(emitter->module, PWJ_KERNEL_SYMBOL);
    LLVMPositionBuilderAtEnd(emitter->builder,
                             LLVMAppendBasicBlockInContext(emitter->context, entry, "arguments"));
    load_parameters(emitter, kernel, entry);
    LLVMBuildBr(emitter->builder, LLVMGetFirstBasicBlock(kernel));
    for (LLVMBasicBlockRef block; (block = LLVMGetFirstBasicBlock(kernel));) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(entry, block);
    }
    LLVMDeleteFunction(kernel);
    LLVMSetValueName2(entry, PWJ_KERNEL_SYMBOL, strlen(PWJ_KERNEL_SYMBOL));
}

static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    (void)emitter;
    (void)node;
    (void)dtype;
    (void)operands;
    return NULL;
}

/* This registers no target of its own, and borrows those of the other architectures. */
const pwj_llvm_architecture pwj_llvm_portable = {
    .passes = "scalarizer,early-cse,dce",
    .describe = describe,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = pwj_emit_or_of_lanes,
};
