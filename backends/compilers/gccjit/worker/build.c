/* libgccjit's calls, in the few shapes that the emitter needs. */
#include "backends/compilers/gccjit/worker/emitter.h"

static pwj_dtype machine_dtype(const pwj_gcc_unit *unit, pwj_dtype dtype) {
    return dtype == PWJ_BOOL ? unit->mask_dtype : dtype;
}

gcc_jit_type *pwj_gcc_type(const pwj_gcc_unit *unit, pwj_dtype dtype) {
    if (pwj_dtype_is_machine_float(dtype))
        return gcc_jit_context_get_type(unit->context, dtype == PWJ_FLOAT32 ? GCC_JIT_TYPE_FLOAT
                                                                            : GCC_JIT_TYPE_DOUBLE);
    const pwj_dtype_traits *traits = &pwj_dtypes[machine_dtype(unit, dtype)];
    return gcc_jit_context_get_int_type(unit->context, traits->size,
                                        traits->kind == PWJ_KIND_SIGNED);
}

pwj_dtype pwj_gcc_bits_dtype(const pwj_gcc_unit *unit, pwj_dtype dtype) {
    return (pwj_dtype)(PWJ_INT8 + __builtin_ctz(pwj_dtypes[machine_dtype(unit, dtype)].size));
}

/* ---- Expressions ----------------------------------------------------------------------------- */

gcc_jit_rvalue *pwj_gcc_cast(const pwj_gcc_unit *unit, gcc_jit_rvalue *value, pwj_dtype to) {
    gcc_jit_type *type = pwj_gcc_type(unit, to);
    if (gcc_jit_rvalue_get_type(value) == type)
        return value;
    return gcc_jit_context_new_cast(unit->context, NULL, value, type);
}

gcc_jit_rvalue *pwj_gcc_bitcast(const pwj_gcc_unit *unit, gcc_jit_rvalue *value, pwj_dtype to) {
    gcc_jit_type *type = pwj_gcc_type(unit, to);
    if (gcc_jit_rvalue_get_type(value) == type)
        return value;
    return gcc_jit_context_new_bitcast(unit->context, NULL, value, type);
}

/* Floats go by their bits, which keeps a NaN's. */
gcc_jit_rvalue *pwj_gcc_constant(const pwj_gcc_unit *unit, pwj_dtype dtype, uint64_t word) {
    const pwj_dtype integer =
        pwj_dtype_is_machine_float(dtype) ? pwj_gcc_bits_dtype(unit, dtype) : dtype;
    gcc_jit_rvalue *bits = gcc_jit_context_new_rvalue_from_long(
        unit->context, pwj_gcc_type(unit, integer), (long)(dtype == PWJ_BOOL ? -word : word));
    return pwj_gcc_bitcast(unit, bits, dtype);
}

gcc_jit_rvalue *pwj_gcc_from_word(const pwj_gcc_unit *unit, pwj_dtype dtype, gcc_jit_rvalue *word) {
    gcc_jit_rvalue *bits = pwj_gcc_cast(unit, word, pwj_gcc_bits_dtype(unit, dtype));
    if (dtype == PWJ_BOOL)
        return pwj_gcc_binary(unit, pwj_gcc_constant(unit, dtype, false), GCC_JIT_BINARY_OP_MINUS,
                              bits);
    return pwj_gcc_bitcast(unit, bits, dtype);
}

gcc_jit_rvalue *pwj_gcc_binary(const pwj_gcc_unit *unit, gcc_jit_rvalue *a,
                               enum gcc_jit_binary_op op, gcc_jit_rvalue *b) {
    return gcc_jit_context_new_binary_op(unit->context, NULL, op, gcc_jit_rvalue_get_type(a), a, b);
}

static gcc_jit_type *byte_pointer(const pwj_gcc_unit *unit) {
    return gcc_jit_type_get_pointer(pwj_gcc_type(unit, PWJ_UINT8));
}

