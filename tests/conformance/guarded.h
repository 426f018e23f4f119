#ifndef PWJ_TESTS_CONFORMANCE_GUARDED_H
#define PWJ_TESTS_CONFORMANCE_GUARDED_H

#include <stddef.h>

size_t page_size(void);

/* Whole pages with an unreadable one on either side. Aborts if there are none to be had. */
char *map_guarded(size_t bytes);
void unmap_guarded(char *memory, size_t bytes);

#endif
