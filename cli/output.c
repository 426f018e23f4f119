#include "output.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct output {
    const char *path;
    bool is_stream; /* a pipe or device, which is written to and never replaced */
    bool replaces;
    bool exchanged;                   /* the old file has the temporary name, and can be put back */
    char target[PATH_MAX + NAME_MAX]; /* the path without symbolic links */
    char temporary[PATH_MAX + 2 * NAME_MAX];
    int descriptor;
    char *bytes;
    size_t size;
} output;

/* Global, for the signal handler. */
static output outputs[PWJ_MAX_OPERANDS];
static volatile sig_atomic_t output_count;

static bool cannot_write(const output *o) {
    return FAIL("cannot write %s: %s", o->path, strerror(errno));
}

/* ---- Signals --------------------------------------------------------------------------------- */

static void remove_temporaries(void) {
    for (int i = 0; i < output_count; i++)
        if (outputs[i].temporary[0])
            unlink(outputs[i].temporary);
}

static void end_by_signal(int number) {
    remove_temporaries();
    signal(number, SIG_DFL);
    raise(number);
}

static void watch_signals(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGBUS};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (signal(fatal[i], end_by_signal) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    /* A file past `ulimit -f` then fails with a message. */
    signal(SIGXFSZ, SIG_IGN);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static bool resolve_new_file(output *o) {
    const char *slash = strrchr(o->path, '/');
    const char *name = slash ? slash + 1 : o->path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - o->path), o->path);
    if (!realpath(folder, o->target))
        return false;
    const size_t length = strlen(o->target);
    snprintf(o->target + length, sizeof o->target - length, "/%s", name);
    return true;
}

static mode_t default_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool map(output *o, int flags, int descriptor) {
    void *bytes = mmap(NULL, o->size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (bytes == MAP_FAILED)
        return cannot_write(o);
    o->bytes = bytes;
    return true;
}

static bool open_temporary(output *o, mode_t mode) {
    for (const output *other = outputs; other < o; other++)
        if (strcmp(other->target, o->target) == 0)
            return FAIL("two outputs are the same file, %s", o->path);
    snprintf(o->temporary, sizeof o->temporary, "%.*s/.pwjit-XXXXXX",
             (int)(strrchr(o->target, '/') - o->target), o->target);
    o->descriptor = mkostemp(o->temporary, O_CLOEXEC);
    if (o->descriptor < 0) {
        o->temporary[0] = '\0';
        return cannot_write(o);
    }
    /* Some file systems have no modes to set. */
    (void)fchmod(o->descriptor, mode);
    /* Unless the blocks are reserved, a full disk is a SIGBUS in the middle of the kernel. */
    errno = posix_fallocate(o->descriptor, 0, (off_t)o->size);
    return errno == 0 ? map(o, MAP_SHARED, o->descriptor) : cannot_write(o);
}

static bool open_output(output *o) {
    struct stat old;
    if (stat(o->path, &old) != 0)
        return errno == ENOENT && resolve_new_file(o) ? open_temporary(o, default_mode())
                                                      : cannot_write(o);
    if (S_ISREG(old.st_mode)) {
        o->replaces = true;
        return access(o->path, W_OK) == 0 && realpath(o->path, o->target)
                   ? open_temporary(o, old.st_mode & 0777)
                   : cannot_write(o);
    }
    o->is_stream = true;
    o->descriptor = open(o->path, O_WRONLY | O_CLOEXEC);
    return o->descriptor >= 0 ? map(o, MAP_PRIVATE | MAP_ANONYMOUS, -1) : cannot_write(o);
}

bool output_add(const char *path, size_t size, char **bytes) {
    if (output_count == 0)
        watch_signals();
    output *o = &outputs[output_count];
    *o = (output){.path = path, .descriptor = -1, .size = size};
    output_count++;
    if (!open_output(o))
        return false;
    *bytes = o->bytes;
    return true;
}

/* ---- Committing ------------------------------------------------------------------------------ */

static bool flush(const output *o) {
    if (!o->is_stream)
        return fdatasync(o->descriptor) == 0 || cannot_write(o);
    for (size_t done = 0; done < o->size;) {
        const ssize_t written = write(o->descriptor, o->bytes + done, o->size - done);
        if (written < 0)
            return cannot_write(o);
        done += (size_t)written;
    }
    return true;
}

static bool exchange(const output *o) {
    return renameat2(AT_FDCWD, o->temporary, AT_FDCWD, o->target, RENAME_EXCHANGE) == 0;
}

/* A file system that cannot exchange two names still replaces each file whole. */
static bool publish(output *o) {
    o->exchanged = o->replaces && exchange(o);
    return o->is_stream || o->exchanged || rename(o->temporary, o->target) == 0 || cannot_write(o);
}

static void withdraw(const output *o) {
    if (o->exchanged)
        exchange(o);
    else if (!o->is_stream && !o->replaces)
        unlink(o->target);
}

static bool publish_all(void) {
    for (int i = 0; i < output_count; i++) {
        if (!publish(&outputs[i])) {
            while (i-- > 0)
                withdraw(&outputs[i]);
            return false;
        }
    }
    return true;
}

bool outputs_commit(void) {
    for (int i = 0; i < output_count; i++)
        if (!flush(&outputs[i]))
            return false;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    const bool published = publish_all();
    sigprocmask(SIG_SETMASK, &before, NULL);
    return published;
}

void outputs_close(void) {
    remove_temporaries();
    while (output_count > 0) {
        const output *o = &outputs[--output_count];
        if (o->bytes)
            munmap(o->bytes, o->size);
        if (o->descriptor >= 0)
            close(o->descriptor);
    }
}
