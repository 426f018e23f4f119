#include "commands.h"
#include "output.h"
#include "progress.h"
#include "report.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool dispatch(pwj_context *context, const arguments *given, job *j) {
    switch (given->command) {
    case COMMAND_RUN:
        progress_start();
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

/* If standard error were closed, a file would take its number, and messages would be written into
 * it. The stand-in is read-only, so that writing to it still fails. */
static void fill_closed_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv) {
    fill_closed_standard_descriptors();
    signals_start(outputs_remove_temporaries);
    arguments given;
    if (!parse_arguments(argc, argv, &given))
        return STATUS_MISUSE;
    const pwj_context_options options = {
        .size = sizeof options, .cache_dir = given.cache_dir, .threads = given.threads};
    pwj_context *context = NULL;
    job j = {0};
    const bool done = check(pwj_context_create(&options, &context)) &&
                      dispatch(context, &given, &j) && flush_standard_output();
    progress_stop();
    if (!done)
        job_advise_on_quotes(&given);
    outputs_close();
    job_close(&j);
    pwj_context_destroy(context);
    return done ? STATUS_SUCCESS : STATUS_FAILURE;
}