static gcc_jit_lvalue *item(const pwj_gcc_unit *unit, gcc_jit_type *type, gcc_jit_rvalue *pointer,
                            gcc_jit_rvalue *index) {
    return gcc_jit_context_new_array_access(
        unit->context, NULL,
        gcc_jit_context_new_cast(unit->context, NULL, pointer, gcc_jit_type_get_pointer(type)),
        index);
}

gcc_jit_rvalue *pwj_gcc_advance(const pwj_gcc_unit *unit, gcc_jit_rvalue *pointer,
                                gcc_jit_rvalue *bytes) {
    return gcc_jit_lvalue_get_address(item(unit, pwj_gcc_type(unit, PWJ_UINT8), pointer, bytes),
                                      NULL);
}

gcc_jit_lvalue *pwj_gcc_element(const pwj_gcc_unit *unit, pwj_dtype dtype, gcc_jit_rvalue *pointer,
                                gcc_jit_rvalue *index) {
    return item(unit, gcc_jit_type_get_aligned(pwj_gcc_type(unit, dtype), 1), pointer, index);
}

gcc_jit_rvalue *pwj_gcc_load_pointer(const pwj_gcc_unit *unit, gcc_jit_rvalue *place) {
    return pwj_gcc_read(
        item(unit, byte_pointer(unit), place, pwj_gcc_constant(unit, PWJ_INT64, 0)));
}

gcc_jit_rvalue *pwj_gcc_table_pointer(const pwj_gcc_unit *unit, gcc_jit_rvalue *address) {
    return gcc_jit_context_new_bitcast(unit->context, NULL, address, byte_pointer(unit));
}

/* gcc_jit_global_set_initializer would take the bytes at once, but GCC 12 leaves a const array that
 * is given those all zeros. */
gcc_jit_rvalue *pwj_gcc_program_data(pwj_gcc_unit *unit) {
    if (!unit->data) {
        const uint32_t count = unit->program->data_size / sizeof(uint64_t);
        gcc_jit_type *word = pwj_gcc_type(unit, PWJ_INT64);
        gcc_jit_type *type = gcc_jit_type_get_const(
            gcc_jit_context_new_array_type(unit->context, NULL, word, (int)count));
        gcc_jit_rvalue **words = PWJ_NEW(unit->arena, gcc_jit_rvalue *, count);
        for (uint32_t i = 0; i < count; i++)
            words[i] = gcc_jit_context_new_rvalue_from_long(unit->context, word,
                                                            ((const long *)unit->program->data)[i]);
        unit->data =
            gcc_jit_context_new_global(unit->context, NULL, GCC_JIT_GLOBAL_INTERNAL, type, "data");
        gcc_jit_global_set_initializer_rvalue(
            unit->data,
            gcc_jit_context_new_array_constructor(unit->context, NULL, type, count, words));
    }
    return gcc_jit_lvalue_get_address(unit->data, NULL);
}

/* ---- Functions and statements ---------------------------------------------------------------- */

pwj_gcc_writer pwj_gcc_begin_function(pwj_gcc_unit *unit, const char *name, bool is_exported,
                                      int count, unsigned lanes) {
    gcc_jit_param *parameters[2];
    for (int i = 0; i < count; i++)
        parameters[i] = gcc_jit_context_new_param(unit->context, NULL, byte_pointer(unit), "p");
    pwj_gcc_writer writer = {.unit = unit, .lanes = lanes};
    writer.function = gcc_jit_context_new_function(
        unit->context, NULL, is_exported ? GCC_JIT_FUNCTION_EXPORTED : GCC_JIT_FUNCTION_INTERNAL,
        pwj_gcc_type(unit, PWJ_INT32), name, count, parameters, false);
    writer.block = pwj_gcc_new_block(&writer);
    writer.lane = pwj_gcc_variable(&writer, pwj_gcc_constant(unit, PWJ_INT64, 0));
    return writer;
}

gcc_jit_rvalue *pwj_gcc_argument(const pwj_gcc_writer *writer, int number) {
    return gcc_jit_param_as_rvalue(gcc_jit_function_get_param(writer->function, number));
}

void pwj_gcc_return(const pwj_gcc_writer *writer, int32_t value) {
    gcc_jit_block_end_with_return(writer->block, NULL,
                                  pwj_gcc_constant(writer->unit, PWJ_INT32, (uint64_t)value));
}

