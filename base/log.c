#include "base/log.h"

#include "base/memory.h"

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

pwj_status pwj_log_from_environment(pwj_log_sink *sink) {
    enum { OFF };
    static const struct {
        const char *word;
        uintptr_t threshold;
    } words[] = {
        {"", OFF},
        {"0", OFF},
        {"off", OFF},
        {"false", OFF},
        {"no", OFF},
        {"none", OFF},
        {"warn", PWJ_LOG_WARNING},
        {"warning", PWJ_LOG_WARNING},
        {"1", PWJ_LOG_INFO},
        {"on", PWJ_LOG_INFO},
        {"true", PWJ_LOG_INFO},
        {"yes", PWJ_LOG_INFO},
        {"info", PWJ_LOG_INFO},
        {"debug", PWJ_LOG_DEBUG},
    };
    const char *asked = getenv("PWJIT_LOG");
    for (size_t i = 0; i < PWJ_COUNT(words); i++) {
        if (strcasecmp(asked ? asked : "", words[i].word) == 0) {
            const uintptr_t threshold = words[i].threshold;
            *sink = (pwj_log_sink){threshold ? write_standard_error : NULL, (void *)threshold};
            return PWJ_OK;
        }
    }
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "PWJIT_LOG is '%s'; it must be off, warning, info or debug",
                    asked);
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
