/* AMD as a vendor of the SIMT emitter. */
#include "backends/compilers/linker/code_object.h"
#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/simt/vendor.h"
#include "backends/targets/amd.h"
#include "base/memory.h"
#include "lowering/plan/simt/launch.h"
#include "lowering/statements.h"

#include <llvm-c/Target.h>
#include <llvm/Config/llvm-config.h>

#include <stdio.h>
#include <string.h>

/* Version 5 is the oldest that current ROCm loads, and LLVM's default would exclude ROCm 5 and 6.0.
 * Only version 6 can name a generic target. */
enum { CODE_OBJECT_VERSION = 500, GENERIC_CODE_OBJECT_VERSION = 600 };

static void initialize(void) {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
}

/* LLVM aborts on a name that it does not know, and its C interface cannot be asked. So the build
 * lists them. */
static bool is_known(const char *name) {
    static const char *const processors[] = {PWJ_AMD_PROCESSORS};
    for (size_t i = 0; i < PWJ_COUNT(processors); i++)
        if (strcmp(processors[i], name) == 0)
            return true;
    return false;
}

static void describe(const pwj_emitter *emitter, pwj_llvm_machine *machine) {
    const pwj_target *target = emitter->target;
    if (!is_known(target->name))
        PWJ_RAISE(emitter->arena, PWJ_ERROR_ARGUMENT,
                  "%s is not among the AMD processors that this build compiles for, such as "
                  "gfx90a, gfx942 and gfx1100",
                  target->name);
    (void)snprintf(machine->processor, sizeof machine->processor, "%s", target->name);
}

/* Once values outnumber the 256 registers, LLVM (22.1) can take minutes to evict them. */
static bool has_too_many_values(const pwj_emitter *emitter) {
    const pwj_program *program = emitter->program;
    const uint32_t width = pwj_simt_schedule_choose(program, emitter->layout).width;
    bool has = (uint64_t)program->peak_words * width > PWJ_SIMT_MOST_WORDS;
    for (uint32_t i = 0; i < program->routine_count; i++)
        has |= pwj_peak_words(emitter->arena, &program->routines[i]) > PWJ_SIMT_MOST_WORDS;
    return has;
}

static void mark_kernel(pwj_emitter *emitter, LLVMValueRef function, unsigned threads) {
    (void)emitter;
    char range[32];
    (void)snprintf(range, sizeof range, "%u,%u", threads, threads);
    LLVMSetFunctionCallConv(function, LLVMAMDGPUKERNELCallConv);
    LLVMAddTargetDependentFunctionAttr(function, "amdgpu-flat-work-group-size", range);
    LLVMAddTargetDependentFunctionAttr(function, "uniform-work-group-size", "true");
}

static LLVMValueRef thread_index(pwj_emitter *emitter) {
    return pwj_emit_intrinsic(emitter, "llvm.amdgcn.workitem.id.x",
                              pwj_scalar_type(emitter, PWJ_UINT32), NULL, 0);
}

static LLVMValueRef block_index(pwj_emitter *emitter) {
    return pwj_emit_intrinsic(emitter, "llvm.amdgcn.workgroup.id.x",
                              pwj_scalar_type(emitter, PWJ_UINT32), NULL, 0);
}

/* The instruction waits for threads and not for their stores, so it needs the fences. LLVM's C API
 * can name their scope only from version 20; the system's scope includes it. */
static void fence(const pwj_emitter *emitter, LLVMAtomicOrdering ordering) {
#if LLVM_VERSION_MAJOR >= 20
    static const char scope[] = "workgroup";
    LLVMBuildFenceSyncScope(emitter->builder, ordering,
                            LLVMGetSyncScopeID(emitter->context, scope, sizeof scope - 1), "");
#else
    LLVMBuildFence(emitter->builder, ordering, false, "");
#endif
}

static void barrier(pwj_emitter *emitter) {
    fence(emitter, LLVMAtomicOrderingRelease);
    (void)pwj_emit_intrinsic(emitter, "llvm.amdgcn.s.barrier",
                             LLVMVoidTypeInContext(emitter->context), NULL, 0);
    fence(emitter, LLVMAtomicOrderingAcquire);
}

/* ROCm's runtime reports a trap as a hardware exception, and ends the process. */
static void stop(pwj_emitter *emitter, LLVMValueRef failure) {
    (void)failure;
    (void)pwj_emit_intrinsic(emitter, "llvm.trap", LLVMVoidTypeInContext(emitter->context), NULL,
                             0);
}

/* Unless told otherwise, LLVM has the runtime append hidden arguments, fill registers with things
 * that no kernel of ours reads, and provide a stack for recursion. */
