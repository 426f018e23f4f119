/* pwjit cache info, prune and clear. Each ends by saying what is there. */
#include "commands.h"
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

bool command_cache(pwj_context *context, cache_action action) {
    pwj_cache_info info = {.size = sizeof info};
    if (!check(pwj_context_cache_info(context, &info)))
        return false;
    if (action != CACHE_INFO &&
        !(check(pwj_context_prune_cache(context, action == CACHE_CLEAR ? 0 : info.max_bytes)) &&
          check(pwj_context_cache_info(context, &info))))
        return false;
    printf("folder: %s\nentries: %" PRIu64 "\nbytes: %" PRIu64 "\nmax bytes: %" PRIu64 "\n",
           info.folder[0] ? info.folder : "none; the disk cache is off", info.entries, info.bytes,
           info.max_bytes);
    return true;
}
