/* Names, calls, and the values that are settled before a kernel runs. */
#include "jit/kernel.h"
#include "tests/support/support.h"

TestOnInterpreter(compile_time, a_branch_on_a_dtype_is_dropped_before_it_is_typed) {
    static const char *const kernel =
        "def f(x):\n"
        "    if x.dtype.is_floating_point: return x * finfo(x.dtype).eps\n"
        "    if x.dtype in (int8, uint8): return x & iinfo(x.dtype).max\n"
        "    assert x.dtype.kind == 'c', 'no wide integers'\n"
        "    return x.imag\n";
    EXPECT_VALUES(on, kernel, "float16[1024]", "float16[1]");
    EXPECT_VALUES(on, kernel, "int8[-1]", "int8[127]");
    EXPECT_VALUES(on, kernel, "complex32[1+2j]", "float16[2]");
    EXPECT_REFUSAL(on, kernel, "int32[1]", PWJ_ERROR_TYPE, "4:5: no wide integers");
}

TestOnInterpreter(compile_time, limits_of_dtypes) {
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_VALUES(
        on,
        "finfo(float16).max, finfo(bfloat16).tiny, finfo(float8_e4m3fn).max, "
        "finfo(float8_e5m2).smallest_subnormal, finfo(complex128).max, iinfo(uint64).max",
        "",
        "float64(65504) float64(1.1754943508222875e-38) float64(448) float64(1.52587890625e-05) "
        "float64(1.7976931348623157e308) uint64(18446744073709551615)");
}

TestOnInterpreter(compile_time, keywords_defaults_and_none) {
    static const char *const kernel = "def scale(x, by=2, *, shift=None):\n"
                                      "    return x * by if shift is None else x * by + shift\n"
                                      "def f(x, k=10):\n"
                                      "    return scale(x), scale(shift=1, x=x, by=k)\n";
    EXPECT_VALUES(on, kernel, "int32[3] _", "int32[6] int32[31]");
    EXPECT_VALUES(on, kernel, "int32[3] int32[4]", "int32[6] int32[13]");
    EXPECT_REFUSAL(on, kernel, "_ 4", PWJ_ERROR_ARGUMENT, "'x'");
    on->options.function = "scale";
    EXPECT_VALUES(on, kernel, "int32[3]", "int32[6]");
    on->options.function = "scal";
    EXPECT_REFUSAL(on, kernel, "int32[3]", PWJ_ERROR_SOURCE, "did you mean 'scale'");
}

TestOnInterpreter(compile_time, constants_bind_parameters_and_free_names) {
    on->options.constants = (pwj_constant[]){{"mode", "'double'"}, {"table", "(1, 2, 3)"}};
    on->options.constant_count = 2;
    EXPECT_VALUES(on,
                  "def f(mode, x):\n return x * 2 + table[-1] if mode == 'double' else x.nothing",
                  "int32[5]", "int32[13]");
    EXPECT_VALUES(on, "x + table[::-1][0] + table[1:][0] + (mode != 'half')", "int32[5]",
                  "int32[11]");
    EXPECT_REFUSAL(on, "def f(x, mode, tabel): return x", "int32[5] 1", PWJ_ERROR_ARGUMENT,
                   "did you mean 'tabel'");
}

TestOnInterpreter(compile_time, a_parameter_or_bound_operand_hides_a_constant) {
    EXPECT_VALUES(on, "x * e", "float64[1]", "float64[2.718281828459045]");
    EXPECT_VALUES(on, "def f(e, exp): return e + exp", "int8[1] int8[2]", "int8[3]");
    EXPECT_VALUES(on, "angle - size", "int8[5] int8[2]", "int8[3]");
    EXPECT_VALUES(on, "def add(a, b): return a - b\ndef f(a): return add(a, 1) + 10", "int8[5]",
                  "int8[14]");
    on->options.bound_names = (const char *[]){"e", "np", "abs"};
    on->options.bound_name_count = 3;
    EXPECT_VALUES(on, "e - np.abs(x) * abs(x)", "int8[5] int8[-2]", "int8[1]");
}

