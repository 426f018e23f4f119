/* A thread draws the line, so the seconds keep counting while the main thread waits for a disk or a
 * GPU. */
#include "progress.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { TICKS_A_SECOND = 5, NANOSECONDS_A_SECOND = 1000000000 };

static pthread_t thread;
static pthread_cond_t stopping;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards the line */
static struct {
    bool is_on, is_drawn;
    const char *activity; /* NULL for none */
    size_t done, total;
} line;

/* A job in the background leaves the terminal to the one in the foreground. */
static void draw(long seconds) {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (!line.activity || (foreground > 0 && foreground != getpgrp()))
        return;
    char share[16] = "";
    if (line.total)
        snprintf(share, sizeof share, ", %d%%",
                 (int)(100.0 * (double)line.done / (double)line.total));
    fprintf(stderr, "\rpwjit: %s%s, %ld s\033[K", line.activity, share, seconds);
    line.is_drawn = true;
}

static void *keep_drawing(void *unused) {
    struct timespec start, due;
    clock_gettime(CLOCK_MONOTONIC, &start);
    due = start;
    due.tv_sec++;
    pthread_mutex_lock(&mutex);
    while (line.is_on) {
        if (pthread_cond_timedwait(&stopping, &mutex, &due) == 0)
            continue;
        clock_gettime(CLOCK_MONOTONIC, &due);
        draw(due.tv_sec - start.tv_sec - (due.tv_nsec < start.tv_nsec));
        due.tv_nsec += NANOSECONDS_A_SECOND / TICKS_A_SECOND;
        due.tv_sec += due.tv_nsec / NANOSECONDS_A_SECOND;
        due.tv_nsec %= NANOSECONDS_A_SECOND;
    }
    pthread_mutex_unlock(&mutex);
    return unused;
}

void progress_start(void) {
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&stopping, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_lock(&mutex);
    line.is_on = pthread_create(&thread, NULL, keep_drawing, NULL) == 0;
    pthread_mutex_unlock(&mutex);
}

/* Only the main thread, which is the caller, changes this. */
bool progress_is_on(void) {
    return line.is_on;
}

void progress_set(const char *activity, size_t done, size_t total) {
    pthread_mutex_lock(&mutex);
    line.activity = activity;
    line.done = done;
    line.total = total;
    pthread_mutex_unlock(&mutex);
}

void progress_erase(void) {
    pthread_mutex_lock(&mutex);
    if (line.is_drawn)
        fputs("\r\033[K", stderr);
    line.is_drawn = false;
    line.activity = NULL;
    pthread_mutex_unlock(&mutex);
}

void progress_stop(void) {
    if (!line.is_on)
        return;
    progress_erase();
    pthread_mutex_lock(&mutex);
    line.is_on = false;
    pthread_cond_signal(&stopping);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}
