/* An operand's type is everything about a view, except its layout, that compiled code depends
 * on. */
#ifndef PWJ_LOWERING_OPERAND_TYPE_H
#define PWJ_LOWERING_OPERAND_TYPE_H

#include <stdint.h>

/* These flags share a byte with the PWJ_VIEW_* flags. */
enum {
    PWJ_OPERAND_ZERO_DIM = 1 << 6,
    PWJ_OPERAND_SCALAR = 1 << 7, /* an input passed by value, which is no operand of the program */
};

typedef struct pwj_operand_type {
    uint8_t dtype; /* PWJ_NO_DTYPE for an input that is left out */
    uint8_t flags;
} pwj_operand_type;

#endif
