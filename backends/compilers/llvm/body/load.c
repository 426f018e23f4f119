/* Reads a table. Each lane has an address and an offset, and what is known of those decides how:
 *
 *     scale[ids]      both are the same in all lanes        one element, repeated
 *     weights[ids]    the offset is, and rows are dense     one wide load
 *     table[q]        the address is                        a gather
 *     roll(x, 1, -1)  offsets come from positions alone     one wide load, if a test finds a run
 *
 * Anything else is loaded lane by lane. */
#include "backends/compilers/llvm/body/lanes.h"

#include "ir/word.h"

typedef struct look_up {
    pwj_emitter *emitter;
    const pwj_node *node;
    LLVMValueRef offsets, addresses;
    LLVMValueRef shared; /* a pointer, if all the offsets count from that */
    LLVMValueRef pairs;  /* if not NULL, the offsets as half as many int64 */
} look_up;

static LLVMValueRef program_data(const pwj_emitter *emitter) {
    static const char name[] = "data";
    LLVMValueRef global = LLVMGetNamedGlobal(emitter->module, name);
    if (global)
        return global;
    const unsigned count = emitter->program->data_size / sizeof(uint64_t);
    LLVMValueRef *words = PWJ_NEW(emitter->arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++)
        words[i] = pwj_scalar_constant(
            emitter, PWJ_UINT64,
            pwj_word_load(emitter->program->data + i * sizeof(uint64_t), sizeof(uint64_t)));
    LLVMValueRef contents = LLVMConstArray2(pwj_scalar_type(emitter, PWJ_UINT64), words, count);
    global = LLVMAddGlobalInAddressSpace(emitter->module, LLVMTypeOf(contents), name,
                                         emitter->architecture->data_space);
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetAlignment(global, sizeof(uint64_t));
    return global;
}

static LLVMValueRef advance(const pwj_emitter *emitter, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMIsNull(bytes) ? pointer
                             : LLVMBuildGEP2(emitter->builder, pwj_scalar_type(emitter, PWJ_UINT8),
                                             pointer, &bytes, 1, "");
}

static LLVMValueRef displacement(const look_up *l) {
    return pwj_scalar_constant(l->emitter, PWJ_INT64, l->node->immediate);
}

/* A CPU takes two short offsets out of a vector in the time of one. Without the freeze, LLVM would
 * take them one by one. */
static LLVMValueRef offset_of(const look_up *l, unsigned lane) {
    const pwj_emitter *emitter = l->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef word = pwj_scalar_type(emitter, PWJ_INT64);
    if (!l->pairs)
        return LLVMBuildSExtOrBitCast(builder, pwj_emit_lane(emitter, l->offsets, lane), word, "");
    LLVMValueRef pair = LLVMBuildFreeze(builder, pwj_emit_lane(emitter, l->pairs, lane / 2), "");
    if (lane % 2)
        return LLVMBuildAShr(builder, pair, pwj_scalar_constant(emitter, PWJ_INT64, 32), "");
    return LLVMBuildSExt(
        builder, LLVMBuildTrunc(builder, pair, pwj_scalar_type(emitter, PWJ_INT32), ""), word, "");
}

/* The displacement comes last, or with the program's data it would make a constant expression. */
static LLVMValueRef place_of(const look_up *l, LLVMValueRef start, unsigned lane) {
    const pwj_emitter *emitter = l->emitter;
    if (!start)
        start =
            LLVMBuildIntToPtr(emitter->builder, pwj_emit_lane(emitter, l->addresses, lane),
                              LLVMPointerTypeInContext(emitter->context, emitter->table_space), "");
    return advance(emitter, advance(emitter, start, offset_of(l, lane)), displacement(l));
}

/* No element writes a table, so a load may pass any store. A CPU's tables need not be aligned. */
static LLVMValueRef load(const pwj_emitter *emitter, LLVMTypeRef type, LLVMValueRef place,
                         unsigned alignment) {
    static const char kind[] = "invariant.load";
    LLVMContextRef context = emitter->context;
    LLVMValueRef value = LLVMBuildLoad2(emitter->builder, type, place, "");
    LLVMSetAlignment(value, emitter->layout->execution == PWJ_EXECUTION_VECTOR ? 1 : alignment);
    LLVMSetMetadata(value, LLVMGetMDKindIDInContext(context, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, NULL, 0)));
    return value;
}

