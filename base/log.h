/* Log lines, for a sink that the host supplies or PWJIT_LOG asks for. */
#ifndef PWJ_BASE_LOG_H
#define PWJ_BASE_LOG_H

#include "base/error.h"

/* A sink onto standard error at the level that PWJIT_LOG names; a silent one if it is unset. */
pwj_status pwj_log_from_environment(pwj_log_sink *sink);

void pwj_log(const pwj_log_sink *sink, pwj_log_level level, const char *format, ...)
    PWJ_PRINTF(3, 4);

#endif
