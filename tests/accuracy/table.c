#include "tests/accuracy/table.h"

#include <stdio.h>
#include <string.h>

static accuracy_family *first_family;

const accuracy_family *accuracy_families(void) {
    return first_family;
}

void accuracy_register(accuracy_family *family) {
    accuracy_family **link = &first_family;
    while (*link && strcmp((*link)->title, family->title) < 0)
        link = &(*link)->next;
    family->next = *link;
    *link = family;
}

const char *row_arguments(const accuracy_row *row) {
    if (row->arguments)
        return row->arguments;
    return row->unary ? "x" : row->binary ? "xx" : row->ternary ? "xxx" : "";
}

pwj_dtype row_argument_dtype(const accuracy_row *row, size_t argument, pwj_dtype under_test) {
    const char letter = row_arguments(row)[argument];
    if (letter == 'i' || letter == 'b')
        return letter == 'i' ? PWJ_INT32 : PWJ_BOOL;
    return letter == 'r' ? pwj_dtypes[under_test].part : under_test;
}

accuracy_domain row_domain(const accuracy_row *row, size_t argument) {
    accuracy_domain domain = row->domain[argument];
    if (domain.low == 0 && domain.high == 0) {
        domain.low = -4;
        domain.high = 4;
    }
    return domain;
}

bool row_has_reference(const accuracy_row *row) {
    return row->unary || row->binary || row->ternary || row->general;
}

bool row_covers(const accuracy_row *row, pwj_dtype dtype) {
    return *row_arguments(row) && pwj_dtype_in(dtype, row->dtypes ? row->dtypes : FLOATS);
}

double row_ulps(const accuracy_row *row, pwj_dtype dtype) {
    return pwj_dtypes[dtype].part == PWJ_FLOAT64 && row->ulps64 > 0 ? row->ulps64 : row->ulps;
}

row_text row_kernel(const accuracy_row *row) {
    static const char *const lists[MAX_ARGUMENTS + 1] = {"", "x", "x, y", "x, y, z", "x, y, z, w"};
    row_text kernel;
    if (row->call)
        snprintf(kernel.text, sizeof kernel.text, "%s", row->call);
    else
        snprintf(kernel.text, sizeof kernel.text, "%s(%s)", row->name,
                 lists[strlen(row_arguments(row))]);
    return kernel;
}
