#include "backends/compilers/linker/sections.h"

#include "base/memory.h"

#include <string.h>

enum { LEAST_PAGE_SIZE = 4096, MAX_SIZE = 1 << 30 };

static const pwj_machine *const machines[] = {&pwj_x86_64_machine, &pwj_aarch64_machine,
                                              &pwj_riscv_machine, &pwj_amdgpu_machine};

/* ---- Layout ---------------------------------------------------------------------------------- */

pwj_status pwj_sections_start(pwj_sections *p, const void *object, size_t size,
                              const pwj_allocator *allocator) {
    *p = (pwj_sections){0};
    PWJ_TRY(pwj_object_read(object, size, &p->object));
    const Elf64_Ehdr *header = &p->object.header;
    for (size_t i = 0; i < PWJ_COUNT(machines); i++)
        if (machines[i]->number == header->e_machine)
            p->machine = machines[i];
    if (!p->machine)
        return PWJ_REFUSE_OBJECT("ELF machine %u is not supported", header->e_machine);
    p->places = pwj_allocate(allocator, header->e_shnum * sizeof *p->places);
    if (!p->places)
        return PWJ_ERROR_MEMORY;
    for (size_t i = 0; i < header->e_shnum; i++)
        p->places[i] = PWJ_LEFT_OUT;
    return PWJ_OK;
}

pwj_status pwj_sections_add(pwj_sections *p, size_t section) {
    const Elf64_Shdr header = pwj_object_section(&p->object, section);
    const char *name = pwj_object_section_name(&p->object, &header);
    if ((header.sh_flags & SHF_WRITE) || header.sh_type == SHT_NOBITS)
        return PWJ_REFUSE_OBJECT("section %s is writable", name);
    const size_t alignment = header.sh_addralign ? header.sh_addralign : 1;
    if (alignment > LEAST_PAGE_SIZE)
        return PWJ_REFUSE_OBJECT("section %s is aligned to more than a page", name);
    const size_t place = (p->size + alignment - 1) / alignment * alignment;
    p->places[section] = (int64_t)place;
    p->size = place + header.sh_size;
    if (p->size > MAX_SIZE)
        return PWJ_REFUSE_OBJECT("it is larger than %d bytes", MAX_SIZE);
    return PWJ_OK;
}

static bool is_placed(const pwj_sections *p, size_t section) {
    return section < p->object.header.e_shnum && p->places[section] != PWJ_LEFT_OUT;
}

static pwj_status locate(const pwj_sections *p, const Elf64_Sym *symbol, int64_t *place) {
    const char *name = pwj_object_symbol_name(&p->object, symbol);
    if (symbol->st_shndx == SHN_UNDEF)
        return PWJ_REFUSE_OBJECT("undefined symbol '%s'", name);
    if (!is_placed(p, symbol->st_shndx) ||
        symbol->st_value > pwj_object_section(&p->object, symbol->st_shndx).sh_size)
        return PWJ_REFUSE_OBJECT("symbol '%s' is outside its code and constants", name);
    *place = p->places[symbol->st_shndx] + (int64_t)symbol->st_value;
    return PWJ_OK;
}

pwj_status pwj_sections_find(const pwj_sections *p, const char *name, unsigned type,
                             Elf64_Sym *symbol) {
    for (size_t i = 0; i < pwj_object_symbol_count(&p->object); i++) {
        *symbol = pwj_object_symbol(&p->object, i);
        if (ELF64_ST_TYPE(symbol->st_info) != type ||
            strcmp(pwj_object_symbol_name(&p->object, symbol), name) != 0)
            continue;
        int64_t place = 0;
        PWJ_TRY(locate(p, symbol, &place));
        symbol->st_value = (Elf64_Addr)place;
        return PWJ_OK;
    }
    return PWJ_REFUSE_OBJECT("it has no %s '%s'", type == STT_FUNC ? "function" : "symbol", name);
}

/* ---- Relocation ------------------------------------------------------------------------------ */

static const pwj_relocation *find_relocation(const pwj_machine *machine, uint32_t type) {
    for (size_t i = 0; i < machine->relocation_count; i++)
        if (machine->relocations[i].type == type)
            return &machine->relocations[i];
    return NULL;
}

