/* What the files of the SPIR-V architecture share.
 *
 * We turn LLVM's IR into SPIR-V ourselves. LLVM's own code generator (22.1) keeps state in a static
 * variable, so that a process's second module may be corrupt; it also gives some selects and
 * conversions the wrong type, and aborts on what it cannot do. The IR that is left to translate is
 * simple: scalars, and vectors only on their way to or from memory. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SPIRV_WRITER_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SPIRV_WRITER_H

#include "backends/compilers/llvm/body/emitter.h"
#include "backends/compilers/llvm/spirv/module.h"

/* The IR is as OpenCL C's: these address spaces, and built-ins called by their mangled names. */
enum { PWJ_SPIRV_GLOBAL_SPACE = 1, PWJ_SPIRV_CONSTANT_SPACE = 2, PWJ_SPIRV_LOCAL_SPACE = 3 };
#define PWJ_SPIRV_THREAD_INDEX "_Z12get_local_idj"
#define PWJ_SPIRV_BLOCK_INDEX "_Z12get_group_idj"
#define PWJ_SPIRV_BARRIER "_Z7barrierj"
#define PWJ_SPIRV_MUL_HIGH "_Z6mul_himm"

typedef struct pwj_spirv_slot {
    uintptr_t key;
    uint32_t id;
} pwj_spirv_slot;

typedef struct pwj_spirv {
    const pwj_emitter *emitter;
    pwj_spirv_module module;
    /* The ids of LLVM's types and values, in a hash table. */
    pwj_spirv_slot *slots;
    uint32_t slot_count, used_slots;
    uint64_t capabilities;              /* a bit for each that is declared */
    uint32_t library;                   /* OpenCL's extended instructions */
    uint32_t thread_index, block_index; /* variables */
} pwj_spirv;

static inline pwj_spirv_operand pwj_spirv_id(uint32_t id) {
    return (pwj_spirv_operand){PWJ_SPIRV_IS_ID, id, NULL};
}

static inline pwj_spirv_operand pwj_spirv_number(uint32_t number) {
    return (pwj_spirv_operand){PWJ_SPIRV_IS_NUMBER, number, NULL};
}

static inline pwj_spirv_operand pwj_spirv_string(const char *text) {
    return (pwj_spirv_operand){PWJ_SPIRV_IS_STRING, 0, text};
}

/* The last two members of an instruction. Operands are evaluated in no certain order. */
#define PWJ_SPIRV_OPERANDS(...)                                             \
    sizeof((pwj_spirv_operand[]){__VA_ARGS__}) / sizeof(pwj_spirv_operand), \
        (pwj_spirv_operand[]) {                                             \
        __VA_ARGS__                                                         \
    }

/* Adds an instruction that has operands. */
#define PWJ_SPIRV_ADD(s, section, op, type, result, ...) \
    pwj_spirv_add(&(s)->module, PWJ_SPIRV_##section,     \
                  (pwj_spirv_instruction){op, type, result, PWJ_SPIRV_OPERANDS(__VA_ARGS__)})

/* ---- Declarations (declare.c) ---------------------------------------------------------------- */

/* Declares what every module has. */
void pwj_spirv_start(pwj_spirv *s);

/* Each of these declares a type or a constant when it is first asked for. Any other value gets an
 * id, which may be used before the value is defined. A pointer points at bytes. */
uint32_t pwj_spirv_type(pwj_spirv *s, LLVMTypeRef type);
uint32_t pwj_spirv_pointer_type(pwj_spirv *s, LLVMTypeRef pointer, LLVMTypeRef pointee);
uint32_t pwj_spirv_value(pwj_spirv *s, LLVMValueRef value);

/* Whether pwj_spirv_value has been asked for it. */
bool pwj_spirv_has_id(const pwj_spirv *s, LLVMValueRef value);

/* ---- Instructions (instruction.c) ------------------------------------------------------------ */

void pwj_spirv_translate(pwj_spirv *s, LLVMValueRef instruction);

/* ---- The module (function.c) ----------------------------------------------------------------- */

/* The architecture's `generate`. */
void pwj_spirv_generate(const pwj_emitter *emitter, pwj_format format, pwj_buffer *output);

#endif
