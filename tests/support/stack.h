#ifndef PWJ_TESTS_SUPPORT_STACK_H
#define PWJ_TESTS_SUPPORT_STACK_H

/* Gives what work(argument) does on a thread with 256 KiB of stack. */
void *test_on_small_stack(void *(*work)(void *argument), void *argument);

#endif
