/* Turns a program into scalar loops that GCC can vectorise.
 *
 * libgccjit has vector types, but cannot compare, convert or shuffle them. So each stretch of
 * primitives becomes a *lane loop*: a fixed count of rounds, no branch, and no store that could
 * alias a load. Branches, loops and calls stand between lane loops, and are decided for all lanes
 * at once by masks. What one lane loop leaves for another lies in a *slot*, an array on the stack.
 *
 * A function has one lane counter, so `array[lane]` is an expression that holds in any of its lane
 * loops, and every value is one gcc_jit_rvalue. A bool is an integer of all ones or all zeros.
 *
 * All of this runs under pwj_arena_run. libgccjit keeps its own first error until it compiles. */
#ifndef PWJ_BACKENDS_COMPILERS_GCCJIT_WORKER_EMITTER_H
#define PWJ_BACKENDS_COMPILERS_GCCJIT_WORKER_EMITTER_H

#include "backends/compilers/compiler.h"
#include "base/arena.h"

#include <libgccjit.h>

/* One compilation. */
typedef struct pwj_gcc_unit {
    pwj_arena *arena;
    gcc_jit_context *context;
    const pwj_program *program;
    const pwj_layout_key *layout;
    unsigned lanes;
    pwj_dtype mask_dtype; /* the integer dtype that holds a bool */
    bool has_fma;
    gcc_jit_function **routines; /* each for one lane and for all; NULL until it is first called */
    gcc_jit_lvalue *data;        /* the program's; likewise NULL until it is first read */
} pwj_gcc_unit;

/* A function that is being written. */
typedef struct pwj_gcc_writer {
    pwj_gcc_unit *unit;
    gcc_jit_function *function;
    gcc_jit_block *block; /* where statements go */
    /* With 1 there are no lane loops, and a slot is a plain variable. It may change between one
     * graph and the next. */
    unsigned lanes;
    gcc_jit_lvalue *lane;
    gcc_jit_block *lane_loop;  /* the first block of the one that is open, if any is */
    gcc_jit_lvalue *frame;     /* for the arguments and results of routines; NULL until needed */
    gcc_jit_rvalue *countdown; /* a pointer to the pwj_countdown of the function's loops */
    PWJ_LIST(gcc_jit_lvalue *) free_slots[PWJ_DTYPE_COUNT];
} pwj_gcc_writer;

/* ---- The kernel (block.c) -------------------------------------------------------------------- */

/* Adds the function that backends/targets/block.h describes to a pwj_gcc_unit. */
void pwj_gcc_emit_kernel(void *unit);

/* ---- The program's body (graph.c) ------------------------------------------------------------ */

/* Emits, for one lane, what is the same all along a row. Returns the values by node. */
gcc_jit_rvalue **pwj_gcc_emit_invariants(pwj_gcc_writer *writer, gcc_jit_rvalue *const *parameters,
                                         gcc_jit_rvalue *const *uniforms);

/* Emits the rest for all lanes, and leaves each of the body's results in its slot. An element that
 * fails makes the function return its pwj_failure. */
void pwj_gcc_emit_body(pwj_gcc_writer *writer, gcc_jit_rvalue **invariants,
                       gcc_jit_rvalue *const *parameters, gcc_jit_lvalue *const *results);

/* ---- Primitives (primitive.c) ---------------------------------------------------------------- */

/* `dtype` is the operands' (that of the alternatives, for a select). */
gcc_jit_rvalue *pwj_gcc_primitive(const pwj_gcc_unit *unit, const pwj_node *node, pwj_dtype dtype,
                                  gcc_jit_rvalue *const *operands);

gcc_jit_rvalue *pwj_gcc_select(const pwj_gcc_unit *unit, pwj_dtype dtype, gcc_jit_rvalue *mask,
                               gcc_jit_rvalue *yes, gcc_jit_rvalue *no);

/* Whether most processors cannot vectorise the node, so that its whole loop would stay scalar. */
bool pwj_gcc_is_scalar_only(const pwj_node *node, pwj_dtype dtype);

/* ---- Expressions and statements (build.c) ---------------------------------------------------- */

/* Returns GCC's type for a machine dtype. */
gcc_jit_type *pwj_gcc_type(const pwj_gcc_unit *unit, pwj_dtype dtype);

