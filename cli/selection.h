/* Which tensor of a .safetensors or .npz file an operand means. */
#ifndef PWJ_CLI_SELECTION_H
#define PWJ_CLI_SELECTION_H

#include <pwjit/pwjit.h>

/* The parts of INPUT=PATH:SELECTOR. */
typedef struct request {
    const char *input;
    const char *path;
    const char *selector; /* NAME, DTYPE or NAME:DTYPE; NULL for none */
} request;

typedef struct selection {
    size_t index;
    pwj_dtype named; /* the selector's, or PWJ_NO_DTYPE */
    char label[512]; /* PATH:NAME, for messages */
} selection;

/* With no name given, it takes the tensor that has the input's name, or else the only one. */
bool select_tensor(const request *wanted, const char *const *names, size_t count,
                   selection *result);

#endif
