/* One block takes one tile. Its threads first go down the columns, which is the way that staged
 * inputs lie in memory, and copy those into local memory. After a barrier they go along the rows,
 * the way that everything else lies, and compute.
 *
 * A chunk is wholly inside the space or wholly outside. One that is outside loads the nearest one
 * inside and stores nothing, so no load waits behind a branch.
 *
 * A flat tile holds whole rows, which lie end to end in local memory as they do in the output. So
 * the second pass takes it as one long row. */
#include "backends/compilers/llvm/simt/frame.h"

enum { ROW, COLUMN };

typedef struct tile {
    const pwj_simt_kernel *k;  /* whose bases are those of the tile's plane */
    pwj_simt_point corner;     /* in that plane, so its coordinates are 0 */
    LLVMValueRef side_log2[2]; /* these three by ROW and COLUMN */
    LLVMValueRef origin[2];
    LLVMValueRef extent[2]; /* of the space */
    bool has_moved;         /* to the place of the thread along its lines */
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

/* Returns a kernel whose bases are at that point, and sets its coordinates to 0. Addresses that are
 * worked out in separate branches would otherwise each repeat that part. */
static const pwj_simt_kernel *move_to(const pwj_simt_kernel *k, pwj_simt_point point) {
    pwj_simt_kernel *moved = pwj_arena_copy(k->emitter->arena, k, sizeof *k);
    LLVMValueRef *bases = PWJ_NEW(k->emitter->arena, LLVMValueRef, k->program->operand_count);
    for (uint32_t i = 0; i < k->program->operand_count; i++)
        bases[i] = pwj_simt_address(k, i, point);
    for (uint32_t r = 0; r <= k->last_record; r++)
        point.coordinates[r] = pwj_simt_index(k, 0);
    moved->bases = bases;
    return moved;
}

static tile find_tile(const pwj_simt_kernel *k) {
    tile t = {.corner = pwj_simt_locate(k, k->block)};
    const int area_log2 = __builtin_ctz(pwj_simt_block_elements(&k->schedule));
    t.side_log2[COLUMN] = k->words[PWJ_SIMT_TILE_COLUMNS_LOG2];
    t.side_log2[ROW] =
        LLVMBuildSub(k->builder, pwj_simt_index(k, (uint64_t)area_log2), t.side_log2[COLUMN], "");
    t.extent[ROW] = k->words[PWJ_SIMT_ROWS];
    t.extent[COLUMN] = k->words[PWJ_SIMT_COLUMNS];
    for (int axis = ROW; axis <= COLUMN; axis++) {
        LLVMValueRef *coordinate = &t.corner.coordinates[record_of(k, axis)];
        t.origin[axis] = LLVMBuildShl(k->builder, *coordinate, t.side_log2[axis], "");
        *coordinate = pwj_simt_index(k, 0);
    }
    t.k = move_to(k, t.corner);
    for (uint32_t i = 0; i < k->program->operand_count; i++)
        if (is_staged(k, i))
            t.local[i] = pwj_simt_add_local(
                k, pwj_scalar_type(k->emitter, PWJ_UINT8),
                pwj_simt_tile_bytes(1U << area_log2, pwj_simt_element_size(k, i)));
    return t;
}

static pwj_simt_point corner_of(const tile *t) {
    return (pwj_simt_point){.coordinates =
                                pwj_arena_copy(t->k->emitter->arena, t->corner.coordinates,
                                               (t->k->last_record + 1) * sizeof(LLVMValueRef))};
}

static place find_flat_place(const tile *t, LLVMValueRef turn) {
    const pwj_simt_kernel *k = t->k;
    LLVMBuilderRef builder = k->builder;
    const uint32_t width = k->schedule.width;
    LLVMValueRef rows[] = {LLVMBuildSub(builder, t->extent[ROW], t->origin[ROW], ""),
                           LLVMBuildShl(builder, pwj_simt_index(k, 1), t->side_log2[ROW], "")};
    LLVMValueRef count =
        LLVMBuildMul(builder, pwj_emit_intrinsic(k->emitter, "llvm.umin", k->index_type, rows, 2),
                     t->extent[COLUMN], "");
    LLVMValueRef pair[] = {pwj_simt_scale(k,
                                          pwj_simt_scale(k, turn, k->schedule.threads, k->thread),
                                          width, pwj_simt_index(k, 0)),
                           LLVMBuildSub(builder, count, pwj_simt_index(k, width), "")};
    place p = {.in_tile = {pwj_simt_index(k, 0),
                           pwj_emit_intrinsic(k->emitter, "llvm.umin", k->index_type, pair, 2)},
               .is_inside = LLVMBuildICmp(builder, LLVMIntULE, pair[0], pair[1], ""),
               .point = corner_of(t)};
    p.point.coordinates[record_of(k, ROW)] = t->origin[ROW];
    p.point.coordinates[record_of(k, COLUMN)] = p.in_tile[COLUMN];
    return p;
}

/* This thread's chunk of that turn, when chunks of `width` run along the `fast` axis. A turn
 * covers whole lines of the tile, so a thread keeps its place along them. */
static place find_place(const tile *t, LLVMValueRef turn, int fast, uint32_t width) {
    const pwj_simt_kernel *k = t->k;
    LLVMBuilderRef builder = k->builder;
    LLVMValueRef side_log2 = t->side_log2[fast];
    LLVMValueRef number = pwj_simt_scale(k, k->thread, width, pwj_simt_index(k, 0));
    LLVMValueRef first_line = LLVMBuildLShr(builder, number, side_log2, "");
    LLVMValueRef lines_a_turn = LLVMBuildLShr(
        builder, pwj_simt_index(k, (uint64_t)k->schedule.threads * width), side_log2, "");
    place p = {.is_inside = pwj_scalar_constant(k->emitter, PWJ_BOOL, true)};
    p.in_tile[fast] =
        LLVMBuildSub(builder, number, LLVMBuildShl(builder, first_line, side_log2, ""), "");
    p.in_tile[!fast] =
        LLVMBuildNUWAdd(builder, first_line, LLVMBuildNUWMul(builder, lines_a_turn, turn, ""), "");
    p.point = corner_of(t);
    for (int axis = ROW; axis <= COLUMN; axis++) {
        LLVMValueRef pair[] = {
            LLVMBuildAdd(builder, t->origin[axis], p.in_tile[axis], ""),
            LLVMBuildSub(builder, t->extent[axis], pwj_simt_index(k, axis == fast ? width : 1), ""),
        };
        LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntULE, pair[0], pair[1], "");
        p.is_inside = LLVMBuildAnd(builder, p.is_inside, fits, "");
        if (axis != fast || !t->has_moved)
            p.point.coordinates[record_of(k, axis)] =
                pwj_emit_intrinsic(k->emitter, "llvm.umin", k->index_type, pair, 2);
    }
    if (k->layout->simt.is_flat) /* which has no room for a column outside */
        p.in_tile[COLUMN] = p.point.coordinates[record_of(k, COLUMN)];
    return p;
}

