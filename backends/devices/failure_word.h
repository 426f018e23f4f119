/* A failure word is a uint32_t in a device's memory, in which a kernel stores the pwj_failure of an
 * element. Each call that waits has a word to itself, so it never sees another call's failure. */
#ifndef PWJ_BACKENDS_DEVICES_FAILURE_WORD_H
#define PWJ_BACKENDS_DEVICES_FAILURE_WORD_H

#include "base/error.h"

#include <stdatomic.h>

struct pwj_open_device;

/* The words that no call is using. They hold 0, and are kept because allocating is slow. */
typedef struct pwj_failure_words {
    _Atomic(void *) unused[8];
} pwj_failure_words;

pwj_status pwj_failure_word_take(struct pwj_open_device *device, void *stream, void **word);

/* Gives back a word that no launch can have written. */
void pwj_failure_word_return(struct pwj_open_device *device, void *word);

/* Waits for the stream, reads the word into `stored`, and gives it back. If `launched`, the status
 * of the launches that were given the word, is an error, it returns that and reads nothing. */
pwj_status pwj_failure_word_finish(struct pwj_open_device *device, void *stream, void *word,
                                   pwj_status launched, uint32_t *stored);

void pwj_failure_words_destroy(struct pwj_open_device *device);

#endif
