#include "backends/targets/processor.h"

#if defined(__riscv)

#include "backends/targets/riscv.h"

#include <stdio.h>
#include <sys/auxv.h>

#define EXTENSION(letter) (1UL << ((letter) - 'A'))

/* 0 without V. The register is vlenb, by number for assemblers that are older than V. */
static unsigned register_bytes(void) {
    const unsigned long needed = EXTENSION('M') | EXTENSION('A') | EXTENSION('F') | EXTENSION('D') |
                                 EXTENSION('C') | EXTENSION('V');
    unsigned long bytes = 0;
    if ((getauxval(AT_HWCAP) & needed) == needed)
        __asm__ volatile("csrr %0, 0xc22" : "=r"(bytes));
    return (unsigned)bytes;
}

pwj_target pwj_processor_target(void) {
    const unsigned bytes = register_bytes();
    return bytes ? pwj_riscv_target(bytes) : PWJ_UNSUPPORTED_TARGET;
}

void pwj_processor_describe(char *text, size_t capacity) {
    const unsigned bytes = register_bytes();
    if (bytes)
        (void)snprintf(text, capacity, "RISC-V with vectors of %u bits", 8 * bytes);
    else
        (void)snprintf(text, capacity, "RISC-V without V, which only the interpreter runs on");
}

#endif
