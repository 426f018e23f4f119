/* Eight processes of four threads share one small cache, while this one kills them and damages it.
 * PWJIT_SOAK_ROUNDS sets the length. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 8,
    SPARED = 2, /* are never killed, so that their memory can be watched */
    THREADS = 4,
    KERNELS = 10,
    LENGTH = 37,
    CALLS_A_ROUND = 3,
    CALLS_A_MISHAP = 16,
    SECONDS_TO_A_HANG = 300,
};

typedef struct footprint {
    size_t heap_bytes;
    size_t resident_bytes;
    int next_descriptor;
} footprint;

/* In memory that all the processes share. */
typedef struct scoreboard {
    _Atomic uint64_t calls, compiles, disk_hits;
    footprint early[SPARED], last[SPARED];
} scoreboard;

static scoreboard *board;

/* ---- A worker -------------------------------------------------------------------------------- */

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "%s (%s)\n", what, pwj_error_message());
    _exit(1);
}

static void ignore(void *user, pwj_log_level level, const char *line) {
    (void)user, (void)level, (void)line;
}

static pwj_context *open_context(void) {
    const pwj_context_options options = {
        .size = sizeof options, .cache_dir = ".", .log = {ignore, NULL}};
    pwj_context *context;
    require(pwj_context_create(&options, &context) == PWJ_OK, "no context");
    return context;
}

static void call(pwj_context *context, int32_t number) {
    char text[32];
    int32_t x[LENGTH];
    const pwj_view view = {.data = x, .dtype = PWJ_INT32, .rank = 1, .shape = DIMS(LENGTH)};
    pwj_kernel *kernel;
    snprintf(text, sizeof text, "x * x + %" PRId32, number);
    for (int32_t i = 0; i < LENGTH; i++)
        x[i] = i;
    require(pwj_kernel_create(context, text, strlen(text), NULL, &kernel) == PWJ_OK &&
                pwj_kernel_run(kernel, &view, 1, &view, 1, NULL) == PWJ_OK,
            "a call failed");
    for (int32_t i = 0; i < LENGTH; i++)
        require(x[i] == i * i + number, "a result is wrong");
    pwj_kernel_destroy(kernel);
    board->calls++;
}

/* A new context must go to the disk, and one that lasts shows what piles up in it. */
typedef struct caller {
    pthread_t thread;
    test_random random;
    pwj_context *new, *lasting;
} caller;

static void *make_calls(void *argument) {
    caller *c = argument;
    for (int i = 0; i < CALLS_A_ROUND; i++)
        call(i ? c->new : c->lasting, (int32_t)test_random_below(&c->random, KERNELS));
    return NULL;
}

static void run_round(pwj_context *lasting, test_random *random) {
    pwj_context *new = open_context();
    caller callers[THREADS];
    for (caller *c = callers; c < callers + THREADS; c++) {
        *c = (caller){.random = {test_random_bits(random)}, .new = new, .lasting = lasting};
        require(pthread_create(&c->thread, NULL, make_calls, c) == 0, "no thread");
    }
    for (caller *c = callers; c < callers + THREADS; c++)
        pthread_join(c->thread, NULL);
    pwj_stats stats = {.size = sizeof stats};
    require(pwj_context_stats(new, &stats) == PWJ_OK, "no counters");
    board->compiles += stats.compiles;
    board->disk_hits += stats.disk_hits;
    pwj_context_destroy(new);
}

static footprint measure(void) {
    const struct mallinfo2 heap = mallinfo2();
    char text[128] = "", *rest;
    const int file = open("/proc/self/statm", O_RDONLY);
    require(file >= 0 && read(file, text, sizeof text - 1) > 0, "no statm");
    close(file);
    const size_t resident = strtoul(strchr(text, ' '), &rest, 10);
    const size_t of_files = strtoul(rest, NULL, 10);
    return (footprint){heap.uordblks + heap.hblkhd, (resident - of_files) * getpagesize(), file};
}

/* What a process sets up once, such as its compiler, is there before it is first measured. */
static void work(int number, uint64_t seed, uint64_t rounds) {
    test_random random = {seed};
    pwj_context *lasting = open_context();
    if (number < SPARED)
        call(lasting, KERNELS + number);
    for (uint64_t round = 0; round < rounds || number >= SPARED; round++) {
        alarm(SECONDS_TO_A_HANG);
        run_round(lasting, &random);
        if (number < SPARED && round == rounds / 4)
            board->early[number] = measure();
    }
    board->last[number] = measure();
}

