#include "tests/conformance/target.h"

#include "backends/targets/x86.h"
#include "jit/context.h"

#include <stdlib.h>
#include <string.h>

/* Counters do not tell compiled code from the interpreter's program, but the log does. */
static void count_loads(void *user, pwj_log_level level, const char *line) {
    (void)level;
    test_target *t = user;
    char phrase[64];
    snprintf(phrase, sizeof phrase, " for %s in ", t->machine);
    t->loads += strstr(line, phrase) != NULL;
    t->case_has_many_arguments |=
        strstr(line, "on the CPU in place of") && strstr(line, "bytes of arguments");
}

static pwj_open_device *device_of(const test_target *t) {
    pwj_open_device *device;
    ASSERT_OK(pwj_context_device(t->runner.context, t->runner.device, &device));
    return device;
}

void target_open(test_target *t, target_row row) {
    *t = (test_target){.row = row, .machine = ""};
    if (row.prepare)
        row.prepare();
    if (row.plugin)
        setenv("PWJIT_PLUGINS", row.plugin, true);
    test_runner *on = &t->runner;
    const bool is_cuda = row.device && strncmp(row.device, "cuda", 4) == 0;
    test_runner_open(on, is_cuda ? TEST_ON_CUDA : TEST_ON_CPU);
    on->context->host.log = (pwj_log_sink){count_loads, t};
    if (row.backend)
        on->options.backend = row.backend;
    if (row.device)
        ASSERT_OK(pwj_device_find(on->context, row.device, &on->device));
    if (row.is_emulated)
        t->emulator = emulator_open(row.name);
    t->machine = row.is_emulated ? row.name : device_of(t)->target.name;
}

void target_close(test_target *t) {
    if (t->emulator)
        emulator_close(t->emulator);
    test_runner_close(&t->runner);
    test_release_memory();
}

/* Half of a CPU's cases are compiled for an older processor, as far as this one can stand in. */
void target_begin_case(test_target *t, uint64_t seed) {
    t->seed = seed;
    t->case_has_code = t->case_has_many_arguments = false;
    if (t->runner.device.kind != PWJ_DEVICE_CPU || t->emulator)
        return;
    pwj_target chosen;
    ASSERT_OK(pwj_target_from_name("host", &chosen));
    pwj_target older = chosen;
    for (uint64_t steps = seed % 2 ? seed / 2 % 3 + 1 : 0; steps && pwj_target_step_down(&older);
         steps--)
        chosen = older;
    /* Any processor with AVX2 can gather, however slowly. */
    if (seed % 4 == 0 && chosen.architecture == PWJ_ARCHITECTURE_X86_64 &&
        chosen.features & PWJ_X86_V3)
        chosen.features ^= PWJ_X86_QUICK_GATHER;
    device_of(t)->target = chosen;
}

static pwj_stats read_stats(const test_target *t) {
    pwj_stats stats = {.size = sizeof stats};
    ASSERT_OK(pwj_context_stats(t->runner.context, &stats));
    return stats;
}

/* Sets `stats` to what the call counted. */
static pwj_status launch_here(test_target *t, pwj_kernel *kernel, const call_layout *l,
                              const pwj_view *views, pwj_stats *stats) {
    const pwj_stats before = read_stats(t);
    const uint64_t loads_before = t->loads;
    const pwj_status status =
        test_launch(&t->runner, kernel, views, l->input_count, views + l->input_count,
                    l->operand_count - l->input_count);
    *stats = read_stats(t);
    stats->launches -= before.launches;
    stats->fallbacks -= before.fallbacks;
    t->case_has_code |= t->loads > loads_before;
    return status;
}

pwj_status target_launch(test_target *t, pwj_kernel *kernel, const char *text, const call_layout *l,
                         const pwj_view *views) {
    pwj_stats stats = {0};
    const pwj_status status =
        t->emulator ? emulator_launch(t->emulator, t->seed, &t->runner, text, l, views, &stats)
                    : launch_here(t, kernel, l, views, &stats);
    /* With no compiler, only the interpreter's program counts as a compile. */
    if (t->emulator)
        t->case_has_code = stats.disk_hits > 0 && stats.compiles == 0;
    if (status != PWJ_OK || test_element_count(&views[l->input_count]) == 0)
        return status;
    if (stats.fallbacks) {
        cr_expect(t->row.lacks_float64 || t->case_has_many_arguments,
                  "this fell back to the CPU:\n%s", text);
        t->fallbacks++;
    } else {
        cr_expect(stats.launches && t->case_has_code, "no code for %s ran this:\n%s", t->machine,
                  text);
        t->compiled_runs++;
    }
    return status;
}
