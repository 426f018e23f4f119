#ifndef PWJ_CLI_COMMANDS_H
#define PWJ_CLI_COMMANDS_H

#include "job.h"

bool command_run(pwj_context *context, const arguments *given, const job *j);
bool command_emit(const arguments *given, job *j);
bool command_precompile(const arguments *given, job *j);
bool command_devices(pwj_context *context);
bool command_ops(pwj_context *context);
bool command_cache(pwj_context *context, cache_action action);

#endif
