#include "ir/typing/value.h"

#include <string.h>

bool pwj_is_constant(pwj_value value) {
    for (uint32_t i = 0; pwj_has_items(value) && i < value.count; i++)
        if (!pwj_is_constant(value.items[i]))
            return false;
    return !value.ref;
}

static bool items_alike(pwj_value a, pwj_value b) {
    for (uint32_t i = 0; a.items != b.items && i < a.count; i++)
        if (!pwj_values_alike(a.items[i], b.items[i]))
            return false;
    return true;
}

bool pwj_values_alike(pwj_value a, pwj_value b) {
    if (a.kind != b.kind || a.dtype != b.dtype)
        return false;
    switch ((pwj_value_kind)a.kind) {
    case PWJ_VALUE_NUMBER:
    case PWJ_VALUE_LONG:
        if (a.category != b.category || !a.ref != !b.ref)
            return false;
        return a.ref || (a.words[0] == b.words[0] && a.words[1] == b.words[1]);
    case PWJ_VALUE_TUPLE:
    case PWJ_VALUE_SLICE:
    case PWJ_VALUE_INNER:
    case PWJ_VALUE_LENT:
    case PWJ_VALUE_CLOSURE:
    case PWJ_VALUE_PARTIAL:
        return a.count == b.count && items_alike(a, b);
    case PWJ_VALUE_STRING:
        return strcmp(a.string, b.string) == 0;
    case PWJ_VALUE_FUNCTION:
        return a.function == b.function;
    case PWJ_VALUE_BUILTIN:
        return a.builtin == b.builtin;
    case PWJ_VALUE_PRIMITIVE:
        return a.primitive == b.primitive;
    case PWJ_VALUE_MODULE:
        return a.dialect == b.dialect;
    case PWJ_VALUE_NOTHING:
    case PWJ_VALUE_CONFLICT:
    case PWJ_VALUE_NONE:
    case PWJ_VALUE_DTYPE:
    case PWJ_VALUE_LIMITS:
    case PWJ_VALUE_DEVICE:
        break;
    }
    return true;
}

uint64_t pwj_value_hash(pwj_value value) {
    uint64_t facts[] = {(uint64_t)value.kind << 8 | value.dtype, 0, 0};
    if (pwj_is_constant_number(value))
        memcpy(&facts[1], value.words, sizeof value.words);
    if (value.kind == PWJ_VALUE_STRING)
        facts[1] = pwj_hash(value.string, strlen(value.string));
    else if (value.kind == PWJ_VALUE_FUNCTION)
        facts[1] = value.function->place.offset;
    for (uint32_t i = 0; pwj_has_items(value) && i < value.count; i++)
        facts[1] = 31 * facts[1] + pwj_value_hash(value.items[i]);
    return pwj_hash(facts, sizeof facts);
}

const char *pwj_value_description(pwj_value value) {
    switch ((pwj_value_kind)value.kind) {
    case PWJ_VALUE_NUMBER:
        return "a number";
    case PWJ_VALUE_LONG:
        return "an integer of more than 64 bits";
    case PWJ_VALUE_TUPLE:
        return "a tuple";
    case PWJ_VALUE_SLICE:
        return "a slice";
    case PWJ_VALUE_NONE:
        return "None";
    case PWJ_VALUE_STRING:
        return "a string";
    case PWJ_VALUE_DTYPE:
        return "a dtype";
    case PWJ_VALUE_LIMITS:
        return "a dtype's limits";
    case PWJ_VALUE_FUNCTION:
    case PWJ_VALUE_BUILTIN:
    case PWJ_VALUE_PRIMITIVE:
    case PWJ_VALUE_INNER:
    case PWJ_VALUE_LENT:
    case PWJ_VALUE_CLOSURE:
    case PWJ_VALUE_PARTIAL:
        return "a function";
    case PWJ_VALUE_DEVICE:
        return "a device";
    case PWJ_VALUE_MODULE:
        return "a module";
    case PWJ_VALUE_NOTHING:
    case PWJ_VALUE_CONFLICT:
        break;
    }
    return "a value of no one type";
}
