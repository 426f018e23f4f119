/* The two loops around a kernel's body, and its loads and stores:
 *
 *     for each row:
 *         load the broadcast operands, and compute all that depends on them alone
 *         for column = 0, lanes, 2 * lanes, ..., columns - lanes:
 *             load, compute, store
 *
 * Each load and store is a lane loop of its own between memory and slots, so GCC has no aliasing to
 * fear, and one that it cannot vectorise holds nothing else back. Only dense inputs are read where
 * they lie. No store bypasses the cache. */
#include "backends/targets/block.h"
#include "backends/compilers/gccjit/worker/emitter.h"

/* An address is a pointer, or an int64 for a position that is computed. */
typedef struct kernel {
    pwj_gcc_unit *unit;
    pwj_gcc_writer writer;
    gcc_jit_rvalue *columns;
    gcc_jit_rvalue *starts[PWJ_MAX_OPERANDS];  /* of the current row */
    gcc_jit_rvalue *strides[PWJ_MAX_OPERANDS]; /* from one column to the next */
    gcc_jit_rvalue *parameters[2 * PWJ_MAX_OPERANDS];
    gcc_jit_rvalue *uniforms[PWJ_MAX_UNIFORMS];
} kernel;

static gcc_jit_rvalue *constant(const kernel *k, int64_t value) {
    return pwj_gcc_constant(k->unit, PWJ_INT64, (uint64_t)value);
}

static gcc_jit_rvalue *sum(const kernel *k, gcc_jit_rvalue *a, gcc_jit_rvalue *b) {
    return pwj_gcc_binary(k->unit, a, GCC_JIT_BINARY_OP_PLUS, b);
}

static gcc_jit_rvalue *product(const kernel *k, gcc_jit_rvalue *a, gcc_jit_rvalue *b) {
    return pwj_gcc_binary(k->unit, a, GCC_JIT_BINARY_OP_MULT, b);
}

static gcc_jit_rvalue *minimum(const kernel *k, gcc_jit_rvalue *a, gcc_jit_rvalue *b) {
    const pwj_node less = {.op = PWJ_OP_LT, .dtype = PWJ_BOOL};
    gcc_jit_rvalue *mask = pwj_gcc_primitive(k->unit, &less, PWJ_INT64, (gcc_jit_rvalue *[]){a, b});
    return pwj_gcc_select(k->unit, PWJ_INT64, mask, a, b);
}

static gcc_jit_rvalue *load_word(const kernel *k, gcc_jit_rvalue *pointer, int64_t index) {
    return pwj_gcc_evaluate(
        &k->writer, pwj_gcc_read(pwj_gcc_element(k->unit, PWJ_INT64, pointer, constant(k, index))));
}

static gcc_jit_rvalue *block_field(const kernel *k, size_t offset) {
    return pwj_gcc_advance(k->unit, pwj_gcc_argument(&k->writer, 0), constant(k, (int64_t)offset));
}

static gcc_jit_rvalue *operand_field(const kernel *k, uint32_t operand, size_t field) {
    return block_field(k,
                       offsetof(pwj_block, operands) + operand * sizeof(pwj_block_operand) + field);
}

/* ---- Loads and stores ------------------------------------------------------------------------ */

/* How many elements lie from one column to the next; 0 if that is not known. */
static int64_t step_of(const kernel *k, uint32_t operand) {
    const pwj_access access = k->unit->layout->accesses[operand];
    switch (access) {
    case PWJ_ACCESS_UNIT:
        return 1;
    case PWJ_ACCESS_REVERSED:
        return -1;
    case PWJ_ACCESS_STEP_2:
    case PWJ_ACCESS_STEP_3:
    case PWJ_ACCESS_STEP_4:
        return pwj_access_step(access);
    case PWJ_ACCESS_BROADCAST:
    case PWJ_ACCESS_STRIDED:
        break;
    }
    return 0;
}

static gcc_jit_rvalue *find_stride(const kernel *k, uint32_t i) {
    const pwj_program_operand *operand = &k->unit->program->operands[i];
    if (k->unit->layout->accesses[i] == PWJ_ACCESS_STRIDED)
        return load_word(k, operand_field(k, i, offsetof(pwj_block_operand, column_stride)), 0);
    return constant(k, step_of(k, i) * operand->parts * pwj_dtypes[operand->stored].size);
}

