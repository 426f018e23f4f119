#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char *const level_names[] = {
    [PWJ_LOG_WARNING] = "warning",
    [PWJ_LOG_INFO] = "info",
    [PWJ_LOG_DEBUG] = "debug",
};

static void write_standard_error(void *user, pwj_log_level level, const char *line) {
    if ((uintptr_t)level <= (uintptr_t)user)
        (void)fprintf(stderr, "pwjit: %s: %s\n", level_names[level], line);
}

pwj_log_sink pwj_log_from_environment(void) {
    const char *asked = getenv("PWJIT_LOG");
    if (!asked || !*asked || strcasecmp(asked, "0") == 0 || strcasecmp(asked, "off") == 0)
        return (pwj_log_sink){0};
    uintptr_t threshold = PWJ_LOG_INFO; /* for "1" and the like */
    for (uintptr_t level = PWJ_LOG_WARNING; level <= PWJ_LOG_DEBUG; level++)
        if (strcasecmp(asked, level_names[level]) == 0)
            threshold = level;
    return (pwj_log_sink){write_standard_error, (void *)threshold};
}

void pwj_log(const pwj_log_sink *sink, pwj_log_level level, const char *format, ...) {
    if (!sink->write)
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    sink->write(sink->user, level, line);
}
