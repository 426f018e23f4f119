#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    char message[PWJ_MESSAGE_CAPACITY];
    int line;
    int column;
} latest;

void pwj_error_set_list(const char *format, va_list arguments) {
    char message[PWJ_MESSAGE_CAPACITY]; /* apart, since an argument may be the previous message */
    (void)vsnprintf(message, sizeof message, format, arguments);
    memcpy(latest.message, message, strlen(message) + 1);
    pwj_error_set_position(0, 0);
}

void pwj_error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pwj_error_set_list(format, arguments);
    va_end(arguments);
}

void pwj_error_set_position(int line, int column) {
    latest.line = line;
    latest.column = column;
}

const char *pwj_error_message(void) {
    return latest.message;
}

bool pwj_error_position(int *line, int *column) {
    if (line)
        *line = latest.line;
    if (column)
        *column = latest.column;
    return latest.line > 0;
}
