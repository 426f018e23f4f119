/* NumPy's .npz format: a zip archive of .npy files, stored or compressed. */
#ifndef PWJ_CLI_NPZ_H
#define PWJ_CLI_NPZ_H

#include "array.h"
#include "mapping.h"
#include "selection.h"

/* Extracts an array into `copy`, which starts as zeros and is closed whether or not this succeeds.
 */
bool npz_read(const request *wanted, const mapping *file, mapping *copy, array *result);

#endif
