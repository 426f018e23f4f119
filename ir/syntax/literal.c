/* Numbers and strings, as Python reads them. */
#include "ir/syntax/parser.h"

#include "ir/word.h"

#include <locale.h>
#include <stdlib.h>

static unsigned digit_value(char c) {
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (unsigned)((c | 0x20) - 'a' + 10) : 16;
}

static unsigned radix_of(const char *bytes) {
    if (bytes[0] != '0')
        return 10;
    const int letter = bytes[1] | 0x20;
    return letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
}

/* The token without its radix prefix and underscores; NULL if one stands other than before a digit
 * and after another or the prefix. */
static char *digits_of(pwj_parser *parser, const char *bytes, uint32_t length, unsigned radix) {
    char *digits = PWJ_NEW(parser->arena, char, length + 1);
    const uint32_t first = radix == 10 ? 0 : 2;
    for (uint32_t i = first, count = 0; i < length; i++) {
        if (bytes[i] != '_')
            digits[count++] = bytes[i];
        else if (digit_value(bytes[i + 1]) >= radix ||
                 (i > first && digit_value(bytes[i - 1]) >= radix))
            return NULL;
    }
    return digits;
}

static bool read_integer(pwj_parser *parser, const char *digits, unsigned radix,
                         pwj_expression *number) {
    for (const char *c = digits; *c; c++) {
        if (digit_value(*c) >= radix)
            return false;
        if (__builtin_mul_overflow(number->word, radix, &number->word) ||
            __builtin_add_overflow(number->word, digit_value(*c), &number->word))
            PWJ_REFUSE_SYNTAX(parser, number->offset,
                              "this integer has more than 64 bits; write it as a float");
    }
    number->dtype = number->word > INT64_MAX ? PWJ_UINT64 : PWJ_INT64;
    /* Python refuses 010, which C would read as octal. */
    return *digits && (radix != 10 || *digits != '0' || !number->word);
}

static bool read_float(pwj_parser *parser, const char *digits, pwj_expression *number) {
    /* The host's locale may have a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        PWJ_RAISE(parser->arena, PWJ_ERROR_MEMORY, "out of memory: could not make the C locale");
    char *end;
    number->word = pwj_word_of_double(strtod_l(digits, &end, plain));
    freelocale(plain);
    const bool imaginary = (*end | 0x20) == 'j';
    number->dtype = imaginary ? PWJ_COMPLEX128 : PWJ_FLOAT64;
    return !end[imaginary];
}

pwj_expression *pwj_parse_number(pwj_parser *parser) {
    const pwj_token *token = parser->token++;
    const char *bytes = parser->text->bytes + token->offset;
    pwj_expression *number = pwj_expression_new(parser, PWJ_EXPRESSION_NUMBER, token->offset);
    const unsigned radix = radix_of(bytes);
    const char *digits = digits_of(parser, bytes, token->length, radix);
    const bool is_float = digits && radix == 10 && strpbrk(digits, ".eEjJ");
    if (!digits || !(is_float ? read_float(parser, digits, number)
                              : read_integer(parser, digits, radix, number)))
        PWJ_REFUSE_SYNTAX(parser, token->offset, "'%.*s' is not a number",
                          token->length < 40 ? (int)token->length : 40, bytes);
    return number;
}

/* Strings are only ever compared and shown, so the rarer escapes are left as they are written. */
static char *append_contents(char *out, const char *bytes, uint32_t length) {
    const bool raw = (bytes[0] | 0x20) == 'r';
    const uint32_t prefix = bytes[0] != '"' && bytes[0] != '\'';
    const uint32_t quotes = length - prefix >= 6 && bytes[prefix + 1] == bytes[prefix] ? 3 : 1;
    for (uint32_t i = prefix + quotes; i < length - quotes; i++) {
        const bool escaped = !raw && bytes[i] == '\\' && strchr("\\'\"n", bytes[i + 1]);
        i += escaped;
        *out++ = (char)(escaped && bytes[i] == 'n' ? '\n' : bytes[i]);
    }
    return out;
}

/* string = STRING+ */
pwj_expression *pwj_parse_string(pwj_parser *parser) {
    const pwj_token *first = parser->token;
    size_t room = 0;
    while (pwj_parser_sees(parser, PWJ_TOKEN_STRING))
        room += parser->token++->length;
    pwj_expression *string = pwj_expression_new(parser, PWJ_EXPRESSION_STRING, first->offset);
    char *out = PWJ_NEW(parser->arena, char, room);
    string->name = out;
    for (const pwj_token *token = first; token < parser->token; token++)
        out = append_contents(out, parser->text->bytes + token->offset, token->length);
    return string;
}
