/* What each generation of NVIDIA GPU can do. */
#ifndef PWJ_BACKENDS_TARGETS_NVIDIA_H
#define PWJ_BACKENDS_TARGETS_NVIDIA_H

#include "backends/targets/target.h"
#include "lowering/program.h"

enum {
    PWJ_CUDA_OLDEST = 75,
    PWJ_CUDA_AMPERE = 80, /* converts to bfloat16, and has a minimum that passes NaN on */
    PWJ_CUDA_ADA = 89,    /* converts to and from float8 */
    PWJ_CUDA_HOPPER = 90, /* has clusters of blocks, and kernels that start early */
};

/* A feature bit: the driver is older than CUDA 12.1, whose PTX 8.1 brought float8 to Ada and more
 * than 4 KiB of arguments to every GPU. */
enum { PWJ_CUDA_BEFORE_PTX_81 = 1 << 0 };

/* `driver_version` is as the driver gives it: 12010 for CUDA 12.1. */
pwj_target pwj_cuda_target(uint32_t generation, int driver_version);

static inline bool pwj_cuda_has_float8(const pwj_target *target) {
    return target->generation > PWJ_CUDA_ADA ||
           (target->generation == PWJ_CUDA_ADA && !(target->features & PWJ_CUDA_BEFORE_PTX_81));
}

static inline bool pwj_cuda_has_clusters(const pwj_target *target) {
    return target->generation >= PWJ_CUDA_HOPPER && !(target->features & PWJ_CUDA_BEFORE_PTX_81);
}

/* Whether the code first waits for the kernel before it in its stream, and so may be started while
 * that is ending. Code that looks up does not, as nothing keeps its read-only loads behind a wait.
 */
bool pwj_cuda_starts_early(const pwj_target *target, const pwj_program *program);

extern const pwj_target_family pwj_cuda_family;

#endif
