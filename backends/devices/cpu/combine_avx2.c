/* The combiners again, for x86 processors with wider vectors than the library is built for. */
#include "backends/devices/cpu/combine.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define COMBINERS pwj_avx2_combiners
#include "backends/devices/cpu/combine_loops.h"
#endif
