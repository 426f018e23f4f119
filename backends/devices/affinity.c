/* The quota is found in three steps: /proc/self/cgroup names our group, /proc/self/mountinfo says
 * where its hierarchy is mounted, and each folder from ours up to the mount may hold a limit. */
#include "backends/devices/affinity.h"

#include "backends/devices/openmp.h"
#include "base/extremes.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NO_LIMIT = INT32_MAX };

typedef enum cgroup_version { CGROUP_V1, CGROUP_V2 } cgroup_version;

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Reads a line without its line end. A line that is too long, such as an overlay mount's, is
 * cut. */
static bool read_line(FILE *file, char line[static PATH_MAX]) {
    size_t length = 0;
    int next = 0;
    while ((next = getc(file)) != EOF && next != '\n')
        if (length < PATH_MAX - 1)
            line[length++] = (char)next;
    line[length] = '\0';
    return next != EOF;
}

/* The next field of `*rest`, or "" past the last. */
static char *take_field(char **rest, const char *separator) {
    char *field = strsep(rest, separator);
    return field ? field : "";
}

static bool lists_cpu(char *controllers) {
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* Lines are "4:cpu,cpuacct:/group" in version 1 and "0::/group" in version 2. */
static bool find_group(const char *root, cgroup_version version, char group[static PATH_MAX]) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return false;
    char line[PATH_MAX];
    bool found = false;
    while (!found && read_line(file, line)) {
        char *rest = line;
        (void)take_field(&rest, ":");
        char *controllers = take_field(&rest, ":");
        found = rest && (version == CGROUP_V2 ? *controllers == '\0' : lists_cpu(controllers));
        if (found)
            (void)snprintf(group, PATH_MAX, "%s", rest);
    }
    (void)fclose(file);
    return found;
}

typedef struct mount {
    const char *group; /* the one that appears at the mount point */
    const char *point;
} mount;

/* A line is "id parent device group point options... - type source controllers". */
static bool parse_mount(char *line, cgroup_version version, mount *found) {
    for (int skipped = 0; skipped < 3; skipped++)
        (void)take_field(&line, " ");
    found->group = take_field(&line, " ");
    found->point = take_field(&line, " ");
    while (line && strcmp(take_field(&line, " "), "-") != 0)
        continue;
    const char *type = take_field(&line, " ");
    (void)take_field(&line, " ");
    if (version == CGROUP_V2)
        return strcmp(type, "cgroup2") == 0;
    return strcmp(type, "cgroup") == 0 && lists_cpu(take_field(&line, " "));
}

/* The path from the mount point to the group; "" for a group that the mount does not show. */
static const char *path_below(const mount *mounted, const char *group) {
    const size_t length = strcmp(mounted->group, "/") == 0 ? 0 : strlen(mounted->group);
    const bool is_below = strncmp(group, mounted->group, length) == 0 && group[length] == '/';
    return is_below && !strstr(group, "/..") ? group + length : "";
}

/* Number `index` of the file's first line; 0 if it is missing or "max". */
static long long read_number(const char *folder, const char *name, int index) {
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    char line[PATH_MAX];
    (void)read_line(file, line);
    (void)fclose(file);
    char *rest = line;
    for (int skipped = 0; skipped < index; skipped++)
        (void)take_field(&rest, " ");
    return strtoll(take_field(&rest, " "), NULL, 10);
}

static int32_t folder_limit(const char *folder, cgroup_version version) {
    const bool unified = version == CGROUP_V2;
    const long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0)
        return NO_LIMIT;
    const long long period =
        unified ? read_number(folder, "cpu.max", 1) : read_number(folder, "cpu.cfs_period_us", 0);
    if (period <= 0 || quota / period >= NO_LIMIT)
        return NO_LIMIT;
    return (int32_t)((quota - 1) / period + 1);
}

static int32_t mount_limit(const char *root, const mount *mounted, const char *group,
                           cgroup_version version) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, mounted->point,
                 path_below(mounted, group)) >= PATH_MAX)
        return NO_LIMIT;
    char *below = folder + strlen(root) + strlen(mounted->point);
    int32_t limit = folder_limit(folder, version);
    for (char *slash = strrchr(below, '/'); slash; slash = strrchr(below, '/')) {
        *slash = '\0';
        limit = (int32_t)pwj_smaller(limit, folder_limit(folder, version));
    }
    return limit;
}

static int32_t hierarchy_limit(const char *root, cgroup_version version) {
    char group[PATH_MAX];
    FILE *file = find_group(root, version, group) ? open_in(root, "proc/self/mountinfo") : NULL;
    if (!file)
        return NO_LIMIT;
    int32_t limit = NO_LIMIT;
    char line[PATH_MAX];
    mount mounted;
    while (read_line(file, line))
        if (parse_mount(line, version, &mounted))
            limit = (int32_t)pwj_smaller(limit, mount_limit(root, &mounted, group, version));
    (void)fclose(file);
    return limit;
}

int32_t pwj_cgroup_cpus(const char *root) {
    return (int32_t)pwj_smaller(hierarchy_limit(root, CGROUP_V1), hierarchy_limit(root, CGROUP_V2));
}

void pwj_affinity_read(pwj_affinity *affinity) {
    if (sched_getaffinity(0, sizeof *affinity, (cpu_set_t *)affinity) != 0)
        *affinity = (pwj_affinity){0};
    else
        pwj_undo_openmp_binding(affinity);
}

static int32_t affinity_cpus(void) {
    pwj_affinity affinity;
    pwj_affinity_read(&affinity);
    const int count = CPU_COUNT_S(sizeof affinity, (cpu_set_t *)&affinity);
    return count ? count : (int32_t)sysconf(_SC_NPROCESSORS_ONLN);
}

/* Cancellation is held off, since it would leave files open and a context half made. */
int32_t pwj_usable_cpus(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const int32_t cpus = (int32_t)pwj_smaller(affinity_cpus(), pwj_cgroup_cpus(""));
    pthread_setcancelstate(cancel_state, NULL);
    return cpus > 1 ? cpus : 1;
}
