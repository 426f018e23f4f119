#include "mapping.h"

#include "report.h"
#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map(const char *path, int descriptor, mapping *file) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return FAIL("cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL("cannot read %s: it is not a regular file", path);
    if (status.st_size == 0)
        return true;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return FAIL("cannot map %s: %s", path, strerror(errno));
    *file = (mapping){bytes, (size_t)status.st_size, false, path, descriptor, status.st_mtim};
    signals_watch(bytes, file->size, path,
                  "the file was truncated while it was being read, or its disk failed");
    return true;
}

bool mapping_open(const char *path, mapping *file) {
    *file = (mapping){0};
    /* Without O_NONBLOCK, a named pipe would hold us here before it could be refused. */
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL("cannot read %s: %s", path, strerror(errno));
    const bool mapped = map(path, descriptor, file);
    if (!file->bytes)
        close(descriptor);
    return mapped;
}

bool mapping_make_writable(const mapping *file) {
    return file->is_copy || mprotect(file->bytes, file->size, PROT_READ | PROT_WRITE) == 0 ||
           FAIL("cannot make a private copy of %s: %s", file->path, strerror(errno));
}

bool mapping_is_unchanged(const mapping *file) {
    struct stat now;
    if (!file->bytes || file->is_copy)
        return true;
    if (fstat(file->descriptor, &now) != 0)
        return FAIL("cannot read %s: %s", file->path, strerror(errno));
    if ((size_t)now.st_size == file->size && now.st_mtim.tv_sec == file->modified.tv_sec &&
        now.st_mtim.tv_nsec == file->modified.tv_nsec)
        return true;
    return FAIL("%s: the file was %s while it was being read", file->path,
                (size_t)now.st_size < file->size ? "truncated" : "changed");
}

void mapping_close(mapping *file) {
    if (file->is_copy) {
        free(file->bytes);
    } else if (file->bytes) {
        signals_unwatch(file->bytes);
        munmap(file->bytes, file->size);
        close(file->descriptor);
    }
    *file = (mapping){0};
}
