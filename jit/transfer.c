/* A driver copies only runs of bytes. Other layouts are gathered or scattered on the device by a
 * kernel like any other, so that works on every device and in the stream's order. */
#include "jit/transfer.h"

#include "jit/dispatch.h"

#include <string.h>

pwj_status pwj_find_copier(const pwj_kernel *kernel, pwj_kernel **copier) {
    static const char text[] = "def copy_operand(x):\n    return x\n";
    _Atomic(pwj_kernel *) *slot = &kernel->context->copiers[kernel->backend];
    *copier = *slot;
    if (*copier)
        return PWJ_OK;
    const pwj_kernel_options options = {.size = sizeof options,
                                        .backend = pwj_backend_name(kernel->backend),
                                        .fallback = PWJ_FALLBACK_ERROR};
    pwj_kernel *made;
    PWJ_TRY(pwj_kernel_create(kernel->context, text, strlen(text), &options, &made));
    if (atomic_compare_exchange_strong(slot, copier, made))
        *copier = made;
    else
        pwj_kernel_destroy(made);
    return PWJ_OK;
}

pwj_status pwj_transfer_start(pwj_transfer *transfer, const pwj_kernel *kernel, pwj_device device,
                              const pwj_call_options *options) {
    transfer->stream = options->stream;
    transfer->thread_limit = options->thread_limit;
    PWJ_TRY(pwj_find_copier(kernel, &transfer->copier));
    return pwj_context_device(kernel->context, device, &transfer->device);
}

pwj_status pwj_transfer_plan(const pwj_transfer *transfer, const pwj_view *view,
                             pwj_packed *packed) {
    const size_t size = pwj_dtypes[view->dtype].size;
    packed->bytes = size;
    for (int32_t d = 0; d < view->rank; d++) {
        packed->shape[d] = view->strides && view->strides[d] == 0 ? 1 : view->shape[d];
        packed->bytes *= (size_t)packed->shape[d];
    }
    packed->view = *view;
    packed->view.data = NULL;
    packed->view.shape = packed->shape;
    pwj_outputs layout = {.size = sizeof layout};
    PWJ_TRY(pwj_kernel_infer(transfer->copier, &packed->view, 1, &layout));
    for (int32_t d = 0; d < view->rank; d++)
        packed->strides[d] = layout.element_strides[d] * (int64_t)size;
    packed->view.strides = packed->strides;
    return PWJ_OK;
}

/* ---- On the device --------------------------------------------------------------------------- */

enum { TO, FROM };

/* A copy of words that the device has, and that a kernel passes on untouched. Dimensions of extent
 * 1 are left out, which makes room for one that counts an element's words. */
typedef struct move {
    pwj_view views[2];
    int64_t shape[PWJ_MAX_RANK];
    int64_t strides[2][PWJ_MAX_RANK];
} move;

pwj_dtype pwj_carrier_of(pwj_dtype dtype) {
    pwj_dtype carrier = PWJ_UINT8;
    while (carrier <= PWJ_UINT64 && pwj_dtypes[carrier].size != pwj_dtypes[dtype].size)
        carrier++;
    return carrier <= PWJ_UINT64 ? carrier : dtype;
}

static pwj_dtype word_for(const pwj_open_device *device, pwj_dtype dtype) {
    const pwj_dtype carrier = pwj_carrier_of(dtype);
    return device->info.dtypes >> carrier & 1 ? carrier : PWJ_UINT32;
}

static void add_dimension(move *m, int64_t extent, int64_t to_stride, int64_t from_stride) {
    if (extent == 1)
        return;
    const int32_t d = m->views[TO].rank;
    m->views[TO].rank = m->views[FROM].rank = d + 1;
    m->shape[d] = extent;
    m->strides[TO][d] = to_stride;
    m->strides[FROM][d] = from_stride;
}

