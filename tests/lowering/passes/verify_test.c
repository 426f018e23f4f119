/* The verifier accepts a sound graph, and names the rule that a damaged copy of it breaks. */
#include "base/memory.h"
#include "lowering/passes/passes.h"
#include "tests/support/support.h"

enum { X = 1, ONE, IS_SMALL, BRANCH, SUM, END, MERGED, LOOP, CARRY, TEST, GUARD, NEXT, END_LOOP };

static const pwj_node sound[] = {
    {.op = PWJ_OP_CONSTANT},
    [X] = {PWJ_OP_PARAMETER, PWJ_INT32},
    [ONE] = {PWJ_OP_CONSTANT, PWJ_INT32, .immediate = 1},
    [IS_SMALL] = {PWJ_OP_LT, PWJ_BOOL, .operands = {X, ONE}},
    [BRANCH] = {PWJ_OP_IF, .operands = {IS_SMALL}, .immediate = END},
    [SUM] = {PWJ_OP_ADD, PWJ_INT32, .operands = {X, ONE}},
    [END] = {PWJ_OP_END_IF, .operands = {BRANCH}},
    [MERGED] = {PWJ_OP_PHI, PWJ_INT32, .operands = {BRANCH, SUM, X}},
    [LOOP] = {PWJ_OP_LOOP, .immediate = 9},
    [CARRY] = {PWJ_OP_CARRY, PWJ_INT32, .operands = {LOOP, MERGED}},
    [TEST] = {PWJ_OP_LT, PWJ_BOOL, .operands = {CARRY, ONE}},
    [GUARD] = {PWJ_OP_WHILE, .operands = {LOOP, TEST}, .immediate = END_LOOP},
    [NEXT] = {PWJ_OP_NEXT, .operands = {CARRY, ONE}},
    [END_LOOP] = {PWJ_OP_END_LOOP, .operands = {LOOP}},
};

typedef struct trial {
    pwj_arena arena;
    pwj_flat flat;
} trial;

static void verify(void *argument) {
    trial *t = argument;
    pwj_verify(&t->arena, &t->flat, "test");
}

static pwj_status verify_with(pwj_ref changed, pwj_node node, pwj_ref result) {
    pwj_node nodes[TEST_COUNT(sound)];
    memcpy(nodes, sound, sizeof sound);
    nodes[changed] = node;
    trial t = {.arena = {.allocator = &pwj_system_allocator},
               .flat.body = {"f", nodes, TEST_COUNT(nodes), &result, .result_count = 1}};
    const pwj_status status = pwj_arena_run(&t.arena, verify, &t);
    pwj_arena_destroy(&t.arena);
    return status;
}

static void expect_broken(pwj_status status, const char *rule) {
    cr_expect_eq(status, PWJ_ERROR_COMPILER, "%s", rule);
    cr_expect(strstr(pwj_error_message(), rule), "%s", pwj_error_message());
}

#define EXPECT_BROKEN(ref, field, value, rule)                 \
    do {                                                       \
        pwj_node damaged = sound[ref];                         \
        damaged.field = (value);                               \
        expect_broken(verify_with(ref, damaged, CARRY), rule); \
    } while (0)

Test(verify, names_the_rule_that_a_graph_breaks) {
    ASSERT_OK(verify_with(X, sound[X], CARRY));
    expect_broken(verify_with(X, sound[X], TEST), "a result is a value outside");
    EXPECT_BROKEN(SUM, operands[1], MERGED, "pass 'test', node %5 of f");
    EXPECT_BROKEN(SUM, operands[1], IS_SMALL, "takes its operands' dtype");
    EXPECT_BROKEN(SUM, dtype, PWJ_INT64, "gives the dtype");
    EXPECT_BROKEN(SUM, dtype, PWJ_FLOAT16, "machine dtype");
    EXPECT_BROKEN(SUM, op, PWJ_OP_COMPLEX, "typed nodes");
    EXPECT_BROKEN(BRANCH, immediate, SUM, "names its END_IF");
    EXPECT_BROKEN(MERGED, operands[2], SUM, "stands before the IF");
    EXPECT_BROKEN(CARRY, operands[1], SUM, "not used outside");
    EXPECT_BROKEN(GUARD, operands[1], ONE, "the dtype that is due");
    EXPECT_BROKEN(END_LOOP, operands[0], BRANCH, "nest");
    expect_broken(verify_with(NEXT, sound[TEST], CARRY), "a NEXT for each CARRY");
    expect_broken(verify_with(NEXT, (pwj_node){.op = PWJ_OP_CALL}, CARRY), "routines before it");
}
