/* Types, constants and variables. LLVM has one object for each type and constant, so an object's
 * address is its key. SPIR-V's pointers say what they point at: the key of such a type is the
 * pointee's address plus the storage class plus one. */
#include "backends/compilers/llvm/spirv/writer.h"

static const pwj_spirv_operand constant = PWJ_SPIRV_NAMED(UniformConstant, 0);
static const pwj_spirv_operand input = PWJ_SPIRV_NAMED(Input, 1);
static const pwj_spirv_operand local = PWJ_SPIRV_NAMED(Workgroup, 4);
static const pwj_spirv_operand global = PWJ_SPIRV_NAMED(CrossWorkgroup, 5);

/* ---- Ids ------------------------------------------------------------------------------------- */

static pwj_spirv_slot *find_slot(const pwj_spirv *s, uintptr_t key) {
    uint32_t i = (uint32_t)(key * 0x9e3779b97f4a7c15 >> 32);
    while (s->slots[i &= s->slot_count - 1].key && s->slots[i].key != key)
        i++;
    return &s->slots[i];
}

static void grow(pwj_spirv *s) {
    const pwj_spirv_slot *old = s->slots;
    const uint32_t old_count = s->slot_count;
    s->slot_count = old_count ? 2 * old_count : 1024;
    s->slots = PWJ_NEW(s->module.arena, pwj_spirv_slot, s->slot_count);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].key)
            *find_slot(s, old[i].key) = old[i];
}

/* True if the key had no id until now. */
static bool is_new(pwj_spirv *s, uintptr_t key, uint32_t *id) {
    if (2 * s->used_slots >= s->slot_count)
        grow(s);
    pwj_spirv_slot *slot = find_slot(s, key);
    const bool is_empty = !slot->key;
    if (is_empty) {
        *slot = (pwj_spirv_slot){key, ++s->module.last_id};
        s->used_slots++;
    }
    *id = slot->id;
    return is_empty;
}

bool pwj_spirv_has_id(const pwj_spirv *s, LLVMValueRef value) {
    return find_slot(s, (uintptr_t)value)->key != 0;
}

static void declare_bare(pwj_spirv *s, pwj_spirv_op op, uint32_t type, uint32_t id) {
    pwj_spirv_add(&s->module, PWJ_SPIRV_DECLARATIONS,
                  (pwj_spirv_instruction){op, type, id, 0, NULL});
}

/* ---- Types ----------------------------------------------------------------------------------- */

static void require(pwj_spirv *s, pwj_spirv_operand capability) {
    if (!(s->capabilities >> capability.word & 1))
        PWJ_SPIRV_ADD(s, CAPABILITIES, PWJ_SPIRV_Capability, 0, 0, capability);
    s->capabilities |= (uint64_t)1 << capability.word;
}

#define REQUIRE(s, name, number) require(s, (pwj_spirv_operand)PWJ_SPIRV_NAMED(name, number))

static void declare_integer(pwj_spirv *s, uint32_t id, unsigned bits) {
    if (bits == 8)
        REQUIRE(s, Int8, 39);
    if (bits == 16)
        REQUIRE(s, Int16, 22);
    if (bits == 1)
        declare_bare(s, PWJ_SPIRV_TypeBool, 0, id);
    else
        PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_TypeInt, 0, id, pwj_spirv_number(bits),
                      pwj_spirv_number(0));
}

/* A function's subtypes are its result and then its parameters, as SPIR-V lists them. */
static void declare_from_subtypes(pwj_spirv *s, uint32_t id, pwj_spirv_op op, LLVMTypeRef type,
                                  const pwj_spirv_operand *length) {
    uint32_t count = LLVMGetNumContainedTypes(type);
    LLVMTypeRef *subtypes = PWJ_NEW(s->module.arena, LLVMTypeRef, count);
    pwj_spirv_operand *operands = PWJ_NEW(s->module.arena, pwj_spirv_operand, count + 1);
    LLVMGetSubtypes(type, subtypes);
    for (uint32_t i = 0; i < count; i++)
        operands[i] = pwj_spirv_id(pwj_spirv_type(s, subtypes[i]));
    if (length)
        operands[count++] = *length;
    pwj_spirv_add(&s->module, PWJ_SPIRV_DECLARATIONS,
                  (pwj_spirv_instruction){op, 0, id, count, operands});
}

