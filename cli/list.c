/* pwjit devices and pwjit ops. */
#include "commands.h"
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

static void print_properties(const pwj_device_info *info) {
    printf("; %.1f GiB", (double)info->memory_bytes / (1 << 30));
    if (info->processors)
        printf(", %" PRIu32 " processor%s", info->processors, info->processors == 1 ? "" : "s");
    const char *lead = "; falls back for";
    for (pwj_dtype dtype = PWJ_BOOL; pwj_dtype_name(dtype); dtype++) {
        if (!(info->dtypes >> dtype & 1)) {
            printf("%s %s", lead, pwj_dtype_name(dtype));
            lead = ",";
        }
    }
}

static void print_device(void *user, const pwj_device_info *info) {
    (void)user;
    printf("%-8s %-12s %s", info->name, info->available ? info->target : "unavailable",
           info->description);
    if (info->available)
        print_properties(info);
    putchar('\n');
}

bool command_devices(pwj_context *context) {
    return check(pwj_list_devices(context, print_device, NULL));
}

static void print_function(void *user, const pwj_function_info *info) {
    enum { SUMMARY_COLUMN = 40 };
    (void)user;
    const int length = printf("%s(%s)", info->name, info->parameters);
    printf("%*s  ", length < SUMMARY_COLUMN ? SUMMARY_COLUMN - length : 0, "");
    if (info->alias_of)
        printf("Another name for %s.\n", info->alias_of);
    else
        printf("%s\n", info->summary);
}

bool command_ops(pwj_context *context) {
    return check(pwj_list_functions(context, print_function, NULL));
}
