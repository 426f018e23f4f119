#include "stream.h"

#include "progress.h"
#include "report.h"

#include <stdlib.h>
#include <unistd.h>

enum { FIRST_ROOM = 1 << 16, LARGEST_READ = 1 << 24 };

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static bool refuse_size(const stream *from, size_t size) {
    return FAIL("%s: there is not enough memory for %zu bytes; a plain file is mapped, and may be "
                "larger than memory",
                from->path, size);
}

/* The room grows with the bytes that arrive, since a damaged header may promise any number. */
bool stream_take(const stream *from, size_t size, mapping *copy) {
    const size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t total = size == WHOLE_STREAM ? 0 : size;
    if (total > memory)
        return refuse_size(from, total);
    copy->is_copy = true;
    for (size_t room = copy->size; copy->size < size;) {
        if (copy->size == room) {
            room = smaller(size, room + room / 2 + FIRST_ROOM);
            char *bytes = room <= memory ? realloc(copy->bytes, room) : NULL;
            if (!bytes)
                return refuse_size(from, room);
            copy->bytes = bytes;
        }
        const ssize_t count =
            from->read(from, copy->bytes + copy->size, smaller(room - copy->size, LARGEST_READ));
        if (count <= 0)
            return count == 0;
        copy->size += (size_t)count;
        progress_set("reading", copy->size, total);
    }
    return true;
}
