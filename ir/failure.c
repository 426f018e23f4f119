#include "ir/failure.h"

#define STATUS(name, status, message) status,

pwj_status pwj_failure_report(pwj_failure failure) {
    static const pwj_status statuses[] = {PWJ_OK, PWJ_FAILURES(STATUS)};
    if ((unsigned)failure >= PWJ_FAILURE_COUNT) /* the number may come from a plugin's memory */
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "the device reported an unknown failure, %u", failure);
    return PWJ_FAIL(statuses[failure], "%s", pwj_failure_message(failure));
}