TestOnInterpreter(compile_time, modules_under_any_import_name) {
    EXPECT_VALUES(on,
                  "import numpy as xp, os\n"
                  "import torch.nn.functional as F\n"
                  "from math import (pi as half_turn, fabs,)\n"
                  "from torch import special\n"
                  "SCALE: float = 2 * half_turn\n"
                  "def f(x: 'Tensor') -> tuple[float, ...]:\n"
                  "    return xp.float16(x), F.relu(x), fabs(x) * SCALE, special.expit(x * 0), "
                  "cast(x, torch.int)\n",
                  "float64[-1]",
                  "float16[-1] float64[0] float64[6.283185307179586] float64[0.5] int32[-1]");
}

TestOnInterpreter(compile_time, a_decorator_sets_options) {
    EXPECT_VALUES(on,
                  "@pwjit.kernel(promotion='numpy', math='fast')\ndef f(x): return x / 2, "
                  "math_mode == 'fast'",
                  "int8[1]", "float64[0.5] bool[1]");
    EXPECT_VALUES(
        on,
        "@promote('float', keep='n')\ndef f(x, n): return x * x if x.dtype == float32 and n else x",
        "float16[3] int8[1]", "float16[9]");
    EXPECT_REFUSAL(on, "@promote('common', kinds='iu')\ndef f(x): return x", "float32[1]",
                   PWJ_ERROR_TYPE, "'f' does not take float32");
    EXPECT_REFUSAL(on, "@cache\ndef f(x): return x", "int8[1]", PWJ_ERROR_SOURCE, "decorators are");
}

#define DECORATED(decorator) decorator "\ndef f(x): return x / 2"

TestOnInterpreter(compile_time, a_decorator_takes_what_pythons_does) {
    EXPECT_VALUES(on, DECORATED("@pwjit.kernel(backend='llvm', fallback='error')"), "int8[1]",
                  "float32[0.5]");
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_VALUES(
        on,
        DECORATED(
            "@pwjit.kernel(promotion=None, constants=None, backend=None, max_iterations=None)"),
        "int8[1]", "float64[0.5]");
    EXPECT_REFUSAL(on, DECORATED("@pwjit.kernel(backend='gcc')"), "int8[1]", PWJ_ERROR_SOURCE,
                   "llvm, gccjit, interpreter");
    EXPECT_REFUSAL(on, DECORATED("@pwjit.kernel(colour=None)"), "int8[1]", PWJ_ERROR_SOURCE,
                   "this decorator takes");
    EXPECT_REFUSAL(on, DECORATED("@pwjit.kernel(constants=dict(x=1))"), "int8[1]", PWJ_ERROR_SOURCE,
                   "NAME = VALUE");
}

TestOnInterpreter(compile_time, a_decorator_is_pwjits_own) {
    EXPECT_VALUES(on, DECORATED("import pwjit as pj\n@pj.kernel"), "int8[1]", "float32[0.5]");
    EXPECT_VALUES(on, DECORATED("from pwjit import kernel\n@kernel()"), "int8[1]", "float32[0.5]");
    static const char *const texts[] = {
        DECORATED("import cupy\n@cupy.kernel"),
        DECORATED("@np.kernel(math='fast')"),
        DECORATED("import numpy as pj\n@pj.promote('float')"),
        DECORATED("@cupy.pwjit.kernel"),
        DECORATED("from pwjit import torch as t\n@t.kernel"),
    };
    for (size_t i = 0; i < TEST_COUNT(texts); i++)
        EXPECT_REFUSAL(on, texts[i], "int8[1]", PWJ_ERROR_SOURCE, "is not pwjit's");
}

TestOnInterpreter(compile_time, kinds_are_numpys_letters) {
    EXPECT_REFUSAL(on, DECORATED("@promote(kinds='fzzz')"), "float32[1]", PWJ_ERROR_SOURCE,
                   "b, i, u, f and c");
    EXPECT_REFUSAL(on, DECORATED("@promote(kinds='')"), "float32[1]", PWJ_ERROR_SOURCE,
                   "b, i, u, f and c");
}

