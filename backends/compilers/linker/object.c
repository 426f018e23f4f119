/* Headers are copied out of the object one at a time, with their bounds checked, so the object may
 * lie at any alignment and a damaged one is refused. */
#include "backends/compilers/linker/object.h"

#include <string.h>

static bool holds(const pwj_object *object, uint64_t offset, uint64_t size) {
    return offset <= object->size && size <= object->size - offset;
}

Elf64_Shdr pwj_object_section(const pwj_object *object, size_t index) {
    Elf64_Shdr section = {0};
    if (index < object->header.e_shnum)
        memcpy(&section, object->bytes + object->header.e_shoff + index * sizeof section,
               sizeof section);
    return section;
}

size_t pwj_object_symbol_count(const pwj_object *object) {
    return object->symbols.sh_size / sizeof(Elf64_Sym);
}

Elf64_Sym pwj_object_symbol(const pwj_object *object, size_t index) {
    Elf64_Sym symbol = {0};
    if (index < pwj_object_symbol_count(object))
        memcpy(&symbol, object->bytes + object->symbols.sh_offset + index * sizeof symbol,
               sizeof symbol);
    return symbol;
}

static const char *string_at(const pwj_object *object, size_t table_index, uint32_t offset) {
    const Elf64_Shdr table = pwj_object_section(object, table_index);
    if (table.sh_type != SHT_STRTAB || offset >= table.sh_size)
        return "";
    const char *string = (const char *)object->bytes + table.sh_offset + offset;
    return memchr(string, '\0', table.sh_size - offset) ? string : "";
}

const char *pwj_object_section_name(const pwj_object *object, const Elf64_Shdr *section) {
    return string_at(object, object->header.e_shstrndx, section->sh_name);
}

const char *pwj_object_symbol_name(const pwj_object *object, const Elf64_Sym *symbol) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_SECTION)
        return string_at(object, object->symbols.sh_link, symbol->st_name);
    const Elf64_Shdr section = pwj_object_section(object, symbol->st_shndx);
    return pwj_object_section_name(object, &section);
}

pwj_status pwj_object_read(const void *bytes, size_t size, pwj_object *object) {
    *object = (pwj_object){.bytes = bytes, .size = size};
    if (size >= sizeof object->header)
        memcpy(&object->header, bytes, sizeof object->header);
    const Elf64_Ehdr *header = &object->header;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_type != ET_REL)
        return PWJ_REFUSE_OBJECT("it is not a relocatable 64-bit little-endian ELF object");
    if (header->e_shnum == 0 || header->e_shentsize != sizeof(Elf64_Shdr) ||
        !holds(object, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return PWJ_REFUSE_OBJECT("its section table is cut short");
    for (size_t i = 0; i < header->e_shnum; i++) {
        const Elf64_Shdr section = pwj_object_section(object, i);
        if (section.sh_type != SHT_NOBITS && !holds(object, section.sh_offset, section.sh_size))
            return PWJ_REFUSE_OBJECT("section %zu is cut short", i);
        if (section.sh_type == SHT_SYMTAB)
            object->symbols = section;
    }
    return PWJ_OK;
}
