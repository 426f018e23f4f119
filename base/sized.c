#include "base/sized.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

pwj_status pwj_sized_check(const char *name, const void *given) {
    const size_t size = *(const size_t *)given;
    if (size == 0 || size % sizeof size != 0 || size > LARGEST_STRUCT)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s.size is %zu; set it to sizeof(%s)", name, size,
                        name);
    return PWJ_OK;
}

pwj_status pwj_sized_read(const char *name, const void *given, void *ours, size_t size) {
    memset(ours, 0, size);
    if (given) {
        PWJ_TRY(pwj_sized_check(name, given));
        const size_t given_size = *(const size_t *)given;
        for (size_t i = size; i < given_size; i++)
            if (((const char *)given)[i] != 0)
                return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s sets a field that pwjit %s does not have",
                                name, PWJ_VERSION);
        memcpy(ours, given, given_size < size ? given_size : size);
    }
    *(size_t *)ours = size;
    return PWJ_OK;
}

void pwj_sized_write(void *given, const void *ours, size_t size) {
    const size_t given_size = *(size_t *)given;
    memset(given, 0, given_size);
    memcpy(given, ours, given_size < size ? given_size : size);
    *(size_t *)given = given_size;
}
