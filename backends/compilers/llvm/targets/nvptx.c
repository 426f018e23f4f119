/* NVIDIA as a vendor of the SIMT emitter. */
#include "backends/compilers/llvm/targets/nvptx.h"

#include "backends/compilers/llvm/simt/vendor.h"
#include "backends/targets/nvidia.h"
#include "base/memory.h"
#include "lowering/plan/simt/launch.h"

#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>

#include <stdio.h>
#include <string.h>

/* Each generation, with the oldest PTX that has what we use on it, so that any driver for the GPU
 * accepts it. A GPU that is not here, or that this LLVM does not know, gets the PTX of the one
 * before, which its driver compiles for it all the same. */
typedef struct generation {
    unsigned number;
    unsigned ptx;
    unsigned llvm;
} generation;

static const generation generations[] = {
    {75, 70, 19}, {80, 70, 19},  {86, 71, 19},  {87, 74, 19},  {88, 90, 22},  {89, 78, 19},
    {90, 78, 19}, {100, 86, 20}, {103, 88, 21}, {110, 90, 22}, {120, 87, 20}, {121, 88, 21},
};

enum { GLOBAL_SPACE = 1 };
enum { PTX_81 = 81, ARGUMENT_BYTES_BEFORE_PTX_81 = 4096, ARGUMENT_BYTES = 32764 };

static void initialize(void) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static bool needs_ptx_81(const pwj_emitter *emitter) {
    const pwj_target *target = emitter->target;
    const pwj_simt_schedule schedule = pwj_simt_schedule_choose(emitter->program, emitter->layout);
    const size_t bytes = pwj_simt_argument_bytes(emitter->layout, &schedule);
    const size_t room =
        target->features & PWJ_CUDA_BEFORE_PTX_81 ? ARGUMENT_BYTES_BEFORE_PTX_81 : ARGUMENT_BYTES;
    if (bytes > room)
        PWJ_RAISE(emitter->arena, PWJ_ERROR_LIMIT,
                  "%u operands in %u dimensions that do not merge take %zu bytes of arguments, and "
                  "the NVIDIA driver passes at most %zu",
                  emitter->layout->operand_count, emitter->layout->simt.rank, bytes, room);
    return bytes > ARGUMENT_BYTES_BEFORE_PTX_81 || schedule.teams.cluster_log2 ||
           (target->generation == PWJ_CUDA_ADA && pwj_cuda_has_float8(target));
}

static void describe(const pwj_emitter *emitter, pwj_llvm_machine *machine) {
    const generation *chosen = NULL;
    for (size_t i = 0; i < PWJ_COUNT(generations); i++)
        if (generations[i].number <= emitter->target->generation &&
            generations[i].llvm <= LLVM_VERSION_MAJOR)
            chosen = &generations[i];
    if (!chosen)
        PWJ_RAISE(emitter->arena, PWJ_ERROR_ARGUMENT, "%s is older than sm_%d, the oldest target",
                  emitter->target->name, PWJ_CUDA_OLDEST);
    const unsigned ptx = needs_ptx_81(emitter) && chosen->ptx < PTX_81 ? PTX_81 : chosen->ptx;
    (void)snprintf(machine->processor, sizeof machine->processor, "sm_%u", chosen->number);
    (void)snprintf(machine->features, sizeof machine->features, "+ptx%u", ptx);
}

static void set_number(LLVMValueRef function, const char *attribute, unsigned number) {
    char text[16];
    (void)snprintf(text, sizeof text, "%u", number);
    LLVMAddTargetDependentFunctionAttr(function, attribute, text);
}

static void limit_registers(pwj_emitter *emitter, unsigned count) {
    set_number(LLVMGetNamedFunction(emitter->module, PWJ_KERNEL_SYMBOL), "nvvm.maxnreg", count);
}

/* A kernel gets as many registers as its most demanding routine, however seldom that runs, and so
 * fewer threads. If the body is short and the routines long, it is better that they spill. */
static bool has_demanding_routines(const pwj_program *program) {
    enum { SHORT_BODY = 1000, LONG_ROUTINES = 800 };
    const size_t in_routines = pwj_program_node_count(program) - program->body.node_count;
    return program->length <= SHORT_BODY && in_routines > LONG_ROUTINES &&
           program->operand_count <= 8;
}

/* Once the driver's compiler knows a block's size, it spends registers as if a multiprocessor held
 * only one block. That keeps loads in flight. But a team or a tile needs others beside it to hide
 * its barriers, and a block with much arithmetic to hide its loads, so their size is given only
 * where they might otherwise take too many to launch. Before version 21 LLVM gives no size. */
static void mark_kernel(pwj_emitter *emitter, LLVMValueRef function, unsigned threads) {
    enum { ALWAYS_FITS = 256 };
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    if (has_demanding_routines(emitter->program))
        limit_registers(emitter, 64);
    if (!emitter->program->sweep && emitter->layout->kind != PWJ_LOOP_TILED &&
        !pwj_simt_is_bound_by_arithmetic(emitter->program, emitter->layout))
        set_number(function, "nvvm.reqntid", threads);
    else if (threads > ALWAYS_FITS)
        set_number(function, "nvvm.maxntid", threads);
}

