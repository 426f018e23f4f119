/* The long run of the accuracy table: many samples through compiled code, for every row and dtype.
 *
 *     accuracy_survey [--samples N] [--seed N] [--device NAME] [--dtype NAME]... [FUNCTION...]
 *     accuracy_survey --list */
#include "tests/accuracy/sampling.h"
#include "tests/accuracy/tools/record.h"
#include "tests/support/element.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The narrow and integer dtypes have far fewer ways to go wrong, and get this part of the samples.
 */
enum { BATCH_LENGTH = 1 << 16, OTHER_SHARE = 16 };

typedef struct settings {
    int64_t samples;
    uint64_t seed;
    const char *device;
    pwj_dtype_set dtypes;
} settings;

static int64_t samples_for(const batch *kind, const settings *chosen) {
    const int64_t all = count_all_inputs(kind->row, kind->dtype);
    const bool wide =
        test_is_float(test_part_dtype(kind->dtype)) && !pwj_dtype_is_narrow(kind->dtype);
    const int64_t share = wide && kind->math == PWJ_MATH_PRECISE ? 1 : OTHER_SHARE;
    const int64_t most = kind->row->most_samples;
    const int64_t samples = most && most < chosen->samples ? most : chosen->samples;
    return all && !(most && all > most) ? all : (samples + share - 1) / share;
}

static bool survey(batch samples, const executor *on, const settings *chosen) {
    const int64_t wanted = samples_for(&samples, chosen);
    pwj_kernel *kernel = NULL;
    require(batch_kernel(&samples, on, &kernel));
    verdict found = {0};
    while (found.samples < wanted) {
        const int64_t left = wanted - found.samples;
        columns results;
        draw_samples(&samples, left < BATCH_LENGTH ? left : BATCH_LENGTH,
                     (chosen->seed << 32) + (uint64_t)found.samples);
        require(batch_launch(&samples, on, kernel, &results));
        judge_batch(&found, &samples, &results);
        columns_release(&samples.arguments);
        columns_release(&results);
    }
    pwj_kernel_destroy(kernel);
    return print_record(&samples, &found);
}

static bool survey_row(const accuracy_row *row, const executor *on, const settings *chosen) {
    bool passed = true;
    TEST_EACH_DTYPE(dtype) {
        if (!row_covers(row, dtype) || !pwj_dtype_in(dtype, chosen->dtypes))
            continue;
        passed &= survey((batch){.row = row, .dtype = dtype}, on, chosen);
        if (dtype == PWJ_FLOAT32 && row->fast_ulps > 0)
            passed &=
                survey((batch){.row = row, .dtype = dtype, .math = PWJ_MATH_FAST}, on, chosen);
    }
    return passed;
}

static bool parse_options(int count, char **arguments, settings *chosen) {
    static const struct option options[] = {{"samples", required_argument, NULL, 'n'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"device", required_argument, NULL, 'd'},
                                            {"dtype", required_argument, NULL, 't'},
                                            {0}};
    for (int letter; (letter = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        if (letter == 'n')
            chosen->samples = strtoll(optarg, NULL, 0);
        else if (letter == 's')
            chosen->seed = strtoull(optarg, NULL, 0);
        else if (letter == 'd')
            chosen->device = optarg;
        else if (letter == 't' && pwj_dtype_from_name(optarg) != PWJ_NO_DTYPE)
            chosen->dtypes |= PWJ_SET(pwj_dtype_from_name(optarg));
        else
            return false;
    }
    if (!chosen->dtypes)
        chosen->dtypes = REALS | COMPLEXES;
    return chosen->samples > 0;
}

static void list_functions(void) {
    for (const accuracy_family *family = accuracy_families(); family; family = family->next) {
        EACH_ROW(row, family) {
            if (row == find_row(row->name, 1) && row_has_reference(row))
                puts(row->name);
        }
    }
}

int main(int count, char **arguments) {
    if (count == 2 && strcmp(arguments[1], "--list") == 0) {
        list_functions();
        return 0;
    }
    settings chosen = {.samples = 1 << 21, .seed = 1, .device = "cpu"};
    if (!parse_options(count, arguments, &chosen)) {
        fputs("usage: accuracy_survey [--samples N] [--seed N] [--device NAME] [--dtype NAME]... "
              "[FUNCTION...]\n",
              stderr);
        return 2;
    }
    const executor on = open_executor(chosen.device);
    bool passed = true;
    size_t rows = 0;
    for (const accuracy_family *family = accuracy_families(); family; family = family->next) {
        EACH_ROW(row, family) {
            if (!is_listed(row->name, arguments + optind) || !row_has_reference(row))
                continue;
            passed &= survey_row(row, &on, &chosen);
            rows++;
        }
    }
    pwj_context_destroy(on.context);
    if (rows == 0)
        fputs("accuracy_survey: no such function has a reference\n", stderr);
    return !passed || rows == 0;
}
