#include "ir/syntax/text.h"

#include <string.h>

enum { REPLACEMENT = 0xfffd, BYTE_ORDER_MARK = 0xfeff, LAST_CHARACTER = 0x10ffff };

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

static char *utf8_encode(char *out, uint32_t character) {
    const int rest = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)((rest ? 0xff80U >> rest : 0) | character >> (6 * rest));
    for (int i = rest - 1; i >= 0; i--)
        *out++ = (char)(0x80 | (character >> (6 * i) & 0x3f));
    return out;
}

/* Which byte of a UTF-16 unit is the high one; -1 if this is not UTF-16. Without a mark, the zero
 * half of a first character in ASCII tells. */
static int utf16_high_byte(const unsigned char *bytes, size_t size) {
    if (size < 2 || size % 2)
        return -1;
    for (int high = 0; high < 2; high++) {
        const unsigned first = (unsigned)bytes[high] << 8 | bytes[1 - high];
        if (first == BYTE_ORDER_MARK || (first > 0 && first < 0x80))
            return high;
    }
    return -1;
}

static size_t utf16_to_utf8(char *out, const unsigned char *bytes, size_t size, int high) {
    const char *start = out;
    uint32_t lead = 0;
    for (size_t i = 0; i < size; i += 2) {
        const uint32_t unit = (uint32_t)bytes[i + high] << 8 | bytes[i + 1 - high];
        const bool is_lead = unit >> 10 == 0x36;
        if (lead && unit >> 10 == 0x37)
            out = utf8_encode(out, 0x10000 + ((lead & 0x3ff) << 10 | (unit & 0x3ff)));
        else if (!is_lead)
            out = utf8_encode(out, unit);
        lead = is_lead ? unit : 0;
    }
    return (size_t)(out - start);
}

const pwj_text *pwj_text_decode(pwj_arena *arena, const char *name, const char *bytes,
                                size_t size) {
    const int high = utf16_high_byte((const unsigned char *)bytes, size);
    if (high >= 0) {
        char *utf8 = PWJ_NEW(arena, char, 2 * size);
        size = utf16_to_utf8(utf8, (const unsigned char *)bytes, size, high);
        bytes = utf8;
    }
    char *clean = PWJ_NEW(arena, char, size + 1);
    uint32_t length = 0;
    for (size_t i = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < size; i++) {
        if (bytes[i] != '\r')
            clean[length++] = bytes[i];
        else if (i + 1 == size || bytes[i + 1] != '\n')
            clean[length++] = '\n';
    }
    pwj_text *text = PWJ_NEW(arena, pwj_text, 1);
    *text = (pwj_text){pwj_arena_copy(arena, name, strlen(name)), clean, length};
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
