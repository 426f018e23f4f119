#include "npz.h"

#include "npy.h"
#include "report.h"

#ifdef PWJ_HAS_LIBZIP

#include <stdlib.h>
#include <string.h>
#include <zip.h>

/* The members that are arrays, under the names that NumPy gives them. */
typedef struct listing {
    char **names;
    zip_uint64_t *members;
    size_t count;
} listing;

static bool list_arrays(const char *path, zip_t *archive, listing *result) {
    static const char suffix[] = ".npy";
    const size_t member_count = (size_t)zip_get_num_entries(archive, 0);
    result->names = calloc(member_count + 1, sizeof *result->names);
    result->members = calloc(member_count + 1, sizeof *result->members);
    if (!result->names || !result->members)
        return FAIL("out of memory");
    for (size_t i = 0; i < member_count; i++) {
        const char *name = zip_get_name(archive, i, 0);
        const char *dot = name ? strrchr(name, '.') : NULL;
        if (!dot || strcmp(dot, suffix) != 0)
            continue;
        result->members[result->count] = i;
        result->names[result->count] = strndup(name, (size_t)(dot - name));
        if (!result->names[result->count++])
            return FAIL("out of memory");
    }
    return result->count || !member_count ||
           FAIL("%s is a zip archive with no .npy file in it; save a PyTorch checkpoint as "
                ".safetensors",
                path);
}

static void release_listing(const listing *arrays) {
    for (size_t i = 0; i < arrays->count; i++)
        free(arrays->names[i]);
    free(arrays->names);
    free(arrays->members);
}

static ssize_t read_member(const stream *from, char *bytes, size_t most) {
    const zip_int64_t count = zip_fread(from->state, bytes, most);
    if (count < 0)
        report("%s is damaged: %s", from->path, zip_file_strerror(from->state));
    return count;
}

/* libzip compares the checksum only when it is asked for more than there is. */
static bool is_at_end(const stream *from) {
    char byte;
    const ssize_t count = read_member(from, &byte, 1);
    return count == 0 ||
           (count > 0 && FAIL("%s is damaged: it has more data than its shape needs", from->path));
}

static bool extract(zip_t *archive, zip_uint64_t index, const selection *chosen, mapping *copy,
                    array *result) {
    zip_file_t *member = zip_fopen_index(archive, index, 0);
    if (!member)
        return FAIL("cannot read %s: %s", chosen->label, zip_strerror(archive));
    const stream from = {chosen->label, read_member, member};
    const bool extracted = npy_take(&from, chosen->named, copy) &&
                           npy_read(from.path, copy, chosen->named, result) && is_at_end(&from);
    zip_fclose(member);
    return extracted;
}

static zip_t *open_archive(const char *path, const mapping *file) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(file->bytes, file->size, 0, &error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!archive) {
        report("%s is truncated, damaged or not a .npz file: %s", path, zip_error_strerror(&error));
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return archive;
}

bool npz_read(const request *wanted, const mapping *file, mapping *copy, array *result) {
    zip_t *archive = open_archive(wanted->path, file);
    if (!archive)
        return false;
    listing arrays = {0};
    selection chosen;
    const bool read =
        list_arrays(wanted->path, archive, &arrays) &&
        select_tensor(wanted, (const char *const *)arrays.names, arrays.count, &chosen) &&
        extract(archive, arrays.members[chosen.index], &chosen, copy, result);
    release_listing(&arrays);
    zip_discard(archive);
    return read;
}

#else

bool npz_read(const request *wanted, const mapping *file, mapping *copy, array *result) {
    (void)file, (void)copy, (void)result;
    return FAIL("%s: this pwjit was built without .npz; install libzip-dev and build it again",
                wanted->path);
}

#endif
