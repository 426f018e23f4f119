#include "ir/graph_builder.h"

#include "ir/fold.h"
#include "ir/word.h"

enum { FIRST_SHARED_CAPACITY = 32, VACATED = INT32_MAX };

static pwj_ref append(pwj_graph_builder *builder, pwj_node node, pwj_ref home) {
    PWJ_PUSH(builder->arena, builder->nodes, node);
    const pwj_node_site placement = {.home = home,
                                     .origin = builder->origin ? *builder->origin : 0};
    PWJ_PUSH(builder->arena, builder->sites, placement);
    return builder->nodes.count - 1;
}

void pwj_graph_start(pwj_graph_builder *builder, pwj_arena *arena) {
    *builder = (pwj_graph_builder){.arena = arena};
    append(builder, (pwj_node){.op = PWJ_OP_CONSTANT}, 0);
}

static pwj_ref home_of(const pwj_graph_builder *builder, pwj_ref ref) {
    return builder->sites.items[ref].home;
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
static pwj_ref *find_entry(const pwj_graph_builder *builder, const pwj_node *node) {
    pwj_ref *vacated = NULL;
    for (uint32_t probe = hash(node);; probe++) {
        pwj_ref *entry = &builder->shared[probe & (builder->shared_capacity - 1)];
        if (!*entry)
            return vacated ? vacated : entry;
        if (*entry == VACATED)
            vacated = vacated ? vacated : entry;
        else if (memcmp(pwj_graph_node(builder, *entry), node, sizeof *node) == 0)
            return entry;
    }
}

static bool is_taken(pwj_ref entry) {
    return entry && entry != VACATED;
}

static void grow_shared(pwj_graph_builder *builder) {
    const pwj_ref *old = builder->shared;
    const uint32_t old_capacity = builder->shared_capacity;
    builder->shared_capacity = old_capacity ? 4 * old_capacity : FIRST_SHARED_CAPACITY;
    builder->shared = PWJ_NEW(builder->arena, pwj_ref, builder->shared_capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (is_taken(old[i]))
            *find_entry(builder, pwj_graph_node(builder, old[i])) = old[i];
}

static pwj_ref share(pwj_graph_builder *builder, pwj_node node, pwj_ref home) {
    if (2 * builder->shared_count >= builder->shared_capacity)
        grow_shared(builder);
    pwj_ref *entry = find_entry(builder, &node);
    if (is_taken(*entry) && !builder->sites.items[home_of(builder, *entry)].closed)
        return *entry;
    builder->shared_count += !*entry;
    return *entry = append(builder, node, home);
}

pwj_ref pwj_graph_add(pwj_graph_builder *builder, pwj_node node) {
    const pwj_ref folded = pwj_fold(builder, &node);
    if (folded)
        return folded;

    const pwj_op op = node.op;
    const pwj_ref owner = node.operands[0];
    if (op == PWJ_OP_IF || op == PWJ_OP_LOOP)
        return builder->region = append(builder, node, builder->region);
    if (op == PWJ_OP_END_IF || op == PWJ_OP_END_LOOP) {
        builder->sites.items[owner].closed = true;
        builder->region = home_of(builder, owner);
        return append(builder, node, owner);
    }
    if (op == PWJ_OP_WHILE || op == PWJ_OP_NEXT)
        return append(builder, node, builder->region);
    if (op == PWJ_OP_CARRY)
        return append(builder, node, home_of(builder, owner));
    if (op == PWJ_OP_PHI || op == PWJ_OP_RESULT)
        return share(builder, node, home_of(builder, owner));
    return share(builder, node, pwj_ops[op].arity ? builder->region : 0);
}

pwj_ref pwj_graph_leaf(pwj_graph_builder *builder, pwj_op op, pwj_dtype dtype, uint64_t number) {
    return share(builder, (pwj_node){.op = op, .dtype = dtype, .immediate = number}, 0);
}

pwj_ref pwj_graph_constant(pwj_graph_builder *builder, pwj_dtype dtype, uint64_t word) {
    return pwj_graph_leaf(builder, PWJ_OP_CONSTANT, dtype, word & pwj_word_mask(dtype));
}

pwj_ref pwj_graph_call(pwj_graph_builder *builder, uint32_t callee, const pwj_ref *arguments,
                       uint32_t count) {
    pwj_ref list = 0;
    while (count--)
        list = PWJ_ADD(builder, PWJ_OP_ARGUMENT, PWJ_NO_DTYPE, arguments[count], list);
    return pwj_graph_add(builder,
                         (pwj_node){.op = PWJ_OP_CALL, .operands = {list}, .immediate = callee});
}

pwj_ref pwj_graph_result(pwj_graph_builder *builder, pwj_ref call, pwj_dtype dtype,
                         uint32_t index) {
    return pwj_graph_add(
        builder,
        (pwj_node){.op = PWJ_OP_RESULT, .dtype = dtype, .operands = {call}, .immediate = index});
}

pwj_ref pwj_graph_copy_node(pwj_graph_builder *builder, pwj_node node, const pwj_ref *copies) {
    for (int i = 0; i < 3; i++)
        node.operands[i] = copies[node.operands[i]];
    return pwj_graph_add(builder, node);
}

void pwj_graph_rewind(pwj_graph_builder *builder, pwj_ref first) {
    while (builder->region >= first)
        builder->region = home_of(builder, builder->region);
    for (pwj_ref ref = first; builder->shared && ref < builder->nodes.count; ref++) {
        pwj_ref *entry = find_entry(builder, pwj_graph_node(builder, ref));
        if (*entry == ref)
            *entry = VACATED;
    }
    builder->nodes.count = builder->sites.count = first;
}
