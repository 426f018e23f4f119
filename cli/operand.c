#include "operand.h"

#include "input.h"
#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Scalars --------------------------------------------------------------------------------- */

static bool set_scalar(operand *o, pwj_dtype dtype) {
    o->kind = OPERAND_SCALAR;
    o->array = (array){.data = &o->scalar, .dtype = dtype};
    return true;
}

static bool parse_truth(const char *text, operand *o) {
    o->scalar.truth = strcmp(text, "True") == 0;
    return (o->scalar.truth || strcmp(text, "False") == 0) && set_scalar(o, PWJ_BOOL);
}

/* integer: sign? (digit+ | "0x" hex_digit+) */
static bool parse_integer(const char *text, operand *o, bool *fits) {
    const bool negative = *text == '-';
    text += negative || *text == '+';
    char *end;
    errno = 0;
    const uint64_t magnitude = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end)
        return false;
    *fits = errno == 0 && (!negative || magnitude <= (uint64_t)INT64_MAX + 1);
    o->scalar.integer = negative ? -magnitude : magnitude;
    return set_scalar(o, !negative && magnitude > INT64_MAX ? PWJ_UINT64 : PWJ_INT64);
}

/* inexact: float | float "j" | float signed_float "j" */
static bool parse_inexact(const char *text, operand *o) {
    char *end;
    double *parts = o->scalar.parts;
    parts[0] = strtod(text, &end);
    if (end == text)
        return false;
    if (!*end)
        return set_scalar(o, PWJ_FLOAT64);
    if (*end == '+' || *end == '-') {
        parts[1] = strtod(end, &end);
    } else {
        parts[1] = parts[0];
        parts[0] = 0;
    }
    return strcmp(end, "j") == 0 && set_scalar(o, PWJ_COMPLEX128);
}

/* ---- Tensors --------------------------------------------------------------------------------- */

static pwj_dtype leading_dtype(const char *text) {
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(text, "["), text);
    return pwj_dtype_from_name(word);
}

/* description: dtype ("[" (extent ",")* extent? "]")? */
static bool parse_description(const char *name, char *text, operand *o) {
    array *a = &o->array;
    a->dtype = leading_dtype(text);
    char *next = strchr(text, '[');
    o->kind = next ? OPERAND_SHAPED : OPERAND_UNSHAPED;
    if (!next)
        return true;
    for (next++; isdigit((unsigned char)*next) && a->rank < PWJ_MAX_RANK;) {
        a->shape[a->rank++] = strtoll(next, &next, 10);
        next += strspn(next, ", ");
    }
    if (strcmp(next, "]") != 0)
        return FAIL("%s=%s: expected a shape such as [8,4096], of at most %d dimensions", name,
                    text, PWJ_MAX_RANK);
    return array_lay_out(a, name);
}

bool operand_open(const char *name, char *text, operand *result) {
    bool fits = true;
    if (parse_truth(text, result) || parse_integer(text, result, &fits) ||
        parse_inexact(text, result))
        return fits || FAIL("%s=%s does not fit in 64 bits", name, text);
    if (leading_dtype(text) != PWJ_NO_DTYPE)
        return parse_description(name, text, result);
    result->kind = OPERAND_FILE;
    return input_read(name, text, &result->file, &result->array);
}

void operand_close(operand *o) {
    mapping_close(&o->file);
}

pwj_view operand_view(const operand *o) {
    pwj_view view = array_view(&o->array);
    view.flags = o->kind == OPERAND_SCALAR ? PWJ_VIEW_WEAK : 0;
    return view;
}
