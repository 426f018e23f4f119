/* Functions, their blocks, and the kernel's entry point. */
#include "backends/compilers/llvm/spirv/writer.h"

#include "backends/targets/spirv.h"
#include "lowering/plan/simt/launch.h"

typedef PWJ_LIST(LLVMBasicBlockRef) block_list;

static void add_bare(pwj_spirv *s, pwj_spirv_op op, uint32_t type, uint32_t result) {
    pwj_spirv_add(&s->module, PWJ_SPIRV_CODE, (pwj_spirv_instruction){op, type, result, 0, NULL});
}

/* SPIR-V wants a block to come after all that dominate it. It is enough to put each block after one
 * of its predecessors: those make a path from the entry, which passes through every dominator. */
static block_list order_blocks(pwj_spirv *s, LLVMValueRef function) {
    block_list order = {0};
    PWJ_PUSH(s->module.arena, order, LLVMGetEntryBasicBlock(function));
    for (uint32_t done = 0; done < order.count; done++) {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(order.items[done]);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(last); i++) {
            LLVMBasicBlockRef next = LLVMGetSuccessor(last, i);
            if (!pwj_spirv_has_id(s, LLVMBasicBlockAsValue(next)))
                PWJ_PUSH(s->module.arena, order, next);
            (void)pwj_spirv_value(s, LLVMBasicBlockAsValue(next));
        }
    }
    return order;
}

static void translate_function(pwj_spirv *s, LLVMValueRef function) {
    static const pwj_spirv_operand kernel = PWJ_SPIRV_NAMED(None, 0);
    static const pwj_spirv_operand routine = PWJ_SPIRV_NAMED(DontInline, 2);
    LLVMTypeRef type = LLVMGlobalGetValueType(function);
    const uint32_t signature = pwj_spirv_type(s, type);
    const uint32_t id = pwj_spirv_value(s, function);
    PWJ_SPIRV_ADD(s, CODE, PWJ_SPIRV_Function, pwj_spirv_type(s, LLVMGetReturnType(type)), id,
                  LLVMGetLinkage(function) == LLVMInternalLinkage ? routine : kernel,
                  pwj_spirv_id(signature));
    for (LLVMValueRef p = LLVMGetFirstParam(function); p; p = LLVMGetNextParam(p))
        add_bare(s, PWJ_SPIRV_FunctionParameter, pwj_spirv_type(s, LLVMTypeOf(p)),
                 pwj_spirv_value(s, p));
    const block_list blocks = order_blocks(s, function);
    for (uint32_t b = 0; b < blocks.count; b++) {
        LLVMBasicBlockRef block = blocks.items[b];
        add_bare(s, PWJ_SPIRV_Label, 0, pwj_spirv_value(s, LLVMBasicBlockAsValue(block)));
        for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
            pwj_spirv_translate(s, i);
    }
    add_bare(s, PWJ_SPIRV_FunctionEnd, 0, 0);
}

static void add_entry_point(pwj_spirv *s) {
    const pwj_emitter *emitter = s->emitter;
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, PWJ_KERNEL_SYMBOL);
    if (LLVMCountParams(function) > PWJ_SPIRV_MAX_PARAMETERS)
        PWJ_RAISE(emitter->arena, PWJ_ERROR_LIMIT,
                  "%u operands in %u dimensions that do not merge take %u arguments, and SPIR-V "
                  "allows %d",
                  emitter->layout->operand_count, emitter->layout->simt.rank,
                  LLVMCountParams(function), PWJ_SPIRV_MAX_PARAMETERS);
    const pwj_spirv_operand kernel = pwj_spirv_id(pwj_spirv_value(s, function));
    const uint32_t threads = pwj_simt_schedule_choose(emitter->program, emitter->layout).threads;
    PWJ_SPIRV_ADD(s, PREAMBLE, PWJ_SPIRV_EntryPoint, 0, 0, PWJ_SPIRV_NAMED(Kernel, 6), kernel,
                  pwj_spirv_string(PWJ_KERNEL_SYMBOL), pwj_spirv_id(s->thread_index),
                  pwj_spirv_id(s->block_index));
    PWJ_SPIRV_ADD(s, PREAMBLE, PWJ_SPIRV_ExecutionMode, 0, 0, kernel,
                  PWJ_SPIRV_NAMED(LocalSize, 17), pwj_spirv_number(threads), pwj_spirv_number(1),
                  pwj_spirv_number(1));
    PWJ_SPIRV_ADD(s, PREAMBLE, PWJ_SPIRV_ExecutionMode, 0, 0, kernel,
                  PWJ_SPIRV_NAMED(ContractionOff, 31));
}

void pwj_spirv_generate(const pwj_emitter *emitter, pwj_format format, pwj_buffer *output) {
    pwj_spirv s = {.emitter = emitter, .module = {.arena = emitter->arena}};
    pwj_spirv_start(&s);
    add_entry_point(&s);
    for (LLVMValueRef f = LLVMGetLastFunction(emitter->module); f; f = LLVMGetPreviousFunction(f))
        if (!LLVMIsDeclaration(f))
            translate_function(&s, f);
    if (format == PWJ_FORMAT_ASSEMBLY)
        pwj_spirv_write_text(&s.module, output);
    else
        pwj_spirv_write_binary(&s.module, output);
}
