/* A file of kernel source, and errors that point into it. */
#ifndef PWJ_IR_SYNTAX_TEXT_H
#define PWJ_IR_SYNTAX_TEXT_H

#include "base/arena.h"

/* UTF-8 with "\n" line ends, followed by a zero byte. */
typedef struct pwj_text {
    const char *name;
    const char *bytes;
    uint32_t length;
} pwj_text;

/* The op library, embedded at build time. An entry without a name ends it. */
extern const pwj_text pwj_library_files[];

/* Reads a file as an editor may have saved it: UTF-8, or UTF-16 that starts with its byte-order
 * mark, with any line ends. */
const pwj_text *pwj_text_decode(pwj_arena *arena, const char *name, const char *bytes, size_t size);

/* The character at `bytes` and its size; U+FFFD and 1 where they are not UTF-8. */
uint32_t pwj_utf8_decode(const char *bytes, uint32_t *size);

typedef struct pwj_place {
    const pwj_text *text;
    uint32_t offset;
} pwj_place;

/* Counting from 1. */
int pwj_place_line(pwj_place place);

/* Puts "name:line:column: " before the thread's message, and that line and a caret after it. */
void pwj_error_locate(pwj_place place);

#define PWJ_RAISE_AT(arena, place, status, ...) \
    (pwj_error_set(__VA_ARGS__), pwj_error_locate(place), pwj_arena_unwind(arena, status))

#endif
