/* Runs the IR that a GPU would get on this CPU, one thread after another. */
#ifndef PWJ_TESTS_BACKENDS_COMPILERS_LLVM_SIMT_SIMULATOR_H
#define PWJ_TESTS_BACKENDS_COMPILERS_LLVM_SIMT_SIMULATOR_H

#include "tests/backends/compilers/llvm/simt/specimen.h"

/* Fails the test at a misaligned access, one outside the operands or the tile, a second store to a
 * byte, or a barrier that not every thread reaches. */
void simulate(specimen *s, uint32_t processors);

#endif
