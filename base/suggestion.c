#include "base/suggestion.h"

#include "base/error.h"
#include "base/extremes.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_NAME = 48, EDIT = 4, SWAP = 3, CHANGE_OF_CASE = 1 };

/* The cheapest run of insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    int64_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        int64_t *row = rows[i % 3];
        const int64_t *above = rows[(i + 2) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = EDIT * (int64_t)(i + j);
                continue;
            }
            const int differing_bits = a[i - 1] ^ b[j - 1];
            const int replace = differing_bits == 0x20 ? CHANGE_OF_CASE : differing_bits ? EDIT : 0;
            row[j] = pwj_smaller(above[j - 1] + replace, pwj_smaller(above[j], row[j - 1]) + EDIT);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = pwj_smaller(row[j], rows[(i + 1) % 3][j - 2] + SWAP);
        }
    }
    return (size_t)rows[a_length % 3][b_length];
}

void pwj_suggest(pwj_suggestion *suggestion, const char *candidate) {
    const size_t length = strlen(suggestion->wanted);
    if (!candidate || length > LONGEST_NAME || strlen(candidate) > LONGEST_NAME)
        return;
    const size_t distance = edit_distance(suggestion->wanted, length, candidate, strlen(candidate));
    const size_t allowed = length == 1 ? CHANGE_OF_CASE : EDIT * ((length + 2) / 3);
    if (suggestion->nearest ? distance < suggestion->distance : distance <= allowed) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}

/* Copies the name in lower case and without underscores, into LONGEST_NAME + 1 bytes. */
static size_t letters_of(const char *name, char *letters) {
    size_t length = 0;
    for (; *name && length < LONGEST_NAME; name++)
        if (*name != '_')
            letters[length++] = (char)(*name | 0x20);
    letters[length] = '\0';
    return length;
}

/* A slip is two swapped neighbours, a doubled letter, or one wrong inner letter in a long name. A
 * different first letter, ending or digit is not: those tell rgamma from lgamma, and arcsinh from
 * arcsin. */
static bool is_slip(const char *wanted, const char *candidate) {
    enum { LONG_NAME = 7 };
    char a[LONGEST_NAME + 1], b[LONGEST_NAME + 1];
    const size_t a_length = letters_of(wanted, a), b_length = letters_of(candidate, b);
    const size_t distance = edit_distance(a, a_length, b, b_length);
    if (distance < EDIT)
        return distance == 0 || a_length > 2;
    size_t at = 0;
    while (at < a_length && at < b_length && a[at] == b[at])
        at++;
    if (distance > EDIT || at == 0 || a[at] == a[0] || isdigit((unsigned char)a[at]) ||
        isdigit((unsigned char)b[at]))
        return false;
    return (b_length >= LONG_NAME && a[at] && b[at]) || (a_length > b_length && a[at] == a[at - 1]);
}

void pwj_suggest_if_slip(pwj_suggestion *suggestion, const char *candidate) {
    if (is_slip(suggestion->wanted, candidate))
        pwj_suggest(suggestion, candidate);
}

void pwj_error_suggest(const pwj_suggestion *suggestion) {
    if (suggestion->nearest)
        pwj_error_set("%s; did you mean '%s'?", pwj_error_message(), suggestion->nearest);
}