/* The tile as a thread sees it when its chunks run along the `fast` axis: the bases move on to its
 * place along that. */
static tile along(const tile *t, int fast, uint32_t width) {
    tile own = *t;
    const place first = find_place(t, pwj_simt_index(t->k, 0), fast, width);
    first.point.coordinates[record_of(t->k, !fast)] = pwj_simt_index(t->k, 0);
    own.k = move_to(t->k, first.point);
    own.has_moved = true;
    return own;
}

/* Where in local memory the element `down` rows below a place is. */
static LLVMValueRef local_address(const tile *t, uint32_t operand, const place *p, unsigned down) {
    const pwj_simt_kernel *k = t->k;
    const unsigned size = pwj_simt_element_size(k, operand);
    LLVMValueRef pitch = k->layout->simt.is_flat
                             ? pwj_simt_scale(k, t->extent[COLUMN], size, pwj_simt_index(k, 0))
                             : LLVMBuildAdd(k->builder,
                                            LLVMBuildShl(k->builder, pwj_simt_index(k, size),
                                                         t->side_log2[COLUMN], ""),
                                            pwj_simt_index(k, pwj_simt_tile_padding(size)), "");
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
    const uint32_t turns = pwj_simt_block_elements(&k->schedule) / k->schedule.threads / width;
    for (uint32_t turn = 0; turn < turns; turn++) {
        const place p = find_place(t, pwj_simt_index(k, turn), ROW, width);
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
        const unsigned padding =
            k->layout->simt.is_flat ? PWJ_SIMT_ACCESS_BYTES : pwj_simt_tile_padding(size);
        const unsigned alignment = chunk->lanes * size < padding ? chunk->lanes * size : padding;
        pwj_simt_bind(k, chunk, 0, i,
                      pwj_simt_load_run(k, i, local_address(t, i, p, 0), chunk->lanes, alignment));
    }
}

