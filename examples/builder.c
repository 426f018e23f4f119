/* A kernel made from calls, as a tensor library's tracer would make it: maximum(x * 3, 0).
 * Prints: 0 0 3 6 */
#include <pwjit/pwjit.h>
#include <stdio.h>

static pwj_status build(pwj_context *context, pwj_kernel **kernel) {
    pwj_builder *builder;
    pwj_status status = pwj_builder_create(context, &builder);
    if (status != PWJ_OK)
        return status;
    const pwj_term x = pwj_builder_input(builder, "x");
    const pwj_term factors[] = {x, pwj_builder_int(builder, 3)};
    const pwj_term product = pwj_builder_call(builder, "mul", factors, 2);
    const pwj_term candidates[] = {product, pwj_builder_int(builder, 0)};
    const pwj_term result = pwj_builder_call(builder, "maximum", candidates, 2);
    /* A failure in any step above is reported here. */
    status = pwj_builder_finish(builder, &result, 1, NULL, kernel);
    pwj_builder_destroy(builder);
    return status;
}

int main(void) {
    int16_t x[] = {-1, 0, 1, 2};
    const pwj_view view = {.data = x, .dtype = PWJ_INT16, .rank = 1, .shape = (int64_t[]){4}};
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    const bool failed = pwj_context_create(NULL, &context) || build(context, &kernel) ||
                        pwj_kernel_run(kernel, &view, 1, &view, 1, NULL);
    if (failed)
        fprintf(stderr, "%s\n", pwj_error_message());
    else
        printf("%d %d %d %d\n", x[0], x[1], x[2], x[3]);
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return failed;
}
