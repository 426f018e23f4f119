/* The rest of the mock: each function that opencl.c does not define does nothing, and succeeds. */
#include "backends/devices/opencl/api.h"

static pwj_cl_result succeed(void) {
    return PWJ_CL_SUCCESS;
}

#define STUB(name, symbol, result, parameters) \
    __attribute__((weak, alias("succeed"))) pwj_cl_result symbol(void);
PWJ_OPENCL_FUNCTIONS(STUB)
