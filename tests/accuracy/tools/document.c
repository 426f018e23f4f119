/* Writes the tables of docs/functions.md, from the op library, the accuracy table, and the records
 * of long runs on standard input. */
#include "tests/accuracy/tools/record.h"
#include "tests/support/element.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FUNCTIONS = 512, MAX_RECORDS = 16384 };

typedef struct function {
    row_text name, parameters, summary, alias_of;
} function;

typedef struct manual {
    executor on;
    size_t function_count, record_count;
    function functions[MAX_FUNCTIONS];
    record records[MAX_RECORDS];
} manual;

static row_text copy_text(const char *text) {
    row_text copy;
    snprintf(copy.text, sizeof copy.text, "%s", text ? text : "");
    return copy;
}

static void add_function(void *user, const pwj_function_info *info) {
    manual *self = user;
    if (self->function_count == MAX_FUNCTIONS)
        abort();
    self->functions[self->function_count++] =
        (function){copy_text(info->name), copy_text(info->parameters), copy_text(info->summary),
                   copy_text(info->alias_of)};
}

static function *find_function(manual *self, const char *name) {
    for (size_t i = 0; i < self->function_count; i++)
        if (strcmp(self->functions[i].name.text, name) == 0)
            return &self->functions[i];
    fprintf(stderr, "accuracy_document: the library has no %s\n", name);
    exit(1);
}

static void read_records(manual *self) {
    char line[2048];
    while (fgets(line, sizeof line, stdin)) {
        if (self->record_count == MAX_RECORDS ||
            !parse_record(line, &self->records[self->record_count])) {
            fprintf(stderr, "accuracy_document: cannot use line %zu\n", self->record_count + 1);
            exit(1);
        }
        self->record_count++;
    }
}

/* A bar would end a cell, and an asterisk start emphasis. */
static void print_escaped(const char *text, const char *special) {
    for (; *text; text++)
        printf(strchr(special, *text) ? "\\%c" : "%c", *text);
}

static void print_code(const char *text) {
    putchar('`');
    print_escaped(text, "|");
    putchar('`');
}

/* ---- What each function is ------------------------------------------------------------------- */

static bool accepts(manual *self, const accuracy_row *row, pwj_dtype dtype) {
    const char *letters = row_arguments(row);
    pwj_view views[MAX_ARGUMENTS];
    const int64_t length = 1;
    /* A row whose arguments are all real parts would otherwise never be offered a complex one. */
    const bool only_parts = !letters[strspn(letters, "r")];
    for (size_t i = 0; letters[i]; i++)
        views[i] = (pwj_view){.dtype = only_parts ? dtype : row_argument_dtype(row, i, dtype),
                              .rank = 1,
                              .shape = &length};
    pwj_kernel *kernel = NULL;
    pwj_outputs outputs = {.size = sizeof outputs};
    require(batch_kernel(&(batch){.row = row}, &self->on, &kernel));
    const pwj_status status = pwj_kernel_infer(kernel, views, strlen(letters), &outputs);
    pwj_kernel_destroy(kernel);
    return status == PWJ_OK;
}

static void print_kinds(manual *self, const accuracy_row *row) {
    static const pwj_dtype examples[] = {PWJ_BOOL, PWJ_INT32, PWJ_FLOAT32, PWJ_COMPLEX64};
    if (!strpbrk(row_arguments(row), "xnr"))
        return;
    for (size_t i = 0; i < 4; i++)
        if (accepts(self, row, examples[i]))
            putchar("bifc"[i]);
}

static void describe_function(manual *self, const accuracy_row *row, const function *subject) {
    printf("| `%s(", row->name);
    print_escaped(subject->parameters.text, "|");
    printf(")`");
    for (size_t i = 0; i < self->function_count; i++)
        if (strcmp(self->functions[i].alias_of.text, row->name) == 0)
            printf(", `%s`", self->functions[i].name.text);
    printf(" | ");
    print_kinds(self, row);
    printf(" | ");
    print_escaped(subject->summary.text, "|*<");
    puts(" |");
}

/* The row that a function is listed with: its first for real dtypes, or failing that its first. */
static const accuracy_row *principal_row(const char *name) {
    for (long ordinal = 1; find_row(name, ordinal); ordinal++) {
        const accuracy_row *row = find_row(name, ordinal);
        if (!row->dtypes || row->dtypes & REALS)
            return row;
    }
    return find_row(name, 1);
}

