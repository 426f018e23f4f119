#include "signals.h"

#include "report.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* A slot is free while `start` is 0. There is one for each input and output. */
static struct watched {
    _Atomic uintptr_t start;
    size_t size;
    const char *path, *why;
} watched[2 * PWJ_MAX_OPERANDS];
enum { WATCHED_COUNT = sizeof watched / sizeof *watched };

static void (*clean_up_files)(void);

/* One of these, or the number of a signal that is being held. */
enum { NOT_HOLDING = 0, HOLDING = -1 };
static atomic_int held;

static void end_by_signal(int number) {
    clean_up_files();
    signal(number, SIG_DFL);
    raise(number);
}

static void on_request_to_end(int number) {
    int state = HOLDING;
    if (!atomic_compare_exchange_strong(&held, &state, number) && state == NOT_HOLDING)
        end_by_signal(number);
}

/* Several of a kernel's threads may fault at once. The first speaks, and the others wait. */
static void end_with_message(const struct watched *file) {
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_ending))
        pause();
    clean_up_files();
    const char *const pieces[] = {"pwjit: ", file->path, ": ", file->why, "\n"};
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++)
        if (write(STDERR_FILENO, pieces[i], strlen(pieces[i])) < 0)
            break;
    _exit(STATUS_FAILURE);
}

static void on_bus_error(int number, siginfo_t *fault, void *context) {
    (void)context;
    for (const struct watched *file = watched; file < watched + WATCHED_COUNT; file++)
        if (fault->si_code > 0 && file->start &&
            (uintptr_t)fault->si_addr - file->start < file->size)
            end_with_message(file);
    end_by_signal(number);
}

void signals_start(void (*clean_up)(void)) {
    static const int requests[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                   SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    clean_up_files = clean_up;
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        if (signal(requests[i], on_request_to_end) == SIG_IGN)
            signal(requests[i], SIG_IGN);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    /* A file past `ulimit -f` then fails with a message. */
    signal(SIGXFSZ, SIG_IGN);
}

static struct watched *find_watched(const void *bytes) {
    for (struct watched *file = watched; file < watched + WATCHED_COUNT; file++)
        if (file->start == (uintptr_t)bytes)
            return file;
    return NULL;
}

void signals_watch(const void *bytes, size_t size, const char *path, const char *why) {
    struct watched *slot = find_watched(NULL);
    if (!slot)
        return;
    slot->size = size;
    slot->path = path;
    slot->why = why;
    slot->start = (uintptr_t)bytes;
}

void signals_unwatch(const void *bytes) {
    struct watched *slot = find_watched(bytes);
    if (slot)
        slot->start = 0;
}

void signals_hold(void) {
    held = HOLDING;
}

void signals_release(void) {
    const int number = atomic_exchange(&held, NOT_HOLDING);
    if (number != HOLDING)
        end_by_signal(number);
}
