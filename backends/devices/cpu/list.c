/* Runs the launches of a list as one job. Their work is laid end to end and cut into equal shares:
 *
 *     launches   |  0  |1|2|          3          | 4 |
 *     shares     |    0     |    1     |    2     |
 *
 * Share 0 runs the first three launches. A long launch is cut into pieces, each a run of its tiles,
 * so shares 1 and 2 each take a part of launch 3. A piece goes to the share in which it starts. */
#include "backends/devices/list.h"

#include "backends/devices/cpu/one_call.h"
#include "backends/devices/cpu/phases.h"
#include "base/memory.h"

#include <stdio.h>

enum {
    LAUNCH_WORK = 2000, /* of starting one, in the units of pwj_code_traits */
    PIECES_PER_SHARE = 4,
    LAUNCHES_PER_POLL = 32,
};

typedef struct job {
    pwj_list_launch *list;
    const pwj_cpu *cpu;
    int64_t *starts; /* of each launch's work, and then the total */
    int64_t share_count;
    int32_t threads;
    /* The first launch that has failed. Later ones are not started. */
    _Atomic size_t failed;
    pthread_mutex_t mutex;
    pwj_status status;
    char message[PWJ_MESSAGE_CAPACITY];
} job;

/* It is capped so that no sum or product here overflows. */
static int64_t work_of(const pwj_list_item *item) {
    int64_t work = 0;
    if (item->runner == &pwj_cpu_runner)
        work = item->code->traits.work;
    const pwj_phased_code *code = (const pwj_phased_code *)item->code;
    for (uint32_t i = 0; item->runner == &pwj_phased_runner && i < code->count; i++)
        if (!code->is_interpreted && !code->phases[i].operands.is_per_row)
            work += code->phases[i].code->traits.work;
    const int64_t elements = pwj_smaller(item->launch.space->element_count, INT64_C(1) << 32);
    return LAUNCH_WORK + pwj_smaller(elements * pwj_smaller(work, 1 << 20), INT64_C(1) << 38);
}

static bool can_be_cut(const pwj_list_item *item) {
    return item->runner == &pwj_cpu_runner &&
           !((const pwj_cpu_setup *)item->launch.setup)->is_one_tile;
}

/* The message is that of this thread, so it is kept for the caller's. */
static void note_failure(job *j, size_t launch, pwj_status status) {
    pthread_mutex_lock(&j->mutex);
    if (launch < j->failed) {
        j->failed = launch;
        j->status = status;
        (void)snprintf(j->message, sizeof j->message, "%s", pwj_error_message());
    }
    pthread_mutex_unlock(&j->mutex);
}

/* How many of a launch's pieces start before that point of its work. */
static int64_t pieces_before(int64_t point, int64_t work, int64_t count) {
    return point <= 0 ? 0 : pwj_smaller((point * count + work - 1) / work, count);
}

static pwj_status run_part(const job *j, size_t i, int64_t low, int64_t high, pwj_watch *watch) {
    const pwj_list_item *item = j->list->items[i];
    const int64_t total = j->starts[j->list->count], work = j->starts[i + 1] - j->starts[i];
    pwj_part part = {.count = 1, .threads = j->threads};
    if (can_be_cut(item)) {
        part.count += j->threads > 1 ? work * j->share_count * PIECES_PER_SHARE / total : 0;
        part.cache_bytes = (size_t)((double)j->cpu->cache_bytes * (double)work / (double)total);
    }
    part.first = pieces_before(low - j->starts[i], work, part.count);
    part.end = pieces_before(pwj_smaller(high - j->starts[i], work), work, part.count);
    if (part.first == part.end)
        return PWJ_OK;
    pwj_launch launch = item->launch;
    launch.part = &part;
    launch.watch = watch;
    return item->runner->launch(j->list->device, item->code, &launch);
}

static size_t launch_at(const job *j, int64_t point) {
    size_t low = 0;
    for (size_t high = j->list->count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(j->starts[middle] <= point ? &low : &high) = middle;
    }
    return low;
}

/* No thread of a host's pool is the caller's for sure, so there each share has a watch of its own.
 */
static void run_share(void *argument, size_t share) {
    job *j = argument;
    const int64_t total = j->starts[j->list->count];
    const int64_t low = pwj_first_of_share(total, j->share_count, (int64_t)share);
    const int64_t high = pwj_first_of_share(total, j->share_count, (int64_t)share + 1);
    pwj_watch *shared = j->list->items[0]->launch.watch;
    pwj_watch own = {.interrupt = shared->interrupt};
    pwj_watch *watch = j->cpu->host->thread_pool.run && j->share_count > 1 ? &own : shared;
    for (size_t i = launch_at(j, low); j->starts[i] < high && i < j->failed; i++) {
        if (shared->has_stopped)
            return;
        pwj_status status = i % LAUNCHES_PER_POLL ? PWJ_OK : pwj_watch_poll(watch);
        if (status == PWJ_OK && j->starts[i + 1] > j->starts[i])
            status = run_part(j, i, low, high, watch);
        if (watch->has_stopped)
            shared->has_stopped = true;
        else if (status != PWJ_OK)
            note_failure(j, i, status);
    }
}

/* A sweep cannot be cut. One that is too long for a share is run now, on all the threads, and is
 * then left out of the job by having no work. */
static pwj_status lay_out(job *j, int64_t total) {
    pwj_list_launch *list = j->list;
    const int64_t longest = total / j->threads / PIECES_PER_SHARE;
    j->starts[0] = 0;
    for (size_t i = 0; i < list->count; i++) {
        const pwj_list_item *item = list->items[i];
        int64_t work = j->starts[i + 1];
        if (item->runner == &pwj_phased_runner && work > longest &&
            pwj_count_threads(j->cpu, &item->launch, work) > 1) {
            work = 0;
            list->launches++;
            list->failed = item;
            PWJ_TRY(item->runner->launch(list->device, item->code, &item->launch));
            list->failed = NULL;
        }
        j->starts[i + 1] = j->starts[i] + work;
    }
    return PWJ_OK;
}

static pwj_status run_job(job *j) {
    pwj_list_launch *list = j->list;
    const pwj_launch *first = &list->items[0]->launch;
    int64_t total = 0;
    for (size_t i = 0; i < list->count; i++)
        total += j->starts[i + 1] = work_of(list->items[i]);
    j->threads = pwj_count_threads(j->cpu, first, total);
    PWJ_TRY(lay_out(j, total));
    if (!j->starts[list->count])
        return PWJ_OK;

    list->launches++;
    j->threads = pwj_count_threads(j->cpu, first, j->starts[list->count]);
    j->share_count = pwj_count_shares(j->cpu, j->threads, 1 << 16);
    pwj_run_shares(j->cpu, j->threads, j->share_count, run_share, j, first->watch);
    PWJ_TRY(pwj_watch_poll(first->watch));
    if (j->status == PWJ_OK)
        return PWJ_OK;
    list->failed = list->items[j->failed];
    return PWJ_FAIL(j->status, "%s", j->message);
}

pwj_status pwj_cpu_launch_list(pwj_list_launch *list) {
    job j = {.list = list,
             .cpu = list->device->state,
             .failed = list->count,
             .mutex = PTHREAD_MUTEX_INITIALIZER};
    j.starts = pwj_allocate(j.cpu->allocator, (list->count + 1) * sizeof *j.starts);
    if (!j.starts)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = run_job(&j);
    pwj_release(j.cpu->allocator, j.starts);
    return status;
}
