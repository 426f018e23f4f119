#include "tests/support/folder.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct folder {
    struct folder *previous;
    pid_t owner; /* a child that the test forks must leave the folder alone */
    char path[PATH_MAX];
} folder;

static folder *folders;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    remove(path);
    return 0;
}

static void remove_folders(void) {
    for (const folder *each = folders; each; each = each->previous)
        if (each->owner == getpid())
            nftw(each->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_temporary_folder(void) {
    folder *made = malloc(sizeof *made);
    if (!made)
        abort();
    if (!folders)
        atexit(remove_folders);
    *made = (folder){.previous = folders, .owner = getpid()};
    folders = made;
    const char *parent = getenv("TMPDIR");
    snprintf(made->path, sizeof made->path, "%s/pwjit-test-XXXXXX",
             parent && *parent ? parent : "/tmp");
    cr_assert_not_null(mkdtemp(made->path), "cannot make %s", made->path);
    return made->path;
}
