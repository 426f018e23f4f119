/* A call that is prepared once and launched for each step of a descent: in place, with a transposed
 * operand and a scalar that changes. Prints: -1.75 -5.25 -3.5 -7 */
#include <pwjit/pwjit.h>
#include <stdio.h>

static pwj_status descend(pwj_kernel *kernel, float weights[2][2], float gradient[2][2]) {
    const int64_t shape[] = {2, 2};
    const int64_t transposed[] = {sizeof gradient[0][0], sizeof gradient[0]};
    double rate = 1;
    const pwj_view inputs[] = {
        {.data = weights, .dtype = PWJ_FLOAT32, .rank = 2, .shape = shape},
        {.data = &rate, .dtype = PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK},
        {.data = gradient, .dtype = PWJ_FLOAT32, .rank = 2, .shape = shape, .strides = transposed},
    };
    pwj_call *call = NULL;
    pwj_status status = pwj_call_prepare(kernel, inputs, 3, &inputs[0], 1, NULL, &call);
    for (int step = 0; step < 3 && status == PWJ_OK; step++) {
        void *const data[] = {weights, &rate, gradient, weights};
        status = pwj_call_launch(call, data, NULL);
        rate /= 2;
    }
    pwj_call_destroy(call);
    return status;
}

int main(void) {
    static const char text[] = "weights - rate * gradient";
    float weights[2][2] = {{0}}, gradient[2][2] = {{1, 2}, {3, 4}};
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    const bool failed = pwj_context_create(NULL, &context) ||
                        pwj_kernel_create(context, text, sizeof text - 1, NULL, &kernel) ||
                        descend(kernel, weights, gradient);
    if (failed)
        fprintf(stderr, "%s\n", pwj_error_message());
    else
        printf("%g %g %g %g\n", weights[0][0], weights[0][1], weights[1][0], weights[1][1]);
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return failed;
}
