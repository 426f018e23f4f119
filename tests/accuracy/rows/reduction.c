/* Reductions. A row's reference takes one element, so these are checked elsewhere. */
#include "tests/accuracy/table.h"

#define BY_PYTORCH .tested_in = "tests/opinfo/test_reductions.py"
#define BY_NUMPY .tested_in = "tests/opinfo/test_numpy_reductions.py"

static const accuracy_row rows[] = {
    {"sum", BY_PYTORCH},         {"prod", BY_PYTORCH},      {"mean", BY_PYTORCH},
    {"nansum", BY_PYTORCH},      {"nanmean", BY_PYTORCH},   {"amax", BY_PYTORCH},
    {"amin", BY_PYTORCH},        {"aminmax", BY_PYTORCH},   {"nanmax", BY_NUMPY},
    {"nanmin", BY_NUMPY},        {"argmax", BY_PYTORCH},    {"argmin", BY_PYTORCH},
    {"any", BY_PYTORCH},         {"all", BY_PYTORCH},       {"count_nonzero", BY_PYTORCH},
    {"var", BY_PYTORCH},         {"std", BY_PYTORCH},       {"var_mean", BY_PYTORCH},
    {"vector_norm", BY_PYTORCH}, {"logsumexp", BY_PYTORCH}, {"softmax", BY_PYTORCH},
    {"log_softmax", BY_PYTORCH},
};
ACCURACY_FAMILY("Reductions", rows)
