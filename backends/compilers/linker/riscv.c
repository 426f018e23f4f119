/* The relocations of position-independent RISC-V code that was compiled without relaxation. A
 * distance is an auipc's upper 20 bits and a signed lower 12 in an instruction after it. */
#include "backends/compilers/linker/machine.h"

#include "base/memory.h"

#include <elf.h>

static bool upper(unsigned char *bytes, int64_t place, int64_t target) {
    const int64_t rounded = target - place + 0x800;
    pwj_set_field(bytes, 12, rounded, 12, 20);
    return pwj_fits_field(rounded, 32);
}

static bool lower(unsigned char *bytes, int64_t place, int64_t target) {
    pwj_set_field(bytes, 20, target - place, 0, 12);
    return true;
}

static bool call(unsigned char *bytes, int64_t place, int64_t target) {
    return upper(bytes, place, target) && lower(bytes + 4, place, target);
}

static const pwj_relocation relocations[] = {
    {PWJ_RELOCATION(R_RISCV_PCREL_HI20), .width = 4, .apply = upper},
    {PWJ_RELOCATION(R_RISCV_PCREL_LO12_I), .width = 4, .apply = lower, .is_lower_half = true},
    {PWJ_RELOCATION(R_RISCV_CALL), .width = 8, .apply = call},
    {PWJ_RELOCATION(R_RISCV_CALL_PLT), .width = 8, .apply = call},
    {PWJ_RELOCATION(R_RISCV_64)},
    {PWJ_RELOCATION(R_RISCV_HI20)},
    {PWJ_RELOCATION(R_RISCV_GOT_HI20)},
    {PWJ_RELOCATION(R_RISCV_ALIGN)},
    {PWJ_RELOCATION(R_RISCV_RELAX)},
};

const pwj_machine pwj_riscv_machine = {
    .number = EM_RISCV,
    .filler = 0, /* the defined illegal instruction */
    .relocations = relocations,
    .relocation_count = PWJ_COUNT(relocations),
};
