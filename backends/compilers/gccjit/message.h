/* What the module and its worker say to each other. They are of one build, so structs go as bytes.
 *
 * The worker's argument is the module's identity, and its input is a packed request, or nothing if
 * it is only to show that it can work. Its output is anything that it, GCC, the assembler or the
 * dynamic loader has printed; and then, only if all went well, the result and a receipt. */
#ifndef PWJ_BACKENDS_COMPILERS_GCCJIT_MESSAGE_H
#define PWJ_BACKENDS_COMPILERS_GCCJIT_MESSAGE_H

#include "backends/compilers/compiler.h"

#define PWJ_GCC_WORKER "pwjit-gccjit"
#define PWJ_GCC_SEAL UINT64_C(0xff00656e6f6400ff) /* these bytes occur in no text */

typedef struct pwj_gcc_receipt {
    uint64_t result_size;
    uint64_t seal;
} pwj_gcc_receipt;

void pwj_gcc_pack(const pwj_compile_request *request, pwj_buffer *bytes);

/* Unpacks in place, so the request points into `bytes`. Returns false if they are incomplete. */
bool pwj_gcc_unpack(pwj_buffer *bytes, pwj_compile_request *request);

/* Appends all that there is to read. Gives 0 or an errno. */
int pwj_gcc_read_to_end(int descriptor, pwj_buffer *bytes);

#endif
