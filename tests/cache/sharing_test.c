#include "base/memory.h"
#include "cache/table.h"
#include "tests/cache/fixture.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CROWD = 16 };

/* Slow enough that the others arrive while it is at work. */
static pwj_status make_guarded(void *number, pwj_buffer *bytes) {
    usleep(100 * 1000);
    return make_entry(number, bytes);
}

Test(sharing, many_processes_make_an_entry_once) {
    const char *folder = test_temporary_folder();
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    int number = 1;
    for (int i = 0; i < CROWD; i++)
        if (fork() == 0)
            _exit(get_with(cache, number, (pwj_maker){make_guarded, &number}));
    int made = 0;
    int read = 0;
    for (int status; wait(&status) > 0;) {
        made += WIFEXITED(status) && WEXITSTATUS(status) == PWJ_FROM_MAKER;
        read += WIFEXITED(status) && WEXITSTATUS(status) == PWJ_FROM_DISK;
    }
    cr_expect_eq(made, 1);
    cr_expect_eq(read, CROWD - 1);
    pwj_cache_destroy(cache);
}

static pid_t start_churning(const char *folder, uint64_t cap, int first) {
    const pid_t child = fork();
    if (child != 0) {
        cr_assert_gt(child, 0);
        return child;
    }
    pwj_cache *cache = open_cache(folder, cap);
    for (int number = first; get(cache, number) != -1;)
        number++;
    _exit(1);
}

Test(sharing, writers_killed_at_any_point_never_break_the_cap) {
    enum { WRITERS = 4, ROOM = 10 };
    const char *folder = test_temporary_folder();
    for (int round = 0; round < 30; round++) {
        pid_t writers[WRITERS];
        for (int i = 0; i < WRITERS; i++)
            writers[i] =
                start_churning(folder, (uint64_t)ROOM * ENTRY_CHARGE, (round * WRITERS + i) << 16);
        usleep(5000);
        for (int i = 0; i < WRITERS; i++)
            kill(writers[i], SIGKILL);
        for (int status; wait(&status) > 0;)
            cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        cr_assert_leq(count_files(folder, ".pwj") + count_files(folder, ".tmp"), ROOM);
    }
}

typedef struct getter {
    pthread_t thread;
    pwj_cache *cache;
    pwj_status (*make)(void *number, pwj_buffer *bytes);
    int number;
    int origin;
} getter;

static void *run_getter(void *argument) {
    getter *g = argument;
    g->origin = get_with(g->cache, g->number, (pwj_maker){g->make, &g->number});
    return NULL;
}

/* Thread i wants entry i * step. Gives how many made theirs. */
static int count_makers(const char *folder, pwj_status (*make)(void *, pwj_buffer *), int step) {
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    getter getters[CROWD];
    for (int i = 0; i < CROWD; i++) {
        getters[i] = (getter){.cache = cache, .make = make, .number = i * step};
        cr_assert_eq(pthread_create(&getters[i].thread, NULL, run_getter, &getters[i]), 0);
    }
    int makers = 0;
    for (int i = 0; i < CROWD; i++) {
        pthread_join(getters[i].thread, NULL);
        cr_expect_neq(getters[i].origin, -1);
        makers += getters[i].origin == PWJ_FROM_MAKER;
    }
    pwj_cache_destroy(cache);
    return makers;
}

Test(sharing, many_threads_make_an_entry_once) {
    cr_expect_eq(count_makers("", make_guarded, 0), 1);
}

static pthread_barrier_t all_at_work;

static pwj_status make_together(void *number, pwj_buffer *bytes) {
    pthread_barrier_wait(&all_at_work);
    return make_entry(number, bytes);
}

Test(sharing, different_entries_are_made_at_once, .timeout = 15) {
    pthread_barrier_init(&all_at_work, NULL, CROWD);
    cr_expect_eq(count_makers(test_temporary_folder(), make_together, 1), CROWD);
}

/* ---- The table ------------------------------------------------------------------------------- */

enum { RECORDS = 5000 };

static pwj_table table;
static int values[RECORDS];
static atomic_int added;

/* Keys of one to three words, some the start of others. */
static pwj_key table_key(int number, uint64_t words[3]) {
    words[0] = (uint64_t)(number / 3) << 40;
    words[1] = words[2] = 0;
    return (pwj_key){words, 1 + (size_t)number % 3};
}

static void *look_while_it_grows(void *wrong) {
    for (int known = 0, turn = 0; known < RECORDS; turn = (turn + 7919) % RECORDS) {
        uint64_t words[3];
        known = added;
        const int *found = pwj_table_find(&table, table_key(turn, words));
        *(int *)wrong += found ? found != &values[turn] : turn < known;
    }
    return NULL;
}

static void count_release(void *user, void *value) {
    (void)user;
    ++*(int *)value;
}

Test(table, a_reader_finds_whatever_was_added_before_it_looked) {
    pthread_t reader;
    int wrong = 0;
    cr_assert_eq(pthread_create(&reader, NULL, look_while_it_grows, &wrong), 0);
    for (; added < RECORDS; added++) {
        uint64_t words[3];
        const pwj_key key = table_key(added, words);
        cr_assert_null(pwj_table_find(&table, key));
        ASSERT_OK(pwj_table_add(&table, &pwj_system_allocator, key, &values[added]));
        cr_assert_eq(pwj_table_find(&table, key), &values[added]);
    }
    pthread_join(reader, NULL);
    cr_expect_eq(wrong, 0);
    pwj_table_destroy(&table, &pwj_system_allocator, count_release, NULL);
    for (int i = 0; i < RECORDS; i++)
        cr_assert_eq(values[i], 1);
}
