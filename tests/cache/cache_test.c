#include "cache/entry.h"
#include "cache/ledger.h"
#include "tests/cache/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Test(cache, bytes_are_made_once_then_come_from_memory_or_disk) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    cr_expect_eq(get(cache, 1), PWJ_FROM_MAKER);
    cr_expect_eq(get(cache, 1), PWJ_FROM_MEMORY);
    cr_expect_eq(get(cache, 2), PWJ_FROM_MAKER);
    cr_expect_eq(get_afresh(folder, 1), PWJ_FROM_DISK);
    pwj_cache_forget(cache, key_of(1));
    cr_expect_eq(get(cache, 1), PWJ_FROM_DISK);
    cr_expect_eq(log_line_count, 0, "%s", last_log_line);
    pwj_cache_destroy(cache);
}

Test(cache, memory_keeps_only_the_recently_used) {
    pwj_cache *cache = open_cache("", UINT32_MAX);
    for (int i = 0; i < 1000; i++) {
        cr_assert_eq(get(cache, i), PWJ_FROM_MAKER);
        cr_assert_eq(get(cache, 0), PWJ_FROM_MEMORY);
    }
    cr_expect_eq(get(cache, 999), PWJ_FROM_MEMORY);
    cr_expect_eq(get(cache, 1), PWJ_FROM_MAKER);
    pwj_cache_destroy(cache);
}

static pwj_status fail_midway(void *user, pwj_buffer *bytes) {
    (void)user;
    pwj_buffer_print(bytes, "half");
    return PWJ_FAIL(PWJ_ERROR_COMPILER, "failed");
}

Test(cache, a_failure_is_not_cached) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    cr_expect_eq(get_with(cache, 1, (pwj_maker){fail_midway, NULL}), -1);
    cr_expect_eq(count_files(folder, ".pwj"), 0);
    cr_expect_eq(get(cache, 1), PWJ_FROM_MAKER);
    pwj_cache_destroy(cache);
}

static mode_t permissions(const char *path) {
    struct stat status;
    cr_assert_eq(stat(path, &status), 0, "no %s", path);
    return status.st_mode & ALLPERMS;
}

Test(cache, folders_and_files_are_private) {
    char *folder = strdup(path_in(test_temporary_folder(), "made/on/demand"));
    umask(0);
    cr_expect_eq(get_afresh(folder, 1), PWJ_FROM_MAKER);
    cr_expect_eq(permissions(folder), 0700);
    cr_expect_eq(permissions(path_in(folder, "..")), 0700);
    cr_expect_eq(permissions(entry_path(folder, 1)), 0600);
    cr_expect_eq(permissions(path_in(folder, PWJ_LEDGER_NAME)), 0600);
    free(folder);
}

Test(cache, the_environment_names_the_folder) {
    const char *root = test_temporary_folder();
    cr_assert_eq(chdir(root), 0);
    unsetenv("PWJIT_CACHE_DIR");
    setenv("XDG_CACHE_HOME", "relative", 1);
    setenv("HOME", root, 1);
    get_afresh(NULL, 1);
    cr_expect(exists(entry_path(".cache/pwjit", 1)));
    setenv("XDG_CACHE_HOME", root, 1);
    get_afresh(NULL, 2);
    cr_expect(exists(entry_path("pwjit", 2)));
    setenv("PWJIT_CACHE_DIR", "named", 1);
    get_afresh(NULL, 3);
    cr_expect(exists(entry_path("named", 3)));
    setenv("PWJIT_CACHE_DIR", "", 1);
    cr_expect_eq(get_afresh(NULL, 2), PWJ_FROM_MAKER);
}

