/* What passes between the suite and its guest. Both are 64-bit and little-endian, so structs go as
 * they are.
 *
 *     to the guest:    a guest_call, the kernel's text, and each buffer
 *     from the guest:  a guest_reply, and each buffer that has an output */
#ifndef PWJ_TESTS_CONFORMANCE_GUEST_PROTOCOL_H
#define PWJ_TESTS_CONFORMANCE_GUEST_PROTOCOL_H

#include "tests/conformance/layout.h"

/* Its pointers are the suite's, and tell the guest only where one thing lies within another. */
typedef struct guest_call {
    call_layout call_layout;
    size_t text_length;
    pwj_promotion promotion;
    pwj_dtype default_float;
    pwj_rounding rounding;
    pwj_casting casting;
    bool is_shard;
    int64_t global_shape[MOST_DIMENSIONS], origin[MOST_DIMENSIONS];
} guest_call;

typedef struct guest_reply {
    pwj_status status;
    char message[512];
    pwj_stats stats; /* of this call alone */
    bool kept_mode;  /* whether the floating-point mode is as it was before the call */
} guest_reply;

#endif
