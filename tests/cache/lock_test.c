/* Holders of the ledger's locks that are stopped, and a file system that has no locks. */
#include "cache/disk.h"
#include "cache/ledger.h"
#include "tests/cache/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int lock_error;

/* Once there is a holder, naps are added up in place of being taken. */
static pid_t holder;
static double seconds_napped;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_fcntl(int file, int command, ...);
int __real_nanosleep(const struct timespec *length, struct timespec *left);
__typeof__(__real_fcntl) __wrap_fcntl;
__typeof__(__real_nanosleep) __wrap_nanosleep;

int __wrap_fcntl(int file, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!lock_error || command != F_OFD_SETLK)
        return __real_fcntl(file, command, argument);
    errno = lock_error;
    return -1;
}

int __wrap_nanosleep(const struct timespec *length, struct timespec *left) {
    if (!holder)
        return __real_nanosleep(length, left);
    seconds_napped += (double)length->tv_sec + 1e-9 * (double)length->tv_nsec;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void hold_total(const pwj_ledger *ledger) {
    (void)pwj_ledger_lock(ledger, true);
}

static void hold_first_entry(const pwj_ledger *ledger) {
    pwj_ledger_claim(ledger, key_of(1));
}

static void stop_a_holder(const char *folder, void (*hold)(const pwj_ledger *ledger)) {
    holder = fork();
    if (holder == 0) {
        pwj_ledger ledger;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (pwj_ledger_open(&ledger, open(folder, O_RDONLY)) == 0)
            hold(&ledger);
        _exit(raise(SIGSTOP));
    }
    int status;
    cr_assert(holder > 0 && waitpid(holder, &status, WUNTRACED) == holder && WIFSTOPPED(status));
}

static void kill_the_holder(void) {
    cr_assert(kill(holder, SIGKILL) == 0 && waitpid(holder, NULL, 0) == holder);
}

static int seconds_to_make(pwj_cache *cache, int number) {
    seconds_napped = 0;
    cr_assert_eq(get(cache, number), PWJ_FROM_MAKER);
    return (int)seconds_napped;
}

Test(lock, a_stopped_writer_is_waited_for_once_and_nothing_is_stored_uncounted) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    for (int round = 0; round < 2; round++) {
        stop_a_holder(folder, hold_total);
        cr_expect_eq(seconds_to_make(cache, 3 * round), 2);
        seconds_to_make(cache, 3 * round + 1);
        cr_expect_eq(seconds_napped, 0);
        cr_expect_eq(count_files(folder, ".pwj"), round);
        kill_the_holder();
        seconds_to_make(cache, 3 * round + 2);
        cr_expect(exists(entry_path(folder, 3 * round + 2)));
    }
    cr_expect_eq(log_line_count, 1);
    cr_expect_not_null(strstr(last_log_line, "holds the lock"), "%s", last_log_line);
    pwj_cache_destroy(cache);
}

Test(lock, a_stopped_writer_fails_pruning_and_precompiling) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    const pwj_disk *disk = pwj_cache_disk(cache);
    get(cache, 1);
    stop_a_holder(folder, hold_total);
    cr_expect_eq(pwj_disk_prune(disk, 0), PWJ_ERROR_CACHE);
    cr_expect_eq(pwj_disk_put(disk, key_of(2), (pwj_maker){make_entry, &(int){2}}, &(uint64_t){0}),
                 PWJ_ERROR_CACHE);
    cr_expect_not_null(strstr(pwj_error_message(), "holds the lock"), "%s", pwj_error_message());
    cr_expect_not(exists(entry_path(folder, 2)));
    cr_expect_eq(get_afresh(folder, 1), PWJ_FROM_DISK);
    kill_the_holder();
    pwj_cache_destroy(cache);
}

Test(lock, a_stopped_maker_delays_its_own_entry_alone) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    stop_a_holder(folder, hold_first_entry);
    cr_expect_eq(seconds_to_make(cache, 2), 0);
    cr_expect_eq(seconds_to_make(cache, 1), 20);
    cr_expect_eq(count_files(folder, ".pwj"), 2);
    kill_the_holder();
    pwj_cache_destroy(cache);
}

Test(lock, a_file_system_without_any_is_used_all_the_same, .timeout = 15) {
    enum { ROOM = 4 };
    static const int errors[] = {ENOLCK, ENOSYS, EINVAL, EOPNOTSUPP};
    for (size_t e = 0; e < TEST_COUNT(errors); e++) {
        const char *folder = test_temporary_folder();
        pwj_cache *cache = open_cache(folder, (uint64_t)ROOM * ENTRY_CHARGE);
        lock_error = errors[e];
        for (int i = 0; i < 2 * ROOM; i++) {
            cr_assert_eq(get(cache, i), PWJ_FROM_MAKER);
            cr_assert_eq(get_afresh(folder, i), PWJ_FROM_DISK);
        }
        cr_expect_eq(count_files(folder, ".pwj"), ROOM);
        ASSERT_OK(pwj_disk_prune(pwj_cache_disk(cache), 0));
        cr_expect_eq(count_files(folder, ".pwj"), 0);
        pwj_cache_destroy(cache);
    }
    cr_expect_eq(log_line_count, 0, "%s", last_log_line);
}
