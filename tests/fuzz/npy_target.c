/* Any bytes as a .npy file. What is accepted lies within the file, and is read back the same once
 * it is written. */
#include "cli/npy.h"
#include "cli/report.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/element.h"

#include <stdarg.h>
#include <string.h>

static int report_count;

/* These two stand in for the command line's, so that a file can be heap memory, which ASan guards
 * to the byte. */

void report(const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(message, sizeof message, format, arguments) > 0);
    va_end(arguments);
    report_count++;
}

bool mapping_make_writable(const mapping *file) {
    return file;
}

static mapping file_of(const void *head, size_t head_size, const void *tail, size_t tail_size) {
    const mapping file = {.bytes = malloc(head_size + tail_size), .size = head_size + tail_size};
    REQUIRE(file.bytes);
    memcpy(file.bytes, head, head_size);
    memcpy(file.bytes + head_size, tail, tail_size);
    return file;
}

static void write_and_read_back(const array *a) {
    char header[NPY_HEADER_ROOM];
    const size_t header_size = npy_write_header(a, header);
    const mapping file = file_of(header, header_size, a->data, a->bytes);
    array again = {0};
    REQUIRE(npy_read("again.npy", &file, a->dtype, &again));
    REQUIRE(again.rank == a->rank && again.column_major == a->column_major &&
            memcmp(again.shape, a->shape, (size_t)a->rank * sizeof *a->shape) == 0);
    REQUIRE(again.bytes == a->bytes && memcmp(again.data, a->data, a->bytes) == 0);
    free(file.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const pwj_dtype named[] = {PWJ_NO_DTYPE, choose(&(choices){bytes, size}, TEST_LAST_DTYPE + 1)};
    for (size_t i = 0; size && i < 2; i++) {
        const mapping file = file_of(bytes, size, "", 0);
        array a = {0};
        report_count = 0;
        const bool accepted = npy_read("fuzz.npy", &file, named[i], &a);
        REQUIRE(report_count == !accepted);
        if (accepted)
            write_and_read_back(&a);
        free(file.bytes);
    }
    return 0;
}
