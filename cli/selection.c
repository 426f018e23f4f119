#include "selection.h"

#include "report.h"

#include <stdio.h>
#include <string.h>

enum { MOST_LISTED = 8 };

/* Returns `count` if there is none. Of two with one name, the later counts, as in NumPy. */
static size_t find(const char *const *names, size_t count, const char *name, size_t length) {
    for (size_t i = count; i-- > 0;)
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
            return i;
    return count;
}

/* A model has hundreds of tensors, so those that contain the name are listed, if any do. */
static bool refuse(const request *wanted, const char *const *names, size_t count, const char *name,
                   size_t length, bool is_given) {
    if (count == 0)
        return FAIL("%s holds no tensors", wanted->path);
    size_t similar = 0;
    for (size_t i = 0; is_given && i < count; i++)
        similar += memmem(names[i], strlen(names[i]), name, length) != NULL;
    char list[MOST_LISTED * 128] = "";
    size_t listed = 0, used = 0;
    for (size_t i = 0; i < count && listed < MOST_LISTED; i++)
        if (!similar || memmem(names[i], strlen(names[i]), name, length))
            used += (size_t)sprintf(list + used, "%s%.120s", listed++ ? ", " : "", names[i]);
    const size_t unlisted = (similar ? similar : count) - listed;
    if (unlisted)
        sprintf(list + used, " and %zu more", unlisted);
    if (!is_given)
        return FAIL("%s holds %zu tensors; name one, as in %s=%s:NAME. It has %s", wanted->path,
                    count, wanted->input, wanted->path, list);
    return FAIL("%s has no tensor '%.*s'; it has %s", wanted->path, (int)length, name, list);
}

/* A name may have colons, or be that of a dtype, so the whole selector is tried first. */
bool select_tensor(const request *wanted, const char *const *names, size_t count,
                   selection *result) {
    const char *name = wanted->selector;
    size_t length = name ? strlen(name) : 0;
    *result = (selection){0};
    if (name && find(names, count, name, length) == count) {
        const char *colon = strrchr(name, ':');
        result->named = pwj_dtype_from_name(colon ? colon + 1 : name);
        if (result->named && colon)
            length = (size_t)(colon - name);
        else if (result->named)
            name = NULL;
    }
    const bool is_given = name;
    if (!is_given) {
        name = count == 1 ? names[0] : wanted->input;
        length = strlen(name);
    }
    result->index = find(names, count, name, length);
    if (result->index == count)
        return refuse(wanted, names, count, name, length, is_given);
    snprintf(result->label, sizeof result->label, "%s:%s", wanted->path, names[result->index]);
    return true;
}
