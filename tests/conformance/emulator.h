/* A cross-built runtime with no compiler, under qemu-user. Each call is precompiled here, and the
 * guest (guest/main.c) runs it from the cache folder. */
#ifndef PWJ_TESTS_CONFORMANCE_EMULATOR_H
#define PWJ_TESTS_CONFORMANCE_EMULATOR_H

#include "tests/conformance/layout.h"
#include "tests/support/support.h"

typedef struct emulator emulator;

/* Takes "aarch64" or "riscv64". Skips the test if this build has no guest for it. */
emulator *emulator_open(const char *architecture);
void emulator_close(emulator *e);

/* Runs a call with the runner's options, and sets `stats` to what the guest counted. The seed picks
 * the processor, and whether the code is for that very one and that very layout. */
pwj_status emulator_launch(emulator *e, uint64_t seed, const test_runner *on, const char *text,
                           const call_layout *l, const pwj_view *views, pwj_stats *stats);

#endif
