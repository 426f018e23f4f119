#include "tests/conformance/functions.h"

#include "tests/support/element.h"
#include "tests/support/support.h"

#include <string.h>

enum { MOST_FUNCTIONS = 1024, DTYPES = TEST_LAST_DTYPE };

/* A prime above every count, so that its multiples reach each subject once. */
static const uint64_t spread = 104729;

/* ---- Functions ------------------------------------------------------------------------------- */

typedef struct function {
    char name[48];
    char parameters[MOST_INPUTS][24]; /* those that have no default */
    size_t parameter_count;
} function;

static function functions[MOST_FUNCTIONS];
static size_t function_count;

static void add_function(void *user, const pwj_function_info *info) {
    (void)user;
    if (info->alias_of)
        return;
    cr_assert_lt(function_count, MOST_FUNCTIONS);
    function *f = &functions[function_count++];
    snprintf(f->name, sizeof f->name, "%s", info->name);
    for (const char *next = info->parameters; *next; next += strspn(next, ", ")) {
        const size_t length = strcspn(next, ",=");
        if (next[length] == '=')
            break;
        cr_assert_lt(f->parameter_count, MOST_INPUTS);
        snprintf(f->parameters[f->parameter_count++], sizeof *f->parameters, "%.*s", (int)length,
                 next);
        next += length;
    }
}

uint64_t count_function_cases(void) {
    if (function_count == 0) {
        pwj_context *context = NULL;
        ASSERT_OK(pwj_context_create(NULL, &context));
        ASSERT_OK(pwj_list_functions(context, add_function, NULL));
        pwj_context_destroy(context);
        cr_assert_gt(function_count, 0);
    }
    return function_count * DTYPE_CLASSES;
}

/* The dtypes of a class share their code but for conversions, so functions take them in turn. */
static pwj_dtype dtype_of(uint64_t subject) {
    enum { ROOM = 8 };
    static const pwj_dtype classes[DTYPE_CLASSES][ROOM] = {
        {PWJ_FLOAT32},
        {PWJ_FLOAT64},
        {PWJ_COMPLEX32, PWJ_COMPLEX64},
        {PWJ_COMPLEX128},
        {PWJ_INT8, PWJ_INT16, PWJ_INT32, PWJ_INT64},
        {PWJ_UINT8, PWJ_UINT16, PWJ_UINT32, PWJ_UINT64},
        {PWJ_BOOL},
        {PWJ_FLOAT8_E4M3FN, PWJ_FLOAT8_E5M2, PWJ_FLOAT16, PWJ_BFLOAT16, PWJ_FLOAT8_E4M3FNUZ,
         PWJ_FLOAT8_E5M2FNUZ, PWJ_FLOAT8_E8M0FNU},
    };
    const pwj_dtype *members = classes[subject % DTYPE_CLASSES];
    size_t count = 1;
    while (members[count])
        count++;
    return members[subject / DTYPE_CLASSES % count];
}

void choose_function(uint64_t seed, kernel_signature *s) {
    s->subject = seed * spread % count_function_cases();
    s->input_count = functions[s->subject / DTYPE_CLASSES].parameter_count;
    if (s->input_count == 0)
        s->input_count = 1;
    for (size_t i = 0; i < s->input_count; i++)
        s->dtypes[i] = dtype_of(s->subject);
}

/* For a parameter that takes no tensor, or not any tensor; $ stands for the input. */
static const char *argument_for(const function *f, const char *parameter) {
    /* The parameter, its argument, and the function if it is only for one. */
    static const char *const arguments[][3] = {
        {"p", "($, 2, $)", "polyval"},
        {"p", "$", "gammaincinv"},
        {"n", "$", "binom"},
        {"condlist", "(bool($),)"},
        {"choicelist", "($,)"},
        {"dtype", "$.dtype"},
        {"d", "0"},
        {"seed", "7"},
        {"offset", "11"},
        {"p", "0.25"},
        {"n", "(int8($) & 15) - 1"},
        {"mask", "bool($)"},
        {"condition", "bool($)"},
        {"dim", "-1"},
        {"shifts", "3"},
        {"bits", "randbits(7, 11)"},
        {"packed", "uint8($)"},
    };
    for (size_t i = 0; i < TEST_COUNT(arguments); i++)
        if (strcmp(parameter, arguments[i][0]) == 0 &&
            (!arguments[i][2] || strcmp(f->name, arguments[i][2]) == 0))
            return arguments[i][1];
    return "$";
}

void write_function_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    (void)random;
    const function *f = &functions[s->subject / DTYPE_CLASSES];
    for (size_t i = 0; i < s->input_count; i++)
        fprintf(out, "%s%c", i ? ", " : "def kernel(", (char)('a' + i));
    fprintf(out, "):\n    return %s(", f->name);
    for (size_t i = 0; i < f->parameter_count; i++) {
        fputs(i ? ", " : "", out);
        for (const char *c = argument_for(f, f->parameters[i]); *c; c++)
            fputc(*c == '$' ? (char)('a' + i) : *c, out);
    }
    fputs(")\n", out);
}

/* ---- Casts ----------------------------------------------------------------------------------- */

_Static_assert(DTYPES % MOST_OUTPUTS == 0, "each kernel casts to as many dtypes as it has outputs");

uint64_t count_cast_cases(void) {
    return (uint64_t)DTYPES * DTYPES / MOST_OUTPUTS;
}

void choose_casts(uint64_t seed, kernel_signature *s) {
    s->subject = seed * spread % count_cast_cases();
    s->input_count = 1;
    s->dtypes[0] = (pwj_dtype)(PWJ_BOOL + s->subject % DTYPES);
}

void write_cast_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    (void)random;
    for (size_t i = 0; i < MOST_OUTPUTS; i++)
        fprintf(out, "%s%s(a)", i ? ", " : "def kernel(a):\n    return ",
                pwj_dtype_name((pwj_dtype)(PWJ_BOOL + s->subject / DTYPES * MOST_OUTPUTS + i)));
    fputc('\n', out);
}
