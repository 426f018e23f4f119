/* The strides that PyTorch or NumPy would give the result of an operation on these inputs. */
#ifndef PWJ_LOWERING_LAYOUT_OUTPUT_LAYOUT_H
#define PWJ_LOWERING_LAYOUT_OUTPUT_LAYOUT_H

#include "lowering/layout/view.h"

/* Writes one stride, in elements, for each dimension of the inputs' broadcast shape. */
void pwj_layout_outputs(const pwj_operands *operands, pwj_promotion library, int64_t *strides);

#endif
