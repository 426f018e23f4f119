/* Ranges for NVIDIA's profilers. NVTX has no library of its own: a profiler names one in the
 * environment, and that library fills in a table of ours. */
#ifndef PWJ_BACKENDS_DEVICES_CUDA_NVTX_H
#define PWJ_BACKENDS_DEVICES_CUDA_NVTX_H

typedef struct pwj_nvtx {
    int (*push_range)(const char *name);
    int (*pop_range)(void);
} pwj_nvtx;

/* NULL unless the process was started under a profiler that takes ranges. */
const pwj_nvtx *pwj_nvtx_open(void);

#endif
