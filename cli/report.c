#include "report.h"

#include "progress.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A message may quote a name from a stranger's file, which must not command the terminal. */
void report(const char *format, ...) {
    char *message;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    for (char *c = message; c && *c; c++)
        if (iscntrl((unsigned char)*c) && *c != '\n' && *c != '\t')
            *c = '?';
    progress_erase();
    fprintf(stderr, "pwjit: %s\n", message ? message : "out of memory");
    free(message);
}
