/* Functions that NumPy, SciPy, PyTorch or Python's math has under a name that the language lacks.
 * Each piece of advice gives the same values, which a guess from the spelling would not. */
#include "ir/typing/typer.h"

#include "base/memory.h"

#define OUTSIDE "a kernel has no sorts, scans or matrix products; compute this outside it"
#define REARRANGE "rearrange the array before the call, or add a dimension with x[:, None]"
#define CUT "cut the array before the call, and pass the parts as arguments"
#define DOT "for vectors, write sum(a * b, -1); compute a matrix product outside the kernel"
#define JOIN "return the parts as separate outputs, and join them after the call"

/* These serve methods too. */
static const char *const advice[][2] = {
    {"arange", "write index(dim), or for x[arange(n), i], take_along_dim(x, i[:, None], 1)[:, 0]"},
    {"argsort", OUTSIDE},
    {"average", "write mean(x, dim), or sum(x * w, dim) / sum(w, dim)"},
    {"bucketize", "write searchsorted(boundaries, x)"},
    {"cat", "write torch.cat or np.concatenate, which join slices of an array"},
    {"concatenate", "write torch.cat or np.concatenate, which join slices of an array"},
    {"cot", "write 1 / tan(x)"},
    {"coth", "write 1 / tanh(x)"},
    {"csc", "write 1 / sin(x)"},
    {"csch", "write 1 / sinh(x)"},
    {"cumprod", OUTSIDE},
    {"cumsum", OUTSIDE},
    {"diff", "write x - shift(x, 1, dim), which keeps the length, or pass x[1:] and x[:-1]"},
    {"dot", DOT},
    {"einsum", DOT},
    {"embedding", "write weight[ids]"},
    {"exp10", "write 10.0 ** x"},
    {"flatten", REARRANGE},
    {"flip", "write x[::-1], np.flip or torch.flip"},
    {"gammainccinv", "unless q is tiny, write gammaincinv(a, 1 - q)"},
    {"glu", "pass the two halves, and write a * sigmoid(b)"},
    {"hstack", JOIN},
    {"inner", DOT},
    {"isin", "for a tuple of values, write 'x in values'"},
    {"isinstance", "test x.dtype or 'x is None', which are known at compile time"},
    {"isna", "write isnan(x)"},
    {"isscalar", "write np.ndim(x) == 0"},
    {"linear", DOT},
    {"ln", "write log(x)"},
    {"logistic", "write sigmoid(x)"},
    {"matmul", DOT},
    {"median", OUTSIDE},
    {"ones", "write ones_like(x), or 1"},
    {"outer", "write a[:, None] * b"},
    {"pad", "a kernel cannot lengthen an array; shift(x, n, dim, mode=...) reads past its ends"},
    {"partial", "write functools.partial"},
    {"permute", REARRANGE},
    {"piecewise", "write np.select(conditions, values)"},
    {"ptp", "write amax(x, dim) - amin(x, dim)"},
    {"ravel", REARRANGE},
    {"reshape", REARRANGE},
    {"sec", "write 1 / cos(x)"},
    {"sech", "write 1 / cosh(x)"},
    {"sort", OUTSIDE},
    {"split", CUT},
    {"stack", JOIN},
    {"swish", "write silu(x)"},
    {"tanhshrink", "write x - tanh(x)"},
    {"topk", OUTSIDE},
    {"transpose", REARRANGE},
    {"trigamma", "write polygamma(1, x)"},
    {"tril", "write where(index(-1) <= index(-2), x, 0)"},
    {"triu", "write where(index(-1) >= index(-2), x, 0)"},
    {"unbind", CUT},
    {"vecdot", DOT},
    {"zeros", "write zeros_like(x), or 0"},
};

/* Of arrays and tensors alone. */
static const char *const attribute_advice[][2] = {
    {"T", REARRANGE},
    {"cpu", "move the result after the call"},
    {"data", "write x.detach()"},
    {"expand", "write x.expand_as(y), or let it broadcast"},
    {"item", "use the value as it is"},
    {"new_full", "write full_like(x, value), or x.new_tensor(value)"},
    {"new_ones", "write ones_like(x), or x.new_tensor(1)"},
    {"new_zeros", "write zeros_like(x), or x.new_tensor(0)"},
    {"t", REARRANGE},
    {"values", "use the value as it is"},
    {"view_as", REARRANGE},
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
    const char *own = find(attribute_advice, PWJ_COUNT(attribute_advice), name);
    return own ? own : pwj_advice_on_name(name);
}
