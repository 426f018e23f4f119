/* What a compiler module exports. It carries its own copy of base/, and so its own messages. */
#ifndef PWJ_BACKENDS_COMPILERS_MODULE_H
#define PWJ_BACKENDS_COMPILERS_MODULE_H

#include "backends/compilers/compiler.h"

struct pwj_compiler {
    /* The module's pwj_module_identity. First in every build, since nothing after it can be trusted
     * until it has been compared. */
    const char *identity;
    pwj_status (*compile)(const pwj_compile_request *request, pwj_buffer *output);
    /* Fails if the process or the system lacks something that compiling takes. */
    pwj_status (*check_system)(void);
    /* Says why the calling thread's latest call of either function above failed. */
    const char *(*error_message)(void);
    /* As in pwj_capabilities: the primitives that this compiler lacks on every target. */
    pwj_dtype_set lacks[PWJ_PRIMITIVE_COUNT];
    bool pipelines; /* it emits the stages of lowering/pipeline.h */
};

/* A module's one symbol. */
extern PWJ_API const pwj_compiler pwj_module;

#endif