gcc_jit_block *pwj_gcc_new_block(const pwj_gcc_writer *writer) {
    return gcc_jit_function_new_block(writer->function, NULL);
}

void pwj_gcc_enter(pwj_gcc_writer *writer, gcc_jit_block *block) {
    gcc_jit_block_end_with_jump(writer->block, NULL, block);
    writer->block = block;
}

void pwj_gcc_jump_if(pwj_gcc_writer *writer, gcc_jit_rvalue *a, enum gcc_jit_comparison comparison,
                     gcc_jit_rvalue *b, gcc_jit_block *target) {
    gcc_jit_block *next = pwj_gcc_new_block(writer);
    gcc_jit_block_end_with_conditional(
        writer->block, NULL,
        gcc_jit_context_new_comparison(writer->unit->context, NULL, comparison, a, b), target,
        next);
    writer->block = next;
}

void pwj_gcc_assign(const pwj_gcc_writer *writer, gcc_jit_lvalue *place, gcc_jit_rvalue *value) {
    gcc_jit_block_add_assignment(writer->block, NULL, place, value);
}

gcc_jit_lvalue *pwj_gcc_variable(const pwj_gcc_writer *writer, gcc_jit_rvalue *value) {
    gcc_jit_type *type = gcc_jit_type_unqualified(gcc_jit_rvalue_get_type(value));
    gcc_jit_lvalue *variable = gcc_jit_function_new_local(writer->function, NULL, type, "v");
    pwj_gcc_assign(writer, variable, value);
    return variable;
}

gcc_jit_rvalue *pwj_gcc_evaluate(const pwj_gcc_writer *writer, gcc_jit_rvalue *value) {
    return pwj_gcc_read(pwj_gcc_variable(writer, value));
}

/* ---- Lanes ----------------------------------------------------------------------------------- */

void pwj_gcc_open_lanes(pwj_gcc_writer *writer) {
    if (writer->lane_loop || writer->lanes == 1)
        return;
    pwj_gcc_assign(writer, writer->lane, pwj_gcc_constant(writer->unit, PWJ_INT64, 0));
    writer->lane_loop = pwj_gcc_new_block(writer);
    pwj_gcc_enter(writer, writer->lane_loop);
}

void pwj_gcc_close_lanes(pwj_gcc_writer *writer) {
    if (!writer->lane_loop)
        return;
    const pwj_gcc_unit *unit = writer->unit;
    gcc_jit_block_add_assignment_op(writer->block, NULL, writer->lane, GCC_JIT_BINARY_OP_PLUS,
                                    pwj_gcc_constant(unit, PWJ_INT64, 1));
    pwj_gcc_jump_if(writer, pwj_gcc_read(writer->lane), GCC_JIT_COMPARISON_LT,
                    pwj_gcc_constant(unit, PWJ_INT64, writer->lanes), writer->lane_loop);
    writer->lane_loop = NULL;
}

gcc_jit_lvalue *pwj_gcc_take_slot(pwj_gcc_writer *writer, pwj_dtype dtype) {
    gcc_jit_context *context = writer->unit->context;
    gcc_jit_type *type = pwj_gcc_type(writer->unit, dtype);
    if (writer->lanes == 1)
        return gcc_jit_function_new_local(writer->function, NULL, type, "slot");
    if (writer->free_slots[dtype].count)
        return writer->free_slots[dtype].items[--writer->free_slots[dtype].count];
    gcc_jit_lvalue *array = gcc_jit_function_new_local(
        writer->function, NULL,
        gcc_jit_context_new_array_type(context, NULL, type, (int)writer->lanes), "slot");
    return gcc_jit_context_new_array_access(context, NULL, pwj_gcc_read(array),
                                            pwj_gcc_read(writer->lane));
}

void pwj_gcc_free_slot(pwj_gcc_writer *writer, pwj_dtype dtype, gcc_jit_lvalue *slot) {
    if (writer->lanes > 1)
        PWJ_PUSH(writer->unit->arena, writer->free_slots[dtype], slot);
}
