/* Attaches as an NVTX profiler does, and writes down the ranges that it sees: "(name)". */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, PUSH_SLOT = 9, POP_SLOT = 11 };

typedef void (*function)(void);

typedef struct callbacks {
    size_t size;
    int (*get_slots)(unsigned module, function ***slots, unsigned *count);
} callbacks;

EXPORTED char ranges_seen[256];
EXPORTED int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t number));

static int note(const char *mark, const char *name) {
    const size_t used = strlen(ranges_seen);
    return snprintf(ranges_seen + used, sizeof ranges_seen - used, "%s%s", mark, name);
}

static int push(const char *name) {
    return note("(", name);
}

static int pop(void) {
    return note(")", "");
}

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t number)) {
    const callbacks *table = get_table(CALLBACKS_TABLE);
    function **slots = NULL;
    unsigned count = 0;
    if (!table || table->size < sizeof *table || !table->get_slots(CORE_MODULE, &slots, &count) ||
        count <= POP_SLOT)
        return 0;
    *slots[PUSH_SLOT] = (function)push;
    *slots[POP_SLOT] = (function)pop;
    return 1;
}
