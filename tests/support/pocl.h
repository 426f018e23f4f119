/* OpenCL on the CPU, through the PoCL that scripts/test installs. */
#ifndef PWJ_TESTS_SUPPORT_POCL_H
#define PWJ_TESTS_SUPPORT_POCL_H

/* Makes PoCL opencl:0, or skips the test if it is not there. If OCL_ICD_VENDORS is set, the driver
 * that it names is tested instead. */
void test_use_pocl(void);

#endif
