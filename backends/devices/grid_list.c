/* Packs many entries into each launch, in the form that lowering/plan/simt/list.h shows. */
#include "backends/devices/grid.h"
#include "backends/devices/list.h"
#include "backends/targets/nvidia.h"
#include "base/memory.h"

#include <string.h>

/* ---- Choosing -------------------------------------------------------------------------------- */

pwj_list_size pwj_grid_longest_list(const pwj_open_device *device) {
    if (device->device.kind != PWJ_DEVICE_CUDA)
        return PWJ_NO_LIST;
    return device->target.features & PWJ_CUDA_BEFORE_PTX_81 ? PWJ_SHORT_LIST : PWJ_LONG_LIST;
}

static size_t uniform_bytes(const pwj_list_item *item) {
    return ((const pwj_grid_code *)item->code)->header.schedule.uniform_count * sizeof(uint64_t);
}

static size_t index_bytes(const pwj_list_item *item) {
    return (pwj_grid_index_bytes(item->launch.layout) + 7) & ~(size_t)7;
}

/* What an item adds to a launch's arguments, after that item or first. */
static size_t bytes_after(const pwj_list_item *item, const pwj_list_item *previous) {
    const pwj_launch *launch = &item->launch;
    return pwj_simt_slot_bytes(launch->layout) +
           (previous && previous->launch.uniforms == launch->uniforms ? 0 : uniform_bytes(item)) +
           (previous && previous->launch.setup == launch->setup ? 0 : index_bytes(item));
}

static size_t room_in(pwj_list_size size) {
    return pwj_simt_list_bytes(size) - sizeof(pwj_simt_list_header);
}

/* A launch copies all of its arguments, used or not, but one long launch beats two short ones. */
pwj_list_size pwj_grid_choose_list(const pwj_list_launch *list) {
    const pwj_list_size longest = pwj_grid_longest_list(list->device);
    const size_t two = 2 * bytes_after(list->items[0], NULL);
    if (list->count < 2 || longest == PWJ_NO_LIST || two > room_in(longest))
        return PWJ_NO_LIST;
    size_t bytes = 0;
    for (size_t i = 0; i < list->count; i++)
        bytes += bytes_after(list->items[i], i ? list->items[i - 1] : NULL);
    return bytes <= room_in(PWJ_SHORT_LIST) ? PWJ_SHORT_LIST : longest;
}

/* ---- Packing --------------------------------------------------------------------------------- */

typedef struct packer {
    pwj_list_launch *list;
    const pwj_grid_code *code;
    size_t slot_bytes;
    uint64_t threads;
    char *arguments;
    /* The launch that is being filled. */
    const pwj_list_item **items; /* by slot */
    size_t count;
    size_t end;           /* of the unused bytes */
    uint64_t blocks;      /* in all */
    uint64_t last_blocks; /* of the last slot */
} packer;

static const pwj_grid_setup *setup_of(const pwj_list_item *item) {
    return item->launch.setup;
}

static size_t slot_offset(const packer *p, size_t slot) {
    return sizeof(pwj_simt_list_header) + slot * p->slot_bytes;
}

static pwj_simt_slot *slot_at(const packer *p, size_t slot) {
    return (pwj_simt_slot *)(p->arguments + slot_offset(p, slot));
}

static const pwj_list_item *last_item(const packer *p) {
    return p->count ? p->items[p->count - 1] : NULL;
}

/* An item takes no more blocks in a list than it does alone. */
static bool has_room(const packer *p, const pwj_list_item *item) {
    return slot_offset(p, p->count) + bytes_after(item, last_item(p)) <= p->end &&
           p->blocks + setup_of(item)->blocks <= pwj_grid_most_blocks(p->list->device);
}

/* The index words are worked out again: alone, a small entry is spread thinly over the device, but
 * here the others fill it. */
