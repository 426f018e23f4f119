/* Any bytes as a .npy file. What is accepted lies within the file, and is read back the same from
 * a pipe and once it is written. */
#include "cli/npy.h"
#include "tests/fuzz/reader.h"
#include "tests/support/element.h"

static void write_and_read_back(const array *a) {
    char header[NPY_HEADER_ROOM];
    const size_t header_size = npy_write_header(a, header);
    const mapping file = file_of(header, header_size, a->data, a->bytes);
    array again = {0};
    REQUIRE(npy_read("again.npy", &file, a->dtype, &again));
    REQUIRE(are_equal(a, &again));
    free(file.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const pwj_dtype named[] = {PWJ_NO_DTYPE, choose(&(choices){bytes, size}, TEST_LAST_DTYPE + 1)};
    for (size_t i = 0; size && i < 2; i++) {
        mapping file = file_of(bytes, size, "", 0), copy = {0};
        array a = {0}, piped = {0};
        const bool accepted = reported(npy_read("fuzz.npy", &file, named[i], &a));
        const stream pipe = pipe_of(&(pipe_contents){bytes, size});
        REQUIRE(accepted == reported(npy_take(&pipe, named[i], &copy) &&
                                     npy_read("fuzz.npy", &copy, named[i], &piped)));
        if (accepted) {
            REQUIRE(are_equal(&a, &piped));
            write_and_read_back(&a);
        }
        mapping_close(&file);
        mapping_close(&copy);
    }
    return 0;
}
