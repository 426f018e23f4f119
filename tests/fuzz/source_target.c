/* Any text, through the parser, the typer and lowering: printed for a target, or interpreted.
 * Now and then it is differentiated too. */
#include "tests/fuzz/specimen.h"

static void lower(specimen *s, pwj_kernel *kernel) {
    static const char *const targets[] = {NULL, "x86-64", NULL, "x86-64-v4", NULL, "sm_75"};
    pwj_outputs inferred = {.size = sizeof inferred};
    pwj_view outputs[PWJ_MAX_OPERANDS];
    specimen_choose_inputs(s, kernel, 1 + (int64_t)(s->length % 3), 2);
    if (!specimen_passes(pwj_kernel_infer(kernel, s->inputs, s->input_count, &inferred)))
        return;
    const char *target = CHOOSE(&s->choices, targets);
    if (target || !specimen_is_brief(s))
        specimen_passes(pwj_kernel_emit(kernel, s->inputs, s->input_count, NULL, 0, target,
                                        PWJ_FORMAT_IR, fuzz_discard, NULL));
    else
        specimen_passes(specimen_run(s, kernel, &inferred, outputs));
}

static void differentiate(specimen *s, pwj_kernel *kernel) {
    const size_t wanted = choose(&s->choices, 2), given = 0;
    pwj_kernel *gradient;
    if (!specimen_passes(pwj_kernel_gradient(kernel, &wanted, 1, &given, 1, &gradient)))
        return;
    lower(s, gradient);
    pwj_kernel_destroy(gradient);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    specimen s;
    specimen_read(&s, bytes, size);
    pwj_kernel *kernel = specimen_kernel(&s, "interpreter");
    if (kernel)
        (size % 4 ? lower : differentiate)(&s, kernel);
    pwj_kernel_destroy(kernel);
    test_release_memory();
    return 0;
}