static LLVMValueRef read_register(const pwj_emitter *emitter, const char *name) {
    return pwj_emit_intrinsic(emitter, name, pwj_scalar_type(emitter, PWJ_UINT32), NULL, 0);
}

static LLVMValueRef thread_index(pwj_emitter *emitter) {
    return read_register(emitter, "llvm.nvvm.read.ptx.sreg.tid.x");
}

static LLVMValueRef block_index(pwj_emitter *emitter) {
    return read_register(emitter, "llvm.nvvm.read.ptx.sreg.ctaid.x");
}

static void barrier(pwj_emitter *emitter) {
    const char *name =
        LLVM_VERSION_MAJOR >= 21 ? "llvm.nvvm.barrier.cta.sync.aligned.all" : "llvm.nvvm.bar.sync";
    LLVMValueRef which = pwj_scalar_constant(emitter, PWJ_UINT32, 0);
    (void)pwj_emit_intrinsic(emitter, name, LLVMVoidTypeInContext(emitter->context), &which, 1);
}

/* A thread that has failed and left is not waited for, here or at a barrier. */
static LLVMValueRef exchange(pwj_emitter *emitter, LLVMValueRef word, unsigned mask) {
    const LLVMValueRef arguments[] = {
        pwj_scalar_constant(emitter, PWJ_UINT32, UINT32_MAX), word,
        pwj_scalar_constant(emitter, PWJ_UINT32, mask),
        pwj_scalar_constant(emitter, PWJ_UINT32, PWJ_WARP_THREADS - 1)};
    return pwj_emit_intrinsic(emitter, "llvm.nvvm.shfl.sync.bfly.i32", LLVMTypeOf(word), arguments,
                              4);
}

static LLVMValueRef agree(pwj_emitter *emitter, LLVMValueRef condition) {
    const LLVMValueRef arguments[] = {pwj_scalar_constant(emitter, PWJ_UINT32, UINT32_MAX),
                                      condition};
    return pwj_emit_intrinsic(emitter, "llvm.nvvm.vote.all.sync", LLVMTypeOf(condition), arguments,
                              2);
}

static LLVMValueRef run_assembly(const pwj_emitter *emitter, const char *text,
                                 const char *constraints, LLVMValueRef *arguments, unsigned count) {
    LLVMTypeRef types[4];
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, count, false);
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints),
                                         true, false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(emitter->builder, type, code, arguments, count, "");
}

static LLVMValueRef multiply_wide(pwj_emitter *emitter, LLVMValueRef a, LLVMValueRef b) {
    LLVMTypeRef types[] = {LLVMTypeOf(a), LLVMTypeOf(b)};
    LLVMTypeRef type = LLVMFunctionType(pwj_scalar_type(emitter, PWJ_INT64), types, 2, false);
    return LLVMBuildCall2(emitter->builder, type,
                          pwj_nvptx_assembly(type, "mul.wide.s32 $0, $1, $2;", "=l,r,r"),
                          (LLVMValueRef[]){a, b}, 2, "");
}

static void prefetch(pwj_emitter *emitter, LLVMValueRef address) {
    run_assembly(emitter, "prefetch.global.L2 [$0];", "l", &address, 1);
}

/* To save registers, the assembler would put a thread's later loads after work that waits for its
 * first. It moves nothing across this instruction, which only a profiler's counter notices. */
static void issue_loads(pwj_emitter *emitter) {
    run_assembly(emitter, "pmevent 0;", "", NULL, 0);
}

static LLVMValueRef as_word(const pwj_emitter *emitter, LLVMValueRef value) {
    LLVMTypeRef word = pwj_scalar_type(emitter, PWJ_UINT32);
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind
               ? LLVMBuildPtrToInt(emitter->builder, value, word, "")
               : LLVMBuildTrunc(emitter->builder, value, word, "");
}

static void open_mailbox(pwj_emitter *emitter, LLVMValueRef mailbox) {
    run_assembly(emitter,
                 "mbarrier.init.shared::cta.b64 [$0], 1; fence.mbarrier_init.release.cluster;",
                 "r,~{memory}", (LLVMValueRef[]){as_word(emitter, mailbox)}, 1);
}

/* A barrier that ordered all stores would take as long as a trip to memory. */
static void arrive_in_cluster(pwj_emitter *emitter) {
    run_assembly(emitter, "barrier.cluster.arrive.relaxed;", "~{memory}", NULL, 0);
}

static void wait_in_cluster(pwj_emitter *emitter) {
    run_assembly(emitter, "barrier.cluster.wait;", "~{memory}", NULL, 0);
}

static void send(pwj_emitter *emitter, LLVMValueRef block, LLVMValueRef address, LLVMValueRef word,
                 LLVMValueRef mailbox) {
    LLVMValueRef arguments[] = {as_word(emitter, block), as_word(emitter, address), word,
                                as_word(emitter, mailbox)};
    run_assembly(emitter,
                 "{ .reg .b32 a, m; mapa.shared::cluster.u32 a, $1, $0;\n"
                 "mapa.shared::cluster.u32 m, $3, $0;\n"
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [a], $2, [m]; }",
                 "r,r,r,r,~{memory}", arguments, 4);
}