/* The constant with those bits, and the value whose bits a uint64 holds. */
gcc_jit_rvalue *pwj_gcc_constant(const pwj_gcc_unit *unit, pwj_dtype dtype, uint64_t word);
gcc_jit_rvalue *pwj_gcc_from_word(const pwj_gcc_unit *unit, pwj_dtype dtype, gcc_jit_rvalue *word);

/* The signed integer dtype that is as wide as a value of `dtype`. */
pwj_dtype pwj_gcc_bits_dtype(const pwj_gcc_unit *unit, pwj_dtype dtype);

gcc_jit_rvalue *pwj_gcc_cast(const pwj_gcc_unit *unit, gcc_jit_rvalue *value, pwj_dtype to);
gcc_jit_rvalue *pwj_gcc_bitcast(const pwj_gcc_unit *unit, gcc_jit_rvalue *value, pwj_dtype to);

/* The result is of the operands' type. */
gcc_jit_rvalue *pwj_gcc_binary(const pwj_gcc_unit *unit, gcc_jit_rvalue *a,
                               enum gcc_jit_binary_op op, gcc_jit_rvalue *b);

/* Offsets and indices are int64, and an element may lie at any alignment. Only a table's pointer is
 * made from an integer, since GCC then thinks that it could point at a slot. */
gcc_jit_rvalue *pwj_gcc_advance(const pwj_gcc_unit *unit, gcc_jit_rvalue *pointer,
                                gcc_jit_rvalue *bytes);
gcc_jit_lvalue *pwj_gcc_element(const pwj_gcc_unit *unit, pwj_dtype dtype, gcc_jit_rvalue *pointer,
                                gcc_jit_rvalue *index);
gcc_jit_rvalue *pwj_gcc_load_pointer(const pwj_gcc_unit *unit, gcc_jit_rvalue *place);
gcc_jit_rvalue *pwj_gcc_table_pointer(const pwj_gcc_unit *unit, gcc_jit_rvalue *address);
gcc_jit_rvalue *pwj_gcc_program_data(pwj_gcc_unit *unit);

/* Starts a function that takes `count` pointers, at most two, and returns an int32. */
pwj_gcc_writer pwj_gcc_begin_function(pwj_gcc_unit *unit, const char *name, bool is_exported,
                                      int count, unsigned lanes);
gcc_jit_rvalue *pwj_gcc_argument(const pwj_gcc_writer *writer, int number);
void pwj_gcc_return(const pwj_gcc_writer *writer, int32_t value);

gcc_jit_block *pwj_gcc_new_block(const pwj_gcc_writer *writer);

/* Ends the block with a jump to `block`, and goes on there. */
void pwj_gcc_enter(pwj_gcc_writer *writer, gcc_jit_block *block);

/* Jumps to `target` if the comparison holds, and otherwise goes on in a new block. */
void pwj_gcc_jump_if(pwj_gcc_writer *writer, gcc_jit_rvalue *a, enum gcc_jit_comparison comparison,
                     gcc_jit_rvalue *b, gcc_jit_block *target);

void pwj_gcc_assign(const pwj_gcc_writer *writer, gcc_jit_lvalue *place, gcc_jit_rvalue *value);

/* A new variable that starts with that value; or just the value, as it is at this point. */
gcc_jit_lvalue *pwj_gcc_variable(const pwj_gcc_writer *writer, gcc_jit_rvalue *value);
gcc_jit_rvalue *pwj_gcc_evaluate(const pwj_gcc_writer *writer, gcc_jit_rvalue *value);

static inline gcc_jit_rvalue *pwj_gcc_read(gcc_jit_lvalue *place) {
    return gcc_jit_lvalue_as_rvalue(place);
}

/* Each does nothing if the lane loop is already open, or already closed. */
void pwj_gcc_open_lanes(pwj_gcc_writer *writer);
void pwj_gcc_close_lanes(pwj_gcc_writer *writer);

/* Slots are reused, since libgccjit has no scopes and a thread's stack may be small. */
gcc_jit_lvalue *pwj_gcc_take_slot(pwj_gcc_writer *writer, pwj_dtype dtype);
void pwj_gcc_free_slot(pwj_gcc_writer *writer, pwj_dtype dtype, gcc_jit_lvalue *slot);

#endif
