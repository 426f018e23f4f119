/* Text as people save it, and what is said about text that is wrong. */
#include "tests/support/support.h"

#include <string.h>

static void expect_doubles(test_runner *on, const char *bytes, size_t size) {
    pwj_kernel *kernel;
    ASSERT_OK(pwj_kernel_create(on->context, bytes, size, &on->options, &kernel));
    const pwj_view y = test_operand("int32[0]");
    ASSERT_OK(test_launch(on, kernel, VIEWS(test_operand("int32[21]")), VIEWS(y)));
    cr_expect_eq(test_load(PWJ_INT32, y.data), 42);
    pwj_kernel_destroy(kernel);
}

TestOnInterpreter(syntax, text_as_editors_save_it) {
    static const char *const texts[] = {
        "def f(x):\r\n    return x * 2\r\n",
        "def f(x):\r    return x * 2",
        "\xef\xbb\xbf"
        "def f(x):  \n\treturn x * 2\t\n\n  \n",
        "\n    def f(x):\n        '''Doubles.\n\nTruly.'''\n        y = x \\\n + x; return y\n    ",
        "# d\xe9j\xe0 in Latin-1\ndef f(\xce\xb1):  # \xce\xb1 is alpha\n    return (\xce\xb1 *  # "
        "here\n2)",
        "'''A docstring.'''\nimport pwjit\n\n@pwjit.kernel\ndef f(x): return x * 2\n# the end",
        "  x * 2  ",
        "two = 2; x * two",
    };
    for (size_t i = 0; i < TEST_COUNT(texts); i++)
        expect_doubles(on, texts[i], strlen(texts[i]));
    expect_doubles(on,
                   "\xff\xfe\xb1\x03*\0"
                   "2\0\r\0\n\0",
                   12);
    expect_doubles(on,
                   "\xfe\xff\0x\0*\0"
                   "2",
                   8);
}

TestOnInterpreter(syntax, an_error_shows_its_place) {
    on->options.file_name = "k.pw";
    EXPECT_REFUSAL(on, "def f(\xce\xb1):\n\treturn \xce\xb1 + sigmiod(\xce\xb1)\n", "float32[1]",
                   PWJ_ERROR_SOURCE,
                   "k.pw:2:13: unknown name 'sigmiod'; did you mean 'sigmoid'?\n"
                   "     return \xce\xb1 + sigmiod(\xce\xb1)\n"
                   "                ^");
    int line, column;
    cr_expect(pwj_error_position(&line, &column) && line == 2 && column == 13);
    EXPECT_REFUSAL(on, "1 + (x & 1)", "float32[1]", PWJ_ERROR_TYPE,
                   "k.pw:1:8: 'bitwise_and' does not take float32");
}

TestOnInterpreter(syntax, each_mistake_is_named) {
    static const char *const cases[][2] = {
        {"", "no expression and no function"},
        {"x +", "1:4: expected an expression"},
        {"x y", "found 'y'"},
        {"(x + 1", "1:1: this '(' is never closed"},
        {"x + 1)", "no '(' to close"},
        {"x\n+ 1", "put it in brackets"},
        {"x \xe2\x88\x92 1", "U+2212 (minus sign); write - instead"},
        {"x == \xe2\x80\x9c"
         "a\xe2\x80\x9d",
         "left double quotation mark"},
        {"x + \xff", "not UTF-8"},
        {"@pwjit.kernel(constants={'n': 1})\ndef f(x, n): return x", "NAME = VALUE"},
        {"x $ 1", "unexpected character '$'"},
        {"x + 'a", "never closed"},
        {"x + 1__0", "'1__0' is not a number"},
        {"x + 012", "is not a number"},
        {"2x", "'2x' is not a number"},
        {"x + 18446744073709551616", "more than 64 bits"},
        {"lambda x: x", "a lambda cannot stand in a bare expression"},
        {"x.exp", "call it, as in x.exp()"},
        {"x.exp_()", "write x = x.exp(...)"},
        {"def f(x):\n del x", "'del' is not in the kernel language"},
        {"np.expp(x)", "did you mean 'exp'"},
        {"exp(x, x)", "too many arguments for exp(x)"},
        {"exp(x, x=1)", "'x' twice"},
        {"fma(x, x)", "is missing"},
        {"leaky_relu(x, negative_slop=1)", "did you mean 'negative_slope'"},
        {"x(2) + x", "cannot be called"},
        {"(1, 2)[2] + x", "outside a tuple of 2"},
        {"a = b\nb = a\nx + a", "in terms of itself"},
        {"a = 1\na = 2\nx + a", "defined twice"},
        {"def f(x):\nreturn x", "expected an indent"},
        {"def f(x):\n    y = x\n  return y", "matches no line"},
        {"def f(x, x): return x", "two parameters"},
        {"def f(*x): return x", "*args"},
        {"def f(x):\n exp(x)\n return x", "never used"},
        {"def f(x):\n x[0] = 1\n return x", "only a name"},
        {"def f(x):\n break", "outside a loop"},
        {"def f(value):\n return valeu", "did you mean 'value'"},
        {"def f(x):\n import math\n return x", "top level"},
        {"def f(x):\n for i in range(1, 2, 0): pass\n return x", "cannot be 0"},
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++)
        EXPECT_REFUSAL(on, cases[i][0], "float32[1]", PWJ_ERROR_SOURCE, cases[i][1]);
}

TestOnInterpreter(syntax, each_wrong_type_is_named) {
    static const char *const cases[][2] = {
        {"x + 'a'", "'+' needs a number, not a string"},
        {"exp((x, x))", "'exp' needs a number, not a tuple"},
        {"x.dtype[0]", "only an array or a tuple"},
        {"cast(x, 3)", "needs a dtype"},
        {"bitcast(x, int8)", "one size"},
        {"iinfo(x.dtype).max", "does not take float32"},
        {"x, None", "one is None"},
        {"x is x", "write =="},
        {"def f(x):\n a, b = x\n return a", "cannot be unpacked"},
        {"def f(x):\n for i in range(x): pass\n return x", "needs integers, not float32"},
        {"def f(x):\n assert x > 0\n return x", "known at compile time"},
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++)
        EXPECT_REFUSAL(on, cases[i][0], "float32[1]", PWJ_ERROR_TYPE, cases[i][1]);
}