/* A copy past the device's launch limits is made in halves, and in the end word by word. */
static pwj_status run_move(const pwj_transfer *t, move *m, int32_t first_long) {
    pwj_view *views = m->views;
    while (first_long < views[TO].rank && m->shape[first_long] == 1)
        first_long++;
    if (first_long == views[TO].rank)
        return PWJ_DRIVE(t->device, copy, views[TO].data, views[FROM].data,
                         pwj_dtypes[views[TO].dtype].size, t->stream);
    const pwj_status status = pwj_dispatch_run(
        t->copier, &(pwj_request){&views[FROM],
                                  1,
                                  &views[TO],
                                  1,
                                  {.stream = t->stream, .thread_limit = t->thread_limit}});
    if (status != PWJ_ERROR_UNSUPPORTED)
        return status;

    const int64_t extent = m->shape[first_long];
    char *const starts[] = {views[TO].data, views[FROM].data};
    m->shape[first_long] = extent / 2;
    PWJ_TRY(run_move(t, m, first_long));
    m->shape[first_long] = extent - extent / 2;
    for (int side = TO; side <= FROM; side++)
        views[side].data = starts[side] + extent / 2 * m->strides[side][first_long];
    PWJ_TRY(run_move(t, m, first_long));
    m->shape[first_long] = extent;
    views[TO].data = starts[TO];
    views[FROM].data = starts[FROM];
    return PWJ_OK;
}

/* Between a view and `memory` on the device that is laid out as `packed` is. */
static pwj_status move_elements(const pwj_transfer *t, const pwj_view *view,
                                const pwj_packed *packed, void *memory, bool into_view) {
    const pwj_dtype word = word_for(t->device, view->dtype);
    const int64_t word_size = pwj_dtypes[word].size;
    int64_t strides[PWJ_MAX_RANK];
    pwj_view_strides(view, view->rank, strides, 1);
    move m;
    for (int side = TO; side <= FROM; side++)
        m.views[side] = (pwj_view){.data = (side == TO) == into_view ? view->data : memory,
                                   .dtype = word,
                                   .shape = m.shape,
                                   .strides = m.strides[side],
                                   .device = view->device};
    for (int32_t d = 0; d < view->rank; d++)
        add_dimension(&m, packed->shape[d], into_view ? strides[d] : packed->strides[d],
                      into_view ? packed->strides[d] : strides[d]);
    add_dimension(&m, pwj_dtypes[view->dtype].size / word_size, word_size, word_size);
    return run_move(t, &m, 0);
}

pwj_status pwj_transfer_pack(const pwj_transfer *transfer, const pwj_view *view,
                             const pwj_packed *packed) {
    return move_elements(transfer, view, packed, packed->view.data, false);
}

/* ---- To and from the host -------------------------------------------------------------------- */

static bool is_packed(const pwj_view *view, const pwj_packed *packed) {
    int64_t strides[PWJ_MAX_RANK];
    pwj_view_strides(view, view->rank, strides, 1);
    for (int32_t d = 0; d < view->rank; d++)
        if (packed->shape[d] != 1 && strides[d] != packed->strides[d])
            return false;
    return true;
}

static pwj_status copy_run(const pwj_transfer *t, void *memory, const pwj_packed *packed,
                           bool to_device) {
    void *host = packed->view.data;
    return PWJ_DRIVE(t->device, copy, to_device ? memory : host, to_device ? host : memory,
                     packed->bytes, t->stream);
}

static pwj_status exchange_through(const pwj_transfer *t, const pwj_view *view,
                                   const pwj_packed *packed, void *temporary, bool to_device) {
    if (!to_device)
        PWJ_TRY(move_elements(t, view, packed, temporary, false));
    PWJ_TRY(copy_run(t, temporary, packed, to_device));
    return to_device ? move_elements(t, view, packed, temporary, true) : PWJ_OK;
}

static pwj_status exchange(const pwj_transfer *t, const pwj_view *view, const pwj_packed *packed,
                           bool to_device) {
    if (is_packed(view, packed))
        return copy_run(t, view->data, packed, to_device);
    void *temporary;
    PWJ_TRY(pwj_device_allocate_temporary(t->device, packed->bytes, t->stream, &temporary));
    const pwj_status status = exchange_through(t, view, packed, temporary, to_device);
    pwj_device_release_temporary(t->device, temporary, packed->bytes, t->stream);
    return status;
}

pwj_status pwj_transfer_download(const pwj_transfer *transfer, const pwj_view *view,
                                 const pwj_packed *packed) {
    return exchange(transfer, view, packed, false);
}

pwj_status pwj_transfer_upload(const pwj_transfer *transfer, const pwj_view *view,
                               const pwj_packed *packed) {
    return exchange(transfer, view, packed, true);
}
