#include "ir/syntax/dialect.h"

#include "base/memory.h"

/* Those in NONE are packages. */
static const struct {
    pwj_dialect parent;
    const char *name;
    pwj_dialect dialect;
} modules[] = {
    {PWJ_DIALECT_NONE, "np", PWJ_DIALECT_NUMPY},
    {PWJ_DIALECT_NONE, "numpy", PWJ_DIALECT_NUMPY},
    {PWJ_DIALECT_NONE, "xarray", PWJ_DIALECT_NUMPY},
    {PWJ_DIALECT_NONE, "torch", PWJ_DIALECT_TORCH},
    {PWJ_DIALECT_NONE, "math", PWJ_DIALECT_MATH},
    {PWJ_DIALECT_NONE, "pwjit", PWJ_DIALECT_PWJIT},
    {PWJ_DIALECT_NONE, "scipy", PWJ_DIALECT_SCIPY},
    {PWJ_DIALECT_NONE, "jax", PWJ_DIALECT_JAX},
    {PWJ_DIALECT_NONE, "jnp", PWJ_DIALECT_JAX_NUMPY},
    {PWJ_DIALECT_NONE, "functools", PWJ_DIALECT_FUNCTOOLS},
    {PWJ_DIALECT_TORCH, "linalg", PWJ_DIALECT_TORCH_LINALG},
    {PWJ_DIALECT_SCIPY, "special", PWJ_DIALECT_SCIPY},
    {PWJ_DIALECT_JAX, "numpy", PWJ_DIALECT_JAX_NUMPY},
    {PWJ_DIALECT_JAX, "nn", PWJ_DIALECT_JAX_NN},
    {PWJ_DIALECT_JAX, "scipy", PWJ_DIALECT_JAX_SCIPY},
    {PWJ_DIALECT_JAX, "lax", PWJ_DIALECT_JAX_LAX},
    {PWJ_DIALECT_JAX_NUMPY, "linalg", PWJ_DIALECT_JAX_NUMPY},
    {PWJ_DIALECT_JAX_SCIPY, "special", PWJ_DIALECT_JAX_SCIPY},
};

static pwj_dialect find(pwj_dialect parent, const char *name) {
    for (size_t i = 0; i < PWJ_COUNT(modules); i++)
        if (modules[i].parent == parent && strcmp(name, modules[i].name) == 0)
            return modules[i].dialect;
    return PWJ_DIALECT_NONE;
}

pwj_dialect pwj_dialect_named(const char *name) {
    return find(PWJ_DIALECT_NONE, name);
}

pwj_dialect pwj_submodule_named(pwj_dialect module, const char *name) {
    const pwj_dialect own = module ? find(module, name) : PWJ_DIALECT_NONE;
    if (own || module >= PWJ_DIALECT_SCIPY)
        return own;
    const bool is_known = strcmp(name, "linalg") == 0 || strcmp(name, "special") == 0 ||
                          strcmp(name, "nn") == 0 || strcmp(name, "functional") == 0;
    return is_known ? module : PWJ_DIALECT_NONE;
}

const char *pwj_dialect_prefix(pwj_dialect dialect) {
    static const char *const prefixes[PWJ_DIALECT_COUNT] = {
        [PWJ_DIALECT_NUMPY] = "np.",
        [PWJ_DIALECT_TORCH] = "torch.",
        [PWJ_DIALECT_TORCH_LINALG] = "torch.linalg.",
        [PWJ_DIALECT_MATH] = "math.",
        [PWJ_DIALECT_SCIPY] = "scipy.",
        [PWJ_DIALECT_JAX_NUMPY] = "jnp.",
        [PWJ_DIALECT_JAX_NN] = "jax.nn.",
        [PWJ_DIALECT_JAX_SCIPY] = "jax.scipy.",
        [PWJ_DIALECT_JAX_LAX] = "jax.lax.",
    };
    return prefixes[dialect];
}

pwj_dialect pwj_dialect_base(pwj_dialect dialect) {
    if (dialect == PWJ_DIALECT_JAX_NUMPY || dialect == PWJ_DIALECT_JAX_LAX)
        return PWJ_DIALECT_NUMPY;
    return dialect == PWJ_DIALECT_JAX_SCIPY || dialect == PWJ_DIALECT_JAX_NN ? PWJ_DIALECT_SCIPY
                                                                             : dialect;
}
