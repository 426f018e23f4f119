/* All that the linker knows about one architecture: its relocations. */
#ifndef PWJ_BACKENDS_LINKER_MACHINE_H
#define PWJ_BACKENDS_LINKER_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct pwj_relocation {
    uint32_t type;
    const char *name;
    uint8_t width; /* the bytes that it changes */
    /* Makes `bytes`, which stand at offset `place` of the image, refer to offset `target`; false if
     * that is out of reach. NULL for a relocation that depends on where the image is mapped, which
     * is listed so that it can be refused by name. */
    bool (*apply)(unsigned char *bytes, int64_t place, int64_t target);
} pwj_relocation;

#define PWJ_RELOCATION(relocation) .type = (relocation), .name = #relocation

typedef struct pwj_machine {
    uint16_t number; /* ELF's */
    uint8_t filler;  /* a byte that traps, for the gaps between sections */
    const pwj_relocation *relocations;
    size_t relocation_count;
} pwj_machine;

extern const pwj_machine pwj_x86_64_machine;
extern const pwj_machine pwj_amdgpu_machine;

#endif
