/* The layout is lld's: a read-only segment with the metadata, the dynamic symbols and the kernel's
 * descriptor, then the code, then the dynamic section. Every offset in the file is also the
 * address, and no relocation is left for the loader.
 *
 * AMD's loader looks for symbols in .symtab or in .dynsym, by its version, so there are both. It
 * is given no size, and takes the file to end with the section table. */
#include "backends/compilers/linker/code_object.h"

#include "backends/compilers/linker/sections.h"
#include "base/memory.h"
#include "lowering/plan/simt/launch.h"

#include <string.h>

#define DESCRIPTOR_NAME PWJ_KERNEL_SYMBOL ".kd"

static const char symbol_names[] = "\0" PWJ_KERNEL_SYMBOL "\0" DESCRIPTOR_NAME;

enum { PAGE = 4096 };
enum { KERNEL = 1, DESCRIPTOR, SYMBOL_COUNT };
enum {
    NOTE = 1,
    DYNSYM,
    HASH,
    DYNSTR,
    RODATA,
    TEXT,
    DYNAMIC,
    SYMTAB,
    STRTAB,
    NAMES,
    SECTION_COUNT
};
enum { SEGMENT_COUNT = 6, DYNAMIC_COUNT = 6 };

/* One bucket, whose chain runs through both symbols. */
static const uint32_t hash_table[] = {1, SYMBOL_COUNT, KERNEL, 0, DESCRIPTOR, 0};

typedef struct section_spec {
    char name[12];
    uint32_t type;
    uint32_t flags;
    uint32_t alignment;
    uint32_t size; /* 0 for one that is the object's own section of that name */
    uint32_t entry_size;
    uint32_t link;
} section_spec;

#define TABLE(count, type) (count) * sizeof(type), sizeof(type)

static const section_spec specs[SECTION_COUNT] = {
    [NOTE] = {".note", SHT_NOTE, SHF_ALLOC, 4, 0, 0, 0},
    [DYNSYM] = {".dynsym", SHT_DYNSYM, SHF_ALLOC, 8, TABLE(SYMBOL_COUNT, Elf64_Sym), DYNSTR},
    [HASH] = {".hash", SHT_HASH, SHF_ALLOC, 4, TABLE(PWJ_COUNT(hash_table), uint32_t), DYNSYM},
    [DYNSTR] = {".dynstr", SHT_STRTAB, SHF_ALLOC, 1, sizeof symbol_names, 0, 0},
    [RODATA] = {".rodata", SHT_PROGBITS, SHF_ALLOC, 64, 0, 0, 0},
    [TEXT] = {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, PAGE, 0, 0, 0},
    [DYNAMIC] = {".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, PAGE,
                 TABLE(DYNAMIC_COUNT, Elf64_Dyn), DYNSTR},
    [SYMTAB] = {".symtab", SHT_SYMTAB, 0, 8, TABLE(SYMBOL_COUNT, Elf64_Sym), STRTAB},
    [STRTAB] = {".strtab", SHT_STRTAB, 0, 1, sizeof symbol_names, 0, 0},
    [NAMES] = {".shstrtab", SHT_STRTAB, 0, 1, SECTION_COUNT * sizeof specs->name, 0, 0},
};

typedef struct code_object {
    pwj_sections inputs;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[SYMBOL_COUNT];
    size_t section_table;
    unsigned char *file;
} code_object;

/* ---- Layout ---------------------------------------------------------------------------------- */

static size_t align(pwj_sections *p, size_t alignment) {
    p->size = (p->size + alignment - 1) / alignment * alignment;
    return p->size;
}

static pwj_status place_own_section(pwj_sections *p, const char *name) {
    for (size_t i = 0; i < p->object.header.e_shnum; i++) {
        const Elf64_Shdr section = pwj_object_section(&p->object, i);
        if (strcmp(pwj_object_section_name(&p->object, &section), name) == 0)
            return pwj_sections_add(p, i);
    }
    return PWJ_REFUSE_OBJECT("it has no section %s", name);
}

static pwj_status place_sections(code_object *c) {
    pwj_sections *p = &c->inputs;
    p->size = sizeof(Elf64_Ehdr) + SEGMENT_COUNT * sizeof(Elf64_Phdr);
    for (uint32_t i = 1; i < SECTION_COUNT; i++) {
        const section_spec *spec = &specs[i];
        const size_t start = align(p, spec->alignment);
        p->size += spec->size;
        if (!spec->size)
            PWJ_TRY(place_own_section(p, spec->name));
        c->sections[i] = (Elf64_Shdr){
            .sh_name = i * (uint32_t)sizeof spec->name,
            .sh_type = spec->type,
            .sh_flags = spec->flags,
            .sh_addr = spec->flags & SHF_ALLOC ? start : 0,
            .sh_offset = start,
            .sh_size = p->size - start,
            .sh_link = spec->link,
            .sh_info = i == DYNSYM || i == SYMTAB ? KERNEL : 0, /* the first global symbol */
            .sh_addralign = spec->alignment,
            .sh_entsize = spec->entry_size,
        };
    }
    c->section_table = align(p, _Alignof(Elf64_Shdr));
    p->size += sizeof c->sections;
    return PWJ_OK;
}

