/* What happens when a signal would end the process: temporary files are removed, and a fault in a
 * mapped file becomes a message and status 1. */
#ifndef PWJ_CLI_SIGNALS_H
#define PWJ_CLI_SIGNALS_H

#include <stddef.h>

/* Installs the handlers. `clean_up` is called from one, so it must be async-signal-safe. */
void signals_start(void (*clean_up)(void));

/* A fault in these bytes is to print "pwjit: PATH: WHY". The strings are kept. */
void signals_watch(const void *bytes, size_t size, const char *path, const char *why);
void signals_unwatch(const void *bytes);

/* A signal that comes between these two, to any thread, takes effect at the second. */
void signals_hold(void);
void signals_release(void);

#endif
