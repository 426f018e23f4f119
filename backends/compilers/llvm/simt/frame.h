/* What the files of the SIMT emitter share. An "index" is an integer of the key's `index_bytes`. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SIMT_FRAME_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SIMT_FRAME_H

#include "backends/compilers/llvm/simt/vendor.h"
#include "lowering/plan/simt/launch.h"

typedef struct pwj_simt_kernel {
    pwj_emitter *emitter;
    LLVMBuilderRef builder;
    const pwj_simt_vendor *vendor;
    const pwj_program *program;
    const pwj_layout_key *layout;
    pwj_simt_schedule schedule;
    LLVMTypeRef index_type;
    /* The arguments. */
    const LLVMValueRef *bases;
    const LLVMValueRef *uniforms;
    const LLVMValueRef *words;
    /* The records that have a coordinate: all but an interleaved dimension's. */
    uint32_t first_record;
    uint32_t last_record;
    LLVMValueRef thread; /* both indices */
    LLVMValueRef block;
    LLVMValueRef failure; /* as in pwj_evaluation */
    LLVMBasicBlockRef exit;
} pwj_simt_kernel;

typedef struct pwj_simt_point {
    LLVMValueRef number;       /* in the order of the walk; NULL in a tile */
    LLVMValueRef *coordinates; /* by record */
} pwj_simt_point;

/* Consecutive elements that one thread computes at once. */
typedef struct pwj_simt_chunk {
    unsigned lanes;
    pwj_simt_point first;
    /* Each lane's point, for a chunk that may cross rows. If it can cross only one row's end, just
     * the last lane has a point, and an index counts the lanes in the first row. */
    const pwj_simt_point *each;
    LLVMValueRef lanes_in_first_row;
    pwj_evaluation *planes; /* one, or one for each step of an interleaved dimension */
} pwj_simt_chunk;

/* ---- Indices and addresses (index.c) --------------------------------------------------------- */

LLVMValueRef pwj_simt_index(const pwj_simt_kernel *k, uint64_t value);

/* index * factor + addend. */
LLVMValueRef pwj_simt_scale(const pwj_simt_kernel *k, LLVMValueRef index, uint64_t factor,
                            LLVMValueRef addend);

/* Returns the point of the element with that number. */
pwj_simt_point pwj_simt_locate(const pwj_simt_kernel *k, LLVMValueRef number);

/* Divides by the extent of a record, or of a header that starts as one does. */
LLVMValueRef pwj_simt_divide(const pwj_simt_kernel *k, LLVMValueRef number,
                             const LLVMValueRef *record);

LLVMValueRef pwj_simt_row_length(const pwj_simt_kernel *k);
LLVMValueRef pwj_simt_stride(const pwj_simt_kernel *k, uint32_t record, uint32_t operand);

/* The first gives an operand's address at a point, or a position's value. The second adds count *
 * stride to such a result. */
LLVMValueRef pwj_simt_address(const pwj_simt_kernel *k, uint32_t operand, pwj_simt_point point);
LLVMValueRef pwj_simt_advance(const pwj_simt_kernel *k, LLVMValueRef address, LLVMValueRef count,
                              LLVMValueRef stride);

unsigned pwj_simt_element_size(const pwj_simt_kernel *k, uint32_t operand);

/* ---- Loads and stores (access.c) ------------------------------------------------------------- */

/* `count` elements side by side, as a vector of their parts, in accesses of `alignment` bytes. */
LLVMValueRef pwj_simt_load_run(const pwj_simt_kernel *k, uint32_t operand, LLVMValueRef address,
                               unsigned count, unsigned alignment);
void pwj_simt_store_run(const pwj_simt_kernel *k, LLVMValueRef address, LLVMValueRef run,
                        unsigned alignment);

/* Makes a run, which is as long as the chunk, the operand's value in one plane. */
void pwj_simt_bind(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, unsigned plane,
                   uint32_t operand, LLVMValueRef run);

/* Loads every input that is not staged, and works out the positions. */
pwj_simt_chunk pwj_simt_load(const pwj_simt_kernel *k, pwj_simt_point first, unsigned lanes);

/* Each moves one operand of a chunk, whose outputs' values are its planes' results. */
void pwj_simt_load_operand(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t operand);
void pwj_simt_store_output(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk, uint32_t output);

/* Marks the end of loads that should all be in flight before any is waited for. That takes more
 * registers, which a plain block would sooner spend on more threads. */
static inline void pwj_simt_issue_loads(const pwj_simt_kernel *k) {
    if (k->vendor->issue_loads)
        k->vendor->issue_loads(k->emitter);
}

/* Runs the body on a loaded chunk, and stores the results. */
void pwj_simt_finish(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk);
void pwj_simt_finish_if(const pwj_simt_kernel *k, const pwj_simt_chunk *chunk,
                        LLVMValueRef condition);

/* An array in the block's local memory, aligned for any access. */
LLVMValueRef pwj_simt_add_local(const pwj_simt_kernel *k, LLVMTypeRef element, uint64_t count);

/* ---- Blocks of chunks and of single elements (blocks.c) -------------------------------------- */

void pwj_simt_emit_blocks(const pwj_simt_kernel *k);

/* ---- Tiles (tile.c) -------------------------------------------------------------------------- */

void pwj_simt_emit_tile(const pwj_simt_kernel *k);

/* ---- Sweeps that reduce (teams.c) ------------------------------------------------------------ */

void pwj_simt_emit_teams(const pwj_simt_kernel *k);

#endif
