/* One kernel over two arrays. Prints: 11 41 91 161 */
#include <pwjit/pwjit.h>
#include <stdio.h>

int main(void) {
    static const char text[] = "a * b + 1";
    float a[] = {1, 2, 3, 4}, b[] = {10, 20, 30, 40}, y[4];
    const int64_t shape[] = {4};
    const pwj_view inputs[] = {{.data = a, .dtype = PWJ_FLOAT32, .rank = 1, .shape = shape},
                               {.data = b, .dtype = PWJ_FLOAT32, .rank = 1, .shape = shape}};
    const pwj_view output = {.data = y, .dtype = PWJ_FLOAT32, .rank = 1, .shape = shape};
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    const bool failed = pwj_context_create(NULL, &context) ||
                        pwj_kernel_create(context, text, sizeof text - 1, NULL, &kernel) ||
                        pwj_kernel_run(kernel, inputs, 2, &output, 1, NULL);
    if (failed)
        fprintf(stderr, "%s\n", pwj_error_message());
    else
        printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return failed;
}
