#include "tests/accuracy/tools/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const accuracy_row *find_row(const char *name, long ordinal) {
    for (const accuracy_family *family = accuracy_families(); family; family = family->next) {
        EACH_ROW(row, family) {
            if (strcmp(row->name, name) == 0 && --ordinal == 0)
                return row;
        }
    }
    return NULL;
}

bool print_record(const batch *samples, const verdict *found) {
    long ordinal = 1;
    while (find_row(samples->row->name, ordinal) != samples->row)
        ordinal++;
    printf("%s\t%ld\t%s\t%s\t%lld\t%.4f\t%g\t%s%s\n", samples->row->name, ordinal,
           pwj_dtype_name(samples->dtype), samples->math == PWJ_MATH_FAST ? "fast" : "precise",
           (long long)found->samples, found->worst, found->bound,
           found->failures ? "PAST THE BOUND: " : "", found->worst_case);
    fflush(stdout);
    if (found->misjudged)
        fprintf(stderr, "%s: the screen is off at %lld samples, such as %s\n", samples->row->name,
                (long long)found->misjudged, found->misjudged_case.text);
    return found->failures == 0 && found->misjudged == 0;
}

bool parse_record(char *line, record *parsed) {
    enum { NAME, ORDINAL, DTYPE, MATH, SAMPLES, WORST, FIELD_COUNT };
    const char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&line, "\t");
    if (!fields[WORST])
        return false;
    *parsed = (record){
        .row = find_row(fields[NAME], strtol(fields[ORDINAL], NULL, 10)),
        .dtype = pwj_dtype_from_name(fields[DTYPE]),
        .math = strcmp(fields[MATH], "fast") == 0 ? PWJ_MATH_FAST : PWJ_MATH_PRECISE,
        .samples = strtod(fields[SAMPLES], NULL),
        .worst = strtod(fields[WORST], NULL),
    };
    return parsed->row && parsed->dtype != PWJ_NO_DTYPE && row_covers(parsed->row, parsed->dtype);
}

bool is_listed(const char *name, char *const *names) {
    for (char *const *listed = names; *listed; listed++)
        if (strcmp(*listed, name) == 0)
            return true;
    return !*names;
}

void require(pwj_status status) {
    if (status == PWJ_OK)
        return;
    fprintf(stderr, "%s\n", pwj_error_message());
    exit(1);
}

executor open_executor(const char *device) {
    const pwj_context_options options = {.size = sizeof options, .cache_dir = "", .threads = 1};
    executor on = {.backend = "llvm"};
    require(pwj_context_create(&options, &on.context));
    require(pwj_device_find(on.context, device, &on.device));
    return on;
}
