/* The roundings work on 16-bit lanes as soon as they can, which halves their instructions. */
#include "backends/compilers/llvm/targets/x86_narrow.h"

#include "backends/targets/block.h"
#include "ir/word.h"

enum { FLOATS = 8, BYTES = 32 }; /* in one of AVX2's registers */
enum { ZERO = 0x80 };            /* a byte shuffle's index for a 0 */

static unsigned floats_in_register(const pwj_emitter *emitter) {
    return emitter->register_bytes / sizeof(float);
}

static LLVMValueRef as(const pwj_emitter *emitter, LLVMValueRef x, pwj_dtype dtype,
                       unsigned count) {
    return LLVMBuildBitCast(emitter->builder, x,
                            LLVMVectorType(pwj_scalar_type(emitter, dtype), count), "");
}

static LLVMValueRef half(const pwj_emitter *emitter, unsigned value) {
    return pwj_vector_constant(emitter, PWJ_UINT16, value);
}

static LLVMValueRef apply(const pwj_emitter *emitter, const char *name, LLVMValueRef a,
                          LLVMValueRef b) {
    return pwj_emit_intrinsic(emitter, name, LLVMTypeOf(a), (LLVMValueRef[]){a, b}, 2);
}

/* Each 16 bytes of the result come from the same 16 of the register. */
static LLVMValueRef shuffle_bytes(const pwj_emitter *emitter, LLVMValueRef x,
                                  const uint8_t *places) {
    LLVMValueRef indices[BYTES];
    for (unsigned i = 0; i < BYTES; i++)
        indices[i] = pwj_scalar_constant(emitter, PWJ_UINT8, places[i]);
    return apply(emitter, "llvm.x86.avx2.pshuf.b", as(emitter, x, PWJ_UINT8, BYTES),
                 LLVMConstVector(indices, BYTES));
}

/* A load can fill both halves of a register for nothing, and one shuffle then puts each bfloat16 at
 * the top of its word, where LLVM would add a shift. The new loads see what `load` did, since a
 * round's stores come last. */
static LLVMValueRef from_loaded_bfloat16(const pwj_emitter *emitter, LLVMValueRef load) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef type = LLVMVectorType(pwj_scalar_type(emitter, PWJ_UINT16), FLOATS);
    uint8_t places[BYTES];
    for (unsigned i = 0; i < BYTES; i++)
        places[i] = (uint8_t)(i % 4 < 2 ? ZERO : i / 4 * 2 + i % 2);
    LLVMValueRef pieces[PWJ_MAX_LANES / FLOATS];
    for (unsigned i = 0; i < emitter->lanes / FLOATS; i++) {
        LLVMValueRef number = pwj_scalar_constant(emitter, PWJ_INT64, i);
        LLVMValueRef piece = LLVMBuildLoad2(
            builder, type, LLVMBuildGEP2(builder, type, LLVMGetOperand(load, 0), &number, 1, ""),
            "");
        LLVMSetAlignment(piece, 1);
        pieces[i] = shuffle_bytes(
            emitter, pwj_emit_join(emitter, (LLVMValueRef[]){piece, piece}, 2), places);
    }
    return as(emitter, pwj_emit_join(emitter, pieces, emitter->lanes / FLOATS), PWJ_FLOAT32,
              emitter->lanes);
}

/* The upper half goes up if the lower has its top bit set, once an even one has taken 1 from it.
 * Saturation keeps a negative NaN from wrapping round, and the minimum a positive one. */
static LLVMValueRef round_halves(const pwj_emitter *emitter, LLVMValueRef lower,
                                 LLVMValueRef upper) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef is_even =
        LLVMBuildAnd(builder, LLVMBuildNot(builder, upper, ""), half(emitter, 1), "");
    LLVMValueRef carry = LLVMBuildLShr(builder, apply(emitter, "llvm.usub.sat", lower, is_even),
                                       half(emitter, 15), "");
    return apply(emitter, "llvm.uadd.sat",
                 apply(emitter, "llvm.smin", upper, half(emitter, 0x7ffe)), carry);
}

/* Two registers of floats, to one of bfloat16. AVX2 can sort halves only within 16 bytes. */
static LLVMValueRef to_bfloat16(const pwj_emitter *emitter, LLVMValueRef x) {
    if (emitter->register_bytes > BYTES) {
        x = as(emitter, x, PWJ_UINT16, 2 * emitter->lanes);
        LLVMValueRef lower = pwj_emit_slice(emitter, x, 0, 2, emitter->lanes);
        return round_halves(emitter, lower, pwj_emit_slice(emitter, x, 1, 2, emitter->lanes));
    }
    uint8_t places[BYTES];
    for (unsigned i = 0; i < BYTES; i++)
        places[i] = (uint8_t)(i % 8 / 2 * 4 + i % 16 / 8 * 2 + i % 2);
    LLVMValueRef sorted[2], halves[2];
    for (unsigned i = 0; i < 2; i++)
        sorted[i] =
            as(emitter,
               shuffle_bytes(emitter, pwj_emit_slice(emitter, x, i * FLOATS, 1, FLOATS), places),
               PWJ_UINT64, 4);
    for (unsigned i = 0; i < 2; i++)
        halves[i] = as(emitter,
                       pwj_emit_shuffle(emitter, sorted[0], sorted[1],
                                        (unsigned[]){i, i + 4, i + 2, i + 6}, 4),
                       PWJ_UINT16, 2 * FLOATS);
    LLVMValueRef rounded = round_halves(emitter, halves[0], halves[1]);
    return as(emitter,
              pwj_emit_shuffle(emitter, as(emitter, rounded, PWJ_UINT64, 4), NULL,
                               (unsigned[]){0, 2, 1, 3}, 4),
              PWJ_UINT16, 2 * FLOATS);
}

