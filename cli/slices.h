/* A call in slices, between which the progress line learns how much is done. */
#ifndef PWJ_CLI_SLICES_H
#define PWJ_CLI_SLICES_H

#include <pwjit/pwjit.h>

/* As pwj_kernel_run, for a kernel that does not reduce and views that have strides. Each slice is a
 * shard of the whole, so positions and random draws are those of one call. */
pwj_status run_in_slices(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                         const pwj_view *outputs, size_t output_count,
                         const pwj_call_options *options);

#endif
