#include "lowering/layout/device_kinds.h"

#define NAME_ROW(kind, name) [kind] = #name,
static const char *_Atomic names[PWJ_DEVICE_KIND_COUNT] = {PWJ_BUILT_IN_KINDS(NAME_ROW)};

const char *pwj_device_kind_name(pwj_device_kind kind) {
    return (uint32_t)kind < PWJ_DEVICE_KIND_COUNT ? names[kind] : NULL;
}

void pwj_name_device_kind(pwj_device_kind kind, const char *name) {
    names[kind] = name;
}