Test(cache, a_relative_folder_stays_put_when_the_directory_changes) {
    cr_assert_eq(chdir(test_temporary_folder()), 0);
    pwj_cache *cache = open_cache("here", UINT32_MAX);
    cr_assert(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    get(cache, 1);
    cr_expect(exists(entry_path("../here", 1)));
    pwj_cache_destroy(cache);
}

static void expect_memory_alone(const char *folder, int log_lines, const char *reason) {
    log_line_count = 0;
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    cr_expect_eq(get(cache, 1), PWJ_FROM_MAKER);
    cr_expect_eq(get(cache, 2), PWJ_FROM_MAKER);
    cr_expect_eq(get(cache, 1), PWJ_FROM_MEMORY);
    cr_expect_eq(log_line_count, log_lines);
    cr_expect_not_null(strstr(last_log_line, reason), "%s", last_log_line);
    pwj_cache_destroy(cache);
}

Test(cache, with_nowhere_to_write_it_runs_from_memory) {
    unsetenv("PWJIT_CACHE_DIR");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    expect_memory_alone(NULL, 0, "");
    const char *root = test_temporary_folder();
    write_file(path_in(root, "file"), "", 0);
    expect_memory_alone(path_in(root, "file/cache"), 1, "Not a directory");
}

Test(cache, a_folder_that_anyone_can_write_to_is_not_used) {
    const char *folder = test_temporary_folder();
    get_afresh(folder, 1);
    cr_assert_eq(chmod(folder, 01777), 0);
    expect_memory_alone(folder, 1, "anyone can write to it");
    cr_expect_not(exists(entry_path(folder, 2)));
}

Test(cache, only_our_files_and_roots_are_trusted) {
    cr_expect_null(pwj_distrust(&(struct stat){.st_uid = geteuid(), .st_mode = 0775}));
    cr_expect_null(pwj_distrust(&(struct stat){.st_uid = 0, .st_mode = 0755}));
    cr_expect_not_null(pwj_distrust(&(struct stat){.st_uid = geteuid() + 1, .st_mode = 0700}));
}

/* ---- Damage ---------------------------------------------------------------------------------- */

static void expect_replaced(const char *folder) {
    cr_assert_eq(get_afresh(folder, 1), PWJ_FROM_MAKER);
    cr_assert_eq(get_afresh(folder, 1), PWJ_FROM_DISK);
}

Test(damage, a_changed_entry_is_made_again) {
    const char *folder = test_temporary_folder();
    char sound[ENTRY_FILE_BYTES + 1] = {0};
    get_afresh(folder, 1);
    const int file = open(entry_path(folder, 1), O_RDONLY);
    cr_assert(file >= 0 && read(file, sound, sizeof sound) == ENTRY_FILE_BYTES);
    close(file);

    const size_t lengths[] = {0, 1, 15, 16, 17, ENTRY_FILE_BYTES - 1, ENTRY_FILE_BYTES + 1};
    for (size_t i = 0; i < TEST_COUNT(lengths); i++) {
        write_file(entry_path(folder, 1), sound, lengths[i]);
        expect_replaced(folder);
    }
    write_file(entry_path(folder, 1), (char[ENTRY_FILE_BYTES]){0}, ENTRY_FILE_BYTES);
    expect_replaced(folder);
    for (unsigned bit = 0; bit < 8 * ENTRY_FILE_BYTES; bit += 37) {
        unsigned char flipped[ENTRY_FILE_BYTES];
        memcpy(flipped, sound, sizeof flipped);
        flipped[bit / 8] ^= 1U << bit % 8;
        write_file(entry_path(folder, 1), flipped, sizeof flipped);
        expect_replaced(folder);
    }
    cr_expect_not_null(strstr(last_log_line, "unusable"));
}

Test(damage, something_else_under_an_entrys_name_is_replaced) {
    const char *folder = test_temporary_folder();
    cr_assert_eq(chdir(folder), 0);
    const pwj_file_name name = pwj_entry_name(key_of(1));
    get_afresh(folder, 2);
    cr_assert_eq(rename(entry_path(folder, 2), name.text), 0);
    expect_replaced(folder);
    cr_assert_eq(chmod(name.text, 0666), 0);
    expect_replaced(folder);
    cr_assert(rename(name.text, "moved") == 0 && symlink("moved", name.text) == 0);
    expect_replaced(folder);
    cr_assert(unlink(name.text) == 0 && mkfifo(name.text, 0600) == 0);
    expect_replaced(folder);
}

/* ---- The cap --------------------------------------------------------------------------------- */

enum { ROOM = 16, CAP = ROOM * ENTRY_CHARGE };

Test(cap, the_least_recently_used_entries_go) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, CAP);
    for (int i = 0; i < 100; i++) {
        cr_assert_eq(get(cache, i), PWJ_FROM_MAKER);
        cr_assert_eq(get_afresh(folder, 0), PWJ_FROM_DISK);
        cr_assert_leq(count_files(folder, ".pwj"), ROOM);
    }
    for (int i = 1; i <= 100 - ROOM; i++)
        cr_expect_not(exists(entry_path(folder, i)));
    for (int i = 100 - ROOM / 2; i < 100; i++)
        cr_expect(exists(entry_path(folder, i)));
    cr_expect_eq(get(cache, 1), PWJ_FROM_MEMORY);
    pwj_cache_destroy(cache);
}

