/* Lets Criterion run under ThreadSanitizer. scripts/test-threads has it linked, by this name. */
#include <stdlib.h>

const char test_thread_sanitizer = 0;

/* Criterion maps its shared memory at 0x2000'0000'0000 plus 16 MiB times a number from here. These
 * put it just below the program, where the sanitizer allows memory to be. */
#ifdef __SANITIZE_THREAD__
__attribute__((visibility("default"))) int rand_r(unsigned *seed) {
    return 0x351000 + (int)(++*seed % 0x1000);
}
#endif
