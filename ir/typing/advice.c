/* Functions that NumPy, SciPy, PyTorch or Python's math has under a name that the language lacks.
 * Each piece of advice gives the same function, which a guess from the spelling would not. */
#include "ir/typing/typer.h"

#include "base/memory.h"

static const char *const advice[][2] = {
    {"cot", "write 1 / tan(x)"},
    {"coth", "write 1 / tanh(x)"},
    {"csc", "write 1 / sin(x)"},
    {"csch", "write 1 / sinh(x)"},
    {"exp10", "write 10.0 ** x"},
    {"gammainccinv", "unless q is tiny, write gammaincinv(a, 1 - q)"},
    {"ln", "write log(x)"},
    {"logistic", "write sigmoid(x)"},
    {"sec", "write 1 / cos(x)"},
    {"sech", "write 1 / cosh(x)"},
    {"swish", "write silu(x)"},
    {"tanhshrink", "write x - tanh(x)"},
    {"trigamma", "write polygamma(1, x)"},
};

/* Of arrays and tensors. `size(dim)` is no match for `x.size`, since it measures all the inputs. */
static const char *const attribute_advice[][2] = {
    {"astype", "write cast(x, dtype)"},
    {"numel", "to count the elements, write sum(ones_like(x, dtype=int64))"},
    {"shape", "write len(x) for the first extent, or count along a dimension with "
              "sum(ones_like(x, dtype=int64), dim, keepdim=True)"},
    {"size", "to count the elements, write sum(ones_like(x, dtype=int64))"},
    {"to", "write cast(x, dtype)"},
    {"unsqueeze", "write x[:, None], or to keep a reduced dimension, pass keepdim=True"},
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