/* A position that has been staged is in memory like any input. */
static bool is_computed(const kernel *k, uint32_t i) {
    return k->unit->program->operands[i].role == PWJ_ROLE_POSITION &&
           k->unit->layout->accesses[i] != PWJ_ACCESS_UNIT;
}

static gcc_jit_rvalue *advance(const kernel *k, uint32_t i, gcc_jit_rvalue *address,
                               gcc_jit_rvalue *bytes) {
    return pwj_gcc_evaluate(&k->writer, is_computed(k, i)
                                            ? sum(k, address, bytes)
                                            : pwj_gcc_advance(k->unit, address, bytes));
}

static gcc_jit_rvalue *find_row(const kernel *k, uint32_t i, gcc_jit_rvalue *row) {
    gcc_jit_rvalue *base = operand_field(k, i, offsetof(pwj_block_operand, base));
    gcc_jit_rvalue *stride =
        load_word(k, operand_field(k, i, offsetof(pwj_block_operand, row_stride)), 0);
    return advance(k, i,
                   is_computed(k, i) ? load_word(k, base, 0) : pwj_gcc_load_pointer(k->unit, base),
                   product(k, row, stride));
}

static gcc_jit_rvalue *address_at(const kernel *k, uint32_t i, gcc_jit_rvalue *column) {
    return advance(k, i, k->starts[i], product(k, column, k->strides[i]));
}

/* One part of a lane's element, where the first lane's is at `address`. */
static gcc_jit_lvalue *place_of(const kernel *k, uint32_t i, gcc_jit_rvalue *address,
                                gcc_jit_rvalue *lane, unsigned part) {
    const pwj_program_operand *operand = &k->unit->program->operands[i];
    const int64_t step = step_of(k, i) * operand->parts;
    if (!step)
        address = pwj_gcc_advance(k->unit, address, product(k, lane, k->strides[i]));
    return pwj_gcc_element(k->unit, operand->stored, address,
                           sum(k, product(k, lane, constant(k, step)), constant(k, part)));
}

/* Padding lanes repeat the last position, as they do the last element of the other operands. */
static gcc_jit_rvalue *read_input(const kernel *k, uint32_t i, gcc_jit_rvalue *address,
                                  gcc_jit_rvalue *lane, unsigned part) {
    if (!is_computed(k, i))
        return pwj_gcc_read(place_of(k, i, address, lane, part));
    gcc_jit_rvalue *last = sum(k, k->columns, constant(k, -1));
    return sum(k, address, product(k, minimum(k, lane, last), k->strides[i]));
}

static void load_broadcast_input(kernel *k, uint32_t i) {
    for (unsigned part = 0; part < k->unit->program->operands[i].parts; part++)
        k->parameters[2 * i + part] =
            pwj_gcc_evaluate(&k->writer, read_input(k, i, k->starts[i], constant(k, 0), part));
}

/* GCC must assume that an input may alias the frame in which a routine's arguments are put. */
static void load_input(kernel *k, uint32_t i, gcc_jit_rvalue *column) {
    const pwj_program *program = k->unit->program;
    const pwj_program_operand *operand = &program->operands[i];
    gcc_jit_rvalue *address = address_at(k, i, column);
    gcc_jit_rvalue *lane = pwj_gcc_read(k->writer.lane);
    if (step_of(k, i) == 1 && operand->parts == 1 && program->routine_count == 0) {
        k->parameters[(size_t)2 * i] = read_input(k, i, address, lane, 0);
        return;
    }
    pwj_gcc_open_lanes(&k->writer);
    for (unsigned part = 0; part < operand->parts; part++) {
        gcc_jit_lvalue *slot = pwj_gcc_take_slot(&k->writer, operand->stored);
        pwj_gcc_assign(&k->writer, slot, read_input(k, i, address, lane, part));
        k->parameters[2 * i + part] = pwj_gcc_read(slot);
    }
    pwj_gcc_close_lanes(&k->writer);
}

