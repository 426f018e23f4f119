/* Lays the object's code and constants end to end, behind an image's header. */
#include "backends/compilers/linker/linker.h"

#include "backends/compilers/linker/image.h"
#include "backends/compilers/linker/sections.h"
#include "base/memory.h"

#include <string.h>

/* Nothing unwinds through a kernel, so its frame descriptions are dropped. */
static bool is_needed(const pwj_object *object, size_t index) {
    const Elf64_Shdr section = pwj_object_section(object, index);
    return (section.sh_flags & SHF_ALLOC) && section.sh_size != 0 && section.sh_type != SHT_NOTE &&
           strcmp(pwj_object_section_name(object, &section), ".eh_frame") != 0;
}

static pwj_status write_image(pwj_sections *p, const char *entry_name, pwj_buffer *image) {
    for (size_t i = 0; i < p->object.header.e_shnum; i++)
        if (is_needed(&p->object, i))
            PWJ_TRY(pwj_sections_add(p, i));
    Elf64_Sym entry;
    PWJ_TRY(pwj_sections_find(p, entry_name, STT_FUNC, &entry));
    const pwj_image_header header = {.machine = p->machine->number,
                                     .entry = (uint32_t)entry.st_value};
    pwj_buffer_append(image, &header, sizeof header);
    unsigned char *contents = pwj_buffer_extend(image, p->size);
    if (!contents)
        return pwj_buffer_status(image);
    memset(contents, p->machine->filler, p->size);
    return pwj_sections_write(p, contents);
}

pwj_status pwj_link(const void *object, size_t object_size, const char *entry, pwj_buffer *image) {
    pwj_sections p;
    PWJ_TRY(pwj_sections_start(&p, object, object_size, image->allocator));
    const pwj_status status = write_image(&p, entry, image);
    pwj_release(image->allocator, p.places);
    return status;
}
