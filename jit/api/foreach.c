/* The public calls on lists. Each entry is a prepared call, and jit/call/list.c launches them. */
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/call/list.h"
#include "jit/call/prepared.h"

#include <string.h>

pwj_status pwj_call_foreach(const pwj_call_entry *entries, size_t entry_count) {
    if (!entry_count)
        return PWJ_OK;
    PWJ_REQUIRE(entries);
    for (size_t i = 0; i < entry_count; i++) {
        const pwj_call_entry *entry = &entries[i];
        if (!entry->call || !entry->data)
            return pwj_blame_entry(
                i, PWJ_FAIL(PWJ_ERROR_ARGUMENT, "its %s is NULL", entry->call ? "data" : "call"));
        if (entry->call->plan.kernel->context != entries->call->plan.kernel->context)
            return pwj_blame_entry(
                i, PWJ_FAIL(PWJ_ERROR_ARGUMENT, "its context is not that of entry 0"));
    }
    return pwj_launch_list(entries, entry_count);
}

static pwj_status check_lists(const char *role, const pwj_view_list *lists, size_t count,
                              size_t entry_count) {
    if (count && !lists)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "pwj_kernel_foreach: %ss is NULL", role);
    for (size_t i = 0; i < count; i++) {
        if (lists[i].count != 1 && lists[i].count != entry_count)
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                            "%s %zu has %zu views, but needs one for each of the %zu entries, or "
                            "one that they share",
                            role, i, lists[i].count, entry_count);
        if (lists[i].count && !lists[i].views)
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the views of %s %zu are NULL", role, i);
    }
    return PWJ_OK;
}

static bool are_equal(const int64_t *a, const int64_t *b, int32_t rank) {
    return !rank || (a && b ? !memcmp(a, b, (size_t)rank * sizeof *a) : a == b);
}

/* Whether they differ in their data alone. The first has passed a call's checks. */
static bool are_alike(const pwj_view *a, const pwj_view *b) {
    return a->dtype == b->dtype &&
           (!a->dtype ||
            (a->rank == b->rank && a->flags == b->flags && a->device.kind == b->device.kind &&
             a->device.index == b->device.index && are_equal(a->shape, b->shape, a->rank) &&
             are_equal(a->strides, b->strides, a->rank)));
}

/* `views` are the request's, inputs then outputs. A run of entries that are alike shares one call.
 */
static pwj_status prepare_entries(const pwj_request *request, pwj_view *views,
                                  const pwj_view_list *inputs, const pwj_view_list *outputs,
                                  pwj_call_entry *entries, size_t entry_count) {
    const size_t input_count = request->input_count, count = input_count + request->output_count;
    void **data = (void **)(entries + entry_count);
    for (size_t e = 0; e < entry_count; e++, data += count) {
        bool is_like_previous = e > 0;
        for (size_t i = 0; i < count; i++) {
            const pwj_view_list *list = i < input_count ? &inputs[i] : &outputs[i - input_count];
            const pwj_view *view = &list->views[list->count > 1 ? e : 0];
            is_like_previous = is_like_previous && are_alike(&views[i], view);
            views[i] = *view;
            data[i] = view->data;
        }
        entries[e] = (pwj_call_entry){is_like_previous ? entries[e - 1].call : NULL, data,
                                      request->options.stream};
        if (!is_like_previous)
            PWJ_TRY(pwj_blame_entry(e, pwj_prepare_request(request, data, &entries[e].call)));
    }
    return PWJ_OK;
}

pwj_status pwj_kernel_foreach(pwj_kernel *kernel, size_t entry_count, const pwj_view_list *inputs,
                              size_t input_count, const pwj_view_list *outputs, size_t output_count,
                              const pwj_call_options *options) {
    PWJ_REQUIRE(kernel);
    if (input_count > PWJ_MAX_OPERANDS || output_count > PWJ_MAX_OPERANDS - input_count)
        return PWJ_FAIL(PWJ_ERROR_LIMIT,
                        "an entry's inputs and outputs are more than the limit of %d",
                        PWJ_MAX_OPERANDS);
    pwj_view views[PWJ_MAX_OPERANDS];
    pwj_request request = {kernel, views, input_count, views + input_count, output_count, {0}};
    PWJ_TRY(pwj_read_call_options(options, &request.options));
    if (request.options.origin)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                        "a list cannot have a shard; prepare each entry for pwj_call_foreach");
    PWJ_TRY(check_lists("input", inputs, input_count, entry_count));
    PWJ_TRY(check_lists("output", outputs, output_count, entry_count));
    if (!entry_count)
        return PWJ_OK;
    PWJ_TRY(pwj_check_entry_count(entry_count));

    const pwj_allocator *allocator = &kernel->context->host.allocator;
    pwj_call_entry *entries = pwj_allocate_zeroed(
        allocator, entry_count * (sizeof *entries + (input_count + output_count) * sizeof(void *)));
    if (!entries)
        return PWJ_ERROR_MEMORY;
    pwj_status status = prepare_entries(&request, views, inputs, outputs, entries, entry_count);
    if (status == PWJ_OK)
        status = pwj_launch_list(entries, entry_count);
    for (size_t e = 0; e < entry_count; e++)
        if (!e || entries[e].call != entries[e - 1].call)
            pwj_call_destroy(entries[e].call);
    pwj_release(allocator, entries);
    return status;
}
