/* The profiler's library is handed a function that gives out tables by number. Through one of those
 * it asks for each module's slots, and it stores its own functions in the slots that it serves. The
 * numbers are those of NVTX 3. */
#include "backends/devices/cuda/nvtx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { CALLBACKS_TABLE = 1, VERSION_TABLE = 3, VERSION = 3 };
enum { CORE_MODULE = 1, PUSH_SLOT = 9, POP_SLOT = 11, MOST_SLOTS = 16 };

/* A profiler may give up if a module is missing, so each is there, though only the first is used.
 */
static const unsigned slot_counts[] = {0, 16, 9, 15, 7, 16, 7};
enum { MODULE_COUNT = sizeof slot_counts / sizeof slot_counts[0] };

typedef void (*function)(void);

static function slots[MODULE_COUNT][MOST_SLOTS];
static function *slot_addresses[MODULE_COUNT][MOST_SLOTS + 1];
static pwj_nvtx attached;

static int give_slots(unsigned module, function ***table, unsigned *count) {
    if (module == 0 || module >= MODULE_COUNT)
        return 0;
    for (unsigned i = 1; i < slot_counts[module]; i++)
        slot_addresses[module][i] = &slots[module][i];
    if (table)
        *table = slot_addresses[module];
    if (count)
        *count = slot_counts[module];
    return 1;
}

static void ignore_version(uint32_t version) {
    (void)version;
}

static const void *give_table(uint32_t number) {
    static const struct {
        size_t size;
        int (*give_slots)(unsigned module, function ***table, unsigned *count);
    } callbacks = {sizeof callbacks, give_slots};
    static const struct {
        size_t size;
        uint32_t version;
        uint32_t reserved;
        void (*set_profilers_version)(uint32_t version);
    } versions = {sizeof versions, VERSION, 0, ignore_version};
    if (number == CALLBACKS_TABLE)
        return &callbacks;
    return number == VERSION_TABLE ? &versions : NULL;
}

static void attach(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    void *library = path && path[0] ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    void *symbol = library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
    int (*initialize)(const void *(*give_table)(uint32_t number));
    memcpy((void *)&initialize, (const void *)&symbol, sizeof symbol);
    if (symbol && initialize(give_table))
        attached = (pwj_nvtx){(int (*)(const char *))slots[CORE_MODULE][PUSH_SLOT],
                              (int (*)(void))slots[CORE_MODULE][POP_SLOT]};
}

const pwj_nvtx *pwj_nvtx_open(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, attach);
    return attached.push_range && attached.pop_range ? &attached : NULL;
}
