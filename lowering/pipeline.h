/* Software pipelining of a CPU's loop.
 *
 * A processor overlaps only the few dozen instructions that its scheduler holds, so a long chain of
 * dependent operations, such as a polynomial, leaves most of its units idle. The body is therefore
 * cut into *stages* of equal latency, and a round of the loop runs each stage on a different
 * vector, with their statements interleaved:
 *
 *     round      0    1    2    3
 *     stage 0    v0   v1   v2   v3
 *     stage 1         v0   v1   v2
 *     stage 2              v0   v1    which stores
 *
 * A wider vector gives more chains too, but they all want the same unit at the same time, and each
 * is one more copy of the body to compile. */
#ifndef PWJ_LOWERING_PIPELINE_H
#define PWJ_LOWERING_PIPELINE_H

#include "base/arena.h"
#include "lowering/program.h"

enum { PWJ_MOST_STAGES = 4 };

/* Sets the program's `stage_count` and `stage_width`. */
void pwj_choose_stages(pwj_arena *arena, pwj_program *program);

typedef struct pwj_staged_statement {
    pwj_ref first;
    uint8_t stage;
    uint32_t time; /* in cycles from the start of a round */
} pwj_staged_statement;

typedef PWJ_LIST(pwj_staged_statement) pwj_round;

/* Returns the statements that vary with the operands in `moving`, in the order of a round. They
 * get one stage if it is the other statements that make the chain long. */
pwj_round pwj_order_round(pwj_arena *arena, const pwj_program *program, uint64_t moving,
                          unsigned *stage_count);

#endif
