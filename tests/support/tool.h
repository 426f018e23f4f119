/* Has other people's tools look at what we made. */
#ifndef PWJ_TESTS_SUPPORT_TOOL_H
#define PWJ_TESTS_SUPPORT_TOOL_H

#include "base/buffer.h"

/* Writes `input` to a file named "in" in a folder of its own, and runs a shell command there, with
 * the tools of LLVM and of CUDA on its path. Gives what it printed, in the memory of test_allocate.
 * If it fails, that is logged and NULL returned; if a tool is missing, the test is skipped. */
const char *test_run_tool(const pwj_buffer *input, const char *format, ...) PWJ_PRINTF(2, 3);

#endif
