/* The relocations of AArch64's small code model. An address is a distance in 4 KiB pages and an
 * offset within one, and neither depends on where the image is mapped, since it starts a page. */
#include "backends/compilers/linker/machine.h"

#include "base/memory.h"

#include <elf.h>

enum { PAGE_BITS = 12, IN_PAGE = (1 << PAGE_BITS) - 1, ADR_BITS = 21 };

static bool jump(unsigned char *bytes, int64_t place, int64_t target) {
    pwj_set_field(bytes, 0, target - place, 2, 26);
    return pwj_fits_field(target - place, 28);
}

static bool near(unsigned char *bytes, int64_t place, int64_t target) {
    pwj_set_field(bytes, 5, target - place, 2, 19);
    return pwj_fits_field(target - place, 21);
}

/* An ADRP that is within reach becomes an ADR of the same page, since a Cortex-A53 may compute a
 * wrong address from an ADRP at the end of a page (its erratum 843419). */
static bool page(unsigned char *bytes, int64_t place, int64_t target) {
    const int64_t to_page = (target & ~(int64_t)IN_PAGE) - place;
    const bool counts_pages = !pwj_fits_field(to_page, ADR_BITS);
    const int64_t count = counts_pages ? (target >> PAGE_BITS) - (place >> PAGE_BITS) : to_page;
    pwj_set_field(bytes, 31, counts_pages, 0, 1);
    pwj_set_field(bytes, 29, count, 0, 2);
    pwj_set_field(bytes, 5, count, 2, ADR_BITS - 2);
    return pwj_fits_field(count, ADR_BITS);
}

/* An access counts the offset in units of its own size. */
#define DEFINE_OFFSET(name, shift)                                          \
    static bool name(unsigned char *bytes, int64_t place, int64_t target) { \
        (void)place;                                                        \
        pwj_set_field(bytes, 10, target & IN_PAGE, shift, PAGE_BITS);       \
        return target % (1 << (shift)) == 0;                                \
    }

DEFINE_OFFSET(offset_8, 0)
DEFINE_OFFSET(offset_16, 1)
DEFINE_OFFSET(offset_32, 2)
DEFINE_OFFSET(offset_64, 3)
DEFINE_OFFSET(offset_128, 4)

static const pwj_relocation relocations[] = {
    {PWJ_RELOCATION(R_AARCH64_ADR_PREL_PG_HI21), .width = 4, .apply = page},
    {PWJ_RELOCATION(R_AARCH64_ADD_ABS_LO12_NC), .width = 4, .apply = offset_8},
    {PWJ_RELOCATION(R_AARCH64_LDST8_ABS_LO12_NC), .width = 4, .apply = offset_8},
    {PWJ_RELOCATION(R_AARCH64_LDST16_ABS_LO12_NC), .width = 4, .apply = offset_16},
    {PWJ_RELOCATION(R_AARCH64_LDST32_ABS_LO12_NC), .width = 4, .apply = offset_32},
    {PWJ_RELOCATION(R_AARCH64_LDST64_ABS_LO12_NC), .width = 4, .apply = offset_64},
    {PWJ_RELOCATION(R_AARCH64_LDST128_ABS_LO12_NC), .width = 4, .apply = offset_128},
    {PWJ_RELOCATION(R_AARCH64_CALL26), .width = 4, .apply = jump},
    {PWJ_RELOCATION(R_AARCH64_JUMP26), .width = 4, .apply = jump},
    {PWJ_RELOCATION(R_AARCH64_CONDBR19), .width = 4, .apply = near},
    {PWJ_RELOCATION(R_AARCH64_LD_PREL_LO19), .width = 4, .apply = near},
    {PWJ_RELOCATION(R_AARCH64_ABS64)},
    {PWJ_RELOCATION(R_AARCH64_ADR_GOT_PAGE)},
    {PWJ_RELOCATION(R_AARCH64_LD64_GOT_LO12_NC)},
};

const pwj_machine pwj_aarch64_machine = {
    .number = EM_AARCH64,
    .filler = 0, /* udf */
    .relocations = relocations,
    .relocation_count = PWJ_COUNT(relocations),
};
