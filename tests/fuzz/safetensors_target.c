/* Any bytes as a .safetensors file. A tensor that is accepted is the same when it comes from a
 * pipe, and after the file has been written again with a copy of it under another name. */
#include "cli/safetensors.h"
#include "tests/fuzz/reader.h"

#include <string.h>

static bool read_tensor(const mapping *file, const char *selector, array *result) {
    return safetensors_read(&(request){"a", "fuzz.safetensors", selector}, file, result);
}

static bool reserve(void *user, size_t size, char **bytes) {
    mapping *file = user;
    *file = (mapping){.bytes = malloc(size), .size = size, .is_copy = true};
    *bytes = file->bytes;
    return *bytes;
}

static void add_and_read_back(const mapping *old, const char *selector, const array *a) {
    array added = *a, again;
    mapping file = {0};
    REQUIRE(safetensors_write("again", old, &(named_array){"added", &added}, 1, reserve, &file));
    memcpy(added.data, a->data, a->bytes);
    REQUIRE(read_tensor(&file, "added", &again) && are_equal(a, &again));
    REQUIRE((size_t)((char *)again.data - file.bytes) % pwj_dtype_size(a->dtype) == 0);
    if (selector)
        REQUIRE(read_tensor(&file, selector, &again) && are_equal(a, &again));
    mapping_close(&file);
}

static void try_file(const void *head, size_t head_size, const void *tail, size_t tail_size) {
    static const char *const selectors[] = {NULL, "b", "a:bfloat16"};
    mapping file = file_of(head, head_size, tail, tail_size), copy = {0};
    const stream pipe = pipe_of(&(pipe_contents){(const uint8_t *)file.bytes, file.size});
    const bool taken = reported(safetensors_take(&pipe, &copy));
    for (size_t i = 0; i < sizeof selectors / sizeof *selectors; i++) {
        array a, piped;
        const bool accepted = reported(read_tensor(&file, selectors[i], &a));
        REQUIRE(accepted == (taken && reported(read_tensor(&copy, selectors[i], &piped))));
        if (accepted) {
            REQUIRE(are_equal(&a, &piped));
            add_and_read_back(&file, selectors[i], &a);
        }
    }
    mapping_close(&file);
    mapping_close(&copy);
}

/* Most changes to the header make its length wrong, so it is also tried with that put right. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    uint64_t length;
    if (size)
        try_file(bytes, size, "", 0);
    const uint8_t *end = size ? memrchr(bytes, '}', size) : NULL;
    if (end && (size_t)(end - bytes) >= sizeof length) {
        length = (size_t)(end + 1 - bytes) - sizeof length;
        try_file(&length, sizeof length, bytes + sizeof length, size - sizeof length);
    }
    return 0;
}
