/* The IR is made the host's by renaming NVIDIA's intrinsics to functions of ours, and a check is
 * put before each load and store.
 *
 * A tiled kernel has one barrier and changes only local memory before it. So each thread first runs
 * as far as the barrier, and then each runs again from the start. */
#include "tests/backends/compilers/llvm/simt/simulator.h"

#include "backends/targets/nvidia.h"
#include "tests/support/support.h"

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <setjmp.h>

typedef void (*entry_point)(const uint64_t *arguments);

static struct {
    specimen *specimen;
    uint32_t thread;
    uint32_t block;
    bool stops_at_barrier;
    jmp_buf barrier;
} now;

/* ---- What the kernel calls ------------------------------------------------------------------- */

static uint32_t thread_index(void) {
    return now.thread;
}

static uint32_t block_index(void) {
    return now.block;
}

static void barrier(void) {
    if (now.stops_at_barrier)
        longjmp(now.barrier, 1);
}

static void require(bool holds, const char *fault) {
    if (!holds)
        cr_assert_fail("specimen %llu, block %u, thread %u: %s",
                       (unsigned long long)now.specimen->seed, now.block, now.thread, fault);
}

/* `tile` is 0 for global memory. */
static void check_access(uint64_t address, uint64_t size, uint64_t alignment, uint64_t is_store,
                         uint64_t tile, uint64_t tile_size) {
    const specimen *s = now.specimen;
    require(address % alignment == 0, "a misaligned access");
    const uint64_t offset = address - (tile ? tile : (uintptr_t)s->memory);
    require(offset <= (tile ? tile_size : s->size) - size, "an access out of bounds");
    for (uint64_t i = offset; !tile && i < offset + size; i++) {
        require(s->rights[i] & (is_store ? SPECIMEN_WRITABLE : SPECIMEN_READABLE),
                is_store ? "a store outside the outputs, or a second one"
                         : "a load outside the inputs");
        if (is_store)
            s->rights[i] &= ~SPECIMEN_WRITABLE;
    }
}

/* ---- Rewriting the IR ------------------------------------------------------------------------ */

typedef struct rewriter {
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef word;
    LLVMValueRef kernel;
} rewriter;

static void overwrite(char *text, const char *old, const char *same_length) {
    const size_t length = strlen(old);
    while ((text = strstr(text, old)))
        memmove(text, same_length, length);
}

static LLVMValueRef word(const rewriter *r, uint64_t value) {
    return LLVMConstInt(r->word, value, false);
}

static void check_before(const rewriter *r, LLVMValueRef check, LLVMValueRef access) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(r->module);
    const bool is_store = LLVMIsAStoreInst(access);
    LLVMValueRef address = LLVMGetOperand(access, is_store);
    LLVMValueRef root = address;
    while (LLVMIsAGetElementPtrInst(root))
        root = LLVMGetOperand(root, 0);
    const bool is_local = LLVMIsAGlobalVariable(root);
    LLVMPositionBuilderBefore(r->builder, access);
    LLVMTypeRef type = LLVMTypeOf(is_store ? LLVMGetOperand(access, 0) : access);
    LLVMValueRef arguments[] = {
        LLVMBuildPtrToInt(r->builder, address, r->word, ""),
        word(r, LLVMStoreSizeOfType(layout, type)),
        word(r, LLVMGetAlignment(access)),
        word(r, is_store),
        is_local ? LLVMBuildPtrToInt(r->builder, root, r->word, "") : word(r, 0),
        word(r, is_local ? LLVMStoreSizeOfType(layout, LLVMGlobalGetValueType(root)) : 0),
    };
    LLVMBuildCall2(r->builder, LLVMGlobalGetValueType(check), check, arguments, 6, "");
}

/* A specimen's inline PTX narrows an integer, widens the product of two, or has no effect. */
static void replace_assembly(const rewriter *r, LLVMValueRef call) {
    LLVMPositionBuilderBefore(r->builder, call);
    LLVMValueRef product = NULL;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        LLVMValueRef value =
            LLVMBuildIntCast2(r->builder, LLVMGetOperand(call, i), LLVMTypeOf(call), true, "");
        product = product ? LLVMBuildMul(r->builder, product, value, "") : value;
    }
    if (product)
        LLVMReplaceAllUsesWith(call, product);
    LLVMInstructionEraseFromParent(call);
}

static void rewrite_kernel(const rewriter *r) {
    LLVMTypeRef words[] = {r->word, r->word, r->word, r->word, r->word, r->word};
    LLVMTypeRef nothing = LLVMVoidTypeInContext(LLVMGetModuleContext(r->module));
    LLVMValueRef check =
        LLVMAddFunction(r->module, "check", LLVMFunctionType(nothing, words, 6, 0));
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(r->kernel); b; b = LLVMGetNextBasicBlock(b))
        for (LLVMValueRef i = LLVMGetFirstInstruction(b), next; i; i = next) {
            next = LLVMGetNextInstruction(i);
            if (LLVMIsALoadInst(i) || LLVMIsAStoreInst(i))
                check_before(r, check, i);
            else if (LLVMIsACallInst(i) && LLVMIsAInlineAsm(LLVMGetCalledValue(i)))
                replace_assembly(r, i);
        }
}

/* Adds "enter", which takes the parameters from a block of memory as a driver does. Returns that
 * block's size. */
