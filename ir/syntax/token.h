/* Python's tokens, as far as the kernel language needs or refuses them. */
#ifndef PWJ_IR_SYNTAX_TOKEN_H
#define PWJ_IR_SYNTAX_TOKEN_H

#include "ir/syntax/text.h"

/* X(enum, spelling); a longer sign stands before any that it starts with. */
/* clang-format off */
#define PWJ_SIGNS(X) \
    X(ARROW, "->") X(POWER, "**") X(FLOOR_DIVIDE, "//") X(SHIFT_LEFT, "<<") X(SHIFT_RIGHT, ">>") \
    X(EQUAL, "==") X(NOT_EQUAL, "!=") X(LESS_EQUAL, "<=") X(GREATER_EQUAL, ">=") \
    X(PLUS, "+") X(MINUS, "-") X(STAR, "*") X(SLASH, "/") X(PERCENT, "%") \
    X(AMPERSAND, "&") X(BAR, "|") X(CARET, "^") X(TILDE, "~") X(LESS, "<") X(GREATER, ">") \
    X(OPEN_ROUND, "(") X(CLOSE_ROUND, ")") X(OPEN_SQUARE, "[") X(CLOSE_SQUARE, "]") \
    X(COMMA, ",") X(COLON, ":") X(SEMICOLON, ";") X(DOT, ".") X(ASSIGN, "=") X(AT, "@")

#define PWJ_KEYWORDS(X) \
    X(AND, "and") X(AS, "as") X(ASSERT, "assert") X(BREAK, "break") X(CONTINUE, "continue") \
    X(DEF, "def") X(ELIF, "elif") X(ELSE, "else") X(FALSE, "False") X(FOR, "for") X(FROM, "from") \
    X(IF, "if") X(IMPORT, "import") X(IN, "in") X(IS, "is") X(LAMBDA, "lambda") X(NONE, "None") \
    X(NOT, "not") X(OR, "or") X(PASS, "pass") X(RAISE, "raise") X(RETURN, "return") \
    X(TRUE, "True") X(WHILE, "while") X(WITH, "with")

/* With no one spelling; the second column describes them. */
#define PWJ_OTHER_TOKENS(X) \
    X(END, "the end of the text") X(NEWLINE, "the end of the line") X(INDENT, "an indent") \
    X(DEDENT, "the end of the block") X(NAME, "a name") X(NUMBER, "a number") \
    X(STRING, "a string") X(AUGMENTED, "an augmented assignment") \
    X(RESERVED, "a keyword of Python's") X(IS_NOT, "is not") X(NOT_IN, "not in")
/* clang-format on */

#define PWJ_TOKEN_ENUMERATOR(kind, spelling) PWJ_TOKEN_##kind,
typedef enum pwj_token_kind {
    PWJ_OTHER_TOKENS(PWJ_TOKEN_ENUMERATOR) PWJ_SIGNS(PWJ_TOKEN_ENUMERATOR)
        PWJ_KEYWORDS(PWJ_TOKEN_ENUMERATOR) PWJ_TOKEN_COUNT
} pwj_token_kind;

extern const char *const pwj_token_spellings[PWJ_TOKEN_COUNT];

typedef struct pwj_token {
    pwj_token_kind kind;
    pwj_token_kind sign; /* of an AUGMENTED: PLUS for `+=` */
    uint32_t offset;
    uint32_t length;
} pwj_token;

/* The tokens between two offsets, the last of them END. Indents count from the first line's. */
const pwj_token *pwj_tokenize(pwj_arena *arena, const pwj_text *text, uint32_t start, uint32_t end);

/* The length of the name or keyword at `bytes`; 0 if there is none. */
uint32_t pwj_scan_word(const char *bytes);

/* NAME, RESERVED or a keyword's own kind. */
pwj_token_kind pwj_word_kind(const char *bytes, uint32_t length);

#endif
