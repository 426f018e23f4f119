/* When the folder is listed, and what comes of a listing that fails. */
#include "cache/disk.h"
#include "tests/cache/fixture.h"

#include <dirent.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

enum { ROOM = 64, CAP = ROOM * ENTRY_CHARGE };

static atomic_int scans;
static int readdir_error, fstatat_error;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
struct dirent *__real_readdir(DIR *stream);
int __real_fstatat(int folder, const char *name, struct stat *status, int flags);
__typeof__(__real_readdir) __wrap_readdir;
__typeof__(__real_fstatat) __wrap_fstatat;

struct dirent *__wrap_readdir(DIR *stream) {
    if (readdir_error) {
        errno = readdir_error;
        return NULL;
    }
    struct dirent *file = __real_readdir(stream);
    scans += !file;
    return file;
}

int __wrap_fstatat(int folder, const char *name, struct stat *status, int flags) {
    if (!fstatat_error)
        return __real_fstatat(folder, name, status, flags);
    errno = fstatat_error;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void make_entries(pwj_cache *cache, int first, int count) {
    for (int i = first; i < first + count; i++)
        cr_assert_eq(get(cache, i), PWJ_FROM_MAKER);
}

Test(scan, only_a_new_ledger_or_a_full_folder_takes_one) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, CAP);
    make_entries(cache, 0, 1);
    cr_expect_eq(scans, 1);
    make_entries(cache, 1, ROOM - 1);
    for (int i = 0; i < ROOM; i++)
        cr_assert_eq(get_afresh(folder, i), PWJ_FROM_DISK);
    cr_expect_eq(scans, 1);
    make_entries(cache, ROOM, ROOM / 8);
    cr_expect_eq(scans, 2);
    pwj_cache_destroy(cache);
}

static void expect_the_cap_to_hold_despite(int *error) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, CAP);
    make_entries(cache, 0, ROOM);
    *error = EIO;
    make_entries(cache, ROOM, 1);
    cr_expect_not_null(strstr(last_log_line, strerror(EIO)), "%s", last_log_line);
    cr_expect_eq(pwj_disk_describe(pwj_cache_disk(cache), &(pwj_cache_info){0}), PWJ_ERROR_CACHE);
    *error = 0;
    make_entries(cache, ROOM + 1, ROOM / 2);
    cr_expect_leq(count_files(folder, ".pwj"), ROOM);
    cr_expect(exists(entry_path(folder, ROOM + 1)));
    pwj_cache_destroy(cache);
}

Test(scan, a_failed_readdir_is_not_the_end_of_the_folder) {
    expect_the_cap_to_hold_despite(&readdir_error);
}

Test(scan, a_failed_stat_is_not_a_missing_file) {
    expect_the_cap_to_hold_despite(&fstatat_error);
}

Test(scan, a_file_that_has_just_gone_is_passed_over) {
    pwj_cache *cache = open_cache(test_temporary_folder(), CAP);
    pwj_cache_info info;
    make_entries(cache, 0, 1);
    fstatat_error = ENOENT;
    ASSERT_OK(pwj_disk_describe(pwj_cache_disk(cache), &info));
    cr_expect_eq(info.entries, 0);
    pwj_cache_destroy(cache);
}
