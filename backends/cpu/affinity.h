/* How many CPUs this process can keep busy, which in a container is far fewer than it can see. */
#ifndef PWJ_BACKENDS_CPU_AFFINITY_H
#define PWJ_BACKENDS_CPU_AFFINITY_H

#include <stdint.h>

/* The smaller of the affinity mask's count and the cgroup quota; at least 1. Reads a few files. */
int32_t pwj_usable_cpus(void);

/* The tightest CPU quota on this process's cgroup and those above it, v1 or v2, rounded up to whole
 * CPUs; INT32_MAX if there is none. `root` goes before /proc and /sys: it is "" outside tests. */
int32_t pwj_cgroup_cpus(const char *root);

#endif