/* A float8 whose values, once scaled, are float16's with so many low bits dropped. */
typedef struct float8_format {
    double scale;
    unsigned dropped, largest_code, nan_code;
} float8_format;

static LLVMValueRef to_float16(const pwj_emitter *emitter, LLVMValueRef x, unsigned direction) {
    const unsigned floats = floats_in_register(emitter);
    LLVMTypeRef type = LLVMVectorType(pwj_scalar_type(emitter, PWJ_UINT16), floats);
    LLVMValueRef pieces[PWJ_MAX_LANES / FLOATS];
    for (unsigned i = 0; i < emitter->lanes / floats; i++) {
        /* The last two are AVX-512's: what masked lanes would get, and the mask. */
        const LLVMValueRef arguments[] = {pwj_emit_slice(emitter, x, i * floats, 1, floats),
                                          pwj_scalar_constant(emitter, PWJ_INT32, direction),
                                          LLVMConstNull(type),
                                          pwj_scalar_constant(emitter, PWJ_UINT16, UINT16_MAX)};
        pieces[i] = floats == FLOATS
                        ? pwj_emit_intrinsic(emitter, "llvm.x86.vcvtps2ph.256", type, arguments, 2)
                        : pwj_emit_intrinsic(emitter, "llvm.x86.avx512.mask.vcvtps2ph.512", type,
                                             arguments, 4);
    }
    return pwj_emit_join(emitter, pieces, emitter->lanes / floats);
}

/* The float16 on either side of x have bits whose sum, in which the signs cancel, is twice the
 * nearer to zero, plus 1 if x lies between them. That is all that rounding needs to know. */
static LLVMValueRef to_float8(const pwj_emitter *emitter, LLVMValueRef x, float8_format format) {
    enum { DOWN = 1, UP = 2, TWICE_INFINITY = 0xf800 };
    LLVMBuilderRef builder = emitter->builder;
    const unsigned shift = format.dropped + 1, largest = format.largest_code << shift;
    x = LLVMBuildFMul(
        builder, x,
        pwj_vector_constant(emitter, PWJ_FLOAT32, pwj_word_of_real(PWJ_FLOAT32, format.scale)), "");
    LLVMValueRef below = to_float16(emitter, x, DOWN);
    LLVMValueRef size = LLVMBuildAdd(builder, below, to_float16(emitter, x, UP), "");
    LLVMValueRef past =
        apply(emitter, "llvm.usub.sat", size, half(emitter, TWICE_INFINITY - largest));
    size = apply(emitter, "llvm.umax", apply(emitter, "llvm.umin", size, half(emitter, largest)),
                 apply(emitter, "llvm.umin", past, half(emitter, format.nan_code << shift)));
    LLVMValueRef is_odd = LLVMBuildAnd(
        builder, LLVMBuildLShr(builder, size, half(emitter, shift), ""), half(emitter, 1), "");
    size = LLVMBuildAdd(builder,
                        LLVMBuildAdd(builder, size, half(emitter, (1U << format.dropped) - 1), ""),
                        is_odd, "");
    LLVMValueRef bits =
        LLVMBuildOr(builder, LLVMBuildLShr(builder, size, half(emitter, shift - 8), ""),
                    LLVMBuildAnd(builder, below, half(emitter, 0x8000), ""), "");
    return LLVMBuildTrunc(builder, LLVMBuildLShr(builder, bits, half(emitter, 8), ""),
                          pwj_vector_type(emitter, PWJ_UINT8), "");
}

/* Repeats the lanes until there are at least `count`. */
static LLVMValueRef fill(pwj_emitter *emitter, LLVMValueRef x, unsigned count) {
    for (; emitter->lanes < count; emitter->lanes *= 2)
        x = pwj_emit_join(emitter, (LLVMValueRef[]){x, x}, 2);
    return x;
}

LLVMValueRef pwj_emit_avx_conversion(const pwj_emitter *emitter, pwj_op op, LLVMValueRef x) {
    const unsigned floats = floats_in_register(emitter);
    pwj_emitter wide = *emitter;
    if (op == PWJ_OP_FROM_BFLOAT16 && floats == FLOATS && emitter->lanes >= FLOATS &&
        LLVMIsALoadInst(x))
        return from_loaded_bfloat16(emitter, x);
    if (op == PWJ_OP_TO_BFLOAT16) {
        x = fill(&wide, x, 2 * floats);
        LLVMValueRef pieces[PWJ_MAX_LANES / FLOATS];
        const unsigned count = wide.lanes / (2 * floats);
        wide.lanes = 2 * floats;
        for (unsigned i = 0; i < count; i++)
            pieces[i] =
                to_bfloat16(&wide, pwj_emit_slice(emitter, x, i * wide.lanes, 1, wide.lanes));
        return pwj_emit_slice(emitter, pwj_emit_join(emitter, pieces, count), 0, 1, emitter->lanes);
    }
    if (op != PWJ_OP_TO_FLOAT8_E4M3FN && op != PWJ_OP_TO_FLOAT8_E5M2)
        return NULL;
    const float8_format e4m3fn = {0x1p-8, 7, 0x7e, 0x7f}, e5m2 = {1, 8, 0x7c, 0x7e};
    x = fill(&wide, x, floats);
    x = to_float8(&wide, x, op == PWJ_OP_TO_FLOAT8_E5M2 ? e5m2 : e4m3fn);
    return pwj_emit_slice(emitter, x, 0, 1, emitter->lanes);
}
