/* The same code for any device, which is the program's argument: cpu, or cuda:0.
 * Prints: 2 3 4 5 */
#include <pwjit/pwjit.h>
#include <stdio.h>

enum { LENGTH = 4 };

static bool run_on(pwj_context *context, pwj_device device, pwj_kernel *kernel, float *values) {
    const size_t bytes = LENGTH * sizeof *values;
    pwj_view x = {.dtype = PWJ_FLOAT32, .rank = 1, .shape = (int64_t[]){LENGTH}, .device = device};
    if (pwj_device_allocate(context, device, bytes, &x.data) != PWJ_OK)
        return false;
    /* All three steps are on the default stream, and the last waits for the others. */
    const bool failed = pwj_device_copy(context, device, x.data, values, bytes, NULL) ||
                        pwj_kernel_run(kernel, &x, 1, &x, 1, NULL) ||
                        pwj_device_copy(context, device, values, x.data, bytes, NULL);
    pwj_device_release(context, device, x.data);
    return !failed;
}

int main(int argc, char **argv) {
    static const char text[] = "sqrt(x) + 1";
    float values[LENGTH] = {1, 4, 9, 16};
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    pwj_device device;
    const bool failed = pwj_context_create(NULL, &context) ||
                        pwj_device_find(context, argc > 1 ? argv[1] : "cpu", &device) ||
                        pwj_kernel_create(context, text, sizeof text - 1, NULL, &kernel) ||
                        !run_on(context, device, kernel, values);
    if (failed)
        fprintf(stderr, "%s\n", pwj_error_message());
    else
        printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return failed;
}
