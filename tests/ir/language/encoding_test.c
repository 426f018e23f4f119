/* Bytes that have the shape of UTF-8, but are no character's encoding. */
#include "tests/support/support.h"

TestOnInterpreter(encoding, what_only_looks_like_utf8_is_refused_and_not_repeated) {
    static const char *const cases[][2] = {
        {"x + \xe0\x80\x9c", "x + ???\n"},      /* a control character, at too great a length */
        {"x + \xe0\x81\xb8", "x + ???\n"},      /* the letter x, likewise */
        {"x + \xf0\x80\x80\x89", "x + ????\n"}, /* a tab */
        {"x + \xed\xa0\x80", "x + ???\n"},      /* half of a UTF-16 pair */
        {"x + \xf4\x90\x80\x80", "x + ????\n"}, /* past the last character */
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        EXPECT_REFUSAL(on, cases[i][0], "float32[1]", PWJ_ERROR_SOURCE, "is not UTF-8");
        EXPECT_REFUSAL(on, cases[i][0], "float32[1]", PWJ_ERROR_SOURCE, cases[i][1]);
    }
}