static pwj_status export_symbol(code_object *c, Elf64_Sym *symbol, uint32_t name, unsigned type,
                                uint16_t section) {
    PWJ_TRY(pwj_sections_find(&c->inputs, symbol_names + name, type, symbol));
    symbol->st_name = name;
    symbol->st_shndx = section;
    return PWJ_OK;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t start, uint64_t end,
                          uint64_t alignment) {
    return (Elf64_Phdr){type, flags, start, start, start, end - start, end - start, alignment};
}

static void write_headers(const code_object *c) {
    uint64_t start[SECTION_COUNT];
    uint64_t end[SECTION_COUNT];
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        start[i] = c->sections[i].sh_offset;
        end[i] = start[i] + c->sections[i].sh_size;
    }
    const Elf64_Phdr segments[SEGMENT_COUNT] = {
        segment(PT_PHDR, PF_R, sizeof(Elf64_Ehdr), start[NOTE], 8),
        segment(PT_LOAD, PF_R, 0, end[RODATA], PAGE),
        segment(PT_LOAD, PF_R | PF_X, start[TEXT], end[TEXT], PAGE),
        segment(PT_LOAD, PF_R | PF_W, start[DYNAMIC], end[DYNAMIC], PAGE),
        segment(PT_DYNAMIC, PF_R | PF_W, start[DYNAMIC], end[DYNAMIC], 8),
        segment(PT_NOTE, PF_R, start[NOTE], end[NOTE], specs[NOTE].alignment),
    };
    Elf64_Ehdr header = c->inputs.object.header;
    header.e_type = ET_DYN;
    header.e_phoff = sizeof header;
    header.e_phentsize = sizeof(Elf64_Phdr);
    header.e_phnum = SEGMENT_COUNT;
    header.e_shoff = c->section_table;
    header.e_shnum = SECTION_COUNT;
    header.e_shstrndx = NAMES;
    memcpy(c->file, &header, sizeof header);
    memcpy(c->file + header.e_phoff, segments, sizeof segments);
    memcpy(c->file + header.e_shoff, c->sections, sizeof c->sections);
}

static void write_tables(const code_object *c) {
    const Elf64_Shdr *sections = c->sections;
    const Elf64_Dyn dynamic[DYNAMIC_COUNT] = {
        {DT_SYMTAB, {sections[DYNSYM].sh_addr}}, {DT_SYMENT, {sizeof(Elf64_Sym)}},
        {DT_STRTAB, {sections[DYNSTR].sh_addr}}, {DT_STRSZ, {sizeof symbol_names}},
        {DT_HASH, {sections[HASH].sh_addr}},     {DT_NULL, {0}},
    };
    const void *contents[SECTION_COUNT] = {
        [DYNSYM] = c->symbols, [HASH] = hash_table,   [DYNSTR] = symbol_names,
        [DYNAMIC] = dynamic,   [SYMTAB] = c->symbols, [STRTAB] = symbol_names,
    };
    for (size_t i = 1; i < SECTION_COUNT; i++) {
        if (contents[i])
            memcpy(c->file + sections[i].sh_offset, contents[i], sections[i].sh_size);
        memcpy(c->file + sections[NAMES].sh_offset + sections[i].sh_name, specs[i].name,
               sizeof specs[i].name);
    }
}

static pwj_status link_into(code_object *c, pwj_buffer *output) {
    if (c->inputs.machine != &pwj_amdgpu_machine)
        return PWJ_REFUSE_OBJECT("it is not for an AMD GPU");
    PWJ_TRY(place_sections(c));
    PWJ_TRY(export_symbol(c, &c->symbols[KERNEL], 1, STT_FUNC, TEXT));
    PWJ_TRY(export_symbol(c, &c->symbols[DESCRIPTOR], 1 + sizeof PWJ_KERNEL_SYMBOL, STT_OBJECT,
                          RODATA));
    c->file = pwj_buffer_extend(output, c->inputs.size);
    if (!c->file)
        return pwj_buffer_status(output);
    memset(c->file, 0, c->inputs.size);
    write_headers(c);
    write_tables(c);
    return pwj_sections_write(&c->inputs, c->file);
}

pwj_status pwj_link_code_object(const void *object, size_t object_size, pwj_buffer *output) {
    code_object c = {0};
    PWJ_TRY(pwj_sections_start(&c.inputs, object, object_size, output->allocator));
    const pwj_status status = link_into(&c, output);
    pwj_release(output->allocator, c.inputs.places);
    return status;
}
