/* The files that `run` writes: what each -o names, and where in its file an output's elements go.
 */
#ifndef PWJ_CLI_RESULTS_H
#define PWJ_CLI_RESULTS_H

#include "array.h"

typedef struct result {
    const char *path;
    const char *tensor; /* its name in a .safetensors file; NULL for a .npy file */
    char default_name[256];
    array array;
} result;

/* Parses `text`, which is PATH[:NAME][:DTYPE], and lays out output `index`, which is the one that
 * `outputs` describes. */
bool result_describe(char *text, const pwj_outputs *outputs, size_t index, result *r);

/* Adds the output files, writes their headers, and sets each array's `data`. */
bool results_create(result *results, size_t count);

#endif
