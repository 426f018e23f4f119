#include "ir/draft.h"

#include "ir/fold.h"
#include "ir/word.h"

enum { FIRST_SHARED_CAPACITY = 32, VACATED = INT32_MAX };

static pwj_ref append(pwj_draft *draft, pwj_node node, pwj_ref home) {
    PWJ_PUSH(draft->arena, draft->nodes, node);
    const pwj_placement placement = {.home = home, .origin = draft->origin ? *draft->origin : 0};
    PWJ_PUSH(draft->arena, draft->placements, placement);
    return draft->nodes.count - 1;
}

void pwj_draft_start(pwj_draft *draft, pwj_arena *arena) {
    *draft = (pwj_draft){.arena = arena};
    append(draft, (pwj_node){.op = PWJ_OP_CONSTANT}, 0);
}

static pwj_ref home_of(const pwj_draft *draft, pwj_ref ref) {
    return draft->placements.items[ref].home;
}

static uint32_t hash(const pwj_node *node) {
    uint64_t words[sizeof *node / sizeof(uint64_t)];
    memcpy(words, node, sizeof words);
    uint64_t mixed = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        mixed = (mixed ^ (mixed >> 29) ^ words[i] ^ (words[i] >> 32)) * 0x9e3779b97f4a7c15;
    return (uint32_t)(mixed >> 32);
}

/* The entry that holds an equal node, or else the one where it would go: the first that a rewind
 * has vacated, or an empty one. */
static pwj_ref *find_entry(const pwj_draft *draft, const pwj_node *node) {
    pwj_ref *vacated = NULL;
    for (uint32_t probe = hash(node);; probe++) {
        pwj_ref *entry = &draft->shared[probe & (draft->shared_capacity - 1)];
        if (!*entry)
            return vacated ? vacated : entry;
        if (*entry == VACATED)
            vacated = vacated ? vacated : entry;
        else if (memcmp(pwj_draft_node(draft, *entry), node, sizeof *node) == 0)
            return entry;
    }
}

static bool is_taken(pwj_ref entry) {
    return entry && entry != VACATED;
}

static void grow_shared(pwj_draft *draft) {
    const pwj_ref *old = draft->shared;
    const uint32_t old_capacity = draft->shared_capacity;
    draft->shared_capacity = old_capacity ? 4 * old_capacity : FIRST_SHARED_CAPACITY;
    draft->shared = PWJ_NEW(draft->arena, pwj_ref, draft->shared_capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (is_taken(old[i]))
            *find_entry(draft, pwj_draft_node(draft, old[i])) = old[i];
}

static pwj_ref share(pwj_draft *draft, pwj_node node, pwj_ref home) {
    if (2 * draft->shared_count >= draft->shared_capacity)
        grow_shared(draft);
    pwj_ref *entry = find_entry(draft, &node);
    if (is_taken(*entry) && !draft->placements.items[home_of(draft, *entry)].closed)
        return *entry;
    draft->shared_count += !*entry;
    return *entry = append(draft, node, home);
}

pwj_ref pwj_draft_add(pwj_draft *draft, pwj_node node) {
    const pwj_ref folded = pwj_fold(draft, &node);
    if (folded)
        return folded;

    const pwj_op op = node.op;
    const pwj_ref owner = node.operands[0];
    if (op == PWJ_OP_IF || op == PWJ_OP_LOOP)
        return draft->region = append(draft, node, draft->region);
    if (op == PWJ_OP_END_IF || op == PWJ_OP_END_LOOP) {
        draft->placements.items[owner].closed = true;
        draft->region = home_of(draft, owner);
        return append(draft, node, owner);
    }
    if (op == PWJ_OP_WHILE || op == PWJ_OP_NEXT)
        return append(draft, node, draft->region);
    if (op == PWJ_OP_CARRY)
        return append(draft, node, home_of(draft, owner));
    if (op == PWJ_OP_PHI || op == PWJ_OP_RESULT)
        return share(draft, node, home_of(draft, owner));
    return share(draft, node, pwj_ops[op].arity ? draft->region : 0);
}

pwj_ref pwj_draft_leaf(pwj_draft *draft, pwj_op op, pwj_dtype dtype, uint64_t number) {
    return share(draft, (pwj_node){.op = op, .dtype = dtype, .immediate = number}, 0);
}

pwj_ref pwj_draft_constant(pwj_draft *draft, pwj_dtype dtype, uint64_t word) {
    return pwj_draft_leaf(draft, PWJ_OP_CONSTANT, dtype, word & pwj_word_mask(dtype));
}

pwj_ref pwj_draft_call(pwj_draft *draft, uint32_t callee, const pwj_ref *arguments,
                       uint32_t count) {
    pwj_ref list = 0;
    while (count--)
        list = PWJ_ADD(draft, PWJ_OP_ARGUMENT, PWJ_NO_DTYPE, arguments[count], list);
    return pwj_draft_add(draft,
                         (pwj_node){.op = PWJ_OP_CALL, .operands = {list}, .immediate = callee});
}

pwj_ref pwj_draft_result(pwj_draft *draft, pwj_ref call, pwj_dtype dtype, uint32_t index) {
    return pwj_draft_add(
        draft,
        (pwj_node){.op = PWJ_OP_RESULT, .dtype = dtype, .operands = {call}, .immediate = index});
}

pwj_ref pwj_draft_copy(pwj_draft *draft, pwj_node node, const pwj_ref *copies) {
    for (int i = 0; i < 3; i++)
        node.operands[i] = copies[node.operands[i]];
    return pwj_draft_add(draft, node);
}

void pwj_draft_rewind(pwj_draft *draft, pwj_ref first) {
    while (draft->region >= first)
        draft->region = home_of(draft, draft->region);
    for (pwj_ref ref = first; draft->shared && ref < draft->nodes.count; ref++) {
        pwj_ref *entry = find_entry(draft, pwj_draft_node(draft, ref));
        if (*entry == ref)
            *entry = VACATED;
    }
    draft->nodes.count = draft->placements.count = first;
}
