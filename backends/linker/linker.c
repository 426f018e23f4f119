/* Lays the object's code and constants end to end, then patches the references between them.
 *
 * Headers are copied out of the object one at a time, with their bounds checked, so the object may
 * lie at any alignment and a damaged one is refused. */
#include "backends/linker/linker.h"

#include "backends/linker/image.h"
#include "backends/linker/machine.h"
#include "base/memory.h"

#include <elf.h>
#include <string.h>

enum { LEAST_PAGE_SIZE = 4096, MAX_IMAGE_SIZE = 1 << 30, LEFT_OUT = -1 };

static const pwj_machine *const machines[] = {&pwj_x86_64_machine};

typedef struct linker {
    const unsigned char *object;
    size_t object_size;
    Elf64_Ehdr header;
    const pwj_machine *machine;
    Elf64_Shdr symbols;
    int64_t *places; /* by section: its offset in the contents, or LEFT_OUT */
    size_t size;
    unsigned char *contents;
} linker;

#define REFUSE(...) PWJ_FAIL(PWJ_ERROR_COMPILER, "cannot link the compiled kernel: " __VA_ARGS__)

/* ---- Reading the object ---------------------------------------------------------------------- */

static bool holds(const linker *l, uint64_t offset, uint64_t size) {
    return offset <= l->object_size && size <= l->object_size - offset;
}

static Elf64_Shdr section_at(const linker *l, size_t index) {
    Elf64_Shdr section = {0};
    if (index < l->header.e_shnum)
        memcpy(&section, l->object + l->header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

static size_t symbol_count(const linker *l) {
    return l->symbols.sh_size / sizeof(Elf64_Sym);
}

static Elf64_Sym symbol_at(const linker *l, size_t index) {
    Elf64_Sym symbol = {0};
    if (index < symbol_count(l))
        memcpy(&symbol, l->object + l->symbols.sh_offset + index * sizeof symbol, sizeof symbol);
    return symbol;
}

static const char *string_at(const linker *l, size_t table_index, uint32_t offset) {
    const Elf64_Shdr table = section_at(l, table_index);
    if (table.sh_type != SHT_STRTAB || offset >= table.sh_size)
        return "";
    const char *string = (const char *)l->object + table.sh_offset + offset;
    return memchr(string, '\0', table.sh_size - offset) ? string : "";
}

static const char *section_name(const linker *l, const Elf64_Shdr *section) {
    return string_at(l, l->header.e_shstrndx, section->sh_name);
}

static const char *symbol_name(const linker *l, const Elf64_Sym *symbol) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_SECTION)
        return string_at(l, l->symbols.sh_link, symbol->st_name);
    const Elf64_Shdr section = section_at(l, symbol->st_shndx);
    return section_name(l, &section);
}

static pwj_status read_header(linker *l) {
    if (l->object_size >= sizeof l->header)
        memcpy(&l->header, l->object, sizeof l->header);
    const Elf64_Ehdr *header = &l->header;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_type != ET_REL)
        return REFUSE("it is not a relocatable 64-bit little-endian ELF object");
    for (size_t i = 0; i < PWJ_COUNT(machines); i++)
        if (machines[i]->number == header->e_machine)
            l->machine = machines[i];
    if (!l->machine)
        return REFUSE("ELF machine %u is not supported", header->e_machine);
    if (header->e_shnum == 0 || header->e_shentsize != sizeof(Elf64_Shdr) ||
        !holds(l, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return REFUSE("its section table is cut short");
    for (size_t i = 0; i < header->e_shnum; i++) {
        const Elf64_Shdr section = section_at(l, i);
        if (section.sh_type != SHT_NOBITS && !holds(l, section.sh_offset, section.sh_size))
            return REFUSE("section %zu is cut short", i);
        if (section.sh_type == SHT_SYMTAB)
            l->symbols = section;
    }
    return PWJ_OK;
}

/* ---- Layout ---------------------------------------------------------------------------------- */

/* Nothing unwinds through a kernel, so its frame descriptions are dropped. */
static bool is_needed(const linker *l, const Elf64_Shdr *section) {
    return (section->sh_flags & SHF_ALLOC) && section->sh_size != 0 &&
           section->sh_type != SHT_NOTE && strcmp(section_name(l, section), ".eh_frame") != 0;
}

static pwj_status place_sections(linker *l) {
    for (size_t i = 0; i < l->header.e_shnum; i++) {
        const Elf64_Shdr section = section_at(l, i);
        l->places[i] = LEFT_OUT;
        if (!is_needed(l, &section))
            continue;
        const char *name = section_name(l, &section);
        if ((section.sh_flags & SHF_WRITE) || section.sh_type == SHT_NOBITS)
            return REFUSE("section %s is writable", name);
        const size_t alignment = section.sh_addralign ? section.sh_addralign : 1;
        if (alignment > LEAST_PAGE_SIZE)
            return REFUSE("section %s is aligned to more than a page", name);
        const size_t place = (l->size + alignment - 1) / alignment * alignment;
        l->places[i] = (int64_t)place;
        l->size = place + section.sh_size;
        if (l->size > MAX_IMAGE_SIZE)
            return REFUSE("it is larger than %d bytes", MAX_IMAGE_SIZE);
    }
    return PWJ_OK;
}

static void copy_sections(const linker *l) {
    memset(l->contents, l->machine->filler, l->size);
    for (size_t i = 0; i < l->header.e_shnum; i++) {
        const Elf64_Shdr section = section_at(l, i);
        if (l->places[i] != LEFT_OUT)
            memcpy(l->contents + l->places[i], l->object + section.sh_offset, section.sh_size);
    }
}

static bool is_placed(const linker *l, size_t section) {
    return section < l->header.e_shnum && l->places[section] != LEFT_OUT;
}

static pwj_status locate(const linker *l, const Elf64_Sym *symbol, int64_t *place) {
    if (symbol->st_shndx == SHN_UNDEF)
        return REFUSE("undefined symbol '%s'", symbol_name(l, symbol));
    if (!is_placed(l, symbol->st_shndx) ||
        symbol->st_value > section_at(l, symbol->st_shndx).sh_size)
        return REFUSE("symbol '%s' is outside its code and constants", symbol_name(l, symbol));
    *place = l->places[symbol->st_shndx] + (int64_t)symbol->st_value;
    return PWJ_OK;
}

static pwj_status locate_entry(const linker *l, const char *name, int64_t *place) {
    for (size_t i = 0; i < symbol_count(l); i++) {
        const Elf64_Sym symbol = symbol_at(l, i);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && strcmp(symbol_name(l, &symbol), name) == 0)
            return locate(l, &symbol, place);
    }
    return REFUSE("it has no function '%s'", name);
}

