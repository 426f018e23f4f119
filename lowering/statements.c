#include "lowering/statements.h"

const uint64_t *pwj_find_dependences(const pwj_graph *body, uint64_t *zeroed_by_node) {
    uint64_t *varies_with = zeroed_by_node;
    for (pwj_ref first = 1, end; first < body->node_count; first = end) {
        const pwj_node *node = &body->nodes[first];
        uint64_t operands = node->op == PWJ_OP_PARAMETER ? UINT64_C(1) << node->immediate / 2 : 0;
        end = pwj_end_of_statement(body, first);
        for (pwj_ref i = first; i < end; i++)
            for (unsigned k = 0; k < 3; k++)
                operands |= varies_with[body->nodes[i].operands[k]];
        for (pwj_ref i = first; i < end; i++)
            varies_with[i] = operands;
    }
    return varies_with;
}

uint64_t pwj_operands_read(const pwj_graph *body) {
    uint64_t read = 0;
    for (pwj_ref i = 1; i < body->node_count; i++)
        if (body->nodes[i].op == PWJ_OP_PARAMETER)
            read |= (uint64_t)1 << body->nodes[i].immediate / 2;
    return read;
}

void pwj_mark_needed(pwj_arena *arena, const pwj_graph *graph, const bool *cut, bool *needed) {
    pwj_ref *starts = PWJ_NEW(arena, pwj_ref, graph->node_count + 1); /* by a statement's end */
    for (pwj_ref first = 1; first < graph->node_count; first = pwj_end_of_statement(graph, first))
        starts[pwj_end_of_statement(graph, first)] = first;
    for (pwj_ref end = graph->node_count; end > 1; end = starts[end]) {
        bool is_needed = false;
        for (pwj_ref i = starts[end]; i < end; i++)
            is_needed |= needed[i] && !(cut && cut[i]);
        for (pwj_ref i = starts[end]; is_needed && i < end; i++) {
            const pwj_ref *operands = graph->nodes[i].operands;
            needed[i] = needed[operands[0]] = needed[operands[1]] = needed[operands[2]] = true;
        }
    }
}

uint64_t pwj_find_failure_guards(const pwj_graph *body, const pwj_graph *routines) {
    uint64_t guards = 0, guard = 0; /* the latter is of the outermost such branch that is open */
    for (pwj_ref ref = 1, end = 0; ref < body->node_count; ref++) {
        const pwj_node *node = &body->nodes[ref], *condition = &body->nodes[node->operands[0]];
        if (ref > end && node->op == PWJ_OP_IF && condition->op == PWJ_OP_UNIFORM &&
            condition->immediate < 64) {
            guard = UINT64_C(1) << condition->immediate;
            end = (pwj_ref)node->immediate;
        }
        const bool can_fail = node->op == PWJ_OP_FAIL_IF ||
                              (node->op == PWJ_OP_LOOP && node->immediate != PWJ_NO_LIMIT) ||
                              (node->op == PWJ_OP_CALL && routines[node->immediate].failures);
        if (can_fail && ref > end)
            return 0;
        guards |= can_fail ? guard : 0;
    }
    return guards;
}

const pwj_ref *pwj_find_last_uses(pwj_arena *arena, const pwj_graph *graph) {
    const pwj_node *nodes = graph->nodes;
    pwj_ref *last = PWJ_NEW(arena, pwj_ref, graph->node_count);
    for (pwj_ref i = 1; i < graph->node_count; i++) {
        const pwj_ref *operands = nodes[i].operands;
        /* A PHI takes its outer value at the IF, and a CALL its arguments from the whole list. */
        for (unsigned k = 0; k < 3; k++) {
            const pwj_ref use = nodes[i].op == PWJ_OP_PHI && k == 2 ? operands[0] : i;
            if (use > last[operands[k]])
                last[operands[k]] = use;
        }
        if (nodes[i].op == PWJ_OP_CALL)
            for (pwj_ref list = operands[0]; list; list = nodes[list].operands[1])
                last[nodes[list].operands[0]] = i;
    }
    for (uint32_t i = 0; i < graph->result_count; i++)
        last[graph->results[i]] = graph->node_count;
    return last;
}

uint32_t pwj_peak_words(pwj_arena *arena, const pwj_graph *graph) {
    const pwj_ref *last = pwj_find_last_uses(arena, graph);
    uint32_t *freed = PWJ_NEW(arena, uint32_t, graph->node_count + 1);
    uint32_t live = 0, peak = 0;
    for (pwj_ref i = 1; i < graph->node_count; i++) {
        const pwj_node *node = &graph->nodes[i];
        const bool is_held =
            last[i] > i && node->op != PWJ_OP_CONSTANT && node->op != PWJ_OP_UNIFORM;
        const uint32_t words = is_held ? (pwj_dtypes[node->dtype].size + 3U) / 4 : 0;
        freed[last[i]] += words;
        live += words - freed[i];
        peak = live > peak ? live : peak;
    }
    return peak;
}
