/* What stands after the = of an operand: a scalar, a file, or a dtype with no data. */
#ifndef PWJ_CLI_OPERAND_H
#define PWJ_CLI_OPERAND_H

#include "array.h"
#include "mapping.h"

typedef enum operand_kind {
    OPERAND_DEFAULT, /* not given */
    OPERAND_SCALAR,
    OPERAND_FILE,
    OPERAND_SHAPED,   /* float32[8,4096] */
    OPERAND_UNSHAPED, /* float32 */
} operand_kind;

typedef struct operand {
    operand_kind kind;
    array array;
    mapping file;
    union {
        bool truth;
        uint64_t integer;
        double parts[2];
    } scalar;
} operand;

/* `result` starts as zeros, and is closed whether or not this succeeds. */
bool operand_open(const char *name, char *text, operand *result);
void operand_close(operand *o);

/* The view points into `o`. */
pwj_view operand_view(const operand *o);

#endif
