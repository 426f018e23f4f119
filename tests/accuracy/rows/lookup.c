/* Look-ups and neighbours. A row's reference takes one element, so these are checked elsewhere. */
#include "tests/accuracy/table.h"

#define LOOK_UP .tested_in = "tests/python/test_lookups.py"
#define NEIGHBOUR .tested_in = "tests/python/test_neighbours.py"

static const accuracy_row rows[] = {
    {"take", LOOK_UP},     {"take_along_dim", LOOK_UP}, {"searchsorted", LOOK_UP},
    {"digitize", LOOK_UP}, {"interp", LOOK_UP},         {"roll", NEIGHBOUR},
    {"shift", NEIGHBOUR},
};
ACCURACY_FAMILY("Look-ups and neighbours", rows)