static LLVMValueRef load_lane(const look_up *l, unsigned lane) {
    const pwj_dtype dtype = l->node->dtype;
    return load(l->emitter, pwj_scalar_type(l->emitter, dtype), place_of(l, l->shared, lane),
                pwj_dtypes[dtype].size);
}

static LLVMValueRef load_lanes(const look_up *l, unsigned first, unsigned count) {
    const pwj_emitter *emitter = l->emitter;
    LLVMValueRef all =
        LLVMGetPoison(LLVMVectorType(pwj_scalar_type(emitter, l->node->dtype), count));
    for (unsigned i = 0; i < count; i++)
        all = LLVMBuildInsertElement(emitter->builder, all, load_lane(l, first + i),
                                     pwj_scalar_constant(emitter, PWJ_INT32, i), "");
    return all;
}

/* Each register is filled before the next is begun, or the offsets of all would be live at once. */
static LLVMValueRef load_in_pieces(look_up l) {
    pwj_emitter *emitter = l.emitter;
    const unsigned each = emitter->register_bytes / pwj_dtypes[l.node->dtype].size;
    if (emitter->lanes < each || each < 2)
        return load_lanes(&l, 0, emitter->lanes);
    if (LLVMTypeOf(l.offsets) == pwj_vector_type(emitter, PWJ_INT32))
        l.pairs = LLVMBuildBitCast(
            emitter->builder, l.offsets,
            LLVMVectorType(pwj_scalar_type(emitter, PWJ_INT64), emitter->lanes / 2), "");
    LLVMValueRef *pieces = PWJ_NEW(emitter->arena, LLVMValueRef, emitter->lanes / each);
    for (unsigned i = 0; i < emitter->lanes / each; i++)
        pieces[i] = load_lanes(&l, i * each, each);
    return pwj_emit_join(emitter, pieces, emitter->lanes / each);
}

static bool is_long(const look_up *l) {
    return LLVMTypeOf(l->offsets) == pwj_vector_type(l->emitter, PWJ_INT64);
}

/* The same look-up, with its offsets counted from the first lane's address if that can be done. */
static look_up from_first_lane(look_up l, const pwj_table_lanes *table) {
    if (table && table->distances[is_long(&l)]) {
        l.offsets = LLVMBuildAdd(l.emitter->builder, l.offsets, table->distances[is_long(&l)], "");
        l.shared = table->first;
    }
    return l;
}

static LLVMValueRef gather(look_up l, const pwj_table_lanes *table) {
    pwj_emitter *emitter = l.emitter;
    l = from_first_lane(l, table);
    LLVMValueRef all =
        l.shared && !is_long(&l) && emitter->architecture->gather
            ? emitter->architecture->gather(emitter, l.node->dtype,
                                            advance(emitter, l.shared, displacement(&l)), l.offsets)
            : NULL;
    if (all)
        return all;
    return emitter->layout->execution == PWJ_EXECUTION_VECTOR ? load_in_pieces(l)
                                                              : load_lanes(&l, 0, emitter->lanes);
}

/* Each part of a complex element loads the whole run, and LLVM shares those loads. */
static LLVMValueRef load_run(const look_up *l, const pwj_table_lanes *table, unsigned entry_size) {
    const pwj_emitter *emitter = l->emitter;
    const unsigned size = pwj_dtypes[l->node->dtype].size, parts = entry_size / size;
    const pwj_node whole = {.dtype = l->node->dtype};
    look_up first = *l;
    first.node = &whole;
    LLVMTypeRef type =
        LLVMVectorType(pwj_scalar_type(emitter, whole.dtype), emitter->lanes * parts);
    LLVMValueRef run = load(emitter, type, place_of(&first, table->first, 0), table->alignment);
    return pwj_emit_slice(emitter, run, (unsigned)l->node->immediate / size, (int)parts,
                          emitter->lanes);
}

