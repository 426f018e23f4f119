/* The builder writes kernel text, so that there is one front end:
 *
 *     def _built(_1, _2):
 *         _3 = add(_1, _2)
 *         return _3
 *
 *     def kernel(a, b):
 *         return _built(a, b)
 *
 * Inputs have their names only in the second function, where they can hide nothing. Every name is
 * checked to be one identifier and every string is escaped, so none can add text of its own. */
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/context.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define BODY "_built"

enum { LONGEST_NAME = 255 };

struct pwj_builder {
    pwj_context *context;
    pwj_term last_term;
    pwj_buffer parameters; /* "_1, _2, " */
    pwj_buffer names;      /* " a, b," */
    pwj_buffer statements;
    pwj_status status; /* of the first step that failed */
    char message[512];
};

pwj_status pwj_builder_create(pwj_context *context, pwj_builder **builder) {
    PWJ_REQUIRE(builder);
    *builder = NULL;
    PWJ_REQUIRE(context);
    const pwj_buffer empty = {.allocator = &context->host.allocator};
    *builder = pwj_allocate(empty.allocator, sizeof **builder);
    if (!*builder)
        return PWJ_ERROR_MEMORY;
    **builder =
        (pwj_builder){.context = context, .parameters = empty, .names = empty, .statements = empty};
    return PWJ_OK;
}

void pwj_builder_destroy(pwj_builder *builder) {
    if (!builder)
        return;
    pwj_buffer_destroy(&builder->parameters);
    pwj_buffer_destroy(&builder->names);
    pwj_buffer_destroy(&builder->statements);
    pwj_release(&builder->context->host.allocator, builder);
}

static const char *text_of(const pwj_buffer *buffer) {
    return buffer->bytes ? buffer->bytes : "";
}

static bool is_sound(const pwj_builder *builder) {
    return builder && builder->status == PWJ_OK;
}

/* Records the outcome of a step. Returns the step's term, or 0 if it failed. */
static pwj_term conclude(pwj_builder *builder, pwj_status status) {
    const pwj_buffer *written[] = {&builder->parameters, &builder->names, &builder->statements};
    for (size_t i = 0; status == PWJ_OK && i < PWJ_COUNT(written); i++)
        status = pwj_buffer_status(written[i]);
    if (status == PWJ_OK && builder->statements.size + builder->names.size > PWJ_MAX_SOURCE_BYTES)
        status = PWJ_FAIL(PWJ_ERROR_LIMIT, "the kernel has too many steps: its text passes 1 MiB");
    if (status == PWJ_OK)
        return ++builder->last_term;
    builder->status = status;
    (void)snprintf(builder->message, sizeof builder->message, "%s", pwj_error_message());
    return 0;
}

/* Starts the statement that defines the next term. */
static pwj_buffer *define(pwj_builder *builder) {
    pwj_buffer_print(&builder->statements, "\n    _%" PRIu32 " = ", builder->last_term + 1);
    return &builder->statements;
}

/* `keywords` may be NULL. */
static pwj_status print_terms(const pwj_builder *builder, pwj_buffer *text, const pwj_term *terms,
                              const char *const *keywords, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!terms || terms[i] == 0 || terms[i] > builder->last_term)
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%" PRIu32 " is no term of this builder",
                            terms ? terms[i] : 0);
        const char *keyword = keywords ? keywords[i] : NULL;
        if (keyword && !pwj_is_identifier(keyword))
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "'%s' cannot be a keyword", keyword);
        if (!keyword && keywords && i > 0 && keywords[i - 1])
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the argument after '%s' needs a keyword too",
                            keywords[i - 1]);
        pwj_buffer_print(text, "%s%s%s_%" PRIu32, i ? ", " : "", keyword ? keyword : "",
                         keyword ? "=" : "", terms[i]);
    }
    return PWJ_OK;
}

static pwj_status add_input(pwj_builder *builder, const char *name) {
    if (!name || strlen(name) > LONGEST_NAME || !pwj_is_identifier(name) || strcmp(name, BODY) == 0)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "'%s' cannot name an input", name ? name : "");
    char listed[LONGEST_NAME + sizeof " ,"];
    (void)snprintf(listed, sizeof listed, " %s,", name);
    if (strstr(text_of(&builder->names), listed))
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "there is already an input '%s'", name);
    pwj_buffer_print(&builder->names, "%s", listed);
    pwj_buffer_print(&builder->parameters, "_%" PRIu32 ", ", builder->last_term + 1);
    return PWJ_OK;
}

pwj_term pwj_builder_input(pwj_builder *builder, const char *name) {
    return is_sound(builder) ? conclude(builder, add_input(builder, name)) : 0;
}

static pwj_term add_word(pwj_builder *builder, const char *word) {
    if (!is_sound(builder))
        return 0;
    pwj_buffer_print(define(builder), "%s", word);
    return conclude(builder, PWJ_OK);
}

pwj_term pwj_builder_none(pwj_builder *builder) {
    return add_word(builder, "None");
}

pwj_term pwj_builder_bool(pwj_builder *builder, bool value) {
    return add_word(builder, value ? "True" : "False");
}

pwj_term pwj_builder_int(pwj_builder *builder, int64_t value) {
    if (!is_sound(builder))
        return 0;
    pwj_buffer_print(define(builder), "%" PRId64, value);
    return conclude(builder, PWJ_OK);
}

/* Eighteen digits identify a double under any rounding mode. The decimal point is written here,
 * because printf would use the locale's. */
