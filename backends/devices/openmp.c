#include "backends/devices/openmp.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct runtime {
    int (*count_places)(void);
    int (*count_cpus)(int place);
    void (*list_cpus)(int place, int *cpus);
} runtime;

static bool is_binding_asked_for(void) {
    static const char *const variables[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                            "KMP_AFFINITY"};
    for (size_t i = 0; i < PWJ_COUNT(variables); i++)
        if (getenv(variables[i]))
            return true;
    return false;
}

static void add_place(const runtime *r, int place, pwj_affinity *affinity) {
    const int count = r->count_cpus(place);
    int *cpus =
        count > 0 ? pwj_allocate(&pwj_system_allocator, (size_t)count * sizeof *cpus) : NULL;
    if (!cpus)
        return;
    r->list_cpus(place, cpus);
    for (int i = 0; i < count; i++)
        CPU_SET_S((size_t)cpus[i], sizeof *affinity, (cpu_set_t *)affinity);
    pwj_release(&pwj_system_allocator, cpus);
}

static void add_places(void *library, const pwj_affinity *bound, pwj_affinity *affinity) {
    const runtime r = {
        (int (*)(void))(uintptr_t)dlsym(library, "omp_get_num_places"),
        (int (*)(int))(uintptr_t)dlsym(library, "omp_get_place_num_procs"),
        (void (*)(int, int *))(uintptr_t)dlsym(library, "omp_get_place_proc_ids"),
    };
    const int count = r.count_places && r.count_cpus && r.list_cpus ? r.count_places() : 0;
    if (count == 0)
        return;
    pwj_affinity first = {0};
    add_place(&r, 0, &first);
    for (int place = 1; place < count && memcmp(&first, bound, sizeof first) == 0; place++)
        add_place(&r, place, affinity);
}

typedef struct search {
    int to_skip;
    char path[PATH_MAX];
} search;

/* Wheels rename their copies, as in libgomp-a34b3233.so.1. */
static int find_runtime(struct dl_phdr_info *library, size_t size, void *argument) {
    (void)size;
    search *s = argument;
    const char *name = basename(library->dlpi_name);
    const bool is_runtime =
        strstr(name, "libgomp") || strstr(name, "libomp") || strstr(name, "libiomp");
    if (!is_runtime || s->to_skip-- > 0)
        return 0;
    (void)snprintf(s->path, sizeof s->path, "%s", library->dlpi_name);
    return 1;
}

/* Each runtime is opened between searches, since the loader holds a lock during one. */
void pwj_undo_openmp_binding(pwj_affinity *affinity) {
    if (!is_binding_asked_for())
        return;
    const pwj_affinity bound = *affinity;
    for (int found = 0;; found++) {
        search s = {.to_skip = found};
        if (!dl_iterate_phdr(find_runtime, &s))
            break;
        void *library = dlopen(s.path, RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            add_places(library, &bound, affinity);
            dlclose(library);
        }
    }
}
