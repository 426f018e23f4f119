/* Conversions between any two dtypes, spelled in primitives. Lowering uses them for values, and the
 * typer for constants, which fold on the way.
 *
 * A value is held as its parts, each in the machine dtype that it is computed in. So a narrow float
 * is a float32, which may have more digits than its dtype until something rounds it. */
#ifndef PWJ_IR_CONVERT_H
#define PWJ_IR_CONVERT_H

#include "ir/graph_builder.h"

typedef struct pwj_parts {
    pwj_ref part[2]; /* the second is absent from a real value */
} pwj_parts;

/* The machine dtype of each part. */
static inline pwj_dtype pwj_part_dtype(pwj_dtype dtype) {
    return pwj_dtypes[pwj_dtypes[dtype].compute].part;
}

/* Between one part and its bits in memory. */
pwj_ref pwj_pack(pwj_graph_builder *builder, pwj_dtype dtype, pwj_ref part);
pwj_ref pwj_unpack(pwj_graph_builder *builder, pwj_dtype dtype, pwj_ref stored);

/* The work of a PROMOTE, which rounds to neither dtype if it is narrow; of a CAST, which rounds to
 * both; or of a REINTERPRET, which keeps the bits in memory. */
pwj_parts pwj_convert(pwj_graph_builder *builder, pwj_op op, pwj_dtype from, pwj_dtype to,
                      pwj_parts value);

#endif
