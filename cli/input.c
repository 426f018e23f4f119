#include "input.h"

#include "npy.h"
#include "npz.h"
#include "report.h"
#include "safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Formats --------------------------------------------------------------------------------- */

typedef enum format { FORMAT_NPY, FORMAT_NPZ, FORMAT_SAFETENSORS } format;

/* Enough to tell the formats apart, and less than any .npy file has. */
enum { SIGNATURE_SIZE = 12 };

static bool starts_with(const mapping *file, const char *signature) {
    const size_t length = strlen(signature);
    return file->size >= length && memcmp(file->bytes, signature, length) == 0;
}

/* The first bytes decide. For a damaged file the extension does, so that its reader explains. */
static bool find_format(const char *path, const mapping *file, format *result) {
    const char *extension = strrchr(path, '.') ? strrchr(path, '.') : "";
    if (file->size == 0)
        return FAIL("%s is empty", path);
    if (starts_with(file, "version http"))
        return FAIL("%s is a Git LFS pointer, not the data; run git lfs pull", path);
    if (starts_with(file, "\x93NUMPY"))
        *result = FORMAT_NPY;
    else if (starts_with(file, "PK\3\4") || starts_with(file, "PK\5\6") ||
             strcasecmp(extension, ".npz") == 0)
        *result = FORMAT_NPZ;
    else if ((file->size > 8 && file->bytes[7] == '\0' && file->bytes[8] == '{') ||
             strcasecmp(extension, ".safetensors") == 0)
        *result = FORMAT_SAFETENSORS;
    else
        return FAIL("%s is not a .npy, .npz or .safetensors file", path);
    return true;
}

static bool find_npy_dtype(const request *wanted, pwj_dtype *named) {
    *named = wanted->selector ? pwj_dtype_from_name(wanted->selector) : PWJ_NO_DTYPE;
    return *named || !wanted->selector ||
           FAIL("%s=%s:%s: there is no dtype '%s', and the array in a .npy file has no name",
                wanted->input, wanted->path, wanted->selector, wanted->selector);
}

/* ---- Files ----------------------------------------------------------------------------------- */

static bool read_file(const request *wanted, mapping *file, array *result) {
    format kind;
    pwj_dtype named;
    if (!mapping_open(wanted->path, file) || !find_format(wanted->path, file, &kind))
        return false;
    if (kind == FORMAT_NPY)
        return find_npy_dtype(wanted, &named) && npy_read(wanted->path, file, named, result);
    if (kind == FORMAT_SAFETENSORS)
        return safetensors_read(wanted, file, result);
    mapping archive = *file;
    *file = (mapping){0};
    const bool read = npz_read(wanted, &archive, file, result) && mapping_is_unchanged(&archive);
    mapping_close(&archive);
    return read;
}

/* ---- Pipes ----------------------------------------------------------------------------------- */

/* Inputs that name one pipe take its .npy files in turn, or share the archive that it held. */
typedef struct open_pipe {
    struct stat status;
    int descriptor;
    bool has_given;
    format kind;
    mapping archive;
} open_pipe;

static open_pipe pipes[PWJ_MAX_OPERANDS];
static size_t pipe_count;

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0;
}

/* A descriptor that is shared with another process may have been made non-blocking. */
static ssize_t read_descriptor(const stream *from, char *bytes, size_t most) {
    const open_pipe *p = from->state;
    ssize_t count;
    while ((count = read(p->descriptor, bytes, most)) < 0 && errno == EAGAIN)
        (void)poll(&(struct pollfd){.fd = p->descriptor, .events = POLLIN}, 1, -1);
    if (count < 0)
        report("cannot read %s: %s", from->path, strerror(errno));
    return count;
}

static bool find_pipe(const char *path, const struct stat *status, open_pipe **result) {
    for (*result = pipes; *result < pipes + pipe_count; ++*result)
        if ((*result)->status.st_dev == status->st_dev &&
            (*result)->status.st_ino == status->st_ino)
            return true;
    const int descriptor = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                   : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL("cannot read %s: %s", path, strerror(errno));
    pipes[pipe_count++] = (open_pipe){.status = *status, .descriptor = descriptor};
    return !isatty(descriptor) ||
           FAIL("cannot read %s: it is a terminal; pipe the data in, or name a file", path);
}

static bool read_pipe(const request *wanted, open_pipe *p, mapping *file, array *result) {
    const stream from = {is_standard_input(wanted->path) ? "standard input" : wanted->path,
                         read_descriptor, p};
    pwj_dtype named;
    if (p->kind == FORMAT_NPY) {
        if (!stream_take(&from, SIGNATURE_SIZE, file))
            return false;
        if (file->size == 0 && p->has_given)
            return FAIL("%s has no array left for '%s'", from.path, wanted->input);
        p->has_given = true;
        if (!find_format(from.path, file, &p->kind))
            return false;
        if (p->kind == FORMAT_NPY)
            return find_npy_dtype(wanted, &named) && npy_take(&from, named, file) &&
                   npy_read(from.path, file, named, result);
        p->archive = *file;
        *file = (mapping){0};
        if (!(p->kind == FORMAT_NPZ ? stream_take(&from, WHOLE_STREAM, &p->archive)
                                    : safetensors_take(&from, &p->archive)))
            return false;
    }
    return p->kind == FORMAT_NPZ ? npz_read(wanted, &p->archive, file, result)
                                 : safetensors_read(wanted, &p->archive, result);
}

void inputs_close(void) {
    while (pipe_count > 0) {
        close(pipes[--pipe_count].descriptor);
        mapping_close(&pipes[pipe_count].archive);
    }
}

/* ---- Paths ----------------------------------------------------------------------------------- */

static bool look_at(const char *path, struct stat *status) {
    return (is_standard_input(path) ? fstat(STDIN_FILENO, status) : stat(path, status)) == 0;
}

/* Both a path and a tensor's name may have colons, so the path is the longest start of the text
 * that exists. This ends `text` there. */
static bool split(char *text, request *wanted, struct stat *status) {
    if (look_at(text, status))
        return true;
    const int cause = errno;
    for (size_t i = strlen(text); i-- > 0;) {
        if (text[i] != ':')
            continue;
        text[i] = '\0';
        wanted->selector = text + i + 1;
        if (look_at(text, status))
            return true;
        text[i] = ':';
    }
    if (!strpbrk(text, "./"))
        return FAIL("%s=%s: that is no file, number or dtype", wanted->input, text);
    return FAIL("cannot read %s: %s", text, strerror(cause));
}

bool input_read(const char *name, char *text, mapping *file, array *result) {
    request wanted = {.input = name, .path = text};
    struct stat status;
    open_pipe *p;
    if (!split(text, &wanted, &status))
        return false;
    if (!is_standard_input(text) && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return read_file(&wanted, file, result);
    return find_pipe(text, &status, &p) && read_pipe(&wanted, p, file, result);
}
