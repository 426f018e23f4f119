/* What the linker makes, and how it comes to be executable. */
#ifndef PWJ_BACKENDS_COMPILERS_LINKER_IMAGE_H
#define PWJ_BACKENDS_COMPILERS_LINKER_IMAGE_H

#include "base/error.h"

/* An image is this header and then the contents, which are mapped at the start of a page. */
typedef struct pwj_image_header {
    uint32_t machine; /* ELF's number for the architecture */
    uint32_t entry;   /* from the start of the contents */
} pwj_image_header;

typedef struct pwj_mapping {
    void (*entry)(void); /* to be cast to its true type */
    void *memory;
    size_t size;
} pwj_mapping;

/* Copies the image into private memory that is never writable and executable at once. Mapping a
 * cache file in its place would let a later write to the file change running code. */
pwj_status pwj_image_map(const void *image, size_t size, pwj_mapping *mapping);
void pwj_image_unmap(const pwj_mapping *mapping);

#endif
