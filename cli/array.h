#ifndef PWJ_CLI_ARRAY_H
#define PWJ_CLI_ARRAY_H

#include <pwjit/pwjit.h>

/* A dense tensor, which is all that a file can hold. */
typedef struct array {
    void *data;
    pwj_dtype dtype;
    int32_t rank;
    bool column_major;
    int64_t shape[PWJ_MAX_RANK];
    /* These follow from the above, by array_lay_out. */
    int64_t strides[PWJ_MAX_RANK];
    size_t bytes;
} array;

/* Fails, calling the array `name`, if it has more bytes than can be addressed. */
bool array_lay_out(array *a, const char *name);

/* The view points into `a`. */
pwj_view array_view(const array *a);

#endif
