#include "ir/syntax/token.h"

#include "base/memory.h"

#include <string.h>

#define SPELLING(kind, spelling) [PWJ_TOKEN_##kind] = (spelling),
const char *const pwj_token_spellings[PWJ_TOKEN_COUNT] = {
    PWJ_OTHER_TOKENS(SPELLING) PWJ_SIGNS(SPELLING) PWJ_KEYWORDS(SPELLING)};

typedef struct lexer {
    pwj_arena *arena;
    const pwj_text *text;
    uint32_t at;
    uint32_t end;
    PWJ_LIST(pwj_token) tokens;
    PWJ_LIST(uint32_t) indents;
    PWJ_LIST(uint32_t) brackets; /* where each open one stands */
} lexer;

#define REFUSE(l, offset, ...) \
    PWJ_RAISE_AT((l)->arena, ((pwj_place){(l)->text, offset}), PWJ_ERROR_SOURCE, __VA_ARGS__)

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Beyond ASCII, anything outside the blocks of punctuation, symbols and spaces. */
static bool is_letter(uint32_t c) {
    static const uint32_t others[][2] = {
        {0x80, 0xa9},     {0xab, 0xb4},     {0xb6, 0xb9},     {0xbb, 0xbf},
        {0xd7, 0xd7},     {0xf7, 0xf7},     {0x2000, 0x208f}, {0x20a0, 0x20ff},
        {0x2190, 0x2bff}, {0x3000, 0x3004}, {0x3008, 0x3020}, {0xd800, 0xf8ff},
        {0xfe00, 0xfe6f}, {0xfeff, 0xff20}, {0xffe0, 0xffff}, {0x1f000, 0x1faff},
    };
    if (c < 0x80)
        return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    for (size_t i = 0; i < PWJ_COUNT(others); i++)
        if (c >= others[i][0] && c <= others[i][1])
            return false;
    return true;
}

uint32_t pwj_scan_word(const char *bytes) {
    uint32_t length = 0;
    uint32_t size;
    while (is_letter(pwj_utf8_decode(bytes + length, &size)) || (length && is_digit(bytes[length])))
        length += size;
    return length;
}

static bool spells(const char *word, const char *bytes, uint32_t length) {
    return word[0] == bytes[0] && strncmp(word, bytes, length) == 0 && !word[length];
}

pwj_token_kind pwj_word_kind(const char *bytes, uint32_t length) {
    static const char *const reserved[] = {
        "async", "await", "class", "del", "except", "finally", "global", "nonlocal", "try", "yield",
    };
    for (pwj_token_kind kind = PWJ_TOKEN_AND; kind < PWJ_TOKEN_COUNT; kind++)
        if (spells(pwj_token_spellings[kind], bytes, length))
            return kind;
    for (size_t i = 0; i < PWJ_COUNT(reserved); i++)
        if (spells(reserved[i], bytes, length))
            return PWJ_TOKEN_RESERVED;
    return PWJ_TOKEN_NAME;
}

static pwj_token *take(lexer *l, pwj_token_kind kind, uint32_t length) {
    PWJ_PUSH(l->arena, l->tokens, ((pwj_token){.kind = kind, .offset = l->at, .length = length}));
    l->at += length;
    return &l->tokens.items[l->tokens.count - 1];
}

