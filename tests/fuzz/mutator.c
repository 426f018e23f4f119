/* Changes a kernel's text by words and lines. Random bytes seldom get past the parser, and most of
 * these changes do. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/element.h"
#include "tests/support/random.h"

#include <ctype.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

/* In a pattern, $ is the word that it replaces, ? another name from the text, ` a literal, \1 a
 * function, \2 an operator, \3 a dtype, \4 a reduction and \5 its dimensions. A statement's later
 * lines take the first's indentation. */
/* clang-format off */
static const char *const expressions[] = {
    "?", "`", "\1", "\3", "\1($)", "\1($)", "\1($, ?)", "\1($, `)", "\1(`, $)", "\1($, ?, ?)",
    "\1($, `, `)", "\1($, ?=`)", "np.\1($)", "torch.\1($, ?)", "math.\1($)", "($ \2 ?)", "($ \2 ?)",
    "($ \2 `)", "(` \2 $)", "(` \2 `)", "$ \2 ? \2 ?", "(-$)", "(~$)", "(not $)", "\3($)", "\3(`)",
    "cast($, ?.dtype)", "bitcast($, \3)", "($ if ? else ?)", "(` if $ else `)", "($, ?)", "[$, `]",
    "($, ?, `)[?]", "(`, `, `)[$]", "$[`]", "$[`:`]", "$[::`]", "$.real", "$.imag", "$.dtype",
    "$.dtype.kind", "$.dtype.itemsize", "finfo($.dtype).max", "iinfo(\3).min", "finfo(\3).tiny",
    "result_type($, `)", "is_constant($)", "unlikely($)", "len($)", "max($, ?, `)", "?($)",
    "index(`)", "size(`)", "int($)", "float($)", "bool($)", "complex($, ?)",
    "\4($)", "\4($, \5)", "\4($, \5)", "\4($, \5, keepdim=True)", "($ - \4($, \5, keepdim=True))",
    "\4($ * ?, \5, keepdim=`)", "$.\4(\5)", "np.\4($, axis=\5, keepdims=True)", "torch.\4($, \5)",
    "$[?]", "$[int32(?)]", "$[?, ?]", "$[:, `]", "$[..., uint8(?)]", "$[:, None]", "?[int8($) & 1]",
    "take($, int64(?), \5, mode='wrap')", "take($, int16(?), fill=`)", "searchsorted(?, $)",
    "take_along_dim($, int32(?), \5, mode='clip')", "take((1, 2, 3, 4, 5, 6, 7, 8, `), $, fill=0)",
    "roll($, `, \5)", "roll($, ?, \5)", "shift($, `, \5, `)", "shift($, -1, \5, mode='reflect')",
    "($ + shift($, 1, \5, mode='edge'))",
    "$.\1()", "$.\1(?)", "$.to(\3)", "$.type_as(?)", "$.unsqueeze(\5)", "$.squeeze(\5)", "$.shape",
    "$.shape[\5]", "$.size(\5)", "$.expand_as(?)", "$.gather(\5, int64(?))", "np.asarray($)",
    "jnp.\1($)", "jax.nn.\1($)", "jax.lax.\1($, ?)", "(lambda: $)", "(lambda ?: $)(?)",
    "(lambda ?, ?=$: ? \2 ?)", "functools.partial(\1, $)(?)", "functools.partial(?, ?=$)", "?(*$)",
    "[$ for ? in (?, `)]", "sum($ for ?, ? in enumerate((?, `)) if `)", "tuple(zip($, range(`)))",
    "functools.reduce(?, map(\1, reversed(($, ?))))",
};
static const char *const statements[] = {
    "? = ?", "? = `", "? = \1(?)", "? += ?", "? *= `", "?, ? = ?, ?", "?, ? = ?", "?: ? = ?",
    "if ?:\n ? = ?", "if ? \2 `:\n ? = `\nelse:\n ? = ?", "if ?: return ?", "if ?: break",
    "if ? \2 ?: continue", "if unlikely(? > `):\n ? = \1(?)", "if `:", "elif ?:", "else:",
    "while ? < `:\n ? += 1", "while True:\n if ?: break\n ? = ?", "for ? in range(?):\n ? = ? + ?",
    "for ? in range(`, ?, `):\n ? -= ?", "for ? in (`, `, ?):\n ? = ? * ?", "return ?",
    "return ?, ?", "break", "continue", "pass", "assert `, `", "def ?(?, ?=`):\n return ?",
    "@promote('float')", "@promote('common', keep='?', exact=`)", "@pwjit.kernel(?=`)",
    "import numpy as ?", "from math import ?", "? = \4(?, \5)", "if \4(?) > `:\n ? = ?",
    "for ? in range(2):\n ? = ? - \4(?, \5, keepdim=True)", "return ?, \4(?, \5)",
    "? = lambda ?: ? \2 ?", "for ?, ? in zip((?, `), (`, ?)):\n ? = ?(?)", "if `: raise ?",
    "with np.errstate(all='ignore'):\n ? = ?",
};
static const char *const literals[] = {
    "0", "1", "2", "3", "-1", "-2", "7", "31", "63", "64", "127", "128", "255", "65536",
    "2147483647", "-2147483648", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615", "0.0", "-0.0", "0.5", "1.0", "2.0", "0.1", "1e-45", "65520.0", "1e308",
    "1j", "(1-2j)", "inf", "nan", "pi", "True", "False", "None", "'tanh'", "'floor'", "''", "()",
    "math_mode",
};
static const char *const operators[] = {
    "+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "<", "<=", "==", "!=", ">",
    "and", "or", "in", "not in", "is",
};
static const char *const reductions[] = {
    "sum", "sum", "sum", "prod", "mean", "amax", "amin", "max", "aminmax", "argmax", "any", "all",
    "count_nonzero", "var", "std", "logsumexp", "vector_norm", "nansum", "nanmax", "softmax",
};
static const char *const dimensions[] = {
    "-1", "-1", "-1", "0", "0", "1", "-2", "2", "None", "(0, 1)", "(-1,)", "(0, -1)", "()",
};
/* clang-format on */

