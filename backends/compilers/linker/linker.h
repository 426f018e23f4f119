/* Links one relocatable ELF object into an image: position-independent code and constants that
 * refer to nothing outside themselves, and so run from any address with no compiler at hand. */
#ifndef PWJ_BACKENDS_COMPILERS_LINKER_LINKER_H
#define PWJ_BACKENDS_COMPILERS_LINKER_LINKER_H

#include "base/buffer.h"

/* Appends to `image` what pwj_image_map takes. `entry` names the function to start at. An object
 * with an undefined symbol, writable data or a relocation that is not relative to the code is
 * refused by name, with PWJ_ERROR_COMPILER. */
pwj_status pwj_link(const void *object, size_t object_size, const char *entry, pwj_buffer *image);

#endif
