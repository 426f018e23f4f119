/* The public functions for the disk cache. */
#include "cache/disk.h"
#include "jit/arguments.h"
#include "jit/compile_guard.h"
#include "jit/context.h"

pwj_status pwj_context_cache_info(const pwj_context *context, pwj_cache_info *info) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(info);
    PWJ_TRY(pwj_sized_check("pwj_cache_info", info));
    pwj_cache_info ours = {.size = info->size};
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    const pwj_status status = pwj_disk_describe(pwj_cache_disk(context->cache), &ours);
    pwj_compile_guard_leave(&guard);
    PWJ_TRY(status);
    pwj_sized_write(info, &ours, sizeof ours);
    return PWJ_OK;
}

pwj_status pwj_context_prune_cache(pwj_context *context, uint64_t max_bytes) {
    PWJ_REQUIRE(context);
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    const pwj_status status = pwj_disk_prune(pwj_cache_disk(context->cache), max_bytes);
    pwj_compile_guard_leave(&guard);
    return status;
}