static size_t entry_count(const Elf64_Shdr *table) {
    return table->sh_size / sizeof(Elf64_Rela);
}

static Elf64_Rela entry_at(const pwj_sections *p, const Elf64_Shdr *table, size_t index) {
    Elf64_Rela entry;
    memcpy(&entry, p->object.bytes + table->sh_offset + index * sizeof entry, sizeof entry);
    return entry;
}

/* Replaces a lower half by its upper half, which is nearly always the entry before it. */
static pwj_status find_upper_half(const pwj_sections *p, const Elf64_Shdr *table, size_t index,
                                  Elf64_Rela *entry) {
    const Elf64_Sym mark = pwj_object_symbol(&p->object, ELF64_R_SYM(entry->r_info));
    const size_t count = entry_count(table);
    for (size_t back = 1; back < count && mark.st_shndx == table->sh_info; back++) {
        *entry = entry_at(p, table, (index + count - back) % count);
        if (entry->r_offset == mark.st_value)
            return PWJ_OK;
    }
    return PWJ_REFUSE_OBJECT("a relocation against '%s' lacks its upper half",
                             pwj_object_symbol_name(&p->object, &mark));
}

static pwj_status relocate(const pwj_sections *p, const Elf64_Shdr *table, size_t index,
                           unsigned char *contents) {
    const size_t section = table->sh_info;
    Elf64_Rela entry = entry_at(p, table, index);
    const uint64_t offset = entry.r_offset;
    const uint32_t type = ELF64_R_TYPE(entry.r_info);
    const pwj_relocation *relocation = find_relocation(p->machine, type);
    if (relocation && relocation->is_lower_half)
        PWJ_TRY(find_upper_half(p, table, index, &entry));

    const Elf64_Sym symbol = pwj_object_symbol(&p->object, ELF64_R_SYM(entry.r_info));
    const char *name = pwj_object_symbol_name(&p->object, &symbol);
    int64_t target = 0;
    PWJ_TRY(locate(p, &symbol, &target));
    if (!relocation)
        return PWJ_REFUSE_OBJECT("unknown relocation %u against '%s'", type, name);
    if (!relocation->apply)
        return PWJ_REFUSE_OBJECT("relocation %s against '%s' is not supported", relocation->name,
                                 name);

    const uint64_t room = pwj_object_section(&p->object, section).sh_size;
    if (offset > room || relocation->width > room - offset || entry.r_offset > room)
        return PWJ_REFUSE_OBJECT("relocation %s lies outside its section", relocation->name);
    const int64_t start = p->places[section];
    if (entry.r_addend != (int32_t)entry.r_addend ||
        !relocation->apply(contents + start + offset, start + (int64_t)entry.r_offset,
                           target + entry.r_addend))
        return PWJ_REFUSE_OBJECT("relocation %s cannot reach '%s'", relocation->name, name);
    return PWJ_OK;
}

static pwj_status relocate_sections(const pwj_sections *p, unsigned char *contents) {
    const pwj_object *object = &p->object;
    for (size_t i = 0; i < object->header.e_shnum; i++) {
        const Elf64_Shdr table = pwj_object_section(object, i);
        if ((table.sh_type != SHT_RELA && table.sh_type != SHT_REL) || !is_placed(p, table.sh_info))
            continue;
        if (table.sh_type == SHT_REL)
            return PWJ_REFUSE_OBJECT("section %s has relocations without addends",
                                     pwj_object_section_name(object, &table));
        for (size_t k = 0; k < entry_count(&table); k++)
            PWJ_TRY(relocate(p, &table, k, contents));
    }
    return PWJ_OK;
}

pwj_status pwj_sections_write(const pwj_sections *p, unsigned char *contents) {
    for (size_t i = 0; i < p->object.header.e_shnum; i++) {
        const Elf64_Shdr section = pwj_object_section(&p->object, i);
        if (is_placed(p, i))
            memcpy(contents + p->places[i], p->object.bytes + section.sh_offset, section.sh_size);
    }
    return relocate_sections(p, contents);
}