Test(cap, a_small_one_is_filled_with_the_latest) {
    for (int room = 1; room <= 8; room++) {
        const char *folder = test_temporary_folder();
        pwj_cache *cache = open_cache(folder, (uint64_t)room * ENTRY_CHARGE);
        for (int i = 0; i < 3 * room; i++) {
            get(cache, i);
            cr_assert_leq(count_files(folder, ".pwj"), room);
            for (int kept = i; kept >= 0 && kept > i - room; kept--)
                cr_assert(exists(entry_path(folder, kept)), "%d of %d in %d", kept, i, room);
        }
        pwj_cache_destroy(cache);
    }
}

Test(cap, eviction_takes_abandoned_temporaries_and_nothing_foreign) {
    static const char abandoned[] = "0123456789abcdef0123456789abcdef0000000100000001.pwjit.tmp";
    static const char *const kept[] = {"notes.pwj", "0123456789abcdef0123456789abcdef.txt", "a.tmp",
                                       "0123456789abcdef0123456789abcdef0000000100000001.tmp"};
    const char *folder = test_temporary_folder();
    cr_assert_eq(chdir(folder), 0);
    write_file(abandoned, "", 0);
    for (size_t i = 0; i < TEST_COUNT(kept); i++)
        write_file(kept[i], "", 0);
    pwj_cache *cache = open_cache(folder, CAP);
    for (int i = 0; i < 2 * ROOM; i++)
        get(cache, i);
    pwj_cache_destroy(cache);
    cr_expect_not(exists(abandoned));
    for (size_t i = 0; i < TEST_COUNT(kept); i++)
        cr_expect(exists(kept[i]), "%s is gone", kept[i]);
}

Test(cap, it_holds_when_the_ledger_is_damaged) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, CAP);
    for (int i = 0; i < 3 * ROOM; i++) {
        write_file(path_in(folder, PWJ_LEDGER_NAME), (char[16]){0}, (size_t)(i % 17));
        get(cache, i);
        cr_assert_leq(count_files(folder, ".pwj"), ROOM);
    }
    pwj_cache_destroy(cache);
}

Test(cap, an_entry_is_kept_only_if_it_fits) {
    const char *folder = test_temporary_folder();
    for (int fits = 0; fits <= 1; fits++) {
        pwj_cache *cache = open_cache(folder, ENTRY_FILE_BYTES - 1U + (unsigned)fits);
        cr_expect_eq(get(cache, 1), PWJ_FROM_MAKER);
        cr_expect_eq(get(cache, 2), PWJ_FROM_MAKER);
        cr_expect_eq(count_files(folder, ".pwj"), fits);
        pwj_cache_destroy(cache);
    }
}
