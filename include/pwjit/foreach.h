/* Calls on lists of tensors. The rules at the top of <pwjit/pwjit.h> hold here too. */
#ifndef PWJIT_FOREACH_H
#define PWJIT_FOREACH_H

#include <pwjit/pwjit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Lists ----------------------------------------------------------------------------------- */

/* One operand of a call on lists: a view for each entry, or one view that all entries share. */
typedef struct pwj_view_list {
    const pwj_view *views;
    size_t count;
} pwj_view_list;

/* Gives what pwj_kernel_run on each entry in turn would, bit for bit, in as few launches as the
 * device allows. Entries may differ in shape, dtype and layout, and those that overlap each other's
 * outputs run in order. The options may not name a shard.
 *
 * If any entry is refused, nothing is written. If an element fails, the outputs of any entry may be
 * partly written. Either way the message starts with the entry's number, as in "entry 3: ". */
PWJ_API pwj_status pwj_kernel_foreach(pwj_kernel *kernel, size_t entry_count,
                                      const pwj_view_list *inputs, size_t input_count,
                                      const pwj_view_list *outputs, size_t output_count,
                                      const pwj_call_options *options);

/* The arguments of one pwj_call_launch. */
typedef struct pwj_call_entry {
    pwj_call *call;
    void *const *data;
    void *stream;
} pwj_call_entry;

/* The same for prepared calls, of any kernels of one context. One call may serve many entries. */
PWJ_API pwj_status pwj_call_foreach(const pwj_call_entry *entries, size_t entry_count);

#ifdef __cplusplus
}
#endif

#endif
