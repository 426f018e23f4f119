/* Long runs print what they find, a line for each row and dtype, and the docs are made from such
 * lines. A line's fields, between tabs:
 *
 *     function, which of its rows, dtype, precise|fast, samples, worst error, bound, worst case
 *
 * The last two may be left out. */
#ifndef PWJ_TESTS_ACCURACY_TOOLS_RECORD_H
#define PWJ_TESTS_ACCURACY_TOOLS_RECORD_H

#include "tests/accuracy/verdict.h"

typedef struct record {
    const accuracy_row *row;
    pwj_dtype dtype;
    pwj_math math;
    double samples;
    double worst;
} record;

/* One of a function's rows, counting from 1; NULL past the last. */
const accuracy_row *find_row(const char *name, long ordinal);

/* Returns whether the verdict is within its bound. */
bool print_record(const batch *samples, const verdict *found);

/* False for a line of another form, or of a row that is no longer in the table. */
bool parse_record(char *line, record *parsed);

/* Whether the name is in a NULL-terminated list. Every name is in an empty one. */
bool is_listed(const char *name, char *const *names);

/* Ends the program with the library's message unless the status is PWJ_OK. */
void require(pwj_status status);

/* A context with one thread and no disk cache, and the compiler on the named device. */
executor open_executor(const char *device);

#endif
