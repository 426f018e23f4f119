/* Gives a program a copy of its body for each plane, as lowering/plan/vector/planes.h describes. */
#include "lowering/passes/passes.h"

/* In a longer body, staging is a small part of the work, and the copies are slow to compile. */
enum { LONGEST_BODY = 128 };

static bool is_worth_copying(const pwj_flat *flat, const pwj_program *program, unsigned planes,
                             unsigned stepped, bool permutes) {
    /* Without free permutes, only bytes and pairs are sooner shuffled apart than staged. */
    if (planes > 2 && !permutes)
        for (uint32_t i = 0; i < program->operand_count; i++)
            if ((uint64_t)stepped >> i & 1 && pwj_dtypes[program->operands[i].stored].size > 1)
                return false;
    for (uint32_t i = 0; i < program->output_count; i++)
        if (program->operands[i].parts != 1)
            return false;
    return flat->body.node_count <= LONGEST_BODY;
}

void pwj_copy_for_planes(pwj_arena *arena, pwj_flat *flat, pwj_program *program, unsigned planes,
                         unsigned repeated, unsigned stepped, bool permutes) {
    if (planes < 2 || !is_worth_copying(flat, program, planes, stepped, permutes))
        return;
    const pwj_graph *body = &flat->body;
    const uint32_t outputs = program->output_count;
    pwj_ref *copies = PWJ_NEW(arena, pwj_ref, body->node_count);
    pwj_ref *results = PWJ_NEW(arena, pwj_ref, (size_t)outputs * planes);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    for (unsigned plane = 0; plane < planes; plane++) {
        for (pwj_ref ref = 1; ref < body->node_count; ref++) {
            pwj_node node = body->nodes[ref];
            if (node.op == PWJ_OP_PARAMETER) {
                const uint64_t input = node.immediate / 2,
                               first = outputs + (input - outputs) * planes;
                node.immediate =
                    2 * (repeated >> input & 1 ? first : first + plane) + node.immediate % 2;
            }
            copies[ref] = pwj_graph_copy_node(&builder, node, copies);
        }
        for (uint32_t i = 0; i < outputs; i++)
            results[i * planes + plane] = copies[body->results[i]];
    }
    flat->body = pwj_graph_finish(&builder, results, outputs * planes);
    flat->body.name = program->name;

    program->operand_count = outputs + (program->operand_count - outputs) * planes;
    for (uint32_t i = program->operand_count; i-- > outputs;)
        program->operands[i] = program->operands[outputs + (i - outputs) / planes];
    for (uint32_t i = 0; i < outputs; i++)
        program->operands[i].parts = (uint8_t)planes;
    program->planes = (uint8_t)planes;
}
