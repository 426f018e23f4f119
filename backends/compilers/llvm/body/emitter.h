/* Turns a program into explicit vector IR. Every value is a vector of `lanes` elements (even one
 * lane is a vector), which a CPU keeps in vector registers and a GPU in one thread's scalars. An
 * architecture supplies the kernel around it: the loops, loads and stores.
 *
 * All of this runs under pwj_arena_run, so a failure is raised and never returned. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_BODY_EMITTER_H
#define PWJ_BACKENDS_COMPILERS_LLVM_BODY_EMITTER_H

#include "backends/compilers/compiler.h"
#include "base/arena.h"

#include <llvm-c/Core.h>

typedef struct pwj_emitter pwj_emitter;

/* A target in LLVM's words. */
typedef struct pwj_llvm_machine {
    const char *triple; /* starts as the architecture's; with none, the code is left as IR */
    char processor[32];
    char tuning[32]; /* may be left empty */
    char features[256];
} pwj_llvm_machine;

/* All that differs between architectures. */
typedef struct pwj_llvm_architecture {
    const char *triple;
    const char *passes;      /* a pipeline as `opt` takes it; NULL for none */
    bool object_is_assembly; /* as PTX is */
    unsigned data_space;     /* LLVM's number for the address space of the program's data */

    /* Registers the target with LLVM; called once, when code for it is first wanted. */
    void (*initialize)(void);
    void (*describe)(const pwj_emitter *emitter, pwj_llvm_machine *machine);
    /* Whether allocating registers well would take too long. May be NULL for never. */
    bool (*has_too_many_values)(const pwj_emitter *emitter);
    /* Sets `lanes` and adds the kernel to the module. */
    void (*emit_kernel)(pwj_emitter *emitter);
    /* Emits the target's own code for a primitive, or returns NULL to get the generic IR. `dtype`
     * is the operands' (that of the alternatives, for a select). There is no generic IR for the
     * float8 conversions, nor for the fast_ primitives past fast_sqrt, so a target that claims
     * those must emit them here. */
    LLVMValueRef (*native)(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands);
    /* The hardware's gather of a number at each of those int32 offsets from a pointer; or NULL, as
     * the function may be, to have them loaded lane by lane. */
    LLVMValueRef (*gather)(pwj_emitter *emitter, pwj_dtype dtype, LLVMValueRef pointer,
                           LLVMValueRef offsets);
    /* An i1: whether any lane of a bool vector is set. */
    LLVMValueRef (*any_lane)(pwj_emitter *emitter, LLVMValueRef mask);
    /* Replaces LLVM's code generator, for an architecture with no triple. */
    void (*generate)(const pwj_emitter *emitter, pwj_format format, pwj_buffer *output);
    /* Appends LLVM's assembly, which ends in a zero byte, with additions. May be NULL. */
    void (*amend_text)(const pwj_emitter *emitter, const char *text, size_t size,
                       pwj_buffer *output);
    /* Appends to `output` what the device's driver loads; NULL if that is LLVM's object itself. */
    pwj_status (*link)(const void *object, size_t size, pwj_buffer *output);
} pwj_llvm_architecture;

extern const pwj_llvm_architecture pwj_llvm_x86;
extern const pwj_llvm_architecture pwj_llvm_aarch64;
extern const pwj_llvm_architecture pwj_llvm_riscv;
extern const pwj_llvm_architecture pwj_llvm_nvptx;
extern const pwj_llvm_architecture pwj_llvm_amdgpu;
extern const pwj_llvm_architecture pwj_llvm_spirv;
extern const pwj_llvm_architecture pwj_llvm_portable;

struct pwj_emitter {
    pwj_arena *arena;
    const pwj_llvm_architecture *architecture;
    const pwj_program *program;
    const pwj_layout_key *layout;
    const pwj_target *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    unsigned lanes;       /* may change between one pwj_emit_body and the next */
    unsigned table_space; /* the address space of operands */

    /* The rest is for processors with vector registers, and 0 elsewhere. */
    unsigned register_bytes;
    unsigned routine_lanes; /* routines are this wide, and are called for each slice of the lanes */
    pwj_dtype mask_dtype;   /* if set, a bool is all ones or all zeros of this dtype, not an i1 */
};

/* ---- The program's body (graph.c) ------------------------------------------------------------ */

/* What a frame knows of the addresses that a table's lanes have. */
typedef struct pwj_table_lanes {
    LLVMValueRef first; /* the first lane's, as a pointer; NULL if nothing is known */
    /* How far each lane's is from that, as int32 and as int64; NULL if that is not at hand. */
    LLVMValueRef distances[2];
    /* An i1: whether they are those of neighbouring elements. NULL if they never are. */
    LLVMValueRef are_dense;
    unsigned alignment; /* of the first, in that case */
} pwj_table_lanes;

/* One evaluation of the body; starts zeroed. */
typedef struct pwj_evaluation {
    /* Part p of operand i is at 2 * i + p: a vector of its `stored` dtype. */
    LLVMValueRef parameters[2 * PWJ_MAX_OPERANDS];
    const LLVMValueRef *uniforms; /* the program's words, each an i64 */
    /* The lanes that may fail or keep a loop running; NULL for all. Others may hold anything but
     * poison. */
    LLVMValueRef mask;
    LLVMValueRef failure;   /* from pwj_add_failure_exit; needed only if the body can fail */
    LLVMValueRef countdown; /* for a CPU's loops, which then need `failure` too */
    /* For look-ups: a bit for each operand that is known to be the same in all lanes. */
    uint64_t same_in_lanes;
    pwj_table_lanes tables[PWJ_MAX_OPERANDS];

    /* Set by pwj_emit_invariants: its argument, and by node the values that it emitted. */
    uint64_t moving;
    const LLVMValueRef *hoisted;

    /* Set by pwj_emit_body: the parts of the outputs, numbered as `parameters` are. */
    LLVMValueRef results[2 * PWJ_MAX_OPERANDS];
} pwj_evaluation;

