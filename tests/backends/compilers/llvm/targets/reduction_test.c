/* Kernels that reduce, for GPUs that the tests cannot run. */
#include "tests/backends/compilers/llvm/targets/code.h"
#include "tests/support/reductions.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <string.h>

static void check_each_step(const char *target, const char *start, const char *command) {
    static const int64_t shapes[][2] = {{4096, 1000}, {515, 3}, {2, 1 << 20}};
    for (size_t k = 0; k < TEST_REDUCTION_COUNT; k++) {
        for (size_t i = 0; i < TEST_COUNT(shapes); i++) {
            const pwj_dtype dtype = (i + k) % 2 ? PWJ_FLOAT16 : PWJ_FLOAT64;
            const pwj_view inputs[] = {{.dtype = dtype, .rank = 2, .shape = shapes[i]},
                                       {.dtype = dtype, .rank = 1, .shape = &shapes[i][1]}};
            pwj_buffer text = code_of(test_reductions[k], inputs, 2, target, PWJ_FORMAT_ASSEMBLY);
            cr_expect_not_null(test_run_tool(&text,
                                             "rm -f xx*; csplit -sz in '/%s/' '{*}' && for step in "
                                             "xx*; do %s || exit 1; done",
                                             start, command),
                               "%s\nfor %s, shape %zu", test_reductions[k], target, i);
            pwj_buffer_destroy(&text);
        }
    }
}

Test(reduction, amds_code_assembles) {
    check_each_step("gfx942", "amdgcn_target",
                    "llvm-mc -triple amdgcn-amd-amdhsa -mcpu gfx942 -filetype obj $step -o object");
    check_each_step(
        "gfx1100", "amdgcn_target",
        "llvm-mc -triple amdgcn-amd-amdhsa -mcpu gfx1100 -filetype obj $step -o object");
}

Test(reduction, the_spirv_is_valid) {
    check_each_step("spirv64", "OpCapability Addresses",
                    "spirv-as $step -o object && spirv-val object");
}
