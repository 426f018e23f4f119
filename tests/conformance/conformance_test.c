/* Every target against the interpreter, bit for bit. docs/testing.md lists the variables. */
#include "tests/conformance/case.h"
#include "tests/conformance/functions.h"
#include "tests/support/pocl.h"

#include <inttypes.h>

enum { MOST_FAILURES = 8 };

/* How many cases there are in a quick sample and in a full run. */
static uint64_t count_cases(const target_row *row, uint64_t quick, uint64_t full) {
    const uint64_t sample = quick * (row->samples ? row->samples : 1);
    const bool is_full = sample > full || test_environment_number("PWJIT_CONFORMANCE_FULL", 0);
    return test_environment_number("PWJIT_CONFORMANCE_COUNT", is_full ? full : sample);
}

static void check(target_row row, const property *p, uint64_t quick, uint64_t full) {
    if (row.compiles_slowly && !p->takes_each_plan)
        quick = p->write_kernel != write_plain_kernel;
    const uint64_t count = count_cases(&row, quick, full);
    if (count == 0)
        cr_skip_test("the plans stand for the other layouts in this target's quick sample");
    test_target t;
    target_open(&t, row);
    ASSERT_OK(pwj_context_set_threads(t.runner.context, 3));
    watch_for_crashes();
    const uint64_t first = test_environment_number("PWJIT_CONFORMANCE_SEED", 1);
    uint64_t failed = 0, refused = 0;
    for (uint64_t seed = first; seed < first + count && failed < MOST_FAILURES; seed++) {
        const verdict result = run_case(&t, p, seed);
        cr_expect_neq(result, FAILED, "case %" PRIu64 " failed", seed);
        failed += result == FAILED;
        refused += result == REFUSED;
    }
    cr_log_info("%s on %s: %" PRIu64 " cases, %" PRIu64 " refused; %" PRIu64
                " runs of compiled code, %" PRIu64 " fallbacks",
                p->name, row.name, count, refused, t.compiled_runs, t.fallbacks);
    cr_expect_leq(refused, 2 + count / (p->choose_subject ? 3 : 10),
                  "too many cases were refused to prove much");
    cr_expect_leq(t.fallbacks, 4 + 3 * t.compiled_runs, "too many cases fell back to prove much");
    target_close(&t);
}

static void ops(target_row row) {
    const property p = {"ops", choose_function, write_function_kernel, .elements = 800};
    check(row, &p, 8, count_function_cases());
}

static void dtypes(target_row row) {
    const property p = {"dtypes", choose_casts, write_cast_kernel, .elements = 500};
    check(row, &p, 3, count_cast_cases());
}

static void kernels(target_row row) {
    const property p = {"kernels", NULL, write_intricate_kernel, .elements = 400, .oddness = 20};
    check(row, &p, 8, 240);
}

static void layouts(target_row row) {
    const property p = {"layouts", NULL, write_plain_kernel, .elements = 6000, .oddness = 70};
    check(row, &p, 8, 240);
}

static void plans(target_row row) {
    const property p = {"plans",          NULL,          write_plain_kernel,
                        .elements = 9000, .oddness = 50, .takes_each_plan = true};
    check(row, &p, 5, 40);
}

/* Large enough for a CPU to use threads, and for a GPU's threads to take several elements each. */
static void large(target_row row) {
    const property p = {"large", NULL, write_plain_kernel, .elements = 700000, .oddness = 60};
    check(row, &p, 1, row.device ? 32 : 10);
}

static void reductions(target_row row) {
    const property p = {"reductions",     NULL,          write_reducing_kernel,
                        .elements = 6000, .oddness = 50, .reduces = true};
    check(row, &p, 6, 240);
}

/* Large enough for rows to be split into runs, and for a column sum to ride along. */
static void large_reductions(target_row row) {
    const property p = {"large_reductions", NULL,          write_reducing_kernel,
                        .elements = 400000, .oddness = 40, .reduces = true};
    check(row, &p, 1, row.device ? 64 : 24);
}

/* Indices have any value, and the tables lie against unreadable pages as every operand does. */
static void moves(target_row row) {
    const property p = {"moves",          NULL,          write_moving_kernel,
                        .elements = 6000, .oddness = 50, .reduces = true};
    check(row, &p, 6, 240);
}

static void large_moves(target_row row) {
    const property p = {"large_moves",      NULL,          write_moving_kernel,
                        .elements = 300000, .oddness = 40, .reduces = true};
    check(row, &p, 1, row.device ? 48 : 16);
}

#define CONFORMS_IN(family, target_name, ...)                    \
    Test(conformance, family##_##target_name) {                  \
        family((target_row){.name = #target_name, __VA_ARGS__}); \
    }

/* Takes a name and the fields of a target_row. */
#define CONFORMS(...)                          \
    CONFORMS_IN(ops, __VA_ARGS__)              \
    CONFORMS_IN(dtypes, __VA_ARGS__)           \
    CONFORMS_IN(kernels, __VA_ARGS__)          \
    CONFORMS_IN(layouts, __VA_ARGS__)          \
    CONFORMS_IN(plans, __VA_ARGS__)            \
    CONFORMS_IN(large, __VA_ARGS__)            \
    CONFORMS_IN(reductions, __VA_ARGS__)       \
    CONFORMS_IN(large_reductions, __VA_ARGS__) \
    CONFORMS_IN(moves, __VA_ARGS__)            \
    CONFORMS_IN(large_moves, __VA_ARGS__)

CONFORMS(llvm, .samples = 12)

CONFORMS(gccjit, .backend = "gccjit", .prepare = test_need_gccjit)

CONFORMS(aarch64, .is_emulated = true)
CONFORMS(riscv64, .is_emulated = true)

CONFORMS(plugin, .plugin = SIM_PLUGIN, .device = "sim:0", .lacks_float64 = true)

CONFORMS(cuda, .device = "cuda:0", .samples = 12)

CONFORMS(opencl, .device = "opencl:0", .prepare = test_use_pocl, .compiles_slowly = true)