/* Adds the block that control goes to when an element fails, and leaves the builder in it. Returns
 * the phi that opens the block, an i32 that holds the pwj_failure. */
LLVMValueRef pwj_add_failure_exit(const pwj_emitter *emitter);

/* Optionally hoists code: emits here all that varies with no operand in `moving`, and every later
 * pwj_emit_body of this evaluation reuses it. The other operands' parameters must be set. */
void pwj_emit_invariants(pwj_emitter *emitter, pwj_evaluation *evaluation, uint64_t moving);

/* Emits the body where the builder stands, and leaves the builder after it, perhaps in another
 * block. It may be called several times. */
void pwj_emit_body(pwj_emitter *emitter, pwj_evaluation *evaluation);

/* Emits one statement. `values` is by node, and has those that the statement reads. */
void pwj_emit_statement(pwj_emitter *emitter, const pwj_evaluation *evaluation, pwj_ref first,
                        LLVMValueRef *values);

/* Emits the statements that `needed` marks and `emitted` does not, and marks them there. All three
 * arrays are by node, and `values` has those of what was emitted before. */
void pwj_emit_statements(pwj_emitter *emitter, const pwj_evaluation *evaluation, const bool *needed,
                         bool *emitted, LLVMValueRef *values);

/* ---- Look-ups (load.c) ----------------------------------------------------------------------- */

/* Emits a LOAD, from the values of its graph's nodes. `evaluation` is NULL in a routine. */
LLVMValueRef pwj_emit_look_up(pwj_emitter *emitter, const pwj_evaluation *evaluation,
                              const pwj_node *load, const LLVMValueRef *values);

/* ---- Primitives (primitive.c) ---------------------------------------------------------------- */

/* Emits the architecture's code if it has any, else generic IR. Arguments are as for `native`. */
LLVMValueRef pwj_emit_primitive(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                                const LLVMValueRef *operands);

/* ---- Small pieces of IR (build.c) ------------------------------------------------------------ */

/* Returns LLVM's type for a machine dtype. */
LLVMTypeRef pwj_scalar_type(const pwj_emitter *emitter, pwj_dtype dtype);
LLVMTypeRef pwj_vector_type(const pwj_emitter *emitter, pwj_dtype dtype);

/* The constant with those bits, alone or in every lane. */
LLVMValueRef pwj_scalar_constant(const pwj_emitter *emitter, pwj_dtype dtype, uint64_t word);
LLVMValueRef pwj_vector_constant(const pwj_emitter *emitter, pwj_dtype dtype, uint64_t word);

LLVMValueRef pwj_emit_splat(const pwj_emitter *emitter, LLVMValueRef scalar);
/* The scalar that pwj_emit_splat made this vector of, or NULL. */
LLVMValueRef pwj_splatted(LLVMValueRef vector);

/* Lane i of the result is element indices[i] of `first` followed by `second`, which may be NULL. */
LLVMValueRef pwj_emit_shuffle(const pwj_emitter *emitter, LLVMValueRef first, LLVMValueRef second,
                              const unsigned *indices, unsigned count);

/* Elements start, start + step, ... of a vector. */
LLVMValueRef pwj_emit_slice(const pwj_emitter *emitter, LLVMValueRef vector, unsigned start,
                            int step, unsigned count);

/* Joins vectors of one type, a power of two of them, end to end. */
LLVMValueRef pwj_emit_join(const pwj_emitter *emitter, const LLVMValueRef *pieces, unsigned count);

/* Calls the intrinsic of that full name, such as "llvm.x86.sse.sfence", or of that name less its
 * type suffixes, such as "llvm.fma". */
LLVMValueRef pwj_emit_intrinsic(const pwj_emitter *emitter, const char *name, LLVMTypeRef result,
                                const LLVMValueRef *arguments, unsigned count);

/* A function that never unwinds. */
LLVMValueRef pwj_add_function(const pwj_emitter *emitter, const char *name, LLVMTypeRef type);

/* Gives a function an attribute: one such as "noinline", or one with a value, as "alignstack" is.
 */
void pwj_add_attribute(const pwj_emitter *emitter, LLVMValueRef function, const char *name);
void pwj_add_valued_attribute(const pwj_emitter *emitter, LLVMValueRef function, const char *name,
                              uint64_t value);

/* A new block at the end of the function that the builder is in. */
LLVMBasicBlockRef pwj_add_block(const pwj_emitter *emitter, const char *name);

/* What is emitted between these runs only if the condition holds. The first returns the block that
 * is jumped to otherwise, and the second goes on there. */
LLVMBasicBlockRef pwj_begin_if(const pwj_emitter *emitter, LLVMValueRef condition,
                               const char *name);
void pwj_end_if(const pwj_emitter *emitter, LLVMBasicBlockRef after);

/* The first makes a phi with one value, which comes from `from`. The second adds another value. */
LLVMValueRef pwj_emit_phi(const pwj_emitter *emitter, LLVMValueRef value, LLVMBasicBlockRef from);
void pwj_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from);

/* A conditional branch that is almost never taken to `rare`. */
void pwj_emit_rare_branch(const pwj_emitter *emitter, LLVMValueRef condition,
                          LLVMBasicBlockRef rare, LLVMBasicBlockRef likely);

#endif