static void print_finite(pwj_buffer *text, double magnitude) {
    enum { DECIMALS = 17 };
    char printed[64];
    (void)snprintf(printed, sizeof printed, "%.*e", DECIMALS, magnitude);
    const char *exponent = strrchr(printed, 'e');
    pwj_buffer_print(text, "%c.%s", printed[0], exponent - DECIMALS);
}

pwj_term pwj_builder_float(pwj_builder *builder, double value) {
    if (!is_sound(builder))
        return 0;
    pwj_buffer *text = define(builder);
    if (signbit(value))
        pwj_buffer_print(text, "-");
    if (isfinite(value))
        print_finite(text, fabs(value));
    else
        pwj_buffer_print(text, isnan(value) ? "nan" : "inf");
    return conclude(builder, PWJ_OK);
}

pwj_term pwj_builder_dtype(pwj_builder *builder, pwj_dtype dtype) {
    if (!is_sound(builder))
        return 0;
    if (!pwj_dtype_is_valid(dtype))
        return conclude(builder, PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%d is no dtype", (int)dtype));
    return add_word(builder, pwj_dtype_name(dtype));
}

static pwj_status add_string(pwj_builder *builder, const char *value) {
    PWJ_REQUIRE(value);
    pwj_buffer *text = define(builder);
    pwj_buffer_print(text, "'");
    for (const char *c = value; *c; c++) {
        if ((unsigned char)*c < ' ')
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "a string cannot hold a control character");
        pwj_buffer_print(text, "%s%c", *c == '\'' || *c == '\\' ? "\\" : "", *c);
    }
    pwj_buffer_print(text, "'");
    return PWJ_OK;
}

pwj_term pwj_builder_string(pwj_builder *builder, const char *value) {
    return is_sound(builder) ? conclude(builder, add_string(builder, value)) : 0;
}

pwj_term pwj_builder_tuple(pwj_builder *builder, const pwj_term *items, size_t item_count) {
    if (!is_sound(builder))
        return 0;
    pwj_buffer *text = define(builder);
    pwj_buffer_print(text, "(");
    const pwj_status status = print_terms(builder, text, items, NULL, item_count);
    pwj_buffer_print(text, item_count == 1 ? ",)" : ")");
    return conclude(builder, status);
}

/* A function's name is dotted identifiers, as in "np.add". Names that start with _ are ours. */
static bool names_a_function(const char *name) {
    for (;;) {
        char part[LONGEST_NAME + 1] = "";
        const size_t length = strcspn(name, ".");
        if (length > LONGEST_NAME || name[0] == '_' ||
            !pwj_is_identifier(memcpy(part, name, length)))
            return false;
        if (!name[length])
            return true;
        name += length + 1;
    }
}

static pwj_status add_call(pwj_builder *builder, const char *function, const pwj_term *arguments,
                           const char *const *keywords, size_t argument_count) {
    if (!function || !names_a_function(function))
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "'%s' cannot name a function",
                        function ? function : "");
    pwj_buffer *text = define(builder);
    pwj_buffer_print(text, "%s(", function);
    PWJ_TRY(print_terms(builder, text, arguments, keywords, argument_count));
    pwj_buffer_print(text, ")");
    return PWJ_OK;
}

pwj_term pwj_builder_call_with_keywords(pwj_builder *builder, const char *function,
                                        const pwj_term *arguments, const char *const *keywords,
                                        size_t argument_count) {
    if (!is_sound(builder))
        return 0;
    return conclude(builder, add_call(builder, function, arguments, keywords, argument_count));
}

pwj_term pwj_builder_call(pwj_builder *builder, const char *function, const pwj_term *arguments,
                          size_t argument_count) {
    return pwj_builder_call_with_keywords(builder, function, arguments, NULL, argument_count);
}

pwj_term pwj_builder_item(pwj_builder *builder, pwj_term results, size_t index) {
    if (!is_sound(builder))
        return 0;
    pwj_buffer *text = define(builder);
    const pwj_status status = print_terms(builder, text, &results, NULL, 1);
    pwj_buffer_print(text, "[%zu]", index);
    return conclude(builder, status);
}

static pwj_status print_kernel(const pwj_builder *builder, const pwj_term *outputs,
                               size_t output_count, pwj_buffer *text) {
    const char *names = text_of(&builder->names);
    pwj_buffer_print(text, "def " BODY "(%s):%s\n    return ", text_of(&builder->parameters),
                     text_of(&builder->statements));
    PWJ_TRY(print_terms(builder, text, outputs, NULL, output_count));
    pwj_buffer_print(text, "\n\ndef kernel(%s):\n    return " BODY "(%s)\n", names, names);
    return pwj_buffer_status(text);
}

pwj_status pwj_builder_finish(pwj_builder *builder, const pwj_term *outputs, size_t output_count,
                              const pwj_kernel_options *options, pwj_kernel **kernel) {
    PWJ_REQUIRE(kernel);
    *kernel = NULL;
    PWJ_REQUIRE(builder);
    if (builder->status != PWJ_OK)
        return PWJ_FAIL(builder->status, "%s", builder->message);
    if (output_count == 0)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "a kernel needs at least one output");
    pwj_kernel_options whole;
    PWJ_TRY(pwj_sized_read("pwj_kernel_options", options, &whole, sizeof whole));
    whole.function = NULL;
    if (!whole.file_name)
        whole.file_name = "<builder>";

    pwj_buffer text = {.allocator = &builder->context->host.allocator};
    pwj_status status = print_kernel(builder, outputs, output_count, &text);
    if (status == PWJ_OK)
        status = pwj_kernel_create(builder->context, text.bytes, text.size, &whole, kernel);
    pwj_buffer_destroy(&text);
    return status;
}
