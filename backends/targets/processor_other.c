/* Defaults for a processor whose own file has nothing better. */
#include "backends/targets/processor.h"

#if !defined(__x86_64__)

#include <stdio.h>
#include <stdlib.h>

/* Linux lists a core's caches from the nearest out, in KiB. */
size_t pwj_processor_cache_bytes(void) {
    enum { OUTERMOST = 4, SECOND_LEVEL = 2 };
    size_t kibibytes = 0;
    for (int index = OUTERMOST; index >= SECOND_LEVEL && !kibibytes; index--) {
        char text[64];
        (void)snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        FILE *file = fopen(text, "re");
        if (!file)
            continue;
        if (fgets(text, sizeof text, file))
            kibibytes = strtoul(text, NULL, 10);
        (void)fclose(file);
    }
    return kibibytes ? kibibytes << 10 : PWJ_GUESSED_CACHE_BYTES;
}

bool pwj_processor_needs_no_hints_in_cache(void) {
    return false;
}

/* Only x86 orders streaming stores more weakly than others. */
void pwj_processor_fence_streams(void) {
}

#if !defined(__aarch64__) && !defined(__riscv)

pwj_target pwj_processor_target(void) {
    return PWJ_UNSUPPORTED_TARGET;
}

void pwj_processor_describe(char *text, size_t capacity) {
    (void)snprintf(text, capacity, "a processor that only the interpreter runs on");
}

#endif
#endif
