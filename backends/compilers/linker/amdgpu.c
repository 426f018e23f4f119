/* The relocations of AMD's GPUs. A call adds each half of a distance to the program counter. */
#include "backends/compilers/linker/machine.h"

#include "base/memory.h"

#include <elf.h>
#include <string.h>

enum {
    R_AMDGPU_ABS32_LO = 1,
    R_AMDGPU_ABS32_HI = 2,
    R_AMDGPU_ABS64 = 3,
    R_AMDGPU_REL64 = 5,
    R_AMDGPU_GOTPCREL32_LO = 8,
    R_AMDGPU_GOTPCREL32_HI = 9,
    R_AMDGPU_REL32_LO = 10,
    R_AMDGPU_REL32_HI = 11,
};

static bool low_half(unsigned char *bytes, int64_t place, int64_t target) {
    const uint32_t half = (uint32_t)(target - place);
    memcpy(bytes, &half, sizeof half);
    return true;
}

static bool high_half(unsigned char *bytes, int64_t place, int64_t target) {
    const uint32_t half = (uint32_t)((uint64_t)(target - place) >> 32);
    memcpy(bytes, &half, sizeof half);
    return true;
}

static bool both_halves(unsigned char *bytes, int64_t place, int64_t target) {
    return low_half(bytes, place, target) && high_half(bytes + sizeof(uint32_t), place, target);
}

static const pwj_relocation relocations[] = {
    {PWJ_RELOCATION(R_AMDGPU_REL64), .width = 8, .apply = both_halves},
    {PWJ_RELOCATION(R_AMDGPU_REL32_LO), .width = 4, .apply = low_half},
    {PWJ_RELOCATION(R_AMDGPU_REL32_HI), .width = 4, .apply = high_half},
    {PWJ_RELOCATION(R_AMDGPU_ABS32_LO)},
    {PWJ_RELOCATION(R_AMDGPU_ABS32_HI)},
    {PWJ_RELOCATION(R_AMDGPU_ABS64)},
    {PWJ_RELOCATION(R_AMDGPU_GOTPCREL32_LO)},
    {PWJ_RELOCATION(R_AMDGPU_GOTPCREL32_HI)},
};

const pwj_machine pwj_amdgpu_machine = {
    .number = EM_AMDGPU,
    .relocations = relocations,
    .relocation_count = PWJ_COUNT(relocations),
};
