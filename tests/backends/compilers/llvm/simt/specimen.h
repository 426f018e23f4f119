/* A random call for the SIMT planner and emitter: operands of many widths and layouts in one block
 * of memory, a program that mixes all their bits, and what the block must hold afterwards. */
#ifndef PWJ_TESTS_BACKENDS_COMPILERS_LLVM_SIMT_SPECIMEN_H
#define PWJ_TESTS_BACKENDS_COMPILERS_LLVM_SIMT_SPECIMEN_H

#include "backends/devices/runner.h"
#include "lowering/plan/simt/launch.h"

enum { SPECIMEN_READABLE = 1, SPECIMEN_WRITABLE = 2 };

/* Lives in the memory of test_allocate. */
typedef struct specimen {
    uint64_t seed;
    pwj_program program;
    pwj_space space;                  /* simplified */
    uint64_t bases[PWJ_MAX_OPERANDS]; /* in `memory` */
    pwj_layout_key layout;
    uint64_t uniform;
    size_t size;
    unsigned char *memory;
    unsigned char *expected;
    unsigned char *rights; /* by byte: whether an input or an output is there */
} specimen;

specimen *specimen_create(uint64_t seed);

/* The first from that seed on that the general plan, which it is given, must cut into slices. */
specimen *specimen_of_high_rank(uint64_t seed);

/* Calls launch(user, space, bases) for each launch that covers the specimen. */
void specimen_slice(const specimen *s,
                    void (*launch)(void *user, const pwj_space *space, const uint64_t *bases),
                    void *user);

/* Asserts that `memory` is as expected. */
void specimen_check(const specimen *s);

/* Compiles for `target`; the caller destroys the buffer. */
pwj_buffer specimen_compile(const specimen *s, const pwj_target *target, pwj_format format);

/* Runs it in the memory of a device. `linker` is that device, or NULL to link without one. */
void specimen_run(specimen *s, pwj_open_device *device, pwj_open_device *linker);

#endif
