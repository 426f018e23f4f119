/* The language's own names that pwj_list_functions and pwj_dtype_name do not give, and that Python
 * lacks. The command line and the Python extension include this too. */
#ifndef PWJ_IR_TYPING_BUILTIN_NAMES_H
#define PWJ_IR_TYPING_BUILTIN_NAMES_H

/* X(name, value) */
#define PWJ_NUMBERS(X) X("pi", M_PI), X("e", M_E), X("inf", INFINITY), X("nan", NAN)

#define PWJ_MATH_MODE_NAME "math_mode"

/* ONE(name, parameter, handler), or ANY(name, handler) for any number of parameters. */
/* clang-format off */
#define PWJ_COMPILE_TIME_FUNCTIONS(ONE, ANY) \
    ONE("unlikely", condition, call_unlikely), \
    ANY("result_type", call_result_type), \
    ONE("is_constant", x, call_is_constant), \
    ONE("finfo", dtype, call_finfo), \
    ONE("iinfo", dtype, call_iinfo)
/* clang-format on */

/* Makes either list one of names. */
#define PWJ_NAME_OF_ROW(name, ...) name

#endif
