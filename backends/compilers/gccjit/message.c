/* A packed request is a head and then the packed program. */
#include "backends/compilers/gccjit/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct head {
    uint64_t size; /* of the whole */
    pwj_layout_key layout;
    pwj_target target;
    pwj_format format;
} head;

void pwj_gcc_pack(const pwj_compile_request *request, pwj_buffer *bytes) {
    head first = {.target = *request->target, .format = request->format};
    memcpy(&first.layout, request->layout, pwj_layout_key_size(request->layout));
    pwj_buffer_append(bytes, &first, sizeof first);
    pwj_program_pack(request->program, bytes);
    if (!bytes->failed)
        ((head *)bytes->bytes)->size = bytes->size;
}

bool pwj_gcc_unpack(pwj_buffer *bytes, pwj_compile_request *request) {
    head *first = (head *)bytes->bytes;
    if (bytes->size < sizeof *first || bytes->size != first->size)
        return false;
    *request = (pwj_compile_request){.program = pwj_program_unpack(first + 1),
                                     .layout = &first->layout,
                                     .target = &first->target,
                                     .format = first->format};
    return true;
}

int pwj_gcc_read_to_end(int descriptor, pwj_buffer *bytes) {
    for (;;) {
        char piece[4096];
        const ssize_t got = read(descriptor, piece, sizeof piece);
        if (got > 0)
            pwj_buffer_append(bytes, piece, (size_t)got);
        else if (got == 0)
            return bytes->failed ? ENOMEM : 0;
        else if (errno != EINTR)
            return errno;
    }
}
