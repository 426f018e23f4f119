/* The relocations of x86-64's small code model. */
#include "backends/linker/machine.h"

#include "base/memory.h"

#include <elf.h>
#include <string.h>

static bool relative_32(unsigned char *bytes, int64_t place, int64_t target) {
    const int32_t distance = (int32_t)(target - place);
    memcpy(bytes, &distance, sizeof distance);
    return distance == target - place;
}

static bool relative_64(unsigned char *bytes, int64_t place, int64_t target) {
    const int64_t distance = target - place;
    memcpy(bytes, &distance, sizeof distance);
    return true;
}

#define NAMED(relocation) .type = (relocation), .name = #relocation

static const pwj_relocation relocations[] = {
    {NAMED(R_X86_64_PC32), .width = 4, .apply = relative_32},
    {NAMED(R_X86_64_PLT32), .width = 4, .apply = relative_32},
    {NAMED(R_X86_64_PC64), .width = 8, .apply = relative_64},
    {NAMED(R_X86_64_64)},
    {NAMED(R_X86_64_32)},
    {NAMED(R_X86_64_32S)},
    {NAMED(R_X86_64_GOTPCREL)},
    {NAMED(R_X86_64_GOTPCRELX)},
    {NAMED(R_X86_64_REX_GOTPCRELX)},
    {NAMED(R_X86_64_GOTOFF64)},
    {NAMED(R_X86_64_GOTPC64)},
};

const pwj_machine pwj_x86_64_machine = {
    .number = EM_X86_64,
    .filler = 0xcc, /* int3 */
    .relocations = relocations,
    .relocation_count = PWJ_COUNT(relocations),
};
