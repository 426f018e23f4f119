/* Links an object that is laid out by hand, so that each test can spoil one field of it. */
#include "backends/compilers/linker/image.h"
#include "backends/compilers/linker/linker.h"
#include "base/memory.h"

#include <criterion/criterion.h>
#include <elf.h>
#include <stdio.h>

enum { TEXT = 1, CONSTANTS, RELOCATIONS, SYMBOLS, STRINGS, SECTION_COUNT };
enum { ENTRY = 1, HELPER, ANSWER, SYMBOL_COUNT };

#define NAMES "\0entry\0helper\0answer\0.rodata"
enum { ENTRY_NAME = 1, HELPER_NAME = 7, ANSWER_NAME = 14, CONSTANTS_NAME = 21 };

typedef struct object {
    Elf64_Ehdr header;
    unsigned char text[16];
    int32_t constants[2];
    Elf64_Rela relocations[2];
    Elf64_Sym symbols[SYMBOL_COUNT];
    char strings[sizeof NAMES];
    Elf64_Shdr sections[SECTION_COUNT];
} object;

#define HOLDING(member) .sh_offset = offsetof(object, member), .sh_size = sizeof valid.member

static const object valid = {
    .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
               .e_type = ET_REL,
               .e_machine = EM_X86_64,
               .e_shoff = offsetof(object, sections),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = SECTION_COUNT,
               .e_shstrndx = STRINGS},
    /* helper: mov eax, [rip + answer]; ret.  entry: call helper; inc eax; ret. */
    .text = {0x8b, 0x05, 0, 0, 0, 0, 0xc3, 0xe8, 0, 0, 0, 0, 0xff, 0xc0, 0xc3},
    .constants = {7, 41},
    .relocations = {{2, ELF64_R_INFO(ANSWER, R_X86_64_PC32), -4},
                    {8, ELF64_R_INFO(HELPER, R_X86_64_PLT32), -4}},
    .symbols = {[ENTRY] = {ENTRY_NAME, STT_FUNC, .st_shndx = TEXT, .st_value = 7},
                [HELPER] = {HELPER_NAME, STT_FUNC, .st_shndx = TEXT},
                [ANSWER] = {ANSWER_NAME, STT_OBJECT, .st_shndx = CONSTANTS, .st_value = 4}},
    .strings = NAMES,
    .sections = {[TEXT] = {0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, HOLDING(text)},
                 [CONSTANTS] = {CONSTANTS_NAME, SHT_PROGBITS, SHF_ALLOC, HOLDING(constants),
                                .sh_addralign = 64},
                 [RELOCATIONS] = {0, SHT_RELA, HOLDING(relocations), .sh_info = TEXT},
                 [SYMBOLS] = {0, SHT_SYMTAB, HOLDING(symbols), .sh_link = STRINGS},
                 [STRINGS] = {0, SHT_STRTAB, HOLDING(strings)}},
};

static pwj_buffer image = {.allocator = &pwj_system_allocator};

static void destroy_image(void) {
    pwj_buffer_destroy(&image);
}

TestSuite(linker, .fini = destroy_image);

static void expect_refusal(const object *spoilt, const char *cause) {
    cr_assert_eq(pwj_link(spoilt, sizeof *spoilt, "entry", &image), PWJ_ERROR_COMPILER);
    cr_assert_not_null(strstr(pwj_error_message(), cause), "%s", pwj_error_message());
}

static bool is_read_and_execute_only(const void *memory) {
    char start[32];
    char line[512];
    (void)snprintf(start, sizeof start, "%lx-", (unsigned long)memory);
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, start) == line && strstr(line, " r-xp ");
    if (maps)
        (void)fclose(maps);
    return found;
}

Test(linker, an_image_runs_from_its_own_copy) {
    cr_assert_eq(pwj_link(&valid, sizeof valid, "entry", &image), PWJ_OK);
    cr_assert_eq(image.size, sizeof(pwj_image_header) + 64 + sizeof valid.constants);
    pwj_mapping mapping;
    cr_assert_eq(pwj_image_map(image.bytes, image.size, &mapping), PWJ_OK);
    memset(image.bytes, 0, image.size);
    cr_assert_eq(((int (*)(void))mapping.entry)(), 42);
    cr_assert(is_read_and_execute_only(mapping.memory));
    pwj_image_unmap(&mapping);
}

Test(linker, an_undefined_symbol_is_named) {
    object spoilt = valid;
    spoilt.symbols[HELPER].st_shndx = SHN_UNDEF;
    expect_refusal(&spoilt, "undefined symbol 'helper'");
}

