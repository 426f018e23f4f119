/* Moving a view's elements, with their bits untouched, within a device and between it and the host.
 * Nothing but the elements of a destination is written, whatever its strides. */
#ifndef PWJ_JIT_TRANSFER_H
#define PWJ_JIT_TRANSFER_H

#include "jit/kernel.h"

typedef struct pwj_transfer {
    pwj_kernel *copier;
    pwj_open_device *device;
    void *stream;
    int32_t (*thread_limit)(void);
} pwj_transfer;

/* Room for a view's elements, side by side in its order. What a zero stride repeats stands once. */
typedef struct pwj_packed {
    pwj_view view; /* has the original's dtype, flags and device, and at first no data */
    size_t bytes;
    int64_t shape[PWJ_MAX_RANK];
    int64_t strides[PWJ_MAX_RANK];
} pwj_packed;

/* For the operands of a call of `kernel`. */
pwj_status pwj_transfer_start(pwj_transfer *transfer, const pwj_kernel *kernel, pwj_device device,
                              const pwj_call_options *options);

pwj_status pwj_transfer_plan(const pwj_transfer *transfer, const pwj_view *view,
                             pwj_packed *packed);

/* Each takes a view on the device and its pwj_packed, whose data is on the device for the first and
 * on the host for the others. */
pwj_status pwj_transfer_pack(const pwj_transfer *transfer, const pwj_view *view,
                             const pwj_packed *packed);
pwj_status pwj_transfer_download(const pwj_transfer *transfer, const pwj_view *view,
                                 const pwj_packed *packed);
pwj_status pwj_transfer_upload(const pwj_transfer *transfer, const pwj_view *view,
                               const pwj_packed *packed);

#endif
