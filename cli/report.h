/* A function of the command line that returns false has printed why, so callers only pass the
 * failure on and the user sees one message. */
#ifndef PWJ_CLI_REPORT_H
#define PWJ_CLI_REPORT_H

#include <pwjit/pwjit.h>

enum { STATUS_SUCCESS = 0, STATUS_FAILURE = 1, STATUS_MISUSE = 2 };

__attribute__((format(printf, 1, 2))) void report(const char *format, ...);

#define FAIL(...) (report(__VA_ARGS__), false)

/* Whether a call into the library succeeded. */
static inline bool check(pwj_status status) {
    return status == PWJ_OK || FAIL("%s", pwj_error_message());
}

static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

#endif
