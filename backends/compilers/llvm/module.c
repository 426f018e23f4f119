/* The module's entry point: emit IR, check it, and have LLVM select instructions. Each compile has
 * an LLVM context of its own, so that threads share nothing and nothing piles up. */
#include "backends/compilers/module.h"
#include "backends/compilers/build_identity.h"
#include "backends/compilers/llvm/body/emitter.h"
#include "backends/compilers/llvm/fatal_errors.h"
#include "backends/compilers/llvm/machine_cache.h"
#include "base/memory.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* Holds whatever must be disposed of, however the work ends. */
typedef struct compilation {
    pwj_emitter emitter;
    pwj_format format;
    bool is_early;
    pwj_buffer *output;
    LLVMTargetMachineRef machine;
    char *message; /* from LLVM */
} compilation;

static const pwj_llvm_architecture *const backends[PWJ_ARCHITECTURE_COUNT] = {
    [PWJ_ARCHITECTURE_X86_64] = &pwj_llvm_x86,
    [PWJ_ARCHITECTURE_AARCH64] = &pwj_llvm_aarch64,
    [PWJ_ARCHITECTURE_RISCV64] = &pwj_llvm_riscv,
    [PWJ_ARCHITECTURE_NVPTX] = &pwj_llvm_nvptx,
    [PWJ_ARCHITECTURE_PORTABLE] = &pwj_llvm_portable,
    [PWJ_ARCHITECTURE_AMDGPU] = &pwj_llvm_amdgpu,
    [PWJ_ARCHITECTURE_SPIRV] = &pwj_llvm_spirv,
};

/* LLVM's options hold for all targets. They are set before any is used, so that the code for one
 * does not depend on which others were asked for. */
static void set_options(void) {
    static const char *const options[] = {
        "pwjit",
        /* To save registers, the scheduler would put the chains of a wide vector one after
         * another, and a long polynomial would wait on its own latency. */
        "-enable-misched=false",
        /* Quadratic in the number of branches, whose arms already hold what only they need. */
        "-disable-machine-sink",
        /* AArch64's choice for unoptimised code, which is quadratic in the length of a block. */
        "-global-isel=false",
    };
    LLVMParseCommandLineOptions(PWJ_COUNT(options), options, "");
}

/* A target is registered when it is first asked for. That changes lists which compiling reads
 * without a lock, so it waits until no thread is compiling. */
static pthread_rwlock_t registry = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static atomic_uint initialized; /* a bit for each architecture */

static void register_target(void *argument) {
    const pwj_architecture architecture = *(const pwj_architecture *)argument;
    if (!initialized) {
        pwj_install_error_handlers();
        set_options();
    }
    if (!(initialized >> architecture & 1) && backends[architecture]->initialize)
        backends[architecture]->initialize();
    initialized |= 1U << architecture;
}

static pwj_status check_system(void) {
    if (pwj_llvm_is_intact())
        return PWJ_OK;
    return PWJ_FAIL(
        PWJ_ERROR_COMPILER,
        "LLVM failed in another compile, and starts afresh once no thread is inside it");
}

static pwj_status initialize(pwj_architecture architecture) {
    if (initialized >> architecture & 1)
        return PWJ_OK;
    pthread_rwlock_wrlock(&registry);
    pwj_status status = check_system();
    if (status == PWJ_OK)
        status = pwj_catch_fatal_errors(&(pwj_arena){0}, register_target, &architecture);
    pthread_rwlock_unlock(&registry);
    return status;
}

static noreturn void fail(const compilation *c, const char *step) {
    PWJ_RAISE(c->emitter.arena, PWJ_ERROR_COMPILER, "LLVM could not %s for %s: %s", step,
              c->emitter.target->name, c->message ? c->message : "no reason given");
}

/* Without a handler, LLVM prints an error and exits. */
static void keep_first_error(LLVMDiagnosticInfoRef diagnostic, void *argument) {
    compilation *c = argument;
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !c->message)
        c->message = LLVMGetDiagInfoDescription(diagnostic);
}

