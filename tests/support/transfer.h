#ifndef PWJ_TESTS_SUPPORT_TRANSFER_H
#define PWJ_TESTS_SUPPORT_TRANSFER_H

#include "tests/support/runner.h"

/* test_launch for a device with memory of its own. */
pwj_status test_launch_staged(test_runner *on, pwj_kernel *kernel, const pwj_view *inputs,
                              size_t input_count, const pwj_view *outputs, size_t output_count);

#endif
