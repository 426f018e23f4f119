#include "base/environment.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

pwj_status pwj_environment_number(const char *variable, uint64_t most, uint64_t *value) {
    const char *text = getenv(variable);
    if (!text || !text[0])
        return PWJ_OK;
    *value = strtoull(text, NULL, 10); /* the largest there is, if it overflows */
    if (strspn(text, "0123456789") != strlen(text) || *value > most)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s is '%s'; it must be a number from 0 to %" PRIu64,
                        variable, text, most);
    return PWJ_OK;
}