static size_t add_entry_point(const rewriter *r) {
    LLVMContextRef context = LLVMGetModuleContext(r->module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    LLVMValueRef enter = LLVMAddFunction(
        r->module, "enter", LLVMFunctionType(LLVMVoidTypeInContext(context), &pointer, 1, 0));
    LLVMPositionBuilderAtEnd(r->builder, LLVMAppendBasicBlockInContext(context, enter, ""));
    const unsigned count = LLVMCountParams(r->kernel);
    LLVMValueRef *arguments = test_allocate(count * sizeof(LLVMValueRef));
    size_t end = 0;
    for (unsigned i = 0; i < count; i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(r->kernel, i));
        const size_t size = LLVMStoreSizeOfType(LLVMGetModuleDataLayout(r->module), type);
        LLVMValueRef index = word(r, (end + size - 1) / size);
        LLVMValueRef place = LLVMBuildGEP2(r->builder, type, LLVMGetParam(enter, 0), &index, 1, "");
        arguments[i] = LLVMBuildLoad2(r->builder, type, place, "");
        end = (end + size - 1) / size * size + size;
    }
    LLVMBuildCall2(r->builder, LLVMGlobalGetValueType(r->kernel), r->kernel, arguments, count, "");
    LLVMBuildRetVoid(r->builder);
    return end;
}

static LLVMModuleRef parse_for_host(LLVMContextRef context, const specimen *s) {
    const pwj_target target = pwj_cuda_target(90, INT32_MAX);
    pwj_buffer text = specimen_compile(s, &target, PWJ_FORMAT_LLVM);
    overwrite(text.bytes, "llvm.nvvm.", "simulated.");
    overwrite(text.bytes, "ptx_kernel", "          ");
    overwrite(text.bytes, "\ntarget", "\n;     ");
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(text.bytes, text.size, "");
    pwj_buffer_destroy(&text);
    LLVMModuleRef module = NULL;
    char *message = NULL;
    cr_assert_not(LLVMParseIRInContext(context, buffer, &module, &message), "%s", message);
    return module;
}

static LLVMExecutionEngineRef create_engine(LLVMModuleRef module) {
    static const struct {
        const char *part_of_name;
        void (*function)(void);
    } ours[] = {{".tid.", (void (*)(void))thread_index},
                {".ctaid.", (void (*)(void))block_index},
                {".bar", barrier},
                {"check", (void (*)(void))check_access}};
    struct LLVMMCJITCompilerOptions options;
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
    LLVMExecutionEngineRef engine = NULL;
    char *message = NULL;
    cr_assert_not(
        LLVMCreateMCJITCompilerForModule(&engine, module, &options, sizeof options, &message), "%s",
        message);
    size_t length = 0;
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (size_t i = 0; i < TEST_COUNT(ours); i++)
            if (strstr(LLVMGetValueName2(f, &length), ours[i].part_of_name))
                LLVMAddGlobalMapping(engine, f, (void *)(uintptr_t)ours[i].function);
    return engine;
}

/* ---- Running --------------------------------------------------------------------------------- */

static void run_to_barrier(entry_point enter, const uint64_t *arguments) {
    now.stops_at_barrier = true;
    if (!setjmp(now.barrier)) {
        enter(arguments);
        require(false, "a thread missed the barrier");
    }
    now.stops_at_barrier = false;
}

typedef struct grid {
    entry_point enter;
    pwj_simt_call call;
} grid;

static void run_grid(void *user, const pwj_space *space, const uint64_t *bases) {
    const entry_point enter = ((grid *)user)->enter;
    pwj_simt_call *call = &((grid *)user)->call;
    call->space = space;
    call->bases = bases;
    uint64_t *arguments = test_allocate(pwj_simt_argument_bytes(call->layout, call->schedule));
    const uint64_t uniforms[PWJ_MAX_UNIFORMS] = {now.specimen->uniform};
    const uint64_t blocks =
        pwj_simt_pack_indices(call, pwj_simt_pack_values(call->schedule, space->operand_count,
                                                         bases, uniforms, 0, arguments));
    const uint32_t threads = call->schedule->threads;
    for (now.block = 0; now.block < blocks; now.block++) {
        for (now.thread = 0; call->layout->kind == PWJ_LOOP_TILED && now.thread < threads;
             now.thread++)
            run_to_barrier(enter, arguments);
        for (now.thread = 0; now.thread < threads; now.thread++)
            enter(arguments);
    }
}

void simulate(specimen *s, uint32_t processors) {
    const pwj_simt_schedule schedule = pwj_simt_schedule_choose(&s->program, &s->layout);
    LLVMContextRef context = LLVMContextCreate();
    rewriter r = {.module = parse_for_host(context, s),
                  .builder = LLVMCreateBuilderInContext(context),
                  .word = LLVMInt64TypeInContext(context)};
    r.kernel = LLVMGetNamedFunction(r.module, PWJ_KERNEL_SYMBOL);
    rewrite_kernel(&r);
    cr_assert_eq(add_entry_point(&r), pwj_simt_argument_bytes(&s->layout, &schedule));
    LLVMDisposeBuilder(r.builder);

    LLVMExecutionEngineRef engine = create_engine(r.module);
    now.specimen = s;
    const entry_point enter = (entry_point)LLVMGetFunctionAddress(engine, "enter");
    const pwj_simt_call call = {
        .layout = &s->layout, .schedule = &schedule, .processors = processors};
    specimen_slice(s, run_grid, &(grid){enter, call});
    LLVMDisposeExecutionEngine(engine);
    LLVMContextDispose(context);
}
