/* Finds the known name that a misspelled one is nearest to. */
#ifndef PWJ_BASE_SUGGESTION_H
#define PWJ_BASE_SUGGESTION_H

#include <stddef.h>

/* Starts as {.wanted = ...}. */
typedef struct pwj_suggestion {
    const char *wanted;
    const char *nearest; /* NULL while nothing has been near enough */
    size_t distance;
} pwj_suggestion;

/* Considers one more name; NULL is ignored. Of equally near ones, the first is kept. */
void pwj_suggest(pwj_suggestion *suggestion, const char *candidate);

/* The same for a name among many that are alike, such as the mathematical functions, where a near
 * name is usually another function. It is considered only if the difference is plainly a slip. */
void pwj_suggest_if_slip(pwj_suggestion *suggestion, const char *candidate);

/* Adds "; did you mean ...?" to the thread's message, if anything was near. */
void pwj_error_suggest(const pwj_suggestion *suggestion);

#endif
