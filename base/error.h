/* Failures: a status travels up by return value, and its message waits in thread-local storage. */
#ifndef PWJ_BASE_ERROR_H
#define PWJ_BASE_ERROR_H

#include <pwjit/pwjit.h>

#include <stdarg.h>

enum { PWJ_MESSAGE_CAPACITY = 1024 };

#define PWJ_PRINTF(format_index, first_index) \
    __attribute__((format(printf, format_index, first_index)))

/* Returns from the calling function if `call` fails. */
#define PWJ_TRY(call)                         \
    do {                                      \
        const pwj_status try_status = (call); \
        if (try_status != PWJ_OK)             \
            return try_status;                \
    } while (0)

/* Sets the thread's message. The arguments may include pwj_error_message(), to add context. */
void pwj_error_set(const char *format, ...) PWJ_PRINTF(1, 2) __attribute__((cold));
void pwj_error_set_list(const char *format, va_list arguments) PWJ_PRINTF(1, 0);

/* Gives the message just set a place in the kernel's text. */
void pwj_error_set_position(int line, int column);

/* Sets the message and yields `status`. A macro, so that analysers see which status results. */
#define PWJ_FAIL(status, ...) (pwj_error_set(__VA_ARGS__), (status))

#endif
