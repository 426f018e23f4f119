/* Measures another program's results on a function's first row, so that libraries can be compared.
 *
 *     accuracy_judge FUNCTION DTYPE SAMPLES ordinary|finite
 *
 * It prints a line with the row's bound and the arguments' dtypes, and then each argument's raw
 * array. For each raw array of results on standard input, it prints a line with the worst error. */
#include "tests/accuracy/sampling.h"
#include "tests/accuracy/tools/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_samples(const columns *arguments, double bound) {
    printf("%g", bound);
    for (size_t i = 0; i < arguments->count; i++)
        printf(" %s", pwj_dtype_name(arguments->dtypes[i]));
    putchar('\n');
    for (size_t i = 0; i < arguments->count; i++)
        fwrite(arguments->data[i], pwj_dtype_size(arguments->dtypes[i]), (size_t)arguments->length,
               stdout);
    fflush(stdout);
}

static void judge_input(const batch *samples) {
    columns results = {.count = 1, .length = samples->arguments.length, .dtypes = {samples->dtype}};
    const size_t length = (size_t)results.length;
    columns_allocate(&results);
    while (fread(results.data[0], pwj_dtype_size(samples->dtype), length, stdin) == length) {
        verdict found = {0};
        judge_batch(&found, samples, &results);
        printf("%g\t%s\n", found.worst, found.worst_case);
        fflush(stdout);
    }
    columns_release(&results);
}

int main(int count, char **arguments) {
    const accuracy_row *row = count == 5 ? find_row(arguments[1], 1) : NULL;
    const pwj_dtype dtype = row ? pwj_dtype_from_name(arguments[2]) : PWJ_NO_DTYPE;
    const int64_t length = row ? strtoll(arguments[3], NULL, 0) : 0;
    if (!row || !row_has_reference(row) || !pwj_dtype_in(dtype, PWJ_FLOAT_SET) || length <= 0) {
        fputs("usage: accuracy_judge FUNCTION float32|float64 SAMPLES ordinary|finite\n", stderr);
        return 2;
    }
    /* Only the worst error is wanted, so the screen may clear anything below it. */
    accuracy_row lenient = *row;
    lenient.ulps = lenient.ulps64 = 1e30;
    lenient.any_zero_sign = true;
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        lenient.domain[i].finite = true;
    /* PyTorch's zeta and polygamma take a step for each whole number between a negative q and 0. */
    if (strcmp(row->name, "zeta") == 0 || strcmp(row->name, "polygamma") == 0)
        lenient.domain[1].confined = true;

    batch samples = {.row = &lenient, .dtype = dtype};
    samples.math = strcmp(arguments[4], "ordinary") == 0 ? PWJ_MATH_FAST : PWJ_MATH_PRECISE;
    draw_samples(&samples, length, 1);
    samples.math = PWJ_MATH_PRECISE;
    print_samples(&samples.arguments, row_ulps(row, dtype));
    judge_input(&samples);
    columns_release(&samples.arguments);
    return 0;
}
