#include "jit/call/list.h"

#include "base/error.h"

pwj_status pwj_check_entry_count(size_t count) {
    enum { MOST_ENTRIES = 1 << 24 };
    if (count > MOST_ENTRIES)
        return PWJ_FAIL(PWJ_ERROR_LIMIT, "%zu entries are more than the limit of %d", count,
                        MOST_ENTRIES);
    return PWJ_OK;
}

pwj_status pwj_blame_entry(size_t entry, pwj_status status) {
    if (status == PWJ_OK)
        return status;
    int line, column;
    (void)pwj_error_position(&line, &column);
    pwj_error_set("entry %zu: %s", entry, pwj_error_message());
    pwj_error_set_position(line, column);
    return status;
}

pwj_status pwj_launch_list(const pwj_call_entry *entries, size_t count) {
    PWJ_TRY(pwj_check_entry_count(count));
    for (size_t i = 0; i < count; i++)
        PWJ_TRY(pwj_blame_entry(
            i, pwj_call_launch(entries[i].call, entries[i].data, entries[i].stream)));
    return PWJ_OK;
}