/* A thread's chunks of one round along the rows. */
typedef struct batch {
    place *places;
    pwj_simt_chunk *chunks;
} batch;

static batch start_batch(const tile *t, LLVMValueRef round) {
    const pwj_simt_kernel *k = t->k;
    const batch b = {PWJ_NEW(k->emitter->arena, place, k->schedule.chunks),
                     PWJ_NEW(k->emitter->arena, pwj_simt_chunk, k->schedule.chunks)};
    for (uint32_t i = 0; i < k->schedule.chunks; i++) {
        LLVMValueRef turn = pwj_simt_scale(k, round, k->schedule.chunks, pwj_simt_index(k, i));
        b.places[i] = k->layout->simt.is_flat ? find_flat_place(t, turn)
                                              : find_place(t, turn, COLUMN, k->schedule.width);
        b.chunks[i] = pwj_simt_load(k, b.places[i].point, k->schedule.width);
    }
    return b;
}

static void finish_batch(const tile *t, batch b) {
    for (uint32_t i = 0; i < t->k->schedule.chunks; i++)
        load_row(t, &b.places[i], &b.chunks[i]);
    for (uint32_t i = 0; i < t->k->schedule.chunks; i++)
        pwj_simt_finish_if(t->k, &b.chunks[i], b.places[i].is_inside);
}

static void emit_rounds(const tile *t) {
    const pwj_simt_kernel *k = t->k;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(k->builder);
    LLVMBasicBlockRef head = pwj_add_block(k->emitter, "round");
    LLVMBuildBr(k->builder, head);
    LLVMPositionBuilderAtEnd(k->builder, head);
    LLVMValueRef round = pwj_emit_phi(k->emitter, pwj_simt_index(k, 0), before);
    finish_batch(t, start_batch(t, round));
    LLVMValueRef next = LLVMBuildNUWAdd(k->builder, round, pwj_simt_index(k, 1), "");
    pwj_add_incoming(round, next, LLVMGetInsertBlock(k->builder));
    LLVMValueRef is_done =
        LLVMBuildICmp(k->builder, LLVMIntEQ, next, pwj_simt_index(k, k->schedule.rounds), "");
    LLVMBuildCondBr(k->builder, is_done, k->exit, head);
}

/* With one round, the other inputs are in flight together with the staged ones. */
void pwj_simt_emit_tile(const pwj_simt_kernel *k) {
    const tile whole = find_tile(k), down = along(&whole, ROW, k->schedule.staged_width);
    const transfer_list columns = load_columns(&down);
    const tile t = k->layout->simt.is_flat ? whole : along(&whole, COLUMN, k->schedule.width);
    const batch only = k->schedule.rounds == 1 ? start_batch(&t, pwj_simt_index(k, 0)) : (batch){0};
    pwj_simt_issue_loads(k);
    for (uint32_t i = 0; i < columns.count; i++)
        store_column(&t, &columns.items[i]);
    k->vendor->barrier(k->emitter);
    if (only.chunks) {
        finish_batch(&t, only);
        LLVMBuildBr(k->builder, k->exit);
    } else {
        emit_rounds(&t);
    }
}