/* Most such characters were pasted from a paper or a word processor. */
static noreturn void refuse_character(const lexer *l) {
    static const struct {
        uint32_t character;
        const char *name;
        const char *instead;
    } lookalikes[] = {
        {0x00a0, "no-break space", "a space"},
        {0x00b2, "superscript two", "**2"},
        {0x00b7, "middle dot", "*"},
        {0x00d7, "multiplication sign", "*"},
        {0x00f7, "division sign", "/"},
        {0x200b, "zero width space", "nothing"},
        {0x2010, "hyphen", "-"},
        {0x2013, "en dash", "-"},
        {0x2014, "em dash", "-"},
        {0x2018, "left single quotation mark", "'"},
        {0x2019, "right single quotation mark", "'"},
        {0x201c, "left double quotation mark", "\""},
        {0x201d, "right double quotation mark", "\""},
        {0x2212, "minus sign", "-"},
        {0x2217, "asterisk operator", "*"},
        {0x2260, "not equal to", "!="},
        {0x2264, "less-than or equal to", "<="},
        {0x2265, "greater-than or equal to", ">="},
    };
    const char *bytes = l->text->bytes + l->at;
    uint32_t size;
    const uint32_t character = pwj_utf8_decode(bytes, &size);
    for (size_t i = 0; i < PWJ_COUNT(lookalikes); i++)
        if (lookalikes[i].character == character)
            REFUSE(l, l->at, "unexpected character U+%04X (%s); write %s instead", character,
                   lookalikes[i].name, lookalikes[i].instead);
    if (character >= 0x80 && size == 1)
        REFUSE(l, l->at, "the byte 0x%02X is not UTF-8; save the text as UTF-8",
               (unsigned char)*bytes);
    if (character == '{')
        REFUSE(l, l->at,
               "the kernel language has no dicts or sets; in place of constants={...}, write "
               "NAME = VALUE outside the function, or have the caller bind it, as with --constant");
    if (character > ' ' && character < 0x7f)
        REFUSE(l, l->at, "unexpected character '%c'", *bytes);
    REFUSE(l, l->at, "unexpected character U+%04X", character);
}

/* Takes all that could belong to a number; the parser decides whether it is one. */
static void take_number(lexer *l) {
    const char *bytes = l->text->bytes + l->at;
    const bool hexadecimal = bytes[0] == '0' && (bytes[1] | 0x20) == 'x';
    uint32_t length = 1;
    for (bool has_point = bytes[0] == '.';; length++) {
        const char c = bytes[length];
        const bool signs_exponent =
            (c == '+' || c == '-') && (bytes[length - 1] | 0x20) == 'e' && !hexadecimal;
        if (c == '.' && !has_point)
            has_point = true;
        else if (!is_digit(c) && !signs_exponent && !(c > 0 && is_letter((unsigned char)c)))
            break;
    }
    take(l, PWJ_TOKEN_NUMBER, length);
}

static void take_string(lexer *l, uint32_t prefix) {
    const char *bytes = l->text->bytes + l->at;
    const char *quote = bytes + prefix;
    const uint32_t quotes = quote[1] == quote[0] && quote[2] == quote[0] ? 3 : 1;
    for (uint32_t length = prefix + quotes; l->at + length < l->end; length++) {
        if (strncmp(bytes + length, quote, quotes) == 0) {
            take(l, PWJ_TOKEN_STRING, length + quotes);
            return;
        }
        if (bytes[length] == '\n' && quotes == 1)
            break;
        length += bytes[length] == '\\';
    }
    REFUSE(l, l->at, "this string is never closed");
}

static void match_bracket(lexer *l, pwj_token_kind kind) {
    const char *bytes = l->text->bytes;
    if (kind == PWJ_TOKEN_OPEN_ROUND || kind == PWJ_TOKEN_OPEN_SQUARE) {
        PWJ_PUSH(l->arena, l->brackets, l->at);
    } else if (kind == PWJ_TOKEN_CLOSE_ROUND || kind == PWJ_TOKEN_CLOSE_SQUARE) {
        const char opener = kind == PWJ_TOKEN_CLOSE_ROUND ? '(' : '[';
        if (!l->brackets.count || bytes[l->brackets.items[l->brackets.count - 1]] != opener)
            REFUSE(l, l->at, "this '%c' has no '%c' to close", bytes[l->at], opener);
        l->brackets.count--;
    }
}

static bool can_augment(pwj_token_kind kind) {
    return (kind >= PWJ_TOKEN_POWER && kind <= PWJ_TOKEN_SHIFT_RIGHT) ||
           (kind >= PWJ_TOKEN_PLUS && kind <= PWJ_TOKEN_CARET);
}