/* ---- Relocation ------------------------------------------------------------------------------ */

static const pwj_relocation *find_relocation(const pwj_machine *machine, uint32_t type) {
    for (size_t i = 0; i < machine->relocation_count; i++)
        if (machine->relocations[i].type == type)
            return &machine->relocations[i];
    return NULL;
}

static pwj_status relocate(const linker *l, size_t section, const Elf64_Rela *entry) {
    const Elf64_Sym symbol = symbol_at(l, ELF64_R_SYM(entry->r_info));
    const char *name = symbol_name(l, &symbol);
    int64_t target = 0;
    PWJ_TRY(locate(l, &symbol, &target));

    const uint32_t type = ELF64_R_TYPE(entry->r_info);
    const pwj_relocation *relocation = find_relocation(l->machine, type);
    if (!relocation)
        return REFUSE("unknown relocation %u against '%s'", type, name);
    if (!relocation->apply)
        return REFUSE("relocation %s against '%s' is not supported", relocation->name, name);

    const uint64_t room = section_at(l, section).sh_size;
    if (entry->r_offset > room || relocation->width > room - entry->r_offset)
        return REFUSE("relocation %s lies outside its section", relocation->name);
    const int64_t place = l->places[section] + (int64_t)entry->r_offset;
    if (entry->r_addend != (int32_t)entry->r_addend ||
        !relocation->apply(l->contents + place, place, target + entry->r_addend))
        return REFUSE("relocation %s cannot reach '%s'", relocation->name, name);
    return PWJ_OK;
}

static pwj_status relocate_sections(const linker *l) {
    for (size_t i = 0; i < l->header.e_shnum; i++) {
        const Elf64_Shdr table = section_at(l, i);
        if ((table.sh_type != SHT_RELA && table.sh_type != SHT_REL) || !is_placed(l, table.sh_info))
            continue;
        if (table.sh_type == SHT_REL)
            return REFUSE("section %s has relocations without addends", section_name(l, &table));
        for (size_t k = 0; k < table.sh_size / sizeof(Elf64_Rela); k++) {
            Elf64_Rela entry;
            memcpy(&entry, l->object + table.sh_offset + k * sizeof entry, sizeof entry);
            PWJ_TRY(relocate(l, table.sh_info, &entry));
        }
    }
    return PWJ_OK;
}

static pwj_status write_image(linker *l, const char *entry_name, pwj_buffer *image) {
    int64_t entry = 0;
    PWJ_TRY(place_sections(l));
    PWJ_TRY(locate_entry(l, entry_name, &entry));
    const pwj_image_header header = {.machine = l->machine->number, .entry = (uint32_t)entry};
    pwj_buffer_append(image, &header, sizeof header);
    l->contents = pwj_buffer_extend(image, l->size);
    if (!l->contents)
        return pwj_buffer_status(image);
    copy_sections(l);
    return relocate_sections(l);
}

pwj_status pwj_link(const void *object, size_t object_size, const char *entry, pwj_buffer *image) {
    linker l = {.object = object, .object_size = object_size};
    PWJ_TRY(read_header(&l));
    l.places = pwj_allocate_zeroed(image->allocator, l.header.e_shnum * sizeof *l.places);
    if (!l.places)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = write_image(&l, entry, image);
    pwj_release(image->allocator, l.places);
    return status;
}