static void decline_runtime_services(const pwj_emitter *emitter, LLVMValueRef function) {
    static const char *const services[] = {
        "amdgpu-no-implicitarg-ptr",   "amdgpu-no-dispatch-ptr",
        "amdgpu-no-dispatch-id",       "amdgpu-no-queue-ptr",
        "amdgpu-no-workgroup-id-y",    "amdgpu-no-workgroup-id-z",
        "amdgpu-no-workitem-id-y",     "amdgpu-no-workitem-id-z",
        "amdgpu-no-lds-kernel-id",     "amdgpu-no-agpr",
        "amdgpu-no-flat-scratch-init",
    };
    for (size_t i = 0; i < PWJ_COUNT(services); i++)
        LLVMAddTargetDependentFunctionAttr(function, services[i], "");
    pwj_add_attribute(emitter, function, "norecurse");
}

static void emit_kernel(pwj_emitter *emitter) {
    static const pwj_simt_vendor amd = {.global_space = 1,
                                        .local_space = 3,
                                        .mark_kernel = mark_kernel,
                                        .thread_index = thread_index,
                                        .block_index = block_index,
                                        .barrier = barrier,
                                        .stop = stop};
    static const char flag[] = "amdhsa_code_object_version";
    const bool is_generic = emitter->target->generation == PWJ_HIP_GENERIC;
    const uint64_t version = is_generic ? GENERIC_CODE_OBJECT_VERSION : CODE_OBJECT_VERSION;
    LLVMAddModuleFlag(emitter->module, LLVMModuleFlagBehaviorError, flag, sizeof flag - 1,
                      LLVMValueAsMetadata(pwj_scalar_constant(emitter, PWJ_INT32, version)));
    pwj_emit_simt_kernel(emitter, &amd);
    for (LLVMValueRef f = LLVMGetFirstFunction(emitter->module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f))
            decline_runtime_services(emitter, f);
}

/* Lets LLVM use the hardware's approximation, which it scales so that subnormals are kept. */
static LLVMValueRef within_ulps(const pwj_emitter *emitter, double ulps, LLVMValueRef value) {
    static const char kind[] = "fpmath";
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef bound =
        LLVMValueAsMetadata(LLVMConstReal(LLVMFloatTypeInContext(context), ulps));
    if (LLVMIsAInstruction(value))
        LLVMSetMetadata(value, LLVMGetMDKindIDInContext(context, kind, sizeof kind - 1),
                        LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &bound, 1)));
    return value;
}

static LLVMValueRef of_one(const pwj_emitter *emitter, const char *intrinsic, LLVMValueRef x) {
    return pwj_emit_intrinsic(emitter, intrinsic, LLVMTypeOf(x), &x, 1);
}

/* Without the empty assembly, LLVM would merge the float32 operation before it into one instruction
 * that has a float16 result. llvm.arithmetic.fence prevents that too, but LLVM (22.1) cannot
 * compile it for a value that all threads share. */
static LLVMValueRef to_float16(const pwj_emitter *emitter, LLVMValueRef x) {
    static const char constraints[] = "=v,0";
    LLVMTypeRef single = LLVMFloatTypeInContext(emitter->context);
    LLVMTypeRef type = LLVMFunctionType(single, &single, 1, false);
    LLVMValueRef nothing = LLVMGetInlineAsm(type, "", 0, constraints, sizeof constraints - 1, false,
                                            false, LLVMInlineAsmDialectATT, false);
    LLVMTypeRef halves = LLVMVectorType(LLVMHalfTypeInContext(emitter->context), emitter->lanes);
    LLVMValueRef rounded = LLVMBuildFPTrunc(
        emitter->builder, pwj_emit_lane_by_lane(emitter, type, nothing, &x), halves, "");
    return LLVMBuildBitCast(emitter->builder, rounded, pwj_vector_type(emitter, PWJ_UINT16), "");
}

static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    (void)dtype;
    LLVMValueRef x = operands[0];
    if (node->op == PWJ_OP_TO_FLOAT16)
        return to_float16(emitter, x);
    if (node->op == PWJ_OP_FAST_DIV)
        return within_ulps(emitter, 2.5, LLVMBuildFDiv(emitter->builder, x, operands[1], ""));
    if (node->op == PWJ_OP_FAST_SQRT)
        return within_ulps(emitter, 1, of_one(emitter, "llvm.sqrt", x));
    if (node->op == PWJ_OP_FAST_EXP2)
        return of_one(emitter, "llvm.exp2", x);
    if (node->op == PWJ_OP_FAST_LOG2)
        return of_one(emitter, "llvm.log2", x);
    return NULL;
}

/* Vectors are taken apart first, since a select among vectors of one crashes LLVM (22.1). */
const pwj_llvm_architecture pwj_llvm_amdgpu = {
    .triple = "amdgcn-amd-amdhsa",
    .passes = "scalarizer,early-cse,dce",
    .data_space = 4, /* constant memory */
    .initialize = initialize,
    .describe = describe,
    .has_too_many_values = has_too_many_values,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = pwj_emit_or_of_lanes,
    .link = pwj_link_code_object,
};
