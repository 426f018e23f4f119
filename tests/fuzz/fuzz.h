/* What the fuzz targets share. Each is a libFuzzer program, or else is linked with replay.c. */
#ifndef PWJ_TESTS_FUZZ_FUZZ_H
#define PWJ_TESTS_FUZZ_FUZZ_H

#include <pwjit/pwjit.h>

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A finding, unless the condition holds. */
#define REQUIRE(condition)                                                                   \
    ((condition) ? (void)0                                                                   \
                 : (fprintf(stderr, "%s:%d: not so: %s\nthe latest message: %s\n", __FILE__, \
                            __LINE__, #condition, pwj_error_message()),                      \
                    abort()))

/* An input read as decisions, from its end, where a kernel's text can keep them in a comment. */
typedef struct choices {
    const uint8_t *bytes;
    size_t left;
} choices;

/* Below `bound`, which is at most 256; 0 once the input is spent. */
static inline unsigned choose(choices *c, unsigned bound) {
    return c->left ? c->bytes[--c->left] % bound : 0;
}

static inline uint64_t choose_bits(choices *c, unsigned bytes) {
    uint64_t bits = 0;
    while (bytes--)
        bits = bits << 8 | choose(c, 256);
    return bits;
}

#define CHOOSE(c, array) (array)[choose(c, sizeof(array) / sizeof *(array))]

/* The process's one context, which has no disk cache. */
pwj_context *fuzz_context(void);

/* For pwj_kernel_emit. */
void fuzz_discard(void *user, const void *bytes, size_t count);

#endif
