/* All that the linker knows about one architecture: its relocations. */
#ifndef PWJ_BACKENDS_COMPILERS_LINKER_MACHINE_H
#define PWJ_BACKENDS_COMPILERS_LINKER_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct pwj_relocation {
    uint32_t type;
    const char *name;
    uint8_t width; /* the bytes that it changes */
    /* Makes `bytes`, which stand at offset `place` of the image, refer to offset `target`; false if
     * that is out of reach. NULL for a relocation that depends on where the image is mapped, which
     * is listed so that it can be refused by name. */
    bool (*apply)(unsigned char *bytes, int64_t place, int64_t target);
    /* Its symbol marks the instruction that holds the upper bits of the distance, and it is applied
     * with the place and target of the relocation there. */
    bool is_lower_half;
} pwj_relocation;

#define PWJ_RELOCATION(relocation) .type = (relocation), .name = #relocation

/* Puts `count` bits of a value, from bit `from` up, into an instruction at bit `to`. */
static inline void pwj_set_field(unsigned char *bytes, unsigned to, int64_t value, unsigned from,
                                 unsigned count) {
    const uint32_t mask = ((uint32_t)1 << count) - 1;
    uint32_t instruction;
    memcpy(&instruction, bytes, sizeof instruction);
    instruction = (instruction & ~(mask << to)) | ((uint32_t)(value >> from) & mask) << to;
    memcpy(bytes, &instruction, sizeof instruction);
}

/* Whether a signed field of that many bits holds the value. */
static inline bool pwj_fits_field(int64_t value, unsigned bits) {
    return value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
}

typedef struct pwj_machine {
    uint16_t number; /* ELF's */
    uint8_t filler;  /* a byte that traps, for the gaps between sections */
    const pwj_relocation *relocations;
    size_t relocation_count;
} pwj_machine;

extern const pwj_machine pwj_x86_64_machine;
extern const pwj_machine pwj_aarch64_machine;
extern const pwj_machine pwj_riscv_machine;
extern const pwj_machine pwj_amdgpu_machine;

#endif
