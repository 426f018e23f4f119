#ifndef PWJ_TESTS_SUPPORT_LISTING_H
#define PWJ_TESTS_SUPPORT_LISTING_H

#include "tests/support/support.h"

/* What pwj_list_devices gives, with a line for each device, such as
 * "cuda:0 sm_90 (NVIDIA H100) 1024 bytes, 132 processors". The text is from test_allocate. */
const char *test_list_devices(const test_runner *on);

#define EXPECT_LISTED(listing, line) cr_expect_not_null(strstr(listing, line), "%s", listing)

#endif
