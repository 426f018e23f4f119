/* One block takes one tile. Its threads first go down the columns, which is the way that staged
 * inputs lie in memory, and copy those into local memory. After a barrier they go along the rows,
 * the way that everything else lies, and compute.
 *
 * A chunk is wholly inside the space or wholly outside. One that is outside loads the nearest one
 * inside and stores nothing, so no load waits behind a branch. */
#include "backends/compilers/llvm/simt/frame.h"

enum { ROW, COLUMN };

typedef struct tile {
    const pwj_simt_kernel *k;
    pwj_simt_point corner;
    LLVMValueRef side_log2[2]; /* these three by ROW and COLUMN */
    LLVMValueRef origin[2];
    LLVMValueRef extent[2]; /* of the space */
    LLVMValueRef local[PWJ_MAX_OPERANDS];
} tile;

/* A chunk's first element. */
typedef struct place {
    LLVMValueRef in_tile[2];
    LLVMValueRef is_inside;
    pwj_simt_point point;
} place;

static bool is_staged(const pwj_simt_kernel *k, uint32_t operand) {
    return pwj_simt_access_of(k->layout, operand).pattern == PWJ_SIMT_STAGED;
}

static uint32_t record_of(const pwj_simt_kernel *k, int axis) {
    return k->last_record - (axis == ROW);
}

static LLVMValueRef add_local_memory(const pwj_simt_kernel *k, uint32_t operand) {
    const uint32_t bytes = pwj_simt_tile_bytes(pwj_simt_block_elements(&k->schedule),
                                               pwj_simt_element_size(k, operand));
    LLVMTypeRef type = LLVMArrayType2(pwj_scalar_type(k->emitter, PWJ_UINT8), bytes);
    LLVMValueRef memory =
        LLVMAddGlobalInAddressSpace(k->emitter->module, type, "tile", k->vendor->local_space);
    LLVMSetLinkage(memory, LLVMInternalLinkage);
    LLVMSetInitializer(memory, LLVMGetUndef(type));
    LLVMSetAlignment(memory, PWJ_SIMT_ACCESS_BYTES);
    return memory;
}

static tile find_tile(const pwj_simt_kernel *k) {
    tile t = {.k = k, .corner = pwj_simt_locate(k, k->block)};
    const int area_log2 = __builtin_ctz(pwj_simt_block_elements(&k->schedule));
    t.side_log2[COLUMN] = k->words[PWJ_SIMT_TILE_COLUMNS_LOG2];
    t.side_log2[ROW] =
        LLVMBuildSub(k->builder, pwj_simt_index(k, (uint64_t)area_log2), t.side_log2[COLUMN], "");
    t.extent[ROW] = k->words[PWJ_SIMT_ROWS];
    t.extent[COLUMN] = k->words[PWJ_SIMT_COLUMNS];
    for (int axis = ROW; axis <= COLUMN; axis++)
        t.origin[axis] = LLVMBuildShl(k->builder, t.corner.coordinates[record_of(k, axis)],
                                      t.side_log2[axis], "");
    for (uint32_t i = 0; i < k->program->operand_count; i++)
        if (is_staged(k, i))
            t.local[i] = add_local_memory(k, i);
    return t;
}

/* This thread's chunk of that round, when chunks of `width` run along the `fast` axis. A round
 * covers whole lines of the tile, so a thread keeps its place along them. */
static place find_place(const tile *t, uint32_t round, int fast, uint32_t width) {
    const pwj_simt_kernel *k = t->k;
    LLVMBuilderRef builder = k->builder;
    LLVMValueRef side_log2 = t->side_log2[fast];
    LLVMValueRef number = pwj_simt_scale(k, k->thread, width, pwj_simt_index(k, 0));
    LLVMValueRef first_line = LLVMBuildLShr(builder, number, side_log2, "");
    LLVMValueRef lines_a_round = LLVMBuildLShr(
        builder, pwj_simt_index(k, (uint64_t)k->schedule.threads * width), side_log2, "");
    place p = {.is_inside = pwj_scalar_constant(k->emitter, PWJ_BOOL, true)};
    p.in_tile[fast] =
        LLVMBuildSub(builder, number, LLVMBuildShl(builder, first_line, side_log2, ""), "");
    p.in_tile[!fast] = pwj_simt_scale(k, lines_a_round, round, first_line);
    p.point.coordinates = pwj_arena_copy(k->emitter->arena, t->corner.coordinates,
                                         (k->last_record + 1) * sizeof(LLVMValueRef));
    for (int axis = ROW; axis <= COLUMN; axis++) {
        LLVMValueRef pair[] = {
            LLVMBuildAdd(builder, t->origin[axis], p.in_tile[axis], ""),
            LLVMBuildSub(builder, t->extent[axis], pwj_simt_index(k, axis == fast ? width : 1), ""),
        };
        LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntULE, pair[0], pair[1], "");
        p.is_inside = LLVMBuildAnd(builder, p.is_inside, fits, "");
        p.point.coordinates[record_of(k, axis)] =
            pwj_emit_intrinsic(k->emitter, "llvm.umin", k->index_type, pair, 2);
    }
    return p;
}