Test(linker, other_relocations_are_named) {
    object spoilt = valid;
    spoilt.relocations[0].r_info = ELF64_R_INFO(ANSWER, R_X86_64_32S);
    expect_refusal(&spoilt, "R_X86_64_32S against 'answer'");
    spoilt.relocations[0].r_info = ELF64_R_INFO(ANSWER, 999);
    expect_refusal(&spoilt, "unknown relocation 999");
}

/* The expected instructions are as llvm-mc assembles them. */
static void expect_linked(const object *made, const uint32_t expected[2]) {
    destroy_image();
    cr_assert_eq(pwj_link(made, sizeof *made, "entry", &image), PWJ_OK, "%s", pwj_error_message());
    cr_expect_arr_eq(image.bytes + sizeof(pwj_image_header), expected, 2 * sizeof *expected);
}

static object foreign(uint16_t machine, const uint32_t instructions[2], Elf64_Rela first,
                      Elf64_Rela second) {
    object made = valid;
    made.header.e_machine = machine;
    memcpy(made.text, instructions, 2 * sizeof *instructions);
    made.relocations[0] = first;
    made.relocations[1] = second;
    return made;
}

Test(linker, aarch64_counts_pages_only_where_it_must) {
    /* adrp x8, answer; ldr s0, [x8, :lo12:answer] */
    object made = foreign(EM_AARCH64, (uint32_t[]){0x90000008, 0xbd400100},
                          (Elf64_Rela){0, ELF64_R_INFO(ANSWER, R_AARCH64_ADR_PREL_PG_HI21), 0x1000},
                          (Elf64_Rela){4, ELF64_R_INFO(ANSWER, R_AARCH64_LDST32_ABS_LO12_NC), 0});
    expect_linked(&made, (uint32_t[]){0x10008008, 0xbd404500}); /* adr x8, 4096; [x8, 68] */
    made.relocations[0].r_addend = 0x101000;
    expect_linked(&made, (uint32_t[]){0xb0000808, 0xbd404500}); /* adrp x8, 0x101000 */
    made.relocations[1].r_addend = 1;
    expect_refusal(&made, "cannot reach 'answer'");
}

Test(linker, riscv_takes_the_lower_half_of_a_distance_from_the_upper) {
    /* helper: auipc a0, %pcrel_hi(answer + 2048); addi a0, a0, %pcrel_lo(helper) */
    object made = foreign(EM_RISCV, (uint32_t[]){0x00000517, 0x00050513},
                          (Elf64_Rela){4, ELF64_R_INFO(HELPER, R_RISCV_PCREL_LO12_I), 0},
                          (Elf64_Rela){0, ELF64_R_INFO(ANSWER, R_RISCV_PCREL_HI20), 2048});
    expect_linked(&made, (uint32_t[]){0x00001517, 0x84450513}); /* auipc a0, 1; addi -1980 */
    made.relocations[1].r_offset = 8;
    expect_refusal(&made, "lacks its upper half");
}

Test(linker, writable_data_is_refused) {
    object spoilt = valid;
    spoilt.sections[CONSTANTS].sh_flags |= SHF_WRITE;
    expect_refusal(&spoilt, ".rodata is writable");
}

Test(linker, a_missing_entry_and_a_foreign_machine_are_refused) {
    object spoilt = valid;
    spoilt.symbols[ENTRY].st_name = HELPER_NAME;
    expect_refusal(&spoilt, "no function 'entry'");
    spoilt.header.e_machine = EM_S390;
    expect_refusal(&spoilt, "machine 22");
}

Test(linker, a_damaged_object_is_linked_or_refused) {
    for (size_t size = 0; size < sizeof valid; size++)
        cr_assert_eq(pwj_link(&valid, size, "entry", &image), PWJ_ERROR_COMPILER);
    for (size_t bit = 0; bit < 8 * sizeof valid; bit++) {
        object spoilt = valid;
        ((unsigned char *)&spoilt)[bit / 8] ^= 1U << (bit % 8);
        const pwj_status status = pwj_link(&spoilt, sizeof spoilt, "entry", &image);
        cr_assert(status == PWJ_OK || status == PWJ_ERROR_COMPILER, "bit %zu", bit);
        destroy_image();
    }
}

Test(linker, a_short_or_foreign_image_is_not_mapped) {
    cr_assert_eq(pwj_link(&valid, sizeof valid, "entry", &image), PWJ_OK);
    pwj_mapping mapping;
    cr_assert_eq(pwj_image_map(image.bytes, 3, &mapping), PWJ_ERROR_COMPILER);
    cr_assert_eq(pwj_image_map(image.bytes, sizeof(pwj_image_header) + 7, &mapping),
                 PWJ_ERROR_COMPILER);
    image.bytes[0] = (char)EM_S390;
    cr_assert_eq(pwj_image_map(image.bytes, image.size, &mapping), PWJ_ERROR_COMPILER);
}