static LLVMValueRef load_run_if_dense(const look_up *l, const pwj_table_lanes *table,
                                      unsigned entry_size) {
    const pwj_emitter *emitter = l->emitter;
    if (LLVMIsConstant(table->are_dense))
        return load_run(l, table, entry_size);
    LLVMBasicBlockRef dense = pwj_add_block(emitter, "run");
    LLVMBasicBlockRef apart = pwj_add_block(emitter, "gather");
    LLVMBasicBlockRef after = pwj_add_block(emitter, "looked_up");
    LLVMBuildCondBr(emitter->builder, table->are_dense, dense, apart);
    LLVMPositionBuilderAtEnd(emitter->builder, dense);
    LLVMValueRef run = load_run(l, table, entry_size);
    LLVMBuildBr(emitter->builder, after);
    LLVMPositionBuilderAtEnd(emitter->builder, apart);
    LLVMValueRef gathered = gather(*l, table);
    LLVMBuildBr(emitter->builder, after);
    LLVMPositionBuilderAtEnd(emitter->builder, after);
    LLVMValueRef either = pwj_emit_phi(emitter, run, dense);
    pwj_add_incoming(either, gathered, apart);
    return either;
}

/* A neighbour's offsets make a run in every vector but those at an edge. */
static LLVMValueRef load_run_if_found(look_up l, const pwj_table_lanes *table,
                                      unsigned entry_size) {
    pwj_emitter *emitter = l.emitter;
    l = from_first_lane(l, table);
    if (!l.shared)
        return gather(l, NULL);
    const pwj_dtype dtype = is_long(&l) ? PWJ_INT64 : PWJ_INT32;
    LLVMValueRef *steps = PWJ_NEW(emitter->arena, LLVMValueRef, emitter->lanes);
    for (unsigned lane = 0; lane < emitter->lanes; lane++)
        steps[lane] = pwj_scalar_constant(emitter, dtype, (uint64_t)lane * entry_size);
    LLVMValueRef run =
        LLVMBuildAdd(emitter->builder, pwj_emit_slice(emitter, l.offsets, 0, 0, emitter->lanes),
                     LLVMConstVector(steps, emitter->lanes), "");
    const pwj_node differs = {.op = PWJ_OP_NE, .dtype = PWJ_BOOL};
    LLVMValueRef is_broken = emitter->architecture->any_lane(
        emitter,
        pwj_emit_primitive(emitter, &differs, dtype, (LLVMValueRef[]){l.offsets, run, NULL}));
    const pwj_table_lanes found = {.first = l.shared,
                                   .are_dense = LLVMBuildNot(emitter->builder, is_broken, "")};
    return load_run_if_dense(&l, &found, entry_size);
}

/* Positions come after all other operands. */
static bool are_positions(const pwj_program *program, uint64_t operands) {
    return program->operands[__builtin_ctzll(operands)].role == PWJ_ROLE_POSITION;
}

LLVMValueRef pwj_emit_look_up(pwj_emitter *emitter, const pwj_evaluation *evaluation,
                              const pwj_node *load, const LLVMValueRef *values) {
    const pwj_program *program = emitter->program;
    const pwj_ref offset = load->operands[0], address = load->operands[1];
    look_up l = {
        emitter, load, values[offset], values[address], address ? NULL : program_data(emitter),
        NULL};
    if (!evaluation)
        return gather(l, NULL);

    const pwj_node *leaf = &program->body.nodes[address];
    const uint32_t operand = leaf->op == PWJ_OP_PARAMETER ? (uint32_t)leaf->immediate / 2 : 0;
    const pwj_table_lanes *table = &evaluation->tables[operand];
    if (operand && evaluation->same_in_lanes >> operand & 1)
        l.shared = table->first;
    const uint64_t moving = program->varies_with[offset] & ~evaluation->same_in_lanes;
    if (moving && operand && emitter->layout->execution == PWJ_EXECUTION_VECTOR &&
        are_positions(program, moving))
        return load_run_if_found(l, table, program->operands[operand].entry_size);
    if (moving || emitter->lanes == 1)
        return gather(l, table);
    if (l.shared)
        return pwj_emit_splat(emitter, load_lane(&l, 0));
    return table->are_dense ? load_run_if_dense(&l, table, program->operands[operand].entry_size)
                            : gather(l, table);
}
