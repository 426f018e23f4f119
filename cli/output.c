/* A finished temporary is renamed over the old file, which is atomic and can be undone. But that
 * would part the old file from its other hard links, and would lose an owner or an attribute that
 * we may not give to a file of ours. In those cases its bytes are copied into the old file instead.
 */
#include "output.h"

#include "destination.h"
#include "progress.h"
#include "report.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct output {
    const char *path;
    destination to;
    bool updates;    /* see output_update */
    bool overwrites; /* the old file stays, and is given the new bytes */
    bool exchanged;  /* the old file has the temporary name, and can be put back */
    char temporary[PATH_MAX + 2 * NAME_MAX];
    int descriptor; /* the temporary's */
    char *bytes;
    size_t size;
};

/* Global, for the signal handler. */
static output outputs[PWJ_MAX_OPERANDS];
static volatile sig_atomic_t output_count;

static bool cannot_write(const output *o) {
    return FAIL("cannot write %s: %s", o->path, strerror(errno));
}

/* ---- Opening --------------------------------------------------------------------------------- */

static bool map(output *o, int flags, int descriptor) {
    void *bytes = mmap(NULL, o->size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (bytes == MAP_FAILED)
        return cannot_write(o);
    o->bytes = bytes;
    signals_watch(bytes, o->size, o->path,
                  "the disk filled up or failed, or the temporary file was truncated");
    return true;
}

/* Unlike mkstemp, this has the umask and the folder's default ACL apply as they do to any new file.
 */
static bool create_temporary(output *o, mode_t mode) {
    static unsigned serial;
    const size_t folder_length = (size_t)(strrchr(o->to.path, '/') - o->to.path);
    signals_hold();
    memcpy(o->temporary, o->to.path, folder_length);
    do {
        snprintf(o->temporary + folder_length, NAME_MAX, "/.pwjit-%d-%u", (int)getpid(), serial++);
        o->descriptor = open(o->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (o->descriptor < 0 && errno == EEXIST);
    if (o->descriptor < 0)
        o->temporary[0] = '\0';
    signals_release();
    return o->descriptor >= 0 || cannot_write(o);
}

static bool open_file(output *o) {
    const bool is_new = o->to.kind == DESTINATION_NEW_FILE;
    if (!create_temporary(o, is_new ? 0666 : 0600))
        return false;
    o->overwrites = !is_new && (o->to.status.st_nlink > 1 ||
                                !destination_copy_attributes(&o->to, o->descriptor));
    /* With the blocks reserved, a full disk is found before the kernel runs. */
    errno = posix_fallocate(o->descriptor, 0, (off_t)o->size);
    return errno == 0 ? map(o, MAP_SHARED, o->descriptor) : cannot_write(o);
}

static bool find_destination(output *o) {
    if (!destination_open(o->path, &o->to))
        return cannot_write(o);
    for (const output *other = outputs; other < o; other++)
        if (destinations_collide(&other->to, &o->to))
            return FAIL("two outputs are the same file: %s and %s", other->path, o->path);
    return true;
}

static bool open_output(const char *path, output **file) {
    *file = &outputs[output_count];
    **file = (output){.path = path, .descriptor = -1};
    output_count++;
    return find_destination(*file);
}

bool output_reserve(output *file, size_t size, char **bytes) {
    file->size = size;
    if (!(file->to.kind == DESTINATION_STREAM ? map(file, MAP_PRIVATE | MAP_ANONYMOUS, -1)
                                              : open_file(file)))
        return false;
    *bytes = file->bytes;
    return true;
}

bool output_add(const char *path, size_t size, char **bytes) {
    output *o;
    return open_output(path, &o) && output_reserve(o, size, bytes);
}

/* The process that held the lock may have put a new file in place of the one that was locked. */
bool output_update(const char *path, output **file, mapping *old) {
    if (!open_output(path, file))
        return false;
    output *o = *file;
    o->updates = true;
    progress_set("waiting for another writer", 0, 0);
    while (o->to.kind == DESTINATION_OLD_FILE && !destination_lock(&o->to)) {
        close(o->to.descriptor);
        if (!find_destination(o))
            return false;
    }
    progress_set("preparing", 0, 0);
    return o->to.kind != DESTINATION_OLD_FILE || mapping_open(path, old);
}

/* ---- Committing ------------------------------------------------------------------------------ */

/* A descriptor that is shared with another process may have been made non-blocking. */
static bool write_to_destination(const output *o) {
    for (size_t done = 0; done < o->size;) {
        const ssize_t written = write(o->to.descriptor, o->bytes + done, o->size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = o->to.descriptor, .events = POLLOUT}, 1, -1);
        else
            return false;
    }
    return true;
}

/* Does what may fail for want of room, and changes no file that a reader could see. */
static bool prepare(const output *o) {
    if (o->to.kind == DESTINATION_STREAM)
        return true;
    if (fdatasync(o->descriptor) != 0)
        return cannot_write(o);
    return !o->overwrites ||
           fallocate(o->to.descriptor, FALLOC_FL_KEEP_SIZE, 0, (off_t)o->size) == 0 ||
           errno == EOPNOTSUPP || cannot_write(o);
}

static bool is_renamed(const output *o) {
    return o->to.kind != DESTINATION_STREAM && !o->overwrites;
}

static bool exchange(const output *o) {
    return renameat2(AT_FDCWD, o->temporary, AT_FDCWD, o->to.path, RENAME_EXCHANGE) == 0;
}

/* A file system that cannot exchange two names still replaces each file whole. */
static bool rename_into_place(output *o) {
    if (o->updates && o->to.kind == DESTINATION_NEW_FILE) { /* which could not be locked */
        if (renameat2(AT_FDCWD, o->temporary, AT_FDCWD, o->to.path, RENAME_NOREPLACE) == 0)
            return true;
        if (access(o->to.path, F_OK) == 0)
            return FAIL("another process has created %s meanwhile; run this again", o->path);
    }
    o->exchanged = o->to.kind == DESTINATION_OLD_FILE && exchange(o);
    return o->exchanged || rename(o->temporary, o->to.path) == 0 || cannot_write(o);
}

static void undo_rename(const output *o) {
    if (o->exchanged)
        exchange(o);
    else if (o->to.kind == DESTINATION_NEW_FILE)
        unlink(o->to.path);
}

/* This cannot be undone, so after a failure the temporary is the only whole copy, and is kept. */
static bool overwrite(output *o) {
    if (write_to_destination(o) && ftruncate(o->to.descriptor, (off_t)o->size) == 0 &&
        fdatasync(o->to.descriptor) == 0)
        return true;
    report("cannot write %s: %s; it may be damaged, and its new contents are in %s", o->path,
           strerror(errno), o->temporary);
    o->temporary[0] = '\0';
    return false;
}

static bool rename_all(void) {
    for (int i = 0; i < output_count; i++) {
        if (is_renamed(&outputs[i]) && !rename_into_place(&outputs[i])) {
            while (i-- > 0)
                undo_rename(&outputs[i]);
            return false;
        }
    }
    return true;
}

/* It goes on after a failure, since the outputs before that one are already in place. */
static bool overwrite_all(void) {
    bool succeeded = true;
    for (int i = 0; i < output_count; i++)
        if (outputs[i].overwrites)
            succeeded &= overwrite(&outputs[i]);
    return succeeded;
}

bool outputs_commit(void) {
    progress_set("writing", 0, 0);
    for (int i = 0; i < output_count; i++)
        if (!prepare(&outputs[i]))
            return false;
    progress_erase(); /* a stream's reader may print on the same terminal */
    for (int i = 0; i < output_count; i++)
        if (outputs[i].to.kind == DESTINATION_STREAM && !write_to_destination(&outputs[i]))
            return cannot_write(&outputs[i]);
    signals_hold();
    const bool published = rename_all() && overwrite_all();
    signals_release();
    return published;
}

void outputs_remove_temporaries(void) {
    for (int i = 0; i < output_count; i++)
        if (outputs[i].temporary[0])
            unlink(outputs[i].temporary);
}

void outputs_close(void) {
    outputs_remove_temporaries();
    while (output_count > 0) {
        const output *o = &outputs[--output_count];
        if (o->bytes) {
            signals_unwatch(o->bytes);
            munmap(o->bytes, o->size);
        }
        if (o->descriptor >= 0)
            close(o->descriptor);
        if (o->to.descriptor >= 0)
            close(o->to.descriptor);
    }
}
