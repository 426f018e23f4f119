/* From an element's number to its coordinates, and from those to addresses.
 *
 * A coordinate times a stride is always widened to 64 bits, which GPUs do in the same instruction,
 * so 32-bit indices serve however many bytes an operand spans. Coordinates that no operand turns
 * out to need are left for LLVM to drop. */
#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/simt/frame.h"

LLVMValueRef pwj_simt_index(const pwj_simt_kernel *k, uint64_t value) {
    const unsigned unused_bits = 64 - LLVMGetIntTypeWidth(k->index_type);
    return LLVMConstInt(k->index_type, value & UINT64_MAX >> unused_bits, false);
}

LLVMValueRef pwj_simt_scale(const pwj_simt_kernel *k, LLVMValueRef index, uint64_t factor,
                            LLVMValueRef addend) {
    LLVMValueRef product = LLVMBuildNUWMul(k->builder, index, pwj_simt_index(k, factor), "");
    return LLVMBuildNUWAdd(k->builder, addend, product, "");
}

static LLVMValueRef multiply_high(const pwj_simt_kernel *k, LLVMValueRef a, LLVMValueRef b) {
    const pwj_dtype dtype =
        k->layout->simt.index_bytes == sizeof(uint64_t) ? PWJ_UINT64 : PWJ_UINT32;
    const pwj_node node = {.op = PWJ_OP_MUL_HIGH, .dtype = (uint8_t)dtype};
    pwj_emitter one = *k->emitter;
    one.lanes = 1;
    const LLVMValueRef operands[] = {pwj_emit_as_vector(&one, a), pwj_emit_as_vector(&one, b)};
    return pwj_emit_lane(&one, pwj_emit_primitive(&one, &node, dtype, operands), 0);
}

LLVMValueRef pwj_simt_divide(const pwj_simt_kernel *k, LLVMValueRef number,
                             const LLVMValueRef *record) {
    LLVMBuilderRef builder = k->builder;
    LLVMValueRef sum =
        LLVMBuildAdd(builder, multiply_high(k, number, record[PWJ_SIMT_MULTIPLIER]), number, "");
    return LLVMBuildLShr(builder, sum, record[PWJ_SIMT_SHIFT], "");
}

pwj_simt_point pwj_simt_locate(const pwj_simt_kernel *k, LLVMValueRef number) {
    const pwj_simt_point point = {
        .number = number,
        .coordinates = PWJ_NEW(k->emitter->arena, LLVMValueRef, k->last_record + 1),
    };
    for (uint32_t r = k->last_record; r > k->first_record; r--) {
        const LLVMValueRef *record = &k->words[pwj_simt_record(k->layout, r)];
        LLVMValueRef outer = pwj_simt_divide(k, number, record);
        LLVMValueRef before = LLVMBuildMul(k->builder, outer, record[PWJ_SIMT_EXTENT], "");
        point.coordinates[r] = LLVMBuildSub(k->builder, number, before, "");
        number = outer;
    }
    point.coordinates[k->first_record] = number;
    return point;
}

LLVMValueRef pwj_simt_row_length(const pwj_simt_kernel *k) {
    return k->words[pwj_simt_record(k->layout, k->last_record) + PWJ_SIMT_EXTENT];
}

LLVMValueRef pwj_simt_stride(const pwj_simt_kernel *k, uint32_t record, uint32_t operand) {
    return k->words[pwj_simt_record(k->layout, record) + PWJ_SIMT_STRIDES + operand];
}

/* Widens an index. A stride may be negative; other indices have their top bit clear. */
static LLVMValueRef widen(const pwj_simt_kernel *k, LLVMValueRef index, bool is_signed) {
    return LLVMBuildIntCast2(k->builder, index, pwj_scalar_type(k->emitter, PWJ_INT64), is_signed,
                             "");
}

LLVMValueRef pwj_simt_advance(const pwj_simt_kernel *k, LLVMValueRef address, LLVMValueRef count,
                              LLVMValueRef stride) {
    if (LLVMIsNull(count))
        return address;
    /* Unsigned where it can be, for then LLVM folds a constant addend of `count` into the access.
     */
    const bool is_signed = !LLVMIsConstant(stride);
    const bool has_loop = k->schedule.rounds > 1 || k->schedule.teams.levels;
    const bool by_vendor = has_loop && is_signed && !LLVMIsConstant(count) &&
                           k->vendor->multiply_wide &&
                           k->layout->simt.index_bytes == sizeof(uint32_t);
    LLVMValueRef offset = by_vendor ? k->vendor->multiply_wide(k->emitter, count, stride)
                                    : LLVMBuildMul(k->builder, widen(k, count, is_signed),
                                                   widen(k, stride, is_signed), "");
    if (LLVMGetTypeKind(LLVMTypeOf(address)) != LLVMPointerTypeKind)
        return LLVMBuildAdd(k->builder, address, offset, "");
    return LLVMBuildGEP2(k->builder, pwj_scalar_type(k->emitter, PWJ_UINT8), address, &offset, 1,
                         "");
}

unsigned pwj_simt_element_size(const pwj_simt_kernel *k, uint32_t operand) {
    const pwj_program_operand *own = &k->program->operands[operand];
    return own->entry_size ? own->entry_size : (unsigned)pwj_dtypes[own->stored].size * own->parts;
}

/* The stride along a chunk: a constant if the layout key fixes it, and NULL if it is 0. */
static LLVMValueRef inner_stride(const pwj_simt_kernel *k, uint32_t operand) {
    const pwj_simt_access access = pwj_simt_access_of(k->layout, operand);
    switch (access.pattern) {
    case PWJ_SIMT_UNIT:
    case PWJ_SIMT_PACKED:
    case PWJ_SIMT_GROUPED:
        return pwj_simt_index(k, (uint64_t)access.step * pwj_simt_element_size(k, operand));
    case PWJ_SIMT_STRIDED:
    case PWJ_SIMT_STAGED:
        return pwj_simt_stride(k, k->last_record, operand);
    case PWJ_SIMT_BROADCAST:
        break;
    }
    return NULL;
}

LLVMValueRef pwj_simt_address(const pwj_simt_kernel *k, uint32_t operand, pwj_simt_point point) {
    LLVMValueRef address = k->bases[operand];
    LLVMValueRef along = point.number;
    if (!pwj_simt_access_of(k->layout, operand).is_linear) {
        for (uint32_t r = k->first_record; r < k->last_record; r++)
            address =
                pwj_simt_advance(k, address, point.coordinates[r], pwj_simt_stride(k, r, operand));
        along = point.coordinates[k->last_record];
    }
    LLVMValueRef stride = inner_stride(k, operand);
    return stride ? pwj_simt_advance(k, address, along, stride) : address;
}
