#include "lowering/plan/simt/general.h"
#include "tests/backends/compilers/llvm/simt/simulator.h"
#include "tests/support/support.h"

/* PWJIT_SIMT_COUNT and PWJIT_SIMT_SEED make a longer run. */
Test(simt, random_layouts_are_right_when_simulated) {
    const uint64_t first = test_environment_number("PWJIT_SIMT_SEED", 0);
    const uint64_t count = test_environment_number("PWJIT_SIMT_COUNT", 120);
    unsigned kinds = 0;
    unsigned patterns = 0;
    bool was_flat = false, had_seams = false;
    for (uint64_t seed = first; seed < first + count; seed++) {
        specimen *s = specimen_create(seed);
        kinds |= 1U << s->layout.kind;
        had_seams |= s->layout.simt.has_seams;
        was_flat |= s->layout.simt.is_flat;
        for (uint32_t i = 0; i < s->layout.operand_count; i++)
            patterns |= 1U << pwj_simt_access_of(&s->layout, i).pattern;
        simulate(s, seed % 8 == 0 ? UINT32_MAX : 1);
        specimen_check(s);
        test_release_memory();
    }
    cr_expect_eq(kinds, (2U << PWJ_LOOP_TILED) - 1, "not every kind of plan was met");
    cr_expect(had_seams, "no plan had seams");
    cr_expect(was_flat, "no tile was flat");
    cr_expect_eq(patterns, (2U << PWJ_SIMT_GROUPED) - 1, "not every pattern was met");
}

Test(simt, the_general_plan_serves_every_layout) {
    for (uint64_t seed = 0; seed < 12; seed++) {
        specimen *s = seed % 4 ? specimen_create(seed) : specimen_of_high_rank(100 * seed);
        pwj_simt_plan_general(s->space.operand_count, &s->layout);
        simulate(s, 1);
        specimen_check(s);
        test_release_memory();
    }
}