/* Where in local memory the element `down` rows below a place is. */
static LLVMValueRef local_address(const tile *t, uint32_t operand, const place *p, unsigned down) {
    const pwj_simt_kernel *k = t->k;
    const unsigned size = pwj_simt_element_size(k, operand);
    LLVMValueRef row_bytes =
        LLVMBuildShl(k->builder, pwj_simt_index(k, size), t->side_log2[COLUMN], "");
    LLVMValueRef pitch =
        LLVMBuildAdd(k->builder, row_bytes, pwj_simt_index(k, pwj_simt_tile_padding(size)), "");
    LLVMValueRef row = LLVMBuildAdd(k->builder, p->in_tile[ROW], pwj_simt_index(k, down), "");
    LLVMValueRef offset =
        pwj_simt_scale(k, p->in_tile[COLUMN], size, LLVMBuildMul(k->builder, row, pitch, ""));
    return LLVMBuildGEP2(k->builder, pwj_scalar_type(k->emitter, PWJ_UINT8), t->local[operand],
                         &offset, 1, "");
}

/* A chunk of a staged input, on its way down a column. */
typedef struct transfer {
    uint32_t operand;
    place place;
    LLVMValueRef run;
} transfer;

typedef PWJ_LIST(transfer) transfer_list;

static transfer_list load_columns(const tile *t) {
    const pwj_simt_kernel *k = t->k;
    const uint32_t width = k->schedule.staged_width;
    transfer_list transfers = {0};
    for (uint32_t round = 0; round < k->schedule.chunks * k->schedule.width / width; round++) {
        const place p = find_place(t, round, ROW, width);
        for (uint32_t i = 0; i < k->program->operand_count; i++) {
            if (!is_staged(k, i))
                continue;
            LLVMValueRef run = pwj_simt_load_run(k, i, pwj_simt_address(k, i, p.point), width,
                                                 width * pwj_simt_element_size(k, i));
            PWJ_PUSH(k->emitter->arena, transfers, ((transfer){i, p, run}));
        }
    }
    return transfers;
}

static void store_column(const tile *t, const transfer *column) {
    const pwj_simt_kernel *k = t->k;
    const unsigned parts = k->program->operands[column->operand].parts;
    for (unsigned lane = 0; lane < k->schedule.staged_width; lane++)
        pwj_simt_store_run(k, local_address(t, column->operand, &column->place, lane),
                           pwj_emit_slice(k->emitter, column->run, lane * parts, 1, parts),
                           pwj_simt_element_size(k, column->operand));
}

static void load_row(const tile *t, const place *p, const pwj_simt_chunk *chunk) {
    const pwj_simt_kernel *k = t->k;
    for (uint32_t i = 0; i < k->program->operand_count; i++) {
        if (!is_staged(k, i))
            continue;
        const unsigned size = pwj_simt_element_size(k, i);
        const unsigned padding = pwj_simt_tile_padding(size);
        const unsigned alignment = chunk->lanes * size < padding ? chunk->lanes * size : padding;
        pwj_simt_bind(k, chunk, 0, i,
                      pwj_simt_load_run(k, i, local_address(t, i, p, 0), chunk->lanes, alignment));
    }
}

static void finish_if_inside(const pwj_simt_kernel *k, const place *p,
                             const pwj_simt_chunk *chunk) {
    LLVMBasicBlockRef inside = pwj_add_block(k->emitter, "inside");
    LLVMBasicBlockRef next = pwj_add_block(k->emitter, "next");
    LLVMBuildCondBr(k->builder, p->is_inside, inside, next);
    LLVMPositionBuilderAtEnd(k->builder, inside);
    pwj_simt_finish(k, chunk);
    LLVMBuildBr(k->builder, next);
    LLVMPositionBuilderAtEnd(k->builder, next);
}

void pwj_simt_emit_tile(const pwj_simt_kernel *k) {
    const tile t = find_tile(k);
    const transfer_list columns = load_columns(&t);
    place *places = PWJ_NEW(k->emitter->arena, place, k->schedule.chunks);
    pwj_simt_chunk *chunks = PWJ_NEW(k->emitter->arena, pwj_simt_chunk, k->schedule.chunks);
    for (uint32_t i = 0; i < k->schedule.chunks; i++) {
        places[i] = find_place(&t, i, COLUMN, k->schedule.width);
        chunks[i] = pwj_simt_load(k, places[i].point, k->schedule.width);
    }
    for (uint32_t i = 0; i < columns.count; i++)
        store_column(&t, &columns.items[i]);
    k->vendor->barrier(k->emitter);
    for (uint32_t i = 0; i < k->schedule.chunks; i++)
        load_row(&t, &places[i], &chunks[i]);
    for (uint32_t i = 0; i < k->schedule.chunks; i++)
        finish_if_inside(k, &places[i], &chunks[i]);
    LLVMBuildBr(k->builder, k->exit);
}
