/* Settings that come from environment variables. */
#ifndef PWJ_BASE_ENVIRONMENT_H
#define PWJ_BASE_ENVIRONMENT_H

#include <pwjit/pwjit.h>

/* Leaves `value` alone if the variable is unset or empty. */
pwj_status pwj_environment_number(const char *variable, uint64_t most, uint64_t *value);

#endif