/* Allocating registers well takes time in the square of a function's length, and lowering cannot
 * cut one that has thousands of values live at once. */
static LLVMCodeGenOptLevel level_for(const pwj_emitter *emitter) {
    enum { MOST_OPTIMIZED_NODES = 6000 };
    const pwj_program *program = emitter->program;
    bool is_too_long = program->body.node_count > MOST_OPTIMIZED_NODES ||
                       (emitter->architecture->has_too_many_values &&
                        emitter->architecture->has_too_many_values(emitter));
    for (uint32_t i = 0; i < program->routine_count; i++)
        is_too_long |= program->routines[i].node_count > MOST_OPTIMIZED_NODES;
    return is_too_long && !emitter->architecture->object_is_assembly ? LLVMCodeGenLevelNone
                                                                     : LLVMCodeGenLevelDefault;
}

/* Some GPUs' code generators keep something of each module. */
static bool may_reuse_machine(const pwj_emitter *emitter) {
    return emitter->layout->execution == PWJ_EXECUTION_VECTOR &&
           level_for(emitter) == LLVMCodeGenLevelDefault;
}

static void create_machine(compilation *c, const pwj_llvm_machine *description) {
    if (may_reuse_machine(&c->emitter))
        c->machine = pwj_machine_cache_take(c->emitter.target);
    if (c->machine)
        return;
    const char *triple = description->triple;
    LLVMTargetRef target;
    if (LLVMGetTargetFromTriple(triple, &target, &c->message))
        fail(c, "find a code generator");
    c->machine =
        LLVMCreateTargetMachine(target, triple, description->processor, description->features,
                                level_for(&c->emitter), LLVMRelocPIC, LLVMCodeModelSmall);
    if (!c->machine)
        fail(c, "make a code generator");
}

static void create_module(compilation *c) {
    pwj_emitter *emitter = &c->emitter;
    emitter->context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(emitter->context, keep_first_error, c);
    LLVMContextSetDiscardValueNames(emitter->context, c->format == PWJ_FORMAT_OBJECT);
    emitter->module = LLVMModuleCreateWithNameInContext("pwjit", emitter->context);
    emitter->builder = LLVMCreateBuilderInContext(emitter->context);
}