static void describe_functions(manual *self, const accuracy_family *family) {
    const char *heading = "| function | takes | meaning |\n|---|---|---|\n";
    EACH_ROW(row, family) {
        if (row != principal_row(row->name))
            continue;
        fputs(heading, stdout);
        heading = "";
        describe_function(self, row, find_function(self, row->name));
    }
    if (!*heading)
        putchar('\n');
}

/* ---- How accurate it is ---------------------------------------------------------------------- */

/* The largest error and the largest run among the matching records; no samples if there are none.
 */
static record summarize(const manual *self, const accuracy_row *row, pwj_dtype_set dtypes,
                        pwj_math math) {
    record summary = {0};
    for (const record *found = self->records; found < self->records + self->record_count; found++) {
        if (found->row == row && found->math == math && pwj_dtype_in(found->dtype, dtypes)) {
            summary.worst = fmax(summary.worst, found->worst);
            summary.samples = fmax(summary.samples, found->samples);
        }
    }
    return summary;
}

/* Rounded up, so that no figure is below what was seen. */
static void print_worst(record summary) {
    if (summary.worst >= 100)
        printf(" %.0f", ceil(summary.worst));
    else if (summary.samples > 0)
        printf(" %.2f", fabs(ceil(100 * summary.worst - 1e-6) / 100));
}

static void print_sample_count(double samples) {
    if (samples >= 0x1p32)
        printf(" (all)");
    else if (samples >= 1e6)
        printf(" (%.0fM)", floor(samples / 1e6));
    else if (samples >= 1e3)
        printf(" (%.0fk)", floor(samples / 1e3));
    else if (samples > 0)
        printf(" (%.0f)", samples);
}

static void print_bound(const accuracy_row *row) {
    printf("%g", row->ulps);
    if (row->ulps64 > 0)
        printf("; %g for 64 bits", row->ulps64);
    if (row->floor > 0)
        printf(", floor %g", row->floor);
    if (row->normwise)
        printf(", normwise");
    if (row->note) {
        printf("; ");
        print_escaped(row->note, "|*<");
    }
}

static void print_fast(const manual *self, const accuracy_row *row) {
    const record summary = summarize(self, row, PWJ_SET(PWJ_FLOAT32), PWJ_MATH_FAST);
    print_worst(summary);
    print_sample_count(summary.samples);
    printf("; bound %g", row->fast_ulps);
    if (row->fast_floor > 0)
        printf(", floor %g", row->fast_floor);
    printf(", on");
    for (size_t i = 0; row_arguments(row)[i]; i++) {
        const accuracy_domain domain = row_domain(row, i);
        printf("%s %g..%g", i ? "," : "", domain.low, domain.high);
    }
}

static void describe_errors(const manual *self, const accuracy_family *family) {
    static const pwj_dtype_set widths[] = {
        (FLOATS & ~PWJ_FLOAT_SET) | PWJ_SET(PWJ_COMPLEX32),
        PWJ_SET(PWJ_FLOAT32) | PWJ_SET(PWJ_COMPLEX64),
        PWJ_SET(PWJ_FLOAT64) | PWJ_SET(PWJ_COMPLEX128),
    };
    const char *heading =
        "| kernel | bound | narrow | 32 | 64 | fast |\n|---|---|---|---|---|---|\n";
    EACH_ROW(row, family) {
        if (row->ulps == 0 && row->fast_ulps == 0)
            continue;
        printf("%s| ", heading);
        heading = "";
        print_code(row_kernel(row).text);
        printf("%s | ", row->promotion == PWJ_PROMOTION_NUMPY ? ", `numpy` rules" : "");
        print_bound(row);
        for (size_t i = 0; i < 3; i++) {
            printf(" |");
            const record summary = summarize(self, row, widths[i], PWJ_MATH_PRECISE);
            print_worst(summary);
            if (i > 0)
                print_sample_count(summary.samples);
        }
        printf(" |");
        if (row->fast_ulps > 0)
            print_fast(self, row);
        puts(" |");
    }
    if (!*heading)
        putchar('\n');
}

int main(void) {
    static manual self;
    self.on = open_executor("cpu");
    require(pwj_list_functions(self.on.context, add_function, &self));
    read_records(&self);
    for (const accuracy_family *family = accuracy_families(); family; family = family->next) {
        printf("## %s\n\n", family->title);
        describe_functions(&self, family);
        describe_errors(&self, family);
    }
    pwj_context_destroy(self.on.context);
    return 0;
}
