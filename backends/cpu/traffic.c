/* How a call's data should move between memory and the core.
 *
 * Streaming stores save reading the outputs, but hold up every store behind them, spills included.
 * So they are for calls that wait on memory; those that wait on arithmetic prefetch instead. */
#include "backends/cpu/job.h"

enum {
    BYTES_AHEAD = 2048,
    MOST_ELEMENTS_AHEAD = 512,
    /* With more, prefetches and streaming stores compete for the core's line buffers. */
    FEW_STREAMS = 3,
};

/* How many bytes the operands cover. */
static double footprint(const pwj_space *space) {
    double total = 0;
    for (uint32_t i = 0; i < space->operand_count - space->position_count; i++) {
        double bytes = space->element_sizes[i];
        for (int32_t d = 0; d < space->rank; d++)
            bytes *= pwj_space_stride(space, d, i) ? (double)space->extents[d] : 1;
        total += bytes;
    }
    return total;
}

static bool can_stream(const pwj_job *job) {
    if (pwj_is_in_place(job->space))
        return false;
    for (uint32_t i = 0; i < job->space->output_count; i++)
        if (job->plan->accesses[i] != PWJ_ACCESS_UNIT || pwj_traversal_stages(&job->traversal, i))
            return false;
    return true;
}

pwj_traffic pwj_choose_traffic(const pwj_job *job, int64_t work, int32_t threads,
                               size_t cache_bytes) {
    const pwj_space *space = job->space;
    int streams = 0;
    int64_t ahead = MOST_ELEMENTS_AHEAD;
    for (uint32_t i = 0; i < space->operand_count - space->position_count; i++)
        if (job->plan->accesses[i] != PWJ_ACCESS_BROADCAST) {
            streams++;
            ahead = pwj_smaller(ahead, BYTES_AHEAD / space->element_sizes[i]);
        }
    const double bytes = footprint(space);
    /* Threads share the memory's speed, so more of them reach it with more work for each byte. */
    const bool waits_on_memory = (double)work <= 2 * bytes * (double)pwj_larger(threads, 2);
    const int64_t ahead_if_few = streams <= FEW_STREAMS ? ahead : 0;
    if (bytes <= (double)cache_bytes)
        return (pwj_traffic){.is_cached = true, .ahead = waits_on_memory ? ahead_if_few : 0};
    return (pwj_traffic){.streaming = waits_on_memory && can_stream(job),
                         .ahead = ahead,
                         .ahead_of_streams = ahead_if_few};
}
