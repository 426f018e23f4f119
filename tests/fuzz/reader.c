#include "tests/fuzz/reader.h"

#include "cli/report.h"

#include <stdarg.h>
#include <string.h>

static int report_count;

/* Stands in for the command line's. */
void report(const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(message, sizeof message, format, arguments) > 0);
    va_end(arguments);
    report_count++;
}

bool reported(bool succeeded) {
    REQUIRE(report_count == !succeeded);
    report_count = 0;
    return succeeded;
}

mapping file_of(const void *head, size_t head_size, const void *tail, size_t tail_size) {
    const mapping file = {
        .bytes = malloc(head_size + tail_size), .size = head_size + tail_size, .is_copy = true};
    REQUIRE(file.bytes);
    memcpy(file.bytes, head, head_size);
    memcpy(file.bytes + head_size, tail, tail_size);
    return file;
}

static ssize_t read_a_few(const stream *from, char *bytes, size_t most) {
    pipe_contents *contents = from->state;
    size_t count = contents->left % 61 + 1;
    count = count < most ? count : most;
    count = count < contents->left ? count : contents->left;
    memcpy(bytes, contents->bytes, count);
    contents->bytes += count;
    contents->left -= count;
    return (ssize_t)count;
}

stream pipe_of(pipe_contents *contents) {
    return (stream){"pipe", read_a_few, contents};
}

bool are_equal(const array *a, const array *b) {
    return a->dtype == b->dtype && a->rank == b->rank && a->column_major == b->column_major &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0 &&
           a->bytes == b->bytes && memcmp(a->data, b->data, a->bytes) == 0;
}
