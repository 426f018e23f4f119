#include "mapping.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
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
    *file = (mapping){bytes, (size_t)status.st_size};
    return true;
}

bool mapping_open(const char *path, mapping *file) {
    *file = (mapping){0};
    /* Without O_NONBLOCK, a named pipe would hold us here before it could be refused. */
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL("cannot read %s: %s", path, strerror(errno));
    const bool mapped = map(path, descriptor, file);
    close(descriptor);
    return mapped;
}

bool mapping_make_writable(const char *path, const mapping *file) {
    return mprotect(file->bytes, file->size, PROT_READ | PROT_WRITE) == 0 ||
           FAIL("cannot make a private copy of %s: %s", path, strerror(errno));
}

void mapping_close(mapping *file) {
    if (file->bytes)
        munmap(file->bytes, file->size);
    *file = (mapping){0};
}
