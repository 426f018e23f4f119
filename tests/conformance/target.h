/* What the suite runs on, and the proof that it was compiled code that ran. */
#ifndef PWJ_TESTS_CONFORMANCE_TARGET_H
#define PWJ_TESTS_CONFORMANCE_TARGET_H

#include "tests/conformance/emulator.h"

typedef struct target_row {
    const char *name;
    const char *backend;   /* default: "llvm" */
    const char *device;    /* default: the CPU */
    const char *plugin;    /* a path for PWJIT_PLUGINS */
    void (*prepare)(void); /* called first; it may set variables, or skip the test */
    bool is_emulated;      /* `name` is then an architecture */
    bool lacks_float64;    /* so that a kernel which needs it may fall back to the CPU */
    bool compiles_slowly;  /* its quick sample is each plan, and one op, cast and kernel */
    unsigned samples;      /* how many times the quick sample to take; default: 1 */
} target_row;

typedef struct test_target {
    target_row row;
    test_runner runner;
    emulator *emulator;
    uint64_t seed;
    const char *machine; /* what the current case is compiled for, such as "sm_90" */
    uint64_t loads;      /* of code for that machine, as the log tells of them */
    bool case_has_code;
    bool case_has_many_arguments; /* more than the device takes, so that it falls back */
    uint64_t compiled_runs, fallbacks;
} test_target;

void target_open(test_target *t, target_row row);
void target_close(test_target *t);

void target_begin_case(test_target *t, uint64_t seed);

/* As test_launch, on the layout's operands, and fails the test unless compiled code did the work.
 */
pwj_status target_launch(test_target *t, pwj_kernel *kernel, const char *text, const call_layout *l,
                         const pwj_view *views);

#endif
