/* An RMS norm that also gives each row's scale and the sum of all that it stores. Its outputs have
 * three shapes. Prints: (2, 4) 1 -1 1 -1 2 0 0 0; (2, 1) 0.5 0.25; () 2 */
#include <pwjit/pwjit.h>
#include <stdio.h>

static const char text[] = "def rms_norm(x):\n"
                           "    r = rsqrt(mean(x * x, -1, keepdim=True))\n"
                           "    return x * r, r, sum(x * r)";

enum { OUTPUTS = 3 };

static void print(const pwj_view *view) {
    int64_t count = 1;
    printf("(");
    for (int32_t d = 0; d < view->rank; d++) {
        printf("%s%d", d ? ", " : "", (int)view->shape[d]);
        count *= view->shape[d];
    }
    printf(")");
    for (int64_t i = 0; i < count; i++)
        printf(" %g", ((const float *)view->data)[i]);
}

static pwj_status normalize(pwj_kernel *kernel) {
    float x[2][4] = {{2, -2, 2, -2}, {8, 0, 0, 0}}, data[OUTPUTS][2 * 4];
    const pwj_view input = {.data = x, .dtype = PWJ_FLOAT32, .rank = 2, .shape = (int64_t[]){2, 4}};
    pwj_outputs inferred[OUTPUTS];
    pwj_view outputs[OUTPUTS];
    for (size_t i = 0; i < OUTPUTS; i++) {
        pwj_outputs *o = &inferred[i];
        o->size = sizeof *o;
        const pwj_status status = pwj_kernel_infer_output(kernel, &input, 1, i, o);
        if (status != PWJ_OK)
            return status;
        outputs[i] =
            (pwj_view){.data = data[i], .dtype = o->dtypes[i], .rank = o->rank, .shape = o->shape};
    }
    const pwj_status status = pwj_kernel_run(kernel, &input, 1, outputs, OUTPUTS, NULL);
    for (size_t i = 0; status == PWJ_OK && i < OUTPUTS; i++) {
        print(&outputs[i]);
        printf(i + 1 < OUTPUTS ? "; " : "\n");
    }
    return status;
}

int main(void) {
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    const bool failed = pwj_context_create(NULL, &context) ||
                        pwj_kernel_create(context, text, sizeof text - 1, NULL, &kernel) ||
                        normalize(kernel);
    if (failed)
        fprintf(stderr, "%s\n", pwj_error_message());
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return failed;
}