static void store_output(kernel *k, uint32_t i, gcc_jit_rvalue *column,
                         gcc_jit_lvalue *const *parts) {
    gcc_jit_rvalue *address = address_at(k, i, column);
    pwj_gcc_open_lanes(&k->writer);
    for (unsigned part = 0; part < k->unit->program->operands[i].parts; part++)
        pwj_gcc_assign(&k->writer, place_of(k, i, address, pwj_gcc_read(k->writer.lane), part),
                       pwj_gcc_read(parts[part]));
    pwj_gcc_close_lanes(&k->writer);
}

/* ---- The loops ------------------------------------------------------------------------------- */

static void emit_vector(kernel *k, gcc_jit_rvalue **invariants, gcc_jit_rvalue *column) {
    const pwj_program *program = k->unit->program;
    const pwj_graph *body = &program->body;
    for (uint32_t i = program->output_count; i < program->operand_count; i++)
        if (k->unit->layout->accesses[i] != PWJ_ACCESS_BROADCAST)
            load_input(k, i, column);
    gcc_jit_lvalue *results[2 * PWJ_MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < body->result_count; i++)
        results[i] = pwj_gcc_take_slot(&k->writer, body->nodes[body->results[i]].dtype);
    pwj_gcc_emit_body(&k->writer, invariants, k->parameters, results);
    for (uint32_t i = 0, first = 0; i < program->output_count;
         first += program->operands[i++].parts)
        store_output(k, i, column, &results[first]);
}

typedef struct loop {
    gcc_jit_lvalue *counter; /* starts at 0 */
    gcc_jit_block *head;
} loop;

static loop begin_loop(kernel *k) {
    const loop begun = {pwj_gcc_variable(&k->writer, constant(k, 0)),
                        pwj_gcc_new_block(&k->writer)};
    pwj_gcc_enter(&k->writer, begun.head);
    return begun;
}

/* Goes round again with `next`, unless the counter has reached `last`. */
static void end_loop(kernel *k, loop l, gcc_jit_rvalue *next, gcc_jit_rvalue *last) {
    gcc_jit_rvalue *before = pwj_gcc_evaluate(&k->writer, pwj_gcc_read(l.counter));
    pwj_gcc_assign(&k->writer, l.counter, next);
    pwj_gcc_jump_if(&k->writer, before, GCC_JIT_COMPARISON_LT, last, l.head);
}

static void emit_row(kernel *k, gcc_jit_rvalue *row) {
    const pwj_program *program = k->unit->program;
    for (uint32_t i = 0; i < program->operand_count; i++) {
        k->starts[i] = find_row(k, i, row);
        k->strides[i] = find_stride(k, i);
        if (i >= program->output_count && k->unit->layout->accesses[i] == PWJ_ACCESS_BROADCAST)
            load_broadcast_input(k, i);
    }
    gcc_jit_rvalue **invariants = pwj_gcc_emit_invariants(&k->writer, k->parameters, k->uniforms);

    const int64_t lanes = k->unit->lanes;
    gcc_jit_rvalue *last = sum(k, k->columns, constant(k, -lanes));
    const loop columns = begin_loop(k);
    gcc_jit_rvalue *column = pwj_gcc_read(columns.counter);
    emit_vector(k, invariants, column);
    end_loop(k, columns, minimum(k, sum(k, column, constant(k, lanes)), last), last);
}

void pwj_gcc_emit_kernel(void *unit) {
    kernel k = {.unit = unit};
    k.writer = pwj_gcc_begin_function(unit, PWJ_BLOCK_ENTRY, true, 2, k.unit->lanes);
    k.columns = load_word(&k, block_field(&k, offsetof(pwj_block, columns)), 0);
    k.writer.countdown =
        pwj_gcc_load_pointer(unit, block_field(&k, offsetof(pwj_block, countdown)));
    for (uint32_t i = 0; i < k.unit->program->uniform_count; i++)
        k.uniforms[i] = load_word(&k, pwj_gcc_argument(&k.writer, 1), i);
    gcc_jit_rvalue *last =
        sum(&k, load_word(&k, block_field(&k, offsetof(pwj_block, rows)), 0), constant(&k, -1));
    const loop rows = begin_loop(&k);
    gcc_jit_rvalue *row = pwj_gcc_read(rows.counter);
    emit_row(&k, row);
    end_loop(&k, rows, sum(&k, row, constant(&k, 1)), last);
    pwj_gcc_return(&k.writer, 0);
}
