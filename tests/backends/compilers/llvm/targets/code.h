#ifndef PWJ_TESTS_BACKENDS_COMPILERS_LLVM_TARGETS_CODE_H
#define PWJ_TESTS_BACKENDS_COMPILERS_LLVM_TARGETS_CODE_H

#include "base/buffer.h"

/* pwj_kernel_emit, into a new buffer that the caller destroys. */
pwj_status emit_code(pwj_kernel *kernel, const pwj_view *inputs, size_t count, const char *target,
                     pwj_format format, pwj_buffer *code);

/* The same for a text with the default options, which must compile. */
pwj_buffer code_of(const char *text, const pwj_view *inputs, size_t count, const char *target,
                   pwj_format format);

#endif
