/* The options of a kernel and of a call, as users spell them. The library, the command line and the
 * Python extension all take their names from here, so this file needs nothing linked. */
#ifndef PWJ_BASE_OPTIONS_H
#define PWJ_BASE_OPTIONS_H

#include <stdio.h>
#include <string.h>

/* Each list names the members of the enum of that name, in order. */
#define PWJ_MATH_NAMES "precise", "fast"
#define PWJ_PROMOTION_NAMES "torch", "numpy", "jax"
#define PWJ_ROUNDING_NAMES "on_store", "each_op"
#define PWJ_FALLBACK_NAMES "cpu", "error"
#define PWJ_CHECK_NAMES "sync", "async"
#define PWJ_CASTING_NAMES "same_kind", "no", "safe", "unsafe"
#define PWJ_FORMAT_NAMES "plan", "ir", "llvm", "asm", "object"

/* In the order of preference. */
#define PWJ_BACKEND_NAMES "llvm", "gccjit", "interpreter"

#define PWJ_DEFAULT_MAX_ITERATIONS 100000

/* A list of names as an array that ends with NULL. */
#define PWJ_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* X(name, choices), for each member of pwj_kernel_options that is of the enum pwj_<name>. */
#define PWJ_ENUM_OPTIONS(X)                        \
    X(math, PWJ_CHOICES(PWJ_MATH_NAMES))           \
    X(promotion, PWJ_CHOICES(PWJ_PROMOTION_NAMES)) \
    X(rounding, PWJ_CHOICES(PWJ_ROUNDING_NAMES))   \
    X(fallback, PWJ_CHOICES(PWJ_FALLBACK_NAMES))   \
    X(check, PWJ_CHOICES(PWJ_CHECK_NAMES))

static inline unsigned pwj_choice_count(const char *const *choices) {
    unsigned count = 0;
    while (choices[count])
        count++;
    return count;
}

/* The position of `word` among the choices, or -1. */
static inline int pwj_choice_find(const char *const *choices, const char *word) {
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], word) == 0)
            return i;
    return -1;
}

typedef struct pwj_joined_choices {
    char text[128];
} pwj_joined_choices;

static inline pwj_joined_choices pwj_choices_join(const char *const *choices,
                                                  const char *separator) {
    pwj_joined_choices joined = {""};
    for (int i = 0; choices[i]; i++) {
        const size_t length = strlen(joined.text);
        (void)snprintf(joined.text + length, sizeof joined.text - length, "%s%s",
                       i ? separator : "", choices[i]);
    }
    return joined;
}

#endif