/* ---- The one that makes trouble -------------------------------------------------------------- */

static pid_t start(int number, test_random *random, uint64_t rounds) {
    const uint64_t seed = test_random_bits(random);
    const pid_t child = fork();
    cr_assert_geq(child, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(number, seed, rounds);
        _exit(0);
    }
    return child;
}

static void put_down(pid_t child) {
    int status;
    kill(child, SIGKILL);
    cr_assert(waitpid(child, &status, 0) == child);
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a worker ended with 0x%x",
              status);
}

/* An entry, a temporary or the ledger. It may be gone by the time it is opened. */
static bool damage_a_file(test_random *random) {
    glob_t files = {0};
    bool done = false;
    if (glob("*", 0, NULL, &files) == 0) {
        const char *name = files.gl_pathv[test_random_below(random, files.gl_pathc)];
        const uint64_t how = test_random_below(random, 3), junk = test_random_bits(random);
        const int file = open(name, O_WRONLY);
        const off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
        const off_t at = (off_t)test_random_below(random, (uint64_t)size);
        done = size > 0 && (how == 0   ? unlink(name) == 0
                            : how == 1 ? ftruncate(file, at) == 0
                                       : pwrite(file, &junk, 1, at) == 1);
        if (file >= 0)
            close(file);
    }
    globfree(&files);
    return done;
}

static void prune(uint64_t max_bytes) {
    pwj_context *context = open_context();
    ASSERT_OK(pwj_context_prune_cache(context, max_bytes));
    pwj_context_destroy(context);
}

static bool are_at_work(pid_t *spared) {
    bool any = false;
    for (int i = 0, status; i < SPARED; i++) {
        if (spared[i] && waitpid(spared[i], &status, WNOHANG) == spared[i]) {
            cr_assert_eq(status, 0, "a worker ended with 0x%x", status);
            spared[i] = 0;
        }
        any |= spared[i] != 0;
    }
    return any;
}

static void expect_flat(footprint early, footprint last) {
    cr_log_info("heap: %zu to %zu bytes; resident: %zu to %zu", early.heap_bytes, last.heap_bytes,
                early.resident_bytes, last.resident_bytes);
    cr_expect_eq(last.next_descriptor, early.next_descriptor);
    /* A sanitizer has a heap of its own, and holds on to what is freed. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    cr_expect_leq(last.heap_bytes, early.heap_bytes + (128 << 10));
    cr_expect_leq(last.resident_bytes, early.resident_bytes + (8 << 20));
#endif
}

Test(soak, kills_and_damage_change_no_result) {
    const uint64_t rounds = test_environment_number("PWJIT_SOAK_ROUNDS", 8);
    test_random random = {rounds};
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cr_assert(board != MAP_FAILED && chdir(test_temporary_folder()) == 0);
    setenv("PWJIT_CACHE_MAX_BYTES", "50000", 1); /* 12 of the kernels' 20 entries */
    pid_t workers[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        workers[i] = start(i, &random, rounds);

    uint64_t kills = 0, damages = 0;
    for (uint64_t mishap = 0; are_at_work(workers); usleep(1000)) {
        for (; mishap < board->calls / CALLS_A_MISHAP; mishap++) {
            if (mishap % 4 == 0) {
                const int victim = (int)test_random_between(&random, SPARED, PROCESSES - 1);
                put_down(workers[victim]);
                workers[victim] = start(victim, &random, rounds);
                kills++;
            }
            damages += damage_a_file(&random);
            if (mishap % 32 == 7)
                prune(test_random_below(&random, 2) * 25000);
        }
    }
    for (int i = SPARED; i < PROCESSES; i++)
        put_down(workers[i]);

    cr_log_info("%" PRIu64 " calls, %" PRIu64 " compiles, %" PRIu64 " disk hits, %" PRIu64
                " kills, %" PRIu64 " files damaged",
                board->calls, board->compiles, board->disk_hits, kills, damages);
    cr_expect(board->compiles && board->disk_hits && kills && damages);
    for (int i = 0; i < SPARED; i++)
        expect_flat(board->early[i], board->last[i]);
}
