/* The smaller and the larger of two counts, sizes or offsets. */
#ifndef PWJ_BASE_EXTREMES_H
#define PWJ_BASE_EXTREMES_H

#include <stdint.h>

static inline int64_t pwj_smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t pwj_larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

#endif