static char functions[2048][40];
static size_t function_count;

static void note_function(void *user, const pwj_function_info *info) {
    (void)user;
    if (!info->alias_of && function_count < TEST_COUNT(functions))
        snprintf(functions[function_count++], sizeof *functions, "%s", info->name);
}

typedef struct span {
    const char *start;
    int length;
} span;

typedef struct editor {
    test_random random;
    const char *text, *end;
    FILE *out;
} editor;

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool is_in_line(char c) {
    return c != '\n';
}

static span any_span(editor *e, bool (*belongs)(char)) {
    const char *start = e->text + test_random_below(&e->random, (uint64_t)(e->end - e->text));
    while (start < e->end && !belongs(*start))
        start++;
    const char *end = start;
    while (end < e->end && belongs(*end))
        end++;
    while (start > e->text && belongs(start[-1]))
        start--;
    return (span){start, (int)(end - start)};
}

/* Variables in the corpus have one letter, and no keyword does. */
static span likely_variable(editor *e) {
    span word = any_span(e, is_in_word);
    for (int tries = 0; tries < 12 && !(word.length == 1 && isalpha((uint8_t)*word.start)); tries++)
        word = any_span(e, is_in_word);
    return word;
}

static void put(const editor *e, span s) {
    fwrite(s.start, 1, (size_t)s.length, e->out);
}

/* `given` is what $ stands for, and what follows each line end. */
static void expand(editor *e, const char *pattern, span given) {
    for (const char *c = pattern; *c; c++) {
        if (*c == '?')
            put(e, likely_variable(e));
        else if (*c == '`')
            fputs(TEST_PICK(&e->random, literals), e->out);
        else if (*c == '\1')
            fputs(functions[test_random_below(&e->random, function_count)], e->out);
        else if (*c == '\2')
            fputs(TEST_PICK(&e->random, operators), e->out);
        else if (*c == '\3')
            fputs(pwj_dtype_name(test_random_between(&e->random, PWJ_BOOL, TEST_LAST_DTYPE)),
                  e->out);
        else if (*c == '\4')
            fputs(TEST_PICK(&e->random, reductions), e->out);
        else if (*c == '\5')
            fputs(TEST_PICK(&e->random, dimensions), e->out);
        else if (*c != '$')
            fputc(*c, e->out);
        if (*c == '$' || *c == '\n')
            put(e, given);
    }
}

/* Each writes the text up to and including its change, and gives what is to follow. */

static const char *replace_word(editor *e) {
    const span word =
        test_random_chance(&e->random, 70) ? likely_variable(e) : any_span(e, is_in_word);
    const char *rest = word.start + word.length;
    const bool is_called = rest < e->end && *rest == '(';
    put(e, (span){e->text, (int)(word.start - e->text)});
    expand(e, is_called ? "\1" : TEST_PICK(&e->random, expressions), word);
    return rest;
}

static const char *insert_statement(editor *e) {
    span indentation = {any_span(e, is_in_line).start, 0};
    while (indentation.start + indentation.length < e->end &&
           indentation.start[indentation.length] == ' ')
        indentation.length++;
    put(e, (span){e->text, (int)(indentation.start - e->text) + indentation.length});
    expand(e, TEST_PICK(&e->random, statements), indentation);
    fputc('\n', e->out);
    return indentation.start;
}

static const char *copy_or_delete_line(editor *e) {
    const span line = any_span(e, is_in_line);
    put(e, (span){e->text, (int)(line.start - e->text)});
    if (test_random_chance(&e->random, 50))
        return line.start + line.length + (line.start + line.length < e->end);
    put(e, any_span(e, is_in_line));
    fputc('\n', e->out);
    return line.start;
}

static const char *change_choices(editor *e) {
    const char *rest = e->end - 1 - test_random_below(&e->random, 10);
    put(e, (span){e->text, (int)(rest - e->text)});
    fputc((int)test_random_between(&e->random, ' ', '~'), e->out);
    return rest + 1;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    static const char *(*const changes[])(editor *) = {
        replace_word,     replace_word,        replace_word,   replace_word,
        insert_statement, copy_or_delete_line, change_choices, change_choices};
    editor e = {{seed}, (char *)bytes, (char *)bytes + size, NULL};
    if (size < 10 || test_random_chance(&e.random, 20))
        return LLVMFuzzerMutate(bytes, size, room);
    if (!function_count)
        REQUIRE(pwj_list_functions(fuzz_context(), note_function, NULL) == PWJ_OK);
    char *changed;
    size_t changed_size;
    e.out = open_memstream(&changed, &changed_size);
    REQUIRE(e.out);
    const char *rest = TEST_PICK(&e.random, changes)(&e);
    put(&e, (span){rest, (int)(e.end - rest)});
    fclose(e.out);
    if (changed_size && changed_size <= room)
        memcpy(bytes, changed, size = changed_size);
    free(changed);
    return size;
}
