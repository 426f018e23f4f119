#include "tests/support/tool.h"

#include "base/memory.h"
#include "tests/support/support.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

enum { COMMAND_NOT_FOUND = 127 };

static const char *write_input(const pwj_buffer *input) {
    static const char *folder;
    char path[PATH_MAX];
    folder = folder ? folder : test_temporary_folder();
    (void)snprintf(path, sizeof path, "%s/in", folder);
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(input->bytes, 1, input->size, file) == input->size &&
              fclose(file) == 0);
    return folder;
}

static const char *read_all(FILE *stream) {
    pwj_buffer all = {.allocator = &pwj_system_allocator};
    char piece[4096];
    while (fgets(piece, sizeof piece, stream))
        pwj_buffer_print(&all, "%s", piece);
    char *copy = test_allocate(all.size + 1);
    (void)snprintf(copy, all.size + 1, "%s", all.size ? all.bytes : "");
    pwj_buffer_destroy(&all);
    return copy;
}

const char *test_run_tool(const pwj_buffer *input, const char *format, ...) {
    char command[1024];
    char line[sizeof command + (size_t)2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    (void)snprintf(line, sizeof line, "exec 2>&1; cd '%s' && PATH='" TOOL_PATH "':$PATH && %s",
                   write_input(input), command);
    FILE *shell = popen(line, "r"); /* NOLINT(bugprone-command-processor): the tests' own text */
    cr_assert_not_null(shell);
    const char *output = read_all(shell);
    const int status = pclose(shell);
    if (WIFEXITED(status) && WEXITSTATUS(status) == COMMAND_NOT_FOUND)
        cr_skip_test("%s", output);
    if (status != 0)
        cr_log_error("%s\n%.2000s", command, output);
    return status == 0 ? output : NULL;
}
