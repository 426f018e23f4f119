/* A prefixed name keeps its library's meaning, or is refused with what to write instead. */
#include "tests/support/support.h"

TestOnInterpreter(dialects, numpy_names_keep_their_meaning) {
    EXPECT_VALUES(on, "np.sign(x), torch.sign(x)", "float32[nan]", "float32[nan] float32[0]");
    EXPECT_VALUES(on, "np.clip(x, a_min=0, a_max=1), np.clip(x, max=1), np.clip(x, 0, None)",
                  "int32[-5, 5]", "int32[0, 1] int32[-5, 1] int32[0, 5]");
    EXPECT_VALUES(on, "np.nan_to_num(x, True, 3)", "float32[nan]", "float32[3]");
    EXPECT_VALUES(on, "np.angle(z, deg=True)", "complex128[-1+0j]", "float64[180]");
    EXPECT_VALUES(on, "np.subtract(x, 1), numpy.divide(x, 2)", "float32[3]",
                  "float32[2] float32[1.5]");
}

TestOnInterpreter(dialects, torch_names_keep_their_meaning) {
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_VALUES(on, "torch.sign(x), sign(x)", "float32[nan]", "float32[0] float32[nan]");
    EXPECT_VALUES(on, "torch.max(a, b), torch.min(a, b)", "int8[1] int8[2]", "int8[2] int8[1]");
}

TestOnInterpreter(dialects, math_names_keep_their_meaning) {
    EXPECT_VALUES(on, "math.floor(x), math.ceil(x), math.trunc(x)", "float32[-1.5]",
                  "int64[-2] int64[-1] int64[-1]");
    EXPECT_VALUES(on, "math.log(x, 4), math.log(x / 64)", "float64[64]", "float64[3] float64[0]");
    EXPECT_VALUES(on, "math.pow(n, -1), math.fmod(n, 3)", "int32[4]", "float32[0.25] float32[1]");
    EXPECT_VALUES(on, "math.isclose(a, b, rel_tol=0.5), math.isclose(a, b)",
                  "float64[1, 2, 0, inf] float64[2, 1, 1e-20, 1]",
                  "bool[1, 1, 0, 0] bool[0, 0, 0, 0]");
}

TestOnInterpreter(dialects, what_a_kernel_cannot_do_is_refused) {
    static const char *const refusals[][2] = {
        {"np.min(x, x)", "the dimension of 'min'"},
        {"np.array_equal(x, x)", "all(a == b)"},
        {"np.nan_to_num(x, copy=False)", "cannot change its input"},
        {"torch.max(x, other=1)", "two tensors, or one and a dimension"},
        {"torch.equal(x, x)", "a == b"},
        {"torch.prelu(x, x)", "dimension 1"},
        {"x + torch.rand(3, 4)", "rand(seed, offset)"},
        {"torch.randn_like(x)", "randn(seed, offset)"},
        {"torch.dropout(x, 0.5, True)", "dropout(x, p, seed, offset)"},
        {"math.remainder(x, 2)", "fmod(x, y)"},
    };
    for (size_t i = 0; i < TEST_COUNT(refusals); i++)
        EXPECT_REFUSAL(on, refusals[i][0], "float32[1]", PWJ_ERROR_TYPE, refusals[i][1]);
    EXPECT_REFUSAL(on, "np.add(x, x, x)", "float32[1]", PWJ_ERROR_SOURCE, "too many arguments");
}
