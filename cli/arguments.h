/* The command line, parsed. Whatever is wrong here is misuse, whichever kernel and files it names.
 */
#ifndef PWJ_CLI_ARGUMENTS_H
#define PWJ_CLI_ARGUMENTS_H

#include <pwjit/pwjit.h>

typedef enum command {
    COMMAND_RUN,
    COMMAND_EMIT,
    COMMAND_PRECOMPILE,
    COMMAND_DEVICES,
    COMMAND_OPS,
    COMMAND_CACHE,
    COMMAND_HELP,
    COMMAND_VERSION,
} command;

typedef enum cache_action { CACHE_NO_ACTION, CACHE_INFO, CACHE_PRUNE, CACHE_CLEAR } cache_action;

enum { MOST_CONSTANTS = 64 };

/* Its strings are pieces of argv. */
typedef struct arguments {
    command command;
    cache_action cache_action;
    const char *kernel;
    const char *operand_names[PWJ_MAX_OPERANDS];
    char *operand_values[PWJ_MAX_OPERANDS];
    size_t operand_count;
    char *outputs[PWJ_MAX_OPERANDS];
    size_t output_count;
    pwj_constant constants[MOST_CONSTANTS];
    pwj_kernel_options options;
    pwj_casting casting;
    int32_t threads;
    const char *device;
    const char *target;
    const char *cache_dir;
    pwj_format format;
} arguments;

bool parse_arguments(int argc, char **argv, arguments *parsed);
void print_help(void);

/* Cuts ":float16" or the like off the end of a path; PWJ_NO_DTYPE if it has no such suffix. */
pwj_dtype take_dtype_suffix(char *path);

#endif