static void declare_type(pwj_spirv *s, uint32_t id, LLVMTypeRef type) {
    pwj_spirv_operand length;
    switch (LLVMGetTypeKind(type)) {
    case LLVMVoidTypeKind:
        declare_bare(s, PWJ_SPIRV_TypeVoid, 0, id);
        break;
    case LLVMIntegerTypeKind:
        declare_integer(s, id, LLVMGetIntTypeWidth(type));
        break;
    case LLVMFloatTypeKind:
        PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_TypeFloat, 0, id, pwj_spirv_number(32));
        break;
    case LLVMDoubleTypeKind:
        REQUIRE(s, Float64, 10);
        PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_TypeFloat, 0, id, pwj_spirv_number(64));
        break;
    case LLVMVectorTypeKind:
        length = pwj_spirv_number(LLVMGetVectorSize(type));
        if (length.word > 4)
            REQUIRE(s, Vector16, 7);
        declare_from_subtypes(s, id, PWJ_SPIRV_TypeVector, type, &length);
        break;
    case LLVMArrayTypeKind:
        length = pwj_spirv_id(pwj_spirv_value(
            s, pwj_scalar_constant(s->emitter, PWJ_UINT32, LLVMGetArrayLength2(type))));
        declare_from_subtypes(s, id, PWJ_SPIRV_TypeArray, type, &length);
        break;
    case LLVMStructTypeKind:
        declare_from_subtypes(s, id, PWJ_SPIRV_TypeStruct, type, NULL);
        break;
    case LLVMFunctionTypeKind:
        declare_from_subtypes(s, id, PWJ_SPIRV_TypeFunction, type, NULL);
        break;
    default:
        PWJ_RAISE(s->module.arena, PWJ_ERROR_COMPILER, "SPIR-V has no form of LLVM's type kind %d",
                  (int)LLVMGetTypeKind(type));
    }
}

static uint32_t pointer_in(pwj_spirv *s, pwj_spirv_operand storage, LLVMTypeRef pointee) {
    uint32_t id = 0;
    if (is_new(s, (uintptr_t)pointee + storage.word + 1, &id))
        PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_TypePointer, 0, id, storage,
                      pwj_spirv_id(pwj_spirv_type(s, pointee)));
    return id;
}

uint32_t pwj_spirv_pointer_type(pwj_spirv *s, LLVMTypeRef pointer, LLVMTypeRef pointee) {
    const unsigned space = LLVMGetPointerAddressSpace(pointer);
    return pointer_in(s,
                      space == PWJ_SPIRV_LOCAL_SPACE      ? local
                      : space == PWJ_SPIRV_CONSTANT_SPACE ? constant
                                                          : global,
                      pointee);
}

uint32_t pwj_spirv_type(pwj_spirv *s, LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) == LLVMPointerTypeKind)
        return pwj_spirv_pointer_type(s, type, pwj_scalar_type(s->emitter, PWJ_UINT8));
    uint32_t id = 0;
    if (is_new(s, (uintptr_t)type, &id))
        declare_type(s, id, type);
    return id;
}

/* ---- Constants and variables ----------------------------------------------------------------- */

static void declare_number(pwj_spirv *s, uint32_t id, LLVMValueRef number) {
    LLVMTypeRef type = LLVMTypeOf(number);
    if (LLVMIsAConstantFP(number)) {
        const bool is_double = LLVMGetTypeKind(type) == LLVMDoubleTypeKind;
        number = LLVMConstBitCast(number,
                                  pwj_scalar_type(s->emitter, is_double ? PWJ_UINT64 : PWJ_UINT32));
    }
    const unsigned bits = LLVMGetIntTypeWidth(LLVMTypeOf(number));
    const uint64_t value = LLVMConstIntGetZExtValue(number);
    const pwj_spirv_operand words[] = {{PWJ_SPIRV_IS_BITS, (uint32_t)value, NULL},
                                       {PWJ_SPIRV_IS_BITS, (uint32_t)(value >> 32), NULL}};
    const pwj_spirv_op op = bits == 1 ? PWJ_SPIRV_ConstantTrue : PWJ_SPIRV_Constant;
    pwj_spirv_add(
        &s->module, PWJ_SPIRV_DECLARATIONS,
        (pwj_spirv_instruction){op, pwj_spirv_type(s, type), id, (bits + 30) / 32, words});
}

static void declare_composite(pwj_spirv *s, uint32_t id, LLVMValueRef composite) {
    PWJ_LIST(pwj_spirv_operand) members = {0};
    for (LLVMValueRef member; (member = LLVMGetAggregateElement(composite, members.count));)
        PWJ_PUSH(s->module.arena, members, pwj_spirv_id(pwj_spirv_value(s, member)));
    pwj_spirv_add(&s->module, PWJ_SPIRV_DECLARATIONS,
                  (pwj_spirv_instruction){PWJ_SPIRV_ConstantComposite,
                                          pwj_spirv_type(s, LLVMTypeOf(composite)), id,
                                          members.count, members.items});
}

