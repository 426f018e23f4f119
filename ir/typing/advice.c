/* Functions that NumPy, SciPy, PyTorch or Python's math has under a name that the language lacks.
 * Each piece of advice gives the same function, which a guess from the spelling would not. */
#include "ir/typing/typer.h"

#include "base/memory.h"

#define JOIN "return the parts as separate outputs, and join them after the call"

static const char *const advice[][2] = {
    {"cat", JOIN},
    {"concatenate", JOIN},
    {"cot", "write 1 / tan(x)"},
    {"coth", "write 1 / tanh(x)"},
    {"csc", "write 1 / sin(x)"},
    {"csch", "write 1 / sinh(x)"},
    {"exp10", "write 10.0 ** x"},
    {"gammainccinv", "unless q is tiny, write gammaincinv(a, 1 - q)"},
    {"isinstance", "test x.dtype or 'x is None', which are known at compile time"},
    {"isscalar", "write np.ndim(x) == 0"},
    {"ln", "write log(x)"},
    {"logistic", "write sigmoid(x)"},
    {"partial", "write functools.partial"},
    {"piecewise", "write np.select(conditions, values)"},
    {"sec", "write 1 / cos(x)"},
    {"sech", "write 1 / cosh(x)"},
    {"stack", JOIN},
    {"swish", "write silu(x)"},
    {"tanhshrink", "write x - tanh(x)"},
    {"trigamma", "write polygamma(1, x)"},
};

#define REARRANGE "rearrange the array before the call, or add a dimension with x[:, None]"
#define CUT "cut the array before the call, and pass the parts as arguments"

/* Of arrays and tensors. */
static const char *const attribute_advice[][2] = {
    {"T", REARRANGE},
    {"chunk", CUT},
    {"data", "write x.detach()"},
    {"expand", "write x.expand_as(y), or let it broadcast"},
    {"flatten", REARRANGE},
    {"item", "use the value as it is"},
    {"new_full", "write full_like(x, value), or x.new_tensor(value)"},
    {"new_ones", "write ones_like(x), or x.new_tensor(1)"},
    {"new_zeros", "write zeros_like(x), or x.new_tensor(0)"},
    {"permute", REARRANGE},
    {"ravel", REARRANGE},
    {"reshape", REARRANGE},
    {"split", CUT},
    {"transpose", REARRANGE},
    {"values", "use the value as it is"},
};

static const char *find(const char *const (*table)[2], size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, table[i][0]) == 0)
            return table[i][1];
    return NULL;
}

const char *pwj_advice_on_name(const char *name) {
    return find(advice, PWJ_COUNT(advice), name);
}

const char *pwj_advice_on_attribute(const char *name) {
    return find(attribute_advice, PWJ_COUNT(attribute_advice), name);
}
