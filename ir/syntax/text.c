#include "ir/syntax/text.h"

#include <iconv.h>
#include <string.h>

enum { REPLACEMENT = 0xfffd, LAST_CHARACTER = 0x10ffff };

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

uint32_t pwj_utf8_decode(const char *bytes, uint32_t *size) {
    const unsigned char first = (unsigned char)bytes[0];
    *size = 1;
    if (first < 0x80)
        return first;
    if (first < 0xc2 || first > 0xf4)
        return REPLACEMENT;
    const uint32_t count = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    uint32_t character = first & (0x7fU >> count);
    for (uint32_t i = 1; i < count; i++) {
        if (!is_continuation(bytes[i]))
            return REPLACEMENT;
        character = character << 6 | ((unsigned char)bytes[i] & 0x3f);
    }
    const uint32_t least = count == 2 ? 0x80 : count == 3 ? 0x800 : 0x10000;
    const bool is_surrogate = character >> 11 == 0x1b;
    if (character < least || character > LAST_CHARACTER || is_surrogate)
        return REPLACEMENT;
    *size = count;
    return character;
}

/* Gives the UTF-8, and its size in `*size`. */
static const char *from_utf16(pwj_arena *arena, const char *name, const char *bytes, size_t *size) {
    size_t room = 2 * *size;
    char *const utf8 = PWJ_NEW(arena, char, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        PWJ_RAISE(arena, PWJ_ERROR_SOURCE,
                  "%.200s is UTF-16, which this system cannot convert; save it as UTF-8", name);
    char *in = (char *)bytes;
    char *out = utf8;
    const bool is_whole = iconv(converter, &in, size, &out, &room) != (size_t)-1;
    (void)iconv_close(converter);
    if (!is_whole)
        PWJ_RAISE(arena, PWJ_ERROR_SOURCE,
                  "%.200s starts as UTF-16, but cannot be read as that from byte %td on; save it "
                  "as UTF-8",
                  name, in - bytes);
    *size = (size_t)(out - utf8);
    return utf8;
}

static bool starts_with(const char *bytes, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

const pwj_text *pwj_text_decode(pwj_arena *arena, const char *name, const char *bytes,
                                size_t size) {
    if (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff"))
        bytes = from_utf16(arena, name, bytes, &size);
    char *clean = PWJ_NEW(arena, char, size + 1);
    uint32_t length = 0;
    for (size_t i = starts_with(bytes, size, "\xef\xbb\xbf") ? 3 : 0; i < size; i++) {
        if (bytes[i] != '\r')
            clean[length++] = bytes[i];
        else if (i + 1 == size || bytes[i + 1] != '\n')
            clean[length++] = '\n';
    }
    pwj_text *text = PWJ_NEW(arena, pwj_text, 1);
    *text = (pwj_text){pwj_arena_copy(arena, name, strlen(name)), clean, length};
    if (strlen(clean) < length)
        PWJ_RAISE_AT(arena, ((pwj_place){text, (uint32_t)strlen(clean)}), PWJ_ERROR_SOURCE,
                     "the text has a zero byte, as UTF-32 does, and UTF-16 that has no byte-order "
                     "mark; save it as UTF-8");
    return text;
}

int pwj_place_line(pwj_place place) {
    int line = 1;
    for (uint32_t i = 0; i < place.offset; i++)
        line += place.text->bytes[i] == '\n';
    return line;
}

static int count_characters(const char *start, const char *end) {
    int count = 0;
    for (; start < end; start++)
        count += !is_continuation(*start);
    return count;
}

void pwj_error_locate(pwj_place place) {
    enum { REACH = 100 }; /* bytes of a long line to show on each side */
    const char *at = place.text->bytes + place.offset;
    const char *start = at;
    while (start > place.text->bytes && start[-1] != '\n')
        start--;
    const int line = pwj_place_line(place);
    const int column = count_characters(start, at) + 1;

    const char *lead = at - start > REACH ? "..." : "";
    if (*lead)
        start = at - REACH;
    char shown[2 * REACH + 1];
    size_t length = 0;
    while (start < at && is_continuation(*start))
        start++;
    for (const char *next = start; *next && *next != '\n';) {
        uint32_t size;
        const uint32_t character = pwj_utf8_decode(next, &size);
        if (length + size >= sizeof shown)
            break;
        /* One space for a tab keeps the caret in line, and the message must be UTF-8. */
        const char *visible = character < ' ' ? " " : character == REPLACEMENT ? "???" : next;
        memcpy(shown + length, visible, size);
        length += size;
        next += size;
    }
    pwj_error_set("%.200s:%d:%d: %.300s\n    %s%.*s\n    %*s^", place.text->name, line, column,
                  pwj_error_message(), lead, (int)length, shown,
                  (int)strlen(lead) + count_characters(start, at), "");
    pwj_error_set_position(line, column);
}
