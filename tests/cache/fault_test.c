/* System calls that fail, and a writer that dies. The linker sends the cache's calls through here.
 */
#include "tests/cache/fixture.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum fault {
    NONE,
    STALE_READ,
    FULL_DISK,
    BUSY_RENAME,
    INTERRUPTED_AND_SHORT,
    KILLED_IN_WRITE,
    OTHER_USER,
} fault;

static fault injected;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
ssize_t __real_read(int file, void *bytes, size_t count);
ssize_t __real_write(int file, const void *bytes, size_t count);
int __real_renameat(int from_folder, const char *from, int to_folder, const char *to);
uid_t __real_geteuid(void);
__typeof__(__real_read) __wrap_read;
__typeof__(__real_write) __wrap_write;
__typeof__(__real_renameat) __wrap_renameat;
__typeof__(__real_geteuid) __wrap_geteuid;

static int fail_with(int error) {
    errno = error;
    return -1;
}

/* Every other transfer is interrupted, and the rest are cut short. */
static bool is_interrupted(size_t *count) {
    static unsigned calls;
    if (injected != INTERRUPTED_AND_SHORT)
        return false;
    *count = *count < 7 ? *count : 7;
    return calls++ % 2 == 0;
}

ssize_t __wrap_read(int file, void *bytes, size_t count) {
    if (injected == STALE_READ)
        return fail_with(ESTALE);
    return is_interrupted(&count) ? fail_with(EINTR) : __real_read(file, bytes, count);
}

ssize_t __wrap_write(int file, const void *bytes, size_t count) {
    if (injected == KILLED_IN_WRITE && count == ENTRY_BYTES)
        (void)raise(SIGKILL);
    if (injected == FULL_DISK && count == ENTRY_BYTES)
        return fail_with(ENOSPC);
    return is_interrupted(&count) ? fail_with(EINTR) : __real_write(file, bytes, count);
}

int __wrap_renameat(int from_folder, const char *from, int to_folder, const char *to) {
    return injected == BUSY_RENAME ? fail_with(EBUSY)
                                   : __real_renameat(from_folder, from, to_folder, to);
}

uid_t __wrap_geteuid(void) {
    return __real_geteuid() + (injected == OTHER_USER ? 2 : 0);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int get_despite(fault f, const char *folder) {
    injected = f;
    const int origin = get_afresh(folder, 1);
    injected = NONE;
    return origin;
}

static void expect_nothing_stored(const char *folder, const char *reason) {
    cr_expect_not_null(strstr(last_log_line, reason), "%s", last_log_line);
    cr_expect_eq(count_files(folder, ".pwj") + count_files(folder, ".tmp"), 0);
}

Test(fault, a_failed_write_or_rename_leaves_nothing_behind) {
    const char *folder = test_temporary_folder();
    cr_expect_eq(get_despite(FULL_DISK, folder), PWJ_FROM_MAKER);
    expect_nothing_stored(folder, "No space left");
    cr_expect_eq(get_despite(BUSY_RENAME, folder), PWJ_FROM_MAKER);
    expect_nothing_stored(folder, "busy");
}

Test(fault, a_limit_on_file_size_raises_no_signal) {
    const char *folder = test_temporary_folder();
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max}), 0);
    const int origin = get_afresh(folder, 1);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
    cr_expect_eq(origin, PWJ_FROM_MAKER);
    expect_nothing_stored(folder, "too large");
}

Test(fault, a_failed_read_is_a_miss) {
    const char *folder = test_temporary_folder();
    get_afresh(folder, 1);
    cr_expect_eq(get_despite(STALE_READ, folder), PWJ_FROM_MAKER);
    cr_expect_eq(get_afresh(folder, 1), PWJ_FROM_DISK);
}

Test(fault, interrupted_and_short_transfers_are_finished) {
    const char *folder = test_temporary_folder();
    cr_expect_eq(get_despite(INTERRUPTED_AND_SHORT, folder), PWJ_FROM_MAKER);
    cr_expect_eq(get_despite(INTERRUPTED_AND_SHORT, folder), PWJ_FROM_DISK);
}

Test(fault, another_users_folder_is_not_used) {
    const char *folder = test_temporary_folder();
    get_afresh(folder, 1);
    if (geteuid() == 0)
        cr_assert_eq(chown(folder, 1, (gid_t)-1), 0); /* root's own would be trusted */
    cr_expect_eq(get_despite(OTHER_USER, folder), PWJ_FROM_MAKER);
    cr_expect_eq(log_line_count, 1);
    cr_expect_not_null(strstr(last_log_line, "belongs to another user"), "%s", last_log_line);
}

/* The time limit is shorter than the cache's patience with a lock's holder. */
Test(fault, a_killed_writer_leaves_no_entry_and_no_lock, .timeout = 15) {
    const char *folder = test_temporary_folder();
    const pid_t child = fork();
    if (child == 0)
        _exit(get_despite(KILLED_IN_WRITE, folder));
    int status;
    cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    cr_expect_eq(count_files(folder, ".tmp"), 1);
    cr_expect_eq(count_files(folder, ".pwj"), 0);
    cr_expect_eq(get_afresh(folder, 1), PWJ_FROM_MAKER);
    cr_expect_eq(get_afresh(folder, 1), PWJ_FROM_DISK);
}