static void set_target(const compilation *c, const char *triple) {
    const pwj_emitter *emitter = &c->emitter;
    LLVMSetTarget(emitter->module, triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(c->machine);
    LLVMSetModuleDataLayout(emitter->module, layout);
    LLVMDisposeTargetData(layout);
}

static void set_tuning(const compilation *c, const char *tuning) {
    for (LLVMValueRef function = LLVMGetFirstFunction(c->emitter.module); function;
         function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", tuning);
}

static void verify(compilation *c) {
    if (LLVMVerifyModule(c->emitter.module, LLVMReturnStatusAction, &c->message))
        fail(c, "accept the code");
    LLVMDisposeMessage(c->message);
    c->message = NULL;
}

static void run_passes(compilation *c, const char *passes) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(c->emitter.module, passes, c->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (error) {
        char *text = LLVMGetErrorMessage(error);
        c->message = LLVMCreateMessage(text);
        LLVMDisposeErrorMessage(text);
        fail(c, "run its passes");
    }
}

static void write_ir(const compilation *c) {
    char *text = LLVMPrintModuleToString(c->emitter.module);
    pwj_buffer_append(c->output, text, strlen(text));
    LLVMDisposeMessage(text);
}

static void write_code(compilation *c) {
    const pwj_llvm_architecture *architecture = c->emitter.architecture;
    const bool as_text = c->format == PWJ_FORMAT_ASSEMBLY || architecture->object_is_assembly;
    LLVMMemoryBufferRef code;
    if (LLVMTargetMachineEmitToMemoryBuffer(c->machine, c->emitter.module,
                                            as_text ? LLVMAssemblyFile : LLVMObjectFile,
                                            &c->message, &code))
        fail(c, "generate code");
    pwj_status status = PWJ_OK;
    if (architecture->link && !as_text)
        status = architecture->link(LLVMGetBufferStart(code), LLVMGetBufferSize(code), c->output);
    else if (architecture->amend_text && as_text)
        architecture->amend_text(&c->emitter, LLVMGetBufferStart(code), LLVMGetBufferSize(code),
                                 c->output);
    else
        pwj_buffer_append(c->output, LLVMGetBufferStart(code), LLVMGetBufferSize(code));
    LLVMDisposeMemoryBuffer(code);
    if (c->message)
        fail(c, "generate code");
    if (status != PWJ_OK)
        pwj_arena_unwind(c->emitter.arena, status);
}

static void run_compilation(void *argument) {
    compilation *c = argument;
    const pwj_llvm_architecture *architecture = c->emitter.architecture;
    pwj_llvm_machine description = {.triple = architecture->triple};
    if (architecture->describe)
        architecture->describe(&c->emitter, &description);
    create_module(c);
    if (description.triple) {
        create_machine(c, &description);
        set_target(c, description.triple);
    }
    architecture->emit_kernel(&c->emitter);
    if (description.tuning[0])
        set_tuning(c, description.tuning);
    verify(c);
    if (c->emitter.program->sweep) /* whose frame keeps its stacks of partial sums in variables */
        run_passes(c, "mem2reg");
    if (architecture->passes)
        run_passes(c, architecture->passes);
    if (c->format != PWJ_FORMAT_LLVM && architecture->generate)
        architecture->generate(&c->emitter, c->format, c->output);
    else if (c->format == PWJ_FORMAT_LLVM || !c->machine)
        write_ir(c);
    else
        write_code(c);
}

static void dispose(void *argument) {
    const compilation *c = argument;
    if (c->emitter.context) {
        LLVMDisposeBuilder(c->emitter.builder);
        LLVMDisposeModule(c->emitter.module);
        LLVMContextDispose(c->emitter.context);
    }
    if (c->machine && may_reuse_machine(&c->emitter))
        pwj_machine_cache_put(c->emitter.target, c->machine, c->is_early);
    else if (c->machine)
        LLVMDisposeTargetMachine(c->machine);
    LLVMDisposeMessage(c->message);
}

static pwj_status compile(const pwj_compile_request *request, pwj_buffer *output) {
    PWJ_TRY(check_system());
    if (!backends[request->target->architecture])
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "the LLVM module has no code generator for %s",
                        request->target->name);
    const bool may_name_any = request->target->architecture == PWJ_ARCHITECTURE_PORTABLE;
    for (pwj_architecture a = 0; a < PWJ_ARCHITECTURE_COUNT; a++)
        if (backends[a] && (a == request->target->architecture || may_name_any))
            PWJ_TRY(initialize(a));

    pwj_arena arena = {.allocator = output->allocator};
    compilation c = {.emitter = {.arena = &arena,
                                 .architecture = backends[request->target->architecture],
                                 .program = request->program,
                                 .layout = request->layout,
                                 .target = request->target},
                     .format = request->format,
                     .is_early = request->is_early,
                     .output = output};
    pthread_rwlock_rdlock(&registry);
    pwj_status status = pwj_catch_fatal_errors(&arena, run_compilation, &c);
    if (pwj_llvm_is_intact() && pwj_catch_fatal_errors(&arena, dispose, &c) != PWJ_OK)
        status = arena.failure;
    pthread_rwlock_unlock(&registry);
    pwj_arena_destroy(&arena);
    return status == PWJ_OK ? pwj_buffer_status(output) : status;
}

const pwj_compiler pwj_module = {.identity = pwj_module_identity,
                                 .pipelines = true,
                                 .compile = compile,
                                 .check_system = check_system,
                                 .error_message = pwj_error_message};
