#include "tests/fuzz/fuzz.h"

pwj_context *fuzz_context(void) {
    static pwj_context *context;
    const pwj_context_options options = {.size = sizeof options, .cache_dir = "", .threads = 1};
    if (!context)
        REQUIRE(pwj_context_create(&options, &context) == PWJ_OK);
    return context;
}

void fuzz_discard(void *user, const void *bytes, size_t count) {
    (void)user;
    REQUIRE(bytes && count);
}