static void take_sign(lexer *l) {
    const char *bytes = l->text->bytes + l->at;
    for (pwj_token_kind kind = PWJ_TOKEN_ARROW; kind <= PWJ_TOKEN_AT; kind++) {
        const char *sign = pwj_token_spellings[kind];
        if (sign[0] != bytes[0] || (sign[1] && sign[1] != bytes[1]))
            continue;
        const uint32_t length = sign[1] ? 2 : 1;
        match_bracket(l, kind);
        if (can_augment(kind) && bytes[length] == '=')
            take(l, PWJ_TOKEN_AUGMENTED, length + 1)->sign = kind;
        else
            take(l, kind, length);
        return;
    }
    refuse_character(l);
}

static void take_token(lexer *l) {
    const char *bytes = l->text->bytes + l->at;
    const uint32_t word = pwj_scan_word(bytes);
    const uint32_t prefix = word == 1 && strchr("rRuU", bytes[0]);
    if (bytes[prefix] == '"' || bytes[prefix] == '\'')
        take_string(l, prefix);
    else if (word)
        take(l, pwj_word_kind(bytes, word), word);
    else if (is_digit(bytes[0]) || (bytes[0] == '.' && is_digit(bytes[1])))
        take_number(l);
    else
        take_sign(l);
}

/* Skips spaces and a comment, and returns the column reached. */
static uint32_t skip_blanks(lexer *l) {
    const char *bytes = l->text->bytes;
    uint32_t column = 0;
    for (; l->at < l->end; l->at++) {
        if (bytes[l->at] == ' ')
            column++;
        else if (bytes[l->at] == '\t')
            column = (column / 8 + 1) * 8;
        else if (bytes[l->at] == '\\' && bytes[l->at + 1] == '\n')
            l->at++;
        else if (bytes[l->at] != '\f')
            break;
    }
    if (bytes[l->at] == '#')
        while (l->at < l->end && bytes[l->at] != '\n')
            l->at++;
    return column;
}

static void indent_to(lexer *l, uint32_t column) {
    if (!l->indents.count || column > l->indents.items[l->indents.count - 1]) {
        if (l->indents.count)
            take(l, PWJ_TOKEN_INDENT, 0);
        PWJ_PUSH(l->arena, l->indents, column);
    }
    for (; l->indents.count > 1 && column < l->indents.items[l->indents.count - 1];
         l->indents.count--)
        take(l, PWJ_TOKEN_DEDENT, 0);
    if (column != l->indents.items[l->indents.count - 1])
        REFUSE(l, l->at, "this line's indent matches no line before it");
}

static bool at_line_end(const lexer *l) {
    return l->at >= l->end || l->text->bytes[l->at] == '\n';
}

/* One logical line, which goes on past line ends inside brackets. */
static void take_line(lexer *l) {
    const uint32_t column = skip_blanks(l);
    if (at_line_end(l))
        return;
    indent_to(l, column);
    while (!at_line_end(l) || (l->brackets.count && l->at < l->end)) {
        if (at_line_end(l))
            l->at++;
        else
            take_token(l);
        skip_blanks(l);
    }
    if (l->brackets.count) {
        const uint32_t open = l->brackets.items[l->brackets.count - 1];
        REFUSE(l, open, "this '%c' is never closed", l->text->bytes[open]);
    }
    take(l, PWJ_TOKEN_NEWLINE, 0);
}

const pwj_token *pwj_tokenize(pwj_arena *arena, const pwj_text *text, uint32_t start,
                              uint32_t end) {
    lexer l = {.arena = arena, .text = text, .at = start, .end = end};
    for (; l.at < end; l.at++)
        take_line(&l);
    l.at = l.tokens.count ? l.tokens.items[l.tokens.count - 1].offset : start;
    for (; l.indents.count > 1; l.indents.count--)
        take(&l, PWJ_TOKEN_DEDENT, 0);
    take(&l, PWJ_TOKEN_END, 0);
    return l.tokens.items;
}
