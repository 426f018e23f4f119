/* How a call's data should move between memory and the core.
 *
 * Streaming stores save reading the outputs, but hold up every store behind them, spills included.
 * So they are for calls that wait on memory; those that wait on arithmetic prefetch instead. */
#include "backends/devices/cpu/job.h"

enum {
    /* At a multiple of 4 KiB, the lines fetched would share a cache set with those in use. */
    BYTES_AHEAD = 2304,
    MOST_ELEMENTS_AHEAD = 2048,
    /* With more, prefetches and streaming stores compete for the core's line buffers. */
    FEW_STREAMS = 3,
    FEW_OPERANDS = 4,
    /* What was read this many bytes ago is still in the core's own cache. */
    RECENT_BYTES = 64 << 10,
};

/* What a call moves through memory. A stream is an operand that keeps needing new cache lines. */
typedef struct footprint {
    double bytes; /* that the operands' elements come to */
    int streams;
    int64_t widest; /* the largest element of any stream, in bytes */
} footprint;

/* Whether an operand reads what another has just read, as a stencil's neighbours or a pixel's
 * channels do. */
static bool follows_another(const pwj_space *space, const uint64_t *bases, uint32_t operand) {
    for (uint32_t i = 0; i < operand; i++)
        if (bases[operand] - bases[i] + RECENT_BYTES < (uint64_t)2 * RECENT_BYTES &&
            pwj_space_stride(space, 0, i) == pwj_space_stride(space, 0, operand))
            return true;
    return false;
}

static footprint find_footprint(const pwj_space *space, const uint64_t *bases) {
    footprint d = {.widest = 1};
    for (uint32_t i = 0; i < space->operand_count - space->position_count; i++) {
        const double bytes = pwj_operand_bytes(space, i);
        d.bytes += bytes;
        if (bytes > RECENT_BYTES && !follows_another(space, bases, i)) {
            d.streams++;
            d.widest = pwj_larger(d.widest, space->element_sizes[i]);
        }
    }
    return d;
}

static bool can_stream(const pwj_job *job) {
    if (job->is_in_place)
        return false;
    for (uint32_t i = 0; i < job->space->output_count; i++)
        if (job->layout->accesses[i] != PWJ_ACCESS_UNIT || pwj_traversal_stages(&job->traversal, i))
            return false;
    return true;
}

pwj_memory_policy pwj_choose_memory_policy(const pwj_cpu *cpu, const pwj_job *job, int64_t work,
                                           int32_t threads, size_t cache_bytes) {
    const footprint d = find_footprint(job->space, job->bases);
    /* Threads share the memory's speed, so more of them reach it with more work for each byte. */
    const bool waits_on_memory = (double)work <= 2.5 * d.bytes * (double)pwj_larger(threads, 2);
    const int64_t ahead = pwj_smaller(BYTES_AHEAD / d.widest, MOST_ELEMENTS_AHEAD);
    /* From the last-level cache, a prefetch saves little more than it costs. Operands that nearly
     * fill it come partly from memory, where no hardware follows broken rows well. */
    const bool needs_hints =
        cpu->prefetches_in_cache || (job->space->rank > 1 && 2 * d.bytes > (double)cache_bytes);
    const bool pays_in_cache =
        needs_hints && waits_on_memory && job->space->operand_count <= FEW_OPERANDS;
    if (d.bytes <= (double)cache_bytes)
        return (pwj_memory_policy){.is_cached = true, .ahead = pays_in_cache ? ahead : 0};
    return (pwj_memory_policy){.streaming = waits_on_memory && can_stream(job),
                               .ahead = ahead,
                               .ahead_of_streams = d.streams <= FEW_STREAMS ? ahead : 0};
}
