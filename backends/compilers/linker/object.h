/* A relocatable ELF object, as the linkers read it. */
#ifndef PWJ_BACKENDS_COMPILERS_LINKER_OBJECT_H
#define PWJ_BACKENDS_COMPILERS_LINKER_OBJECT_H

#include "base/error.h"

#include <elf.h>

#define PWJ_REFUSE_OBJECT(...) \
    PWJ_FAIL(PWJ_ERROR_COMPILER, "cannot link the compiled kernel: " __VA_ARGS__)

typedef struct pwj_object {
    const unsigned char *bytes;
    size_t size;
    Elf64_Ehdr header;
    Elf64_Shdr symbols;
} pwj_object;

/* Succeeds only if every section lies within the bytes, which the object goes on pointing to. */
pwj_status pwj_object_read(const void *bytes, size_t size, pwj_object *object);

/* All zeros for an index past the last. */
Elf64_Shdr pwj_object_section(const pwj_object *object, size_t index);
Elf64_Sym pwj_object_symbol(const pwj_object *object, size_t index);

size_t pwj_object_symbol_count(const pwj_object *object);

/* Empty for a name that is damaged. */
const char *pwj_object_section_name(const pwj_object *object, const Elf64_Shdr *section);
const char *pwj_object_symbol_name(const pwj_object *object, const Elf64_Sym *symbol);

#endif
