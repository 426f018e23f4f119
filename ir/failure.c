#include "ir/failure.h"

#include <string.h>

#define NAME(name, status, message) #name,
#define STATUS(name, status, message) status,

pwj_failure pwj_failure_from_name(const char *name) {
    static const char *const names[] = {"", PWJ_FAILURES(NAME)};
    for (pwj_failure failure = PWJ_NO_FAILURE; failure < PWJ_FAILURE_COUNT; failure++)
        if (strcmp(name, names[failure]) == 0)
            return failure;
    return PWJ_NO_FAILURE;
}

pwj_status pwj_failure_report(pwj_failure failure) {
    static const pwj_status statuses[] = {PWJ_OK, PWJ_FAILURES(STATUS)};
    if ((unsigned)failure >= PWJ_FAILURE_COUNT) /* the number may come from a plugin's memory */
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "the device reported an unknown failure, %u", failure);
    return PWJ_FAIL(statuses[failure], "%s", pwj_failure_message(failure));
}
