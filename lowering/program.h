/* The flat program that a compiler is handed: primitives on machine dtypes, for one element. */
#ifndef PWJ_LOWERING_PROGRAM_H
#define PWJ_LOWERING_PROGRAM_H

#include "base/buffer.h"
#include "ir/graph.h"
#include "lowering/sweep.h"

enum { PWJ_MAX_UNIFORMS = 256, PWJ_MOST_PARTS = 4 };

typedef enum pwj_role {
    PWJ_ROLE_OUTPUT,
    PWJ_ROLE_INPUT,
    /* Has a base and strides like any operand, but no memory: its address is its value. */
    PWJ_ROLE_POSITION,
} pwj_role;

typedef struct pwj_program_operand {
    pwj_role role;
    pwj_dtype stored; /* of one part: never bool, and int64 for a position */
    /* 2 for a complex operand, whose imaginary part follows the real one. An output of a program
     * that has `planes` has a part for each. */
    uint8_t parts;
    /* If not 0, the position is an address in a table whose elements have so many bytes. */
    uint8_t entry_size;
} pwj_program_operand;

/* PARAMETER 2 * i + p of the body is part p of operand i, and a part that is not needed has no
 * node. Its results are the parts of the outputs, in order. All loads of an element come before its
 * stores, since an output may be an input. Every PARAMETER, UNIFORM and CONSTANT of a graph stands
 * outside all branches and loops, and every node is live.
 *
 * A CALL names a routine: code that is too rare or too often repeated to inline, or a piece of a
 * very long graph. It takes all it needs as parameters, and calls only routines before it. */
typedef struct pwj_program {
    const char *name; /* the user's: for people to read, never for a symbol or a path */
    pwj_graph body;
    /* By node of the body, a bit for each operand that its statement's values depend on. This tells
     * every compiler what it may hoist: see statements.h. */
    const uint64_t *varies_with;
    const pwj_graph *routines;
    uint64_t failure_guards; /* see statements.h */
    uint32_t routine_count;
    uint32_t data_size; /* a multiple of 8 */
    const char *data;   /* what a LOAD with no address reads */
    /* The outputs, then the inputs that are in memory, then the positions. */
    pwj_program_operand operands[PWJ_MAX_OPERANDS];
    uint32_t operand_count;
    uint32_t output_count;
    uint32_t uniform_count; /* words that the prologue computes for each call */
    uint32_t cost;          /* of one element on the common path, in simple instructions */
    uint32_t length;        /* of the body in nodes, before a very long one is cut into routines */
    uint8_t planes;         /* how many copies of the body there are (plan/vector/planes.h); or 0 */
    uint8_t pipeline_registers; /* as in pwj_capabilities */
    /* The stages of pipeline.h. If there are several, a value is at most `stage_width` registers
     * wide. */
    uint8_t stage_count, stage_width;
    uint32_t peak_words; /* of the body, as in statements.h */
    /* Of a sweep that reduces, which says what its operands are for. Its terms are outputs here and
     * its totals inputs. The compilers for a CPU get only its phases, which have none. */
    const pwj_sweep *sweep;
    /* Of a phase: a bit for each operand that is a buffer in the cache or is as small, and whether
     * the code should prefetch for the next tile. */
    uint64_t buffers;
    bool looks_ahead;
    const struct pwj_device_traits *device; /* as in pwj_capabilities */
} pwj_program;

static inline bool pwj_is_in_memory(const pwj_program *program, uint32_t operand) {
    const pwj_sweep_role role =
        program->sweep ? program->sweep->operands[operand].role : PWJ_SWEEP_INPUT;
    if (program->operands[operand].role == PWJ_ROLE_POSITION)
        return program->operands[operand].entry_size;
    return role != PWJ_SWEEP_TERM && role != PWJ_SWEEP_TOTAL;
}

static inline size_t pwj_program_node_count(const pwj_program *program) {
    size_t count = program->body.node_count;
    for (uint32_t i = 0; i < program->routine_count; i++)
        count += program->routines[i].node_count;
    return count;
}

/* Appends a CPU program as one run of bytes, without its names. Only this build can read it. */
void pwj_program_pack(const pwj_program *program, pwj_buffer *bytes);

/* Returns the program, which stands at the start of those bytes and now points into them. */
const pwj_program *pwj_program_unpack(void *bytes);

#endif
