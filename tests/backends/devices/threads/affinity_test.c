#include "backends/devices/affinity.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <pwjit/pwjit.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static char root[] = "/tmp/pwjit-cgroup-XXXXXX";

static void make_root(void) {
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void remove_root(void) {
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + sizeof root, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    (void)fputs(text, file);
    (void)fclose(file);
}

TestSuite(cgroup, .init = make_root, .fini = remove_root);

static void mount_v2(const char *membership) {
    put("proc/self/cgroup", membership);
    put("proc/self/mountinfo", "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "30 21 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
}

Test(cgroup, without_files_there_is_no_limit) {
    cr_assert_eq(pwj_cgroup_cpus(root), INT32_MAX);
}

Test(cgroup, a_v2_quota_rounds_up) {
    mount_v2("0::/\n");
    put("sys/fs/cgroup/cpu.max", "150000 100000\n");
    cr_assert_eq(pwj_cgroup_cpus(root), 2);
    put("sys/fs/cgroup/cpu.max", "1000 100000\n");
    cr_assert_eq(pwj_cgroup_cpus(root), 1);
    put("sys/fs/cgroup/cpu.max", "max 100000\n");
    cr_assert_eq(pwj_cgroup_cpus(root), INT32_MAX);
    put("sys/fs/cgroup/cpu.max", "5 0\n");
    cr_assert_eq(pwj_cgroup_cpus(root), INT32_MAX);
}

Test(cgroup, the_tightest_ancestor_counts) {
    mount_v2("0::/pod/job/task\n");
    put("sys/fs/cgroup/pod/cpu.max", "300000 100000\n");
    put("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/pod/job/task/cpu.max", "800000 100000\n");
    put("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
    cr_assert_eq(pwj_cgroup_cpus(root), 3);
}

Test(cgroup, v1_is_found_below_a_containers_mount) {
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/c0ffee/job\n0::/\n");
    put("proc/self/mountinfo",
        "31 30 0:27 /docker/c0ffee /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 /docker/c0ffee /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    cr_assert_eq(pwj_cgroup_cpus(root), INT32_MAX);
    put("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "50000\n");
    cr_assert_eq(pwj_cgroup_cpus(root), 2);
}

/* ---- A context's default --------------------------------------------------------------------- */

/* If set, the machine has this many CPUs, and its files are under `root`. */
static int posed_cpus;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
FILE *__real_fopen(const char *path, const char *mode);
int __real_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *set);
__typeof__(__real_fopen) __wrap_fopen;
__typeof__(__real_sched_getaffinity) __wrap_sched_getaffinity;

FILE *__wrap_fopen(const char *path, const char *mode) {
    char moved[PATH_MAX];
    (void)snprintf(moved, sizeof moved, "%s%s", posed_cpus ? root : "", path);
    return __real_fopen(moved, mode);
}

int __wrap_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *set) {
    if (!posed_cpus)
        return __real_sched_getaffinity(thread, size, set);
    CPU_ZERO_S(size, set);
    for (int cpu = 0; cpu < posed_cpus; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int32_t default_threads(int cpus) {
    pwj_context *context;
    unsetenv("PWJIT_NUM_THREADS");
    posed_cpus = cpus;
    cr_assert_eq(pwj_context_create(NULL, &context), PWJ_OK);
    posed_cpus = 0;
    const int32_t threads = pwj_context_threads(context);
    pwj_context_destroy(context);
    return threads;
}

Test(cgroup, a_context_has_the_fewer_of_the_masks_cpus_and_the_quotas) {
    mount_v2("0::/\n");
    cr_expect_eq(default_threads(64), 64);
    cr_expect_eq(default_threads(2000), 2000);
    put("sys/fs/cgroup/cpu.max", "300000 100000\n");
    cr_expect_eq(default_threads(64), 3);
    cr_expect_eq(default_threads(2), 2);
}

Test(affinity, a_mask_of_one_cpu_gives_one_thread) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    cr_assert_eq(default_threads(0), 1);
}
