#include "tests/support/stack.h"

#include <criterion/criterion.h>
#include <pthread.h>

/* A sanitizer's frames are several times as large. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { STACK_BYTES = 4 << 20 };
#else
enum { STACK_BYTES = 256 << 10 };
#endif

void *test_on_small_stack(void *(*work)(void *argument), void *argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *result;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    cr_assert_eq(pthread_create(&thread, &attributes, work, argument), 0);
    pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    return result;
}
