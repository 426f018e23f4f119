/* Where an object's sections go in the linked result, and patching the references between them. */
#ifndef PWJ_BACKENDS_COMPILERS_LINKER_SECTIONS_H
#define PWJ_BACKENDS_COMPILERS_LINKER_SECTIONS_H

#include "backends/compilers/linker/machine.h"
#include "backends/compilers/linker/object.h"

enum { PWJ_LEFT_OUT = -1 };

typedef struct pwj_sections {
    pwj_object object;
    const pwj_machine *machine;
    int64_t *places; /* by section: its offset in the contents, or PWJ_LEFT_OUT */
    size_t size;     /* of the contents so far */
} pwj_sections;

/* Reads an object and leaves every section out. On success the caller releases `places`. */
pwj_status pwj_sections_start(pwj_sections *p, const void *object, size_t size,
                              const pwj_allocator *allocator);

/* Puts a section after all that is placed. One that is writable is refused. */
pwj_status pwj_sections_add(pwj_sections *p, size_t section);

/* Finds the symbol of that name and type (an STT_). Its value becomes its offset in the
 * contents. */
pwj_status pwj_sections_find(const pwj_sections *p, const char *name, unsigned type,
                             Elf64_Sym *symbol);

/* Copies the placed sections into `contents`, and relocates them. */
pwj_status pwj_sections_write(const pwj_sections *p, unsigned char *contents);

#endif
