/* Kernels round to nearest, keep subnormals and never trap, whatever mode the host program has put
 * the thread in. pwj_enter_ieee_mode returns what pwj_restore_float_mode puts back. They run on
 * every call, so they cost one read of a register unless the mode has to change. */
#ifndef PWJ_BASE_FLOAT_MODE_H
#define PWJ_BASE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)

/* The lowest bits of MXCSR are flags, which do not change results. */
enum { PWJ_IEEE_MODE = 0x1f80, PWJ_FLOAT_FLAGS = 0x3f };
#define PWJ_READ_FLOAT_MODE(mode) ((mode) = __builtin_ia32_stmxcsr())
#define PWJ_WRITE_FLOAT_MODE(mode) __builtin_ia32_ldmxcsr((uint32_t)(mode))

#elif defined(__aarch64__)

/* Every bit of FPCR departs from IEEE 754 in some way, and its flags are in another register. */
enum { PWJ_IEEE_MODE = 0, PWJ_FLOAT_FLAGS = 0 };
#define PWJ_READ_FLOAT_MODE(mode) __asm__ volatile("mrs %0, fpcr" : "=r"(mode))
#define PWJ_WRITE_FLOAT_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory")

#elif defined(__riscv)

/* RISC-V neither flushes nor traps, so a mode is only a way to round, and 0 is to nearest. */
enum { PWJ_IEEE_MODE = 0, PWJ_FLOAT_FLAGS = 0 };
#define PWJ_READ_FLOAT_MODE(mode) __asm__ volatile("frrm %0" : "=r"(mode))
#define PWJ_WRITE_FLOAT_MODE(mode) __asm__ volatile("fsrm %0" : : "r"(mode) : "memory")

#else

#include <fenv.h>

enum { PWJ_IEEE_MODE = FE_TONEAREST, PWJ_FLOAT_FLAGS = 0 };
#define PWJ_READ_FLOAT_MODE(mode) ((mode) = (uint64_t)fegetround())
#define PWJ_WRITE_FLOAT_MODE(mode) ((void)fesetround((int)(mode)))

#endif

static inline uint64_t pwj_enter_ieee_mode(void) {
    uint64_t mode;
    PWJ_READ_FLOAT_MODE(mode);
    if ((mode & ~(uint64_t)PWJ_FLOAT_FLAGS) != PWJ_IEEE_MODE)
        PWJ_WRITE_FLOAT_MODE((uint64_t)PWJ_IEEE_MODE);
    return mode;
}

static inline void pwj_restore_float_mode(uint64_t mode) {
    if ((mode & ~(uint64_t)PWJ_FLOAT_FLAGS) != PWJ_IEEE_MODE)
        PWJ_WRITE_FLOAT_MODE(mode);
}

#endif
