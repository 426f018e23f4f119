#include "tests/conformance/guarded.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

char *map_guarded(size_t bytes) {
    const size_t page = page_size();
    char *pages = mmap(NULL, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, bytes, PROT_READ | PROT_WRITE) != 0)
        abort();
    return pages + page;
}

void unmap_guarded(char *memory, size_t bytes) {
    munmap(memory - page_size(), bytes + 2 * page_size());
}
