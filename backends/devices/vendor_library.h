/* What the drivers share for opening a vendor's library. One belongs to the process, not to a
 * context, and is never closed. */
#ifndef PWJ_BACKENDS_DEVICES_VENDOR_LIBRARY_H
#define PWJ_BACKENDS_DEVICES_VENDOR_LIBRARY_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* A function, and where in a table of pointers it goes. */
typedef struct pwj_symbol {
    const char *name;
    size_t offset;
} pwj_symbol;

/* Fills in the table. Returns the name of a symbol that the library lacks, or NULL. */
const char *pwj_bind_symbols(void *library, const pwj_symbol *symbols, size_t count, void *table);

/* Starts as {.mutex = PTHREAD_MUTEX_INITIALIZER}. */
typedef struct pwj_first_use {
    pthread_mutex_t mutex;
    atomic_bool is_over;
    char failure[256];
} pwj_first_use;

/* Calls `start` the first time. If that failed, every call fails with its message. */
pwj_status pwj_start_once(pwj_first_use *use, pwj_status (*start)(void));

#endif
