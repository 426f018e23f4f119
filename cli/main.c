#include "commands.h"
#include "output.h"
#include "report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { STATUS_SUCCESS = 0, STATUS_FAILURE = 1, STATUS_MISUSE = 2 };

static bool dispatch(pwj_context *context, const arguments *given, job *j) {
    switch (given->command) {
    case COMMAND_RUN:
        return job_open(context, given, j) && command_run(context, given, j);
    case COMMAND_EMIT:
        return job_open(context, given, j) && command_emit(given, j);
    case COMMAND_PRECOMPILE:
        return job_open(context, given, j) && command_precompile(given, j);
    case COMMAND_DEVICES:
        return command_devices(context);
    case COMMAND_OPS:
        return command_ops(context);
    case COMMAND_CACHE:
        return command_cache(context, given->cache_action);
    case COMMAND_HELP:
        print_help();
        break;
    case COMMAND_VERSION:
        printf("pwjit %s\n", pwj_version());
        break;
    }
    return true;
}

static bool flush_standard_output(void) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           FAIL("cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
    arguments given;
    if (!parse_arguments(argc, argv, &given))
        return STATUS_MISUSE;
    const pwj_context_options options = {
        .size = sizeof options, .cache_dir = given.cache_dir, .threads = given.threads};
    pwj_context *context = NULL;
    job j = {0};
    const bool done = check(pwj_context_create(&options, &context)) &&
                      dispatch(context, &given, &j) && flush_standard_output();
    if (!done)
        job_advise_on_quotes(&given);
    outputs_close();
    job_close(&j);
    pwj_context_destroy(context);
    return done ? STATUS_SUCCESS : STATUS_FAILURE;
}
