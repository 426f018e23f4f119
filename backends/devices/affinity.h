/* How many CPUs this process can keep busy, which in a container is far fewer than it can see. */
#ifndef PWJ_BACKENDS_DEVICES_AFFINITY_H
#define PWJ_BACKENDS_DEVICES_AFFINITY_H

#include <stdint.h>

/* The CPUs that a thread may run on: a cpu_set_t for 8192 of them. */
typedef struct pwj_affinity {
    unsigned long words[1024 / sizeof(unsigned long)];
} pwj_affinity;

/* Reads the calling thread's affinity, or the process's if OpenMP has pinned that thread. The
 * result is empty if the system will not say. */
void pwj_affinity_read(pwj_affinity *affinity);

/* The smaller of that mask's count and the cgroup quota; at least 1. Reads a few files. */
int32_t pwj_usable_cpus(void);

/* The tightest CPU quota on this process's cgroup and those above it, v1 or v2, rounded up to whole
 * CPUs; INT32_MAX if there is none. `root` goes before /proc and /sys: it is "" outside tests. */
int32_t pwj_cgroup_cpus(const char *root);

#endif