TestOnInterpreter(compile_time, literals_and_precedence_are_pythons) {
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    EXPECT_VALUES(
        on,
        "0x_ff + 0o17 + 0b11 + 1_000, -9223372036854775808, 1.e1 + .5 + 1E-1_0 * 0, 2j * 2j, True "
        "+ True",
        "", "int64(1273) int64(-9223372036854775808) float64(10.5) complex128(-4+0j) int64(2)");
    EXPECT_VALUES(
        on,
        "-2 ** 2, 2 ** 3 ** 2, 10 ** -3, 7 - 2 - 1, 1 | 6 ^ 3 & 1 << 1, 1 + 2 * 3 % 4, not 1 == 2, "
        "float('-inf')",
        "", "int64(-4) int64(512) float64(0.001) int64(4) int64(5) int64(3) bool(1) float64(-inf)");
}

TestOnInterpreter(compile_time, literals_never_overflow_silently) {
    EXPECT_VALUES(
        on, "-2 ** 63, 2 ** 63 - 1, (-2) ** 63, 2 ** 63, (-1) ** 99999999999, 0 ** 0", "",
        "int64(-9223372036854775808) int64(9223372036854775807) int64(-9223372036854775808) "
        "uint64(9223372036854775808) int64(-1) int64(1)");
    EXPECT_VALUES(on, "x * 10 ** 30, 2 ** 64 - 1, 10 ** 30 % 7", "float64[1]",
                  "float64[1e30] uint64[18446744073709551615] int64[1]");
    EXPECT_REFUSAL(on, "x * 10 ** 40", "float32[1]", PWJ_ERROR_RANGE, "make an operand a float");
    EXPECT_REFUSAL(on, "x * (-3) ** 41", "int64[1]", PWJ_ERROR_RANGE, "overflowed 64 bits");
    EXPECT_REFUSAL(on, "x * -9223372036854775809", "int64[1]", PWJ_ERROR_RANGE, "overflowed");
}

TestOnInterpreter(compile_time, bare_max_and_min_take_any_number_of_values) {
    EXPECT_VALUES(on, "max(x, 2, -x), min((x, 2, -x))", "int8[1, -3]", "int8[2, 3] int8[-1, -3]");
    EXPECT_VALUES(on, "def f(x):\n    pick = max\n    return pick(x, 2, -x)\n", "int8[1, -3]",
                  "int8[2, 3]");
    EXPECT_REFUSAL(on, "maximum(x, x, x)", "int8[1]", PWJ_ERROR_SOURCE, "maximum");
    EXPECT_REFUSAL(on, "max(x)", "int8[1]", PWJ_ERROR_TYPE, "several values");
    EXPECT_REFUSAL(on, "np.maximum(x, x, x)", "int8[1]", PWJ_ERROR_SOURCE, "too many arguments");
}

TestOnInterpreter(compile_time, the_library_keeps_its_private_names) {
    EXPECT_REFUSAL(on, "__add(x, x)", "int8[1]", PWJ_ERROR_SOURCE, "unknown name '__add'");
    EXPECT_REFUSAL(on, "pwjit._expand_fma(x, x, x)", "float32[1]", PWJ_ERROR_SOURCE,
                   "unknown name");
}

TestOnInterpreter(compile_time, either_the_text_or_the_caller_can_turn_fallback_off) {
    static const char *const texts[] = {DECORATED("@pwjit.kernel(fallback='cpu')"),
                                        DECORATED("@pwjit.kernel(fallback='error')")};
    for (int text = 0; text < 2; text++) {
        for (int caller = 0; caller < 2; caller++) {
            pwj_kernel *kernel;
            on->options.fallback = (pwj_fallback)caller;
            ASSERT_OK(pwj_kernel_create(on->context, texts[text], strlen(texts[text]), &on->options,
                                        &kernel));
            cr_expect_eq(kernel->source->fallback,
                         text || caller ? PWJ_FALLBACK_ERROR : PWJ_FALLBACK_CPU);
            pwj_kernel_destroy(kernel);
        }
    }
}
