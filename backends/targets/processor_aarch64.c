#include "backends/targets/processor.h"

#if defined(__aarch64__)

#include "backends/targets/aarch64.h"

#include <stdio.h>
#include <sys/auxv.h>

enum { HAS_BF16 = 1 << 14 }; /* of AT_HWCAP2; older headers have no name for it */

pwj_target pwj_processor_target(void) {
    return pwj_aarch64_target(getauxval(AT_HWCAP2) & HAS_BF16 ? PWJ_AARCH64_BF16 : 0);
}

void pwj_processor_describe(char *text, size_t capacity) {
    (void)snprintf(text, capacity, "AArch64 with NEON%s",
                   pwj_processor_target().features & PWJ_AARCH64_BF16 ? " and BF16" : "");
}

#endif
