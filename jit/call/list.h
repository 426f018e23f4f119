/* Launches a list of prepared calls. */
#ifndef PWJ_JIT_CALL_LIST_H
#define PWJ_JIT_CALL_LIST_H

#include <pwjit/pwjit.h>

pwj_status pwj_check_entry_count(size_t count);

/* There is at least one entry, and all are of one context. */
pwj_status pwj_launch_list(const pwj_call_entry *entries, size_t count);

/* Returns the status. If it is a failure, the entry's number is put before the message. */
pwj_status pwj_blame_entry(size_t number, pwj_status status);

#endif
