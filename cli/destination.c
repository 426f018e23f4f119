#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; /* as Linux follows */

static bool adopt(destination *d, destination_kind kind, int descriptor) {
    d->kind = kind;
    d->descriptor = descriptor;
    return descriptor >= 0 && fstat(descriptor, &d->status) == 0;
}

/* A duplicate shares the offset, and O_APPEND, with the shell's descriptor. One that would be
 * closed by exec was not inherited: it is ours, and may be another output's. */
static bool share_descriptor(int descriptor, destination *d) {
    if (fcntl(descriptor, F_GETFD) != 0 || (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        errno = EBADF;
        return false;
    }
    return adopt(d, DESTINATION_STREAM, fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

/* The links in /proc/PID/fd stand for descriptors. Another process's can only be opened anew. */
static bool open_descriptor_link(const char *folder, const char *name, destination *d) {
    static const char *const own_folders[] = {"/proc/self/fd", "/proc/thread-self/fd"};
    char own[PATH_MAX];
    for (size_t i = 0; i < sizeof own_folders / sizeof *own_folders; i++)
        if (realpath(own_folders[i], own) && strcmp(own, folder) == 0)
            return share_descriptor((int)strtol(name, NULL, 10), d);
    return adopt(d, DESTINATION_STREAM, open(d->path, O_WRONLY | O_APPEND | O_CLOEXEC));
}

/* Opening an old file for writing has the system say whether it may be changed. */
static bool open_last_step(destination *d) {
    if (!adopt(d, DESTINATION_OLD_FILE, open(d->path, O_WRONLY | O_NOCTTY | O_CLOEXEC))) {
        d->kind = DESTINATION_NEW_FILE;
        return errno == ENOENT;
    }
    if (!S_ISREG(d->status.st_mode))
        d->kind = DESTINATION_STREAM;
    return true;
}

static bool is_in_proc(const char *folder) {
    struct statfs system;
    return statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* `realpath` alone would fail at a dangling link, and would pass through a descriptor's link to the
 * file that it is open on. So the links in the last component are followed one at a time. */
static bool follow_links(const char *path, destination *d) {
    char step[2 * PATH_MAX + 1];
    char folder[PATH_MAX];
    char target[PATH_MAX];
    snprintf(step, sizeof step, "%s%s", path[0] == '/' ? "" : "./", path);
    for (int links = 0; links <= MOST_LINKS; links++) {
        char *name = strrchr(step, '/');
        *name++ = '\0';
        if (!realpath(step[0] ? step : "/", folder))
            return false;
        snprintf(d->path, sizeof d->path, "%s/%.*s", folder, NAME_MAX, name);
        const ssize_t length = readlink(d->path, target, sizeof target - 1);
        if (length < 0)
            return open_last_step(d);
        if (is_in_proc(folder))
            return open_descriptor_link(folder, name, d);
        target[length] = '\0';
        snprintf(step, sizeof step, "%s/%s", target[0] == '/' ? "" : folder, target);
    }
    errno = ELOOP;
    return false;
}

bool destination_open(const char *path, destination *result) {
    *result = (destination){.descriptor = -1};
    if (strcmp(path, "-") == 0)
        return share_descriptor(STDOUT_FILENO, result);
    /* The system refuses a name that is too long, and a link that it would not follow itself. */
    return (access(path, F_OK) == 0 || errno == ENOENT) && follow_links(path, result);
}

/* This is not flock's lock, which the user may hold around the command. A file system that has no
 * locks is used without one. */
bool destination_lock(const destination *old) {
    (void)fcntl(old->descriptor, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    struct stat now;
    return stat(old->path, &now) == 0 && now.st_dev == old->status.st_dev &&
           now.st_ino == old->status.st_ino;
}

bool destinations_collide(const destination *a, const destination *b) {
    if (a->kind == DESTINATION_NEW_FILE || b->kind == DESTINATION_NEW_FILE)
        return strcmp(a->path, b->path) == 0;
    return (a->kind == DESTINATION_OLD_FILE || b->kind == DESTINATION_OLD_FILE) &&
           a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

static bool copy_extended_attributes(int from, int to) {
    static char names[XATTR_LIST_MAX];
    static char value[XATTR_SIZE_MAX];
    /* A new file may have inherited an ACL from its folder that the old one does not have. */
    (void)fremovexattr(to, "system.posix_acl_access");
    const ssize_t length = flistxattr(from, names, sizeof names);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        const ssize_t size = fgetxattr(from, name, value, sizeof value);
        if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) != 0)
            return false;
    }
    return length >= 0 || errno == ENOTSUP;
}

/* A file system that has no owners or modes may refuse to set them, and has the right ones anyway.
 */
bool destination_copy_attributes(const destination *old, int file) {
    const struct stat *wanted = &old->status;
    const bool is_owned = fchown(file, wanted->st_uid, wanted->st_gid) == 0;
    struct stat got;
    if (!is_owned &&
        (fstat(file, &got) != 0 || got.st_uid != wanted->st_uid || got.st_gid != wanted->st_gid))
        return false;
    if (!copy_extended_attributes(old->descriptor, file))
        return false;
    (void)fchmod(file, wanted->st_mode & ALLPERMS);
    return fstat(file, &got) == 0 && got.st_mode == wanted->st_mode;
}