/* A tile, or the program's data. Every device has 64 KiB for that. */
static void declare_variable(pwj_spirv *s, uint32_t id, LLVMValueRef variable) {
    enum { MOST_DATA_BYTES = 64 << 10 };
    LLVMTypeRef type = LLVMGlobalGetValueType(variable);
    if (!LLVMIsGlobalConstant(variable))
        PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_Variable, pointer_in(s, local, type), id, local);
    else if (s->emitter->program->data_size <= MOST_DATA_BYTES)
        PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_Variable, pointer_in(s, constant, type), id,
                      constant, pwj_spirv_id(pwj_spirv_value(s, LLVMGetInitializer(variable))));
    else
        PWJ_RAISE(s->module.arena, PWJ_ERROR_UNSUPPORTED,
                  "its constant tables may have %d bytes; pass the table as an array",
                  MOST_DATA_BYTES);
    PWJ_SPIRV_ADD(s, DECORATIONS, PWJ_SPIRV_Decorate, 0, 0, pwj_spirv_id(id),
                  PWJ_SPIRV_NAMED(Alignment, 44), pwj_spirv_number(LLVMGetAlignment(variable)));
}

uint32_t pwj_spirv_value(pwj_spirv *s, LLVMValueRef value) {
    uint32_t id = 0;
    if (!is_new(s, (uintptr_t)value, &id) || !LLVMIsConstant(value) || LLVMIsAFunction(value))
        return id;
    if (LLVMIsAGlobalVariable(value))
        declare_variable(s, id, value);
    else if (LLVMIsUndef(value) || LLVMIsNull(value))
        declare_bare(s, PWJ_SPIRV_ConstantNull, pwj_spirv_type(s, LLVMTypeOf(value)), id);
    else if (LLVMGetNumContainedTypes(LLVMTypeOf(value)) && !LLVMIsAConstantExpr(value))
        declare_composite(s, id, value);
    else if (LLVMIsAConstantInt(value) || LLVMIsAConstantFP(value))
        declare_number(s, id, value);
    else
        PWJ_RAISE(s->module.arena, PWJ_ERROR_COMPILER, "SPIR-V has no constant expressions");
    return id;
}

/* Some drivers know a built-in variable by its number, and others by its name. */
static uint32_t declare_built_in(pwj_spirv *s, pwj_spirv_operand which, const char *name) {
    LLVMTypeRef triple = LLVMVectorType(pwj_scalar_type(s->emitter, PWJ_UINT64), 3);
    const uint32_t id = ++s->module.last_id;
    PWJ_SPIRV_ADD(s, DECLARATIONS, PWJ_SPIRV_Variable, pointer_in(s, input, triple), id, input);
    PWJ_SPIRV_ADD(s, DECORATIONS, PWJ_SPIRV_Decorate, 0, 0, pwj_spirv_id(id),
                  PWJ_SPIRV_NAMED(BuiltIn, 11), which);
    PWJ_SPIRV_ADD(s, DECORATIONS, PWJ_SPIRV_Decorate, 0, 0, pwj_spirv_id(id),
                  PWJ_SPIRV_NAMED(Constant, 22));
    PWJ_SPIRV_ADD(s, DECORATIONS, PWJ_SPIRV_Decorate, 0, 0, pwj_spirv_id(id),
                  PWJ_SPIRV_NAMED(LinkageAttributes, 41), pwj_spirv_string(name),
                  PWJ_SPIRV_NAMED(Import, 1));
    return id;
}

#define BUILT_IN(s, name, number) \
    declare_built_in(s, (pwj_spirv_operand)PWJ_SPIRV_NAMED(name, number), "__spirv_BuiltIn" #name)

void pwj_spirv_start(pwj_spirv *s) {
    REQUIRE(s, Addresses, 4);
    REQUIRE(s, Linkage, 5);
    REQUIRE(s, Kernel, 6);
    REQUIRE(s, Int64, 11);
    s->library = ++s->module.last_id;
    PWJ_SPIRV_ADD(s, PREAMBLE, PWJ_SPIRV_ExtInstImport, 0, s->library,
                  pwj_spirv_string("OpenCL.std"));
    PWJ_SPIRV_ADD(s, PREAMBLE, PWJ_SPIRV_MemoryModel, 0, 0, PWJ_SPIRV_NAMED(Physical64, 2),
                  PWJ_SPIRV_NAMED(OpenCL, 2));
    s->block_index = BUILT_IN(s, WorkgroupId, 26);
    s->thread_index = BUILT_IN(s, LocalInvocationId, 27);
}
