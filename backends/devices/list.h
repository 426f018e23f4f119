/* Runs steps of several entries of a list together. None of them writes a byte that another uses.
 */
#ifndef PWJ_BACKENDS_DEVICES_LIST_H
#define PWJ_BACKENDS_DEVICES_LIST_H

#include "backends/devices/runner.h"

typedef struct pwj_list_item {
    pwj_launch launch;
    const pwj_runner *runner;
    const pwj_executable *code;
} pwj_list_item;

/* The items are of one device and stream, and share a watch. */
typedef struct pwj_list_launch {
    pwj_open_device *device;
    const pwj_list_item *const *items;
    size_t count;
    /* These are results, and start as 0. */
    size_t launches;
    const pwj_list_item *failed; /* unless the failure is not that of any one item */
} pwj_list_launch;

/* Runs items of any code as one job of the CPU's threads. */
pwj_status pwj_cpu_launch_list(pwj_list_launch *list);

/* The longest list that the device's kernels can take as their arguments. */
pwj_list_size pwj_grid_longest_list(const pwj_open_device *device);

/* For items that have the same code: the list size to compile it for, or PWJ_NO_LIST if they are
 * better launched one by one. */
pwj_list_size pwj_grid_choose_list(const pwj_list_launch *list);

/* Runs those items, many to a launch, with the code that was compiled for that size. */
pwj_status pwj_grid_launch_list(pwj_list_launch *list, pwj_list_size size,
                                const pwj_executable *code);

#endif
