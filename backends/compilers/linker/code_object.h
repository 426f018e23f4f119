/* Links one relocatable AMDGPU object into a code object: the ELF shared object that HIP loads. */
#ifndef PWJ_BACKENDS_COMPILERS_LINKER_CODE_OBJECT_H
#define PWJ_BACKENDS_COMPILERS_LINKER_CODE_OBJECT_H

#include "base/buffer.h"

/* Appends to `output` a code object whose one kernel is PWJ_KERNEL_SYMBOL. It refuses what
 * pwj_link does. */
pwj_status pwj_link_code_object(const void *object, size_t object_size, pwj_buffer *output);

#endif
