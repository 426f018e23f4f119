#include "backends/devices/vendor_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const char *pwj_bind_symbols(void *library, const pwj_symbol *symbols, size_t count, void *table) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function)
            return symbols[i].name;
        memcpy((char *)table + symbols[i].offset, (const void *)&function, sizeof function);
    }
    return NULL;
}

pwj_status pwj_start_once(pwj_first_use *use, pwj_status (*start)(void)) {
    if (!use->is_over) {
        pthread_mutex_lock(&use->mutex);
        if (!use->is_over && start() != PWJ_OK)
            (void)snprintf(use->failure, sizeof use->failure, "%s", pwj_error_message());
        use->is_over = true;
        pthread_mutex_unlock(&use->mutex);
    }
    return use->failure[0] ? PWJ_FAIL(PWJ_ERROR_DEVICE, "%s", use->failure) : PWJ_OK;
}