static void receive(pwj_emitter *emitter, LLVMValueRef mailbox, LLVMValueRef bytes,
                    LLVMValueRef is_first) {
    LLVMValueRef arguments[] = {as_word(emitter, mailbox), as_word(emitter, bytes), is_first};
    run_assembly(emitter,
                 "{ .reg .pred p; @$2 mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;\n"
                 "again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [$0], 0;\n"
                 "@!p bra again; }",
                 "r,r,b,~{memory}", arguments, 3);
}

/* LLVM can write a cluster's size only from version 21, and might move work above the wait. */
static void amend_text(const pwj_emitter *emitter, const char *text, size_t size,
                       pwj_buffer *output) {
    const unsigned blocks =
        1U << pwj_simt_schedule_choose(emitter->program, emitter->layout).teams.cluster_log2;
    const size_t head = (size_t)(strchr(strstr(text, ".entry " PWJ_KERNEL_SYMBOL), '{') - text);
    pwj_buffer_append(output, text, head);
    if (blocks > 1)
        pwj_buffer_print(output, ".explicitcluster\n.reqnctapercluster %u, 1, 1\n", blocks);
    pwj_buffer_print(output, pwj_cuda_starts_early(emitter->target, emitter->program)
                                 ? "{\n\tgriddepcontrol.wait;"
                                 : "{");
    pwj_buffer_append(output, text + head + 1, size - head - 1);
}

/* A generic pointer to a copy of the text in global memory. */
static LLVMValueRef add_string(const pwj_emitter *emitter, const char *text) {
    LLVMValueRef bytes = LLVMConstStringInContext2(emitter->context, text, strlen(text), false);
    LLVMValueRef global =
        LLVMAddGlobalInAddressSpace(emitter->module, LLVMTypeOf(bytes), "text", GLOBAL_SPACE);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMSetInitializer(global, bytes);
    return LLVMConstAddrSpaceCast(global, LLVMPointerTypeInContext(emitter->context, 0));
}

/* Does what CUDA's `assert` does: the driver prints the message, and every later call into it
 * fails with "device-side assert triggered". */
static void stop(pwj_emitter *emitter, LLVMValueRef failure) {
    LLVMValueRef message = NULL;
    for (pwj_failure_set left = emitter->program->body.failures; left; left &= left - 1) {
        const pwj_failure candidate = (pwj_failure)__builtin_ctz(left);
        LLVMValueRef text = add_string(emitter, pwj_failure_message(candidate));
        LLVMValueRef matches =
            LLVMBuildICmp(emitter->builder, LLVMIntEQ, failure,
                          pwj_scalar_constant(emitter, PWJ_UINT32, candidate), "");
        message = message ? LLVMBuildSelect(emitter->builder, matches, text, message, "") : text;
    }
    /* The message, the file, the line, the function and the size of a character. */
    LLVMValueRef arguments[] = {
        message, add_string(emitter, "pwjit"), pwj_scalar_constant(emitter, PWJ_UINT32, 0),
        add_string(emitter, emitter->program->name), pwj_scalar_constant(emitter, PWJ_UINT64, 1)};
    LLVMTypeRef types[PWJ_COUNT(arguments)];
    for (size_t i = 0; i < PWJ_COUNT(arguments); i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, PWJ_COUNT(types), false);
    LLVMBuildCall2(emitter->builder, type, pwj_add_function(emitter, "__assertfail", type),
                   arguments, PWJ_COUNT(arguments), "");
}

static void emit_kernel(pwj_emitter *emitter) {
    static const pwj_simt_cluster cluster = {open_mailbox, arrive_in_cluster, wait_in_cluster, send,
                                             receive};
    static const pwj_simt_vendor nvidia = {.global_space = GLOBAL_SPACE,
                                           .local_space = 3,
                                           .mark_kernel = mark_kernel,
                                           .thread_index = thread_index,
                                           .block_index = block_index,
                                           .barrier = barrier,
                                           .exchange = exchange,
                                           .agree = agree,
                                           .prefetch = prefetch,
                                           .issue_loads = issue_loads,
                                           .limit_registers = limit_registers,
                                           .multiply_wide = multiply_wide,
                                           .has_funnel_shift = true,
                                           .cluster = &cluster,
                                           .stop = stop};
    pwj_emit_simt_kernel(emitter, &nvidia);
    pwj_nvptx_pack_narrow_floats(emitter);
}

const pwj_llvm_architecture pwj_llvm_nvptx = {
    .triple = "nvptx64-nvidia-cuda",
    .passes = "early-cse,dce",
    .object_is_assembly = true,
    .data_space = GLOBAL_SPACE,
    .initialize = initialize,
    .describe = describe,
    .emit_kernel = emit_kernel,
    .amend_text = amend_text,
    .native = pwj_nvptx_primitive,
    .any_lane = pwj_nvptx_any_lane,
};
