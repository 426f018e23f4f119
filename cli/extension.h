/* A file's extension promises a format to whoever opens it, so an output is refused under the name
 * of another format than its own. An extension that is not known here promises nothing. */
#ifndef PWJ_CLI_EXTENSION_H
#define PWJ_CLI_EXTENSION_H

#include <pwjit/pwjit.h>

bool extension_suits_array(const char *path);
bool extension_suits_code(const char *path, pwj_format format, const char *target);

#endif
