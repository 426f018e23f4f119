#include "tests/support/pocl.h"

#include "tests/support/folder.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

#define POCL_DRIVERS TOOLS_DIR "/pocl/etc/OpenCL/vendors"

void test_use_pocl(void) {
    if (getenv("OCL_ICD_VENDORS"))
        return;
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("PoCL does not free all that it allocates");
#endif
    if (access(POCL_DRIVERS, R_OK) != 0)
        cr_skip_test("PoCL is not in " TOOLS_DIR "; scripts/test installs it");
    setenv("OCL_ICD_VENDORS", POCL_DRIVERS, true);
    setenv("POCL_CACHE_DIR", test_temporary_folder(), false);
}
