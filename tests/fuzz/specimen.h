/* An input read as a kernel's text. Its last bytes also choose the options and the operands, and a
 * first line `#K=VALUE` binds the constant K. */
#ifndef PWJ_TESTS_FUZZ_SPECIMEN_H
#define PWJ_TESTS_FUZZ_SPECIMEN_H

#include "tests/fuzz/fuzz.h"
#include "tests/support/tensor.h"

typedef struct specimen {
    const char *text;
    size_t length;
    choices choices;
    pwj_kernel_options options;
    pwj_constant constant;
    char constant_value[128];
    pwj_view inputs[PWJ_MAX_OPERANDS];
    size_t input_count;
} specimen;

void specimen_read(specimen *s, const uint8_t *bytes, size_t size);

size_t specimen_mentions(const specimen *s, const char *word);

/* Whether running it is sure to end soon. */
bool specimen_is_brief(const specimen *s);

/* Whether the call succeeded. A failure must be one that a user's mistake can cause. */
bool specimen_passes(pwj_status status);

/* NULL if the text is refused. */
pwj_kernel *specimen_kernel(const specimen *s, const char *backend);

/* Random inputs, most of which broadcast to that shape. They last until test_release_memory. */
void specimen_choose_inputs(specimen *s, const pwj_kernel *kernel, int64_t rows, int64_t columns);

/* Runs the kernel into new outputs, which last as long. */
pwj_status specimen_run(const specimen *s, pwj_kernel *kernel, const pwj_outputs *inferred,
                        pwj_view *outputs);

#endif
