/* A SPIR-V module as lists of instructions, and its binary and text formats. The numbers are those
 * of the specification; a test has spirv-as turn the names into the same. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SPIRV_MODULE_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SPIRV_MODULE_H

#include "base/arena.h"
#include "base/buffer.h"

/* clang-format off */
#define PWJ_SPIRV_OPS(X) \
    X(Nop, 0) \
    X(ExtInstImport, 11) X(ExtInst, 12) X(MemoryModel, 14) X(EntryPoint, 15) X(ExecutionMode, 16) \
    X(Capability, 17) X(TypeVoid, 19) X(TypeBool, 20) X(TypeInt, 21) X(TypeFloat, 22) \
    X(TypeVector, 23) X(TypeArray, 28) X(TypeStruct, 30) X(TypePointer, 32) X(TypeFunction, 33) \
    X(ConstantTrue, 41) X(Constant, 43) X(ConstantComposite, 44) X(ConstantNull, 46) \
    X(Function, 54) X(FunctionParameter, 55) X(FunctionEnd, 56) X(FunctionCall, 57) \
    X(Variable, 59) X(Load, 61) X(Store, 62) X(PtrAccessChain, 67) X(Decorate, 71) \
    X(CompositeExtract, 81) X(CompositeInsert, 82) X(CopyObject, 83) \
    X(ConvertFToU, 109) X(ConvertFToS, 110) X(ConvertSToF, 111) X(ConvertUToF, 112) \
    X(UConvert, 113) X(SConvert, 114) X(FConvert, 115) X(ConvertPtrToU, 117) \
    X(ConvertUToPtr, 120) X(Bitcast, 124) X(FNegate, 127) \
    X(IAdd, 128) X(FAdd, 129) X(ISub, 130) X(FSub, 131) X(IMul, 132) X(FMul, 133) \
    X(UDiv, 134) X(SDiv, 135) X(FDiv, 136) \
    X(LogicalEqual, 164) X(LogicalNotEqual, 165) X(LogicalOr, 166) X(LogicalAnd, 167) \
    X(Select, 169) X(IEqual, 170) X(INotEqual, 171) X(ULessThan, 176) X(SLessThan, 177) \
    X(ULessThanEqual, 178) X(SLessThanEqual, 179) X(FOrdEqual, 180) X(FUnordNotEqual, 183) \
    X(FOrdLessThan, 184) X(FOrdLessThanEqual, 188) \
    X(ShiftRightLogical, 194) X(ShiftRightArithmetic, 195) X(ShiftLeftLogical, 196) \
    X(BitwiseOr, 197) X(BitwiseXor, 198) X(BitwiseAnd, 199) X(ControlBarrier, 224) \
    X(Phi, 245) X(Label, 248) X(Branch, 249) X(BranchConditional, 250) X(Return, 253) \
    X(ReturnValue, 254)
/* clang-format on */

#define PWJ_SPIRV_ENUMERATOR(name, number) PWJ_SPIRV_##name = (number),
typedef enum pwj_spirv_op { PWJ_SPIRV_OPS(PWJ_SPIRV_ENUMERATOR) } pwj_spirv_op;

/* In the order in which a module has them. */
typedef enum pwj_spirv_section {
    PWJ_SPIRV_CAPABILITIES,
    PWJ_SPIRV_PREAMBLE,
    PWJ_SPIRV_DECORATIONS,
    PWJ_SPIRV_DECLARATIONS, /* types, constants and variables */
    PWJ_SPIRV_CODE,
    PWJ_SPIRV_SECTION_COUNT,
} pwj_spirv_section;

typedef struct pwj_spirv_operand {
    enum { PWJ_SPIRV_IS_ID, PWJ_SPIRV_IS_NUMBER, PWJ_SPIRV_IS_BITS, PWJ_SPIRV_IS_STRING } kind;
    uint32_t word;
    const char *text; /* a string, or a number's name if it has one */
} pwj_spirv_operand;

/* clang-format off */
#define PWJ_SPIRV_NAMED(name, number) {PWJ_SPIRV_IS_NUMBER, number, #name}
/* clang-format on */

typedef struct pwj_spirv_instruction {
    pwj_spirv_op op;
    uint32_t type; /* this and `result` are ids, or 0 where the instruction has none */
    uint32_t result;
    uint32_t operand_count;
    const pwj_spirv_operand *operands;
} pwj_spirv_instruction;

/* Starts as {.arena = ...}. */
typedef struct pwj_spirv_module {
    pwj_arena *arena;
    uint32_t last_id;
    PWJ_LIST(pwj_spirv_instruction) sections[PWJ_SPIRV_SECTION_COUNT];
} pwj_spirv_module;

/* Copies the operands, and returns the instruction's result. */
uint32_t pwj_spirv_add(pwj_spirv_module *module, pwj_spirv_section section,
                       pwj_spirv_instruction instruction);

/* The binary is of version 1.0, which every driver takes, and the text is as spirv-as reads it. */
void pwj_spirv_write_binary(const pwj_spirv_module *module, pwj_buffer *output);
void pwj_spirv_write_text(const pwj_spirv_module *module, pwj_buffer *output);

#endif
