/* Threads that the library starts in its host's process, and the clocks that they wait by. */
#ifndef PWJ_BASE_THREAD_H
#define PWJ_BASE_THREAD_H

#include "base/watch.h"

#include <time.h>

/* Reads the monotonic clock. */
int64_t pwj_nanoseconds(void);

/* When a timed wait should end so that its thread can poll, by the clock that pthreads use. */
struct timespec pwj_next_poll_time(void);

/* Starts a thread that takes none of the host's signals. With 0 `stack_bytes` it has the default.
 */
pwj_status pwj_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *argument),
                            void *argument);

/* Joins the thread, unless the watch stops first. */
pwj_status pwj_thread_join(pthread_t thread, pwj_watch *watch);

#endif
