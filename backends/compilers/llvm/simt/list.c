#include "backends/compilers/llvm/simt/list.h"

#include <string.h>

typedef struct reader {
    const pwj_simt_kernel *k;
    LLVMValueRef list; /* the kernel's one parameter */
} reader;

static void add_parameter_attribute(const pwj_simt_kernel *k, LLVMValueRef function,
                                    const char *name, LLVMTypeRef type, uint64_t value) {
    const unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMContextRef context = k->emitter->context;
    LLVMAddAttributeAtIndex(function, 1,
                            type ? LLVMCreateTypeAttribute(context, kind, type)
                                 : LLVMCreateEnumAttribute(context, kind, value));
}

LLVMValueRef pwj_simt_add_list_kernel(const pwj_simt_kernel *k) {
    LLVMContextRef context = k->emitter->context;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    LLVMValueRef function =
        pwj_add_function(k->emitter, PWJ_KERNEL_SYMBOL,
                         LLVMFunctionType(LLVMVoidTypeInContext(context), &pointer, 1, false));
    LLVMTypeRef bytes = LLVMArrayType2(pwj_scalar_type(k->emitter, PWJ_UINT8),
                                       pwj_simt_list_bytes(k->layout->simt.list));
    add_parameter_attribute(k, function, "byval", bytes, 0);
    add_parameter_attribute(k, function, "align", NULL, sizeof(uint64_t));
    return function;
}

static LLVMValueRef constant(const reader *r, uint64_t value) {
    return pwj_scalar_constant(r->k->emitter, PWJ_UINT32, value);
}

static LLVMValueRef advance(const reader *r, LLVMValueRef address, LLVMValueRef bytes) {
    LLVMValueRef wide =
        LLVMBuildZExt(r->k->builder, bytes, pwj_scalar_type(r->k->emitter, PWJ_UINT64), "");
    return LLVMBuildInBoundsGEP2(r->k->builder, pwj_scalar_type(r->k->emitter, PWJ_UINT8), address,
                                 &wide, 1, "");
}

static LLVMValueRef item_at(const reader *r, LLVMValueRef number, size_t size) {
    return advance(r, r->list, LLVMBuildNUWMul(r->k->builder, number, constant(r, size), ""));
}

static LLVMValueRef load(const reader *r, LLVMTypeRef type, LLVMValueRef address, size_t offset) {
    return LLVMBuildLoad2(r->k->builder, type, advance(r, address, constant(r, offset)), "");
}

/* Loads a uint16_t, as an i32. */
static LLVMValueRef load_short(const reader *r, LLVMValueRef address, size_t offset) {
    return LLVMBuildZExt(r->k->builder,
                         load(r, pwj_scalar_type(r->k->emitter, PWJ_UINT16), address, offset),
                         pwj_scalar_type(r->k->emitter, PWJ_UINT32), "");
}

#define IN_SLOT(member) (sizeof(pwj_simt_list_header) + offsetof(pwj_simt_slot, member))

static LLVMValueRef first_block_of(const reader *r, LLVMValueRef slot) {
    return load(r, LLVMTypeOf(slot), item_at(r, slot, pwj_simt_slot_bytes(r->k->layout)),
                IN_SLOT(first_block));
}

/* A binary search within the block's bucket. Most buckets of a large launch lie in one entry. */
static LLVMValueRef find_slot(const reader *r, LLVMValueRef block) {
    LLVMBuilderRef builder = r->k->builder;
    LLVMValueRef shift = load_short(r, r->list, offsetof(pwj_simt_list_header, bucket_shift));
    LLVMValueRef bucket = item_at(r, LLVMBuildLShr(builder, block, shift, ""), sizeof(uint16_t));
    const size_t buckets = offsetof(pwj_simt_list_header, buckets);
    LLVMValueRef lows[2] = {load_short(r, bucket, buckets)};
    LLVMValueRef highs[2] = {load_short(r, bucket, buckets + sizeof(uint16_t))};
    LLVMBasicBlockRef from[] = {LLVMGetInsertBlock(builder), pwj_add_block(r->k->emitter, "halve")};
    LLVMBasicBlockRef search = pwj_add_block(r->k->emitter, "search");
    LLVMBasicBlockRef found = pwj_add_block(r->k->emitter, "found");
    LLVMBuildBr(builder, search);

    LLVMPositionBuilderAtEnd(builder, search);
    LLVMValueRef low = LLVMBuildPhi(builder, LLVMTypeOf(block), "low");
    LLVMValueRef high = LLVMBuildPhi(builder, LLVMTypeOf(block), "high");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, low, high, ""), from[1], found);

    LLVMPositionBuilderAtEnd(builder, from[1]);
    LLVMValueRef one = constant(r, 1);
    LLVMValueRef middle = LLVMBuildLShr(builder, LLVMBuildAdd(builder, low, high, ""), one, "");
    LLVMValueRef next = LLVMBuildAdd(builder, middle, one, "");
    LLVMValueRef is_later = LLVMBuildICmp(builder, LLVMIntULE, first_block_of(r, next), block, "");
    lows[1] = LLVMBuildSelect(builder, is_later, next, low, "");
    highs[1] = LLVMBuildSelect(builder, is_later, high, middle, "");
    LLVMBuildBr(builder, search);
    LLVMAddIncoming(low, lows, from, 2);
    LLVMAddIncoming(high, highs, from, 2);

    LLVMPositionBuilderAtEnd(builder, found);
    return low;
}

LLVMValueRef pwj_simt_load_entry(const pwj_simt_kernel *k, LLVMValueRef function,
                                 const LLVMTypeRef *types, uint32_t count, LLVMValueRef *arguments,
                                 LLVMValueRef *block) {
    const reader r = {k, LLVMGetParam(function, 0)};
    LLVMValueRef number = find_slot(&r, *block);
    *block = LLVMBuildNUWSub(k->builder, *block, first_block_of(&r, number), "");
    LLVMValueRef slot = item_at(&r, number, pwj_simt_slot_bytes(k->layout));
    LLVMValueRef uniforms = advance(&r, r.list, load_short(&r, slot, IN_SLOT(uniforms)));
    LLVMValueRef indices = advance(&r, r.list, load_short(&r, slot, IN_SLOT(indices)));

    uint32_t at = 0;
    for (size_t i = 0; i < k->layout->operand_count; i++, at++)
        arguments[at] = load(&r, types[at], slot, IN_SLOT(bases) + i * sizeof(uint64_t));
    for (size_t i = 0; i < k->schedule.uniform_count; i++, at++)
        arguments[at] = load(&r, types[at], uniforms, i * sizeof(uint64_t));
    for (size_t i = 0; i < k->schedule.can_fail; i++, at++)
        arguments[at] = load(&r, types[at], r.list, offsetof(pwj_simt_list_header, failure_word));
    for (size_t i = 0; at < count; i++, at++)
        arguments[at] = load(&r, types[at], indices, i * k->layout->simt.index_bytes);
    return number;
}
