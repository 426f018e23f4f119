/* The relocations of x86-64's small code model. */
#include "backends/compilers/linker/machine.h"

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

static const pwj_relocation relocations[] = {
    {PWJ_RELOCATION(R_X86_64_PC32), .width = 4, .apply = relative_32},
    {PWJ_RELOCATION(R_X86_64_PLT32), .width = 4, .apply = relative_32},
    {PWJ_RELOCATION(R_X86_64_PC64), .width = 8, .apply = relative_64},
    {PWJ_RELOCATION(R_X86_64_64)},
    {PWJ_RELOCATION(R_X86_64_32)},
    {PWJ_RELOCATION(R_X86_64_32S)},
    {PWJ_RELOCATION(R_X86_64_GOTPCREL)},
    {PWJ_RELOCATION(R_X86_64_GOTPCRELX)},
    {PWJ_RELOCATION(R_X86_64_REX_GOTPCRELX)},
    {PWJ_RELOCATION(R_X86_64_GOTOFF64)},
    {PWJ_RELOCATION(R_X86_64_GOTPC64)},
};

const pwj_machine pwj_x86_64_machine = {
    .number = EM_X86_64,
    .filler = 0xcc, /* int3 */
    .relocations = relocations,
    .relocation_count = PWJ_COUNT(relocations),
};