static void add(packer *p, const pwj_list_item *item) {
    const pwj_launch *launch = &item->launch;
    const pwj_list_item *previous = last_item(p);
    pwj_simt_slot *slot = slot_at(p, p->count);
    if (previous)
        *slot = *slot_at(p, p->count - 1);
    if (uniform_bytes(item) && (!previous || previous->launch.uniforms != launch->uniforms)) {
        slot->uniforms = (uint16_t)(p->end -= uniform_bytes(item));
        memcpy(p->arguments + p->end, launch->uniforms, uniform_bytes(item));
    }
    if (!previous || previous->launch.setup != launch->setup) {
        const uint32_t share = (uint32_t)(p->list->device->traits.processors / p->list->count);
        const pwj_simt_call call = pwj_grid_call(p->code, launch, share);
        slot->indices = (uint16_t)(p->end -= index_bytes(item));
        p->last_blocks = pwj_simt_pack_indices(&call, p->arguments + p->end);
    }
    slot->first_block = (uint32_t)p->blocks;
    memcpy(slot->bases, launch->bases, p->slot_bytes - sizeof *slot);
    p->blocks += p->last_blocks;
    p->items[p->count++] = item;
}

static void fill_buckets(const packer *p, pwj_simt_list_header *header) {
    unsigned shift = 0;
    while ((p->blocks - 1) >> shift > PWJ_SIMT_BUCKETS)
        shift++;
    header->bucket_shift = (uint16_t)shift;
    size_t slot = 0;
    for (uint64_t i = 0; i < PWJ_COUNT(header->buckets); i++) {
        while (slot + 1 < p->count && slot_at(p, slot + 1)->first_block <= i << shift)
            slot++;
        header->buckets[i] = (uint16_t)slot;
    }
}

static pwj_status flush(packer *p) {
    pwj_list_launch *list = p->list;
    const pwj_launch *first = &p->items[0]->launch;
    pwj_simt_list_header *header = (pwj_simt_list_header *)p->arguments;
    void *word = NULL;
    size_t risky = 0;
    while (risky + 1 < p->count &&
           !pwj_grid_can_fail(&p->code->header, p->items[risky]->launch.uniforms))
        risky++;
    if (pwj_grid_must_wait(list->device, p->code, &p->items[risky]->launch))
        PWJ_TRY(pwj_failure_word_take(list->device, first->stream, &word));
    header->failure_word = (uintptr_t)word;
    fill_buckets(p, header);
    list->launches++;
    const pwj_status launched =
        pwj_grid_drive(list->device, p->code, p->blocks, p->threads, p->arguments, first->stream);
    p->count = p->blocks = 0;
    p->end = p->code->header.argument_bytes;
    if (!word)
        return launched;
    uint32_t stored;
    PWJ_TRY(pwj_failure_word_finish(list->device, first->stream, word, launched, &stored));
    if (stored)
        list->failed = p->items[stored >> PWJ_SIMT_SLOT_SHIFT];
    return pwj_failure_status((pwj_failure)(stored % (1 << PWJ_SIMT_SLOT_SHIFT)));
}

/* The blocks of one launch are all of one size. Returns the next larger one, or 0. */
static uint64_t next_threads(const pwj_list_launch *list, uint64_t threads) {
    uint64_t next = 0;
    for (size_t i = 0; i < list->count; i++) {
        const uint64_t own = setup_of(list->items[i])->threads;
        next = own > threads && (!next || own < next) ? own : next;
    }
    return next;
}

static pwj_status launch_all(packer *p) {
    while ((p->threads = next_threads(p->list, p->threads))) {
        for (size_t i = 0; i < p->list->count; i++) {
            const pwj_list_item *item = p->list->items[i];
            if (setup_of(item)->threads != p->threads)
                continue;
            if (p->count && !has_room(p, item))
                PWJ_TRY(flush(p));
            add(p, item);
        }
        PWJ_TRY(flush(p));
    }
    return PWJ_OK;
}

pwj_status pwj_grid_launch_list(pwj_list_launch *list, pwj_list_size size,
                                const pwj_executable *code) {
    const pwj_allocator *allocator = &list->device->host->allocator;
    const size_t bytes = pwj_simt_list_bytes(size);
    packer p = {.list = list,
                .code = (const pwj_grid_code *)code,
                .slot_bytes = pwj_simt_slot_bytes(list->items[0]->launch.layout),
                .end = bytes};
    p.arguments = pwj_allocate_zeroed(allocator, bytes + bytes / p.slot_bytes * sizeof(void *));
    if (!p.arguments)
        return PWJ_ERROR_MEMORY;
    p.items = (const pwj_list_item **)(p.arguments + bytes);
    const pwj_status status = launch_all(&p);
    pwj_release(allocator, p.arguments);
    return status;
}
