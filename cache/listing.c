#include "cache/listing.h"

#include "cache/entry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct listed {
    bool is_temporary;
    struct timespec used;
    uint64_t charge;
    pwj_file_name name;
} listed;

/* Another process may have just removed it. */
static int add_file(pwj_listing *listing, int folder, const char *name) {
    const pwj_file_kind kind = pwj_file_kind_of(name);
    struct stat status;
    if (kind == PWJ_FILE_FOREIGN)
        return 0;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? 0 : errno;
    if (!S_ISREG(status.st_mode))
        return 0;
    listed file = {.is_temporary = kind == PWJ_FILE_TEMPORARY,
                   .used = status.st_mtim,
                   .charge = pwj_entry_charge((uint64_t)status.st_size)};
    memcpy(file.name.text, name, strlen(name));
    pwj_buffer_append(&listing->files, &file, sizeof file);
    if (!file.is_temporary) {
        listing->entry_count++;
        listing->entry_bytes += file.charge;
    }
    return listing->files.failed ? ENOMEM : 0;
}

static int add_files(pwj_listing *listing, int folder, DIR *stream) {
    for (;;) {
        errno = 0;
        const struct dirent *file = readdir(stream);
        const int error = file ? add_file(listing, folder, file->d_name) : errno;
        if (error || !file)
            return error;
    }
}

int pwj_listing_read(pwj_listing *listing, int folder) {
    const int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (copy < 0)
        return errno;
    DIR *stream = fdopendir(copy);
    const int error = stream ? add_files(listing, folder, stream) : errno;
    if (stream)
        closedir(stream);
    else
        close(copy);
    return error;
}

void pwj_listing_destroy(pwj_listing *listing) {
    pwj_buffer_destroy(&listing->files);
}

static int compare_by_use(const void *a, const void *b) {
    const struct timespec x = ((const listed *)a)->used;
    const struct timespec y = ((const listed *)b)->used;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? -1 : 1;
    return (x.tv_nsec > y.tv_nsec) - (x.tv_nsec < y.tv_nsec);
}

int pwj_listing_evict(pwj_listing *listing, int folder, uint64_t goal) {
    listed *files = (listed *)listing->files.bytes;
    const size_t count = listing->files.size / sizeof *files;
    int error = 0;
    if (listing->entry_bytes > goal)
        qsort(files, count, sizeof *files, compare_by_use);
    for (size_t i = 0; i < count; i++) {
        if (!files[i].is_temporary && listing->entry_bytes <= goal)
            continue;
        if (unlinkat(folder, files[i].name.text, 0) != 0 && errno != ENOENT) {
            error = errno;
        } else if (!files[i].is_temporary) {
            listing->entry_count--;
            listing->entry_bytes -= files[i].charge;
        }
    }
    return error;
}
