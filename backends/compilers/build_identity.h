/* Which sources this build was made from, as 64 hexadecimal digits. cmake/BuildIdentity.cmake
 * computes both, so that changing one recompiles nothing else. */
#ifndef PWJ_BACKENDS_COMPILERS_BUILD_IDENTITY_H
#define PWJ_BACKENDS_COMPILERS_BUILD_IDENTITY_H

/* The compiler modules: their sources, everything that they share with the library, and the version
 * of the compiler in each. The library and a module each carry a copy, and the two must be equal.
 */
extern const char pwj_module_identity[];

/* The sources of the whole library, the op library and the modules, and nothing else: it is the
 * same for any processor and with any compilers, or none. It is part of every disk key. */
extern const char pwj_build_identity[];

#endif
