/* The written ranges are sorted, and those that meet are merged into regions. One pass over the
 * entries then notes in each region the latest batches that read and wrote it. */
#include "lowering/plan/batches.h"

#include "base/memory.h"

typedef struct write {
    uint64_t start;
    size_t use;
} write;

/* Batches count from 1. */
typedef struct region {
    uint64_t start, end;
    uint32_t read_in, written_in;
} region;

#define NO_REGION UINT32_MAX
#define SEVERAL_REGIONS (UINT32_MAX - 1)

typedef struct finder {
    const pwj_use *uses;
    size_t count;
    region *regions;
    uint32_t region_count;
    uint32_t *region_of; /* by use */
} finder;

/* A radix sort, since qsort would take longer than all the rest of a launch. It skips the bytes in
 * which the addresses agree, and returns whichever of the two arrays holds the result. */
static const write *sort(write *writes, write *other, size_t count) {
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= writes[i].start ^ writes[0].start;
    while (varying) {
        const int shift = __builtin_ctzll(varying);
        varying &= ~(UINT64_C(255) << shift);
        uint32_t places[257] = {0};
        for (size_t i = 0; i < count; i++)
            places[(writes[i].start >> shift & 255) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            other[places[writes[i].start >> shift & 255]++] = writes[i];
        write *sorted = other;
        other = writes;
        writes = sorted;
    }
    return writes;
}

static void merge_writes(finder *f, const write *sorted, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const pwj_use *use = &f->uses[sorted[i].use];
        region *last = f->region_count ? &f->regions[f->region_count - 1] : NULL;
        if (!last || use->start >= last->end)
            f->regions[f->region_count++] = (region){use->start, use->end, 0, 0};
        else if (use->end > last->end)
            last->end = use->end;
        f->region_of[sorted[i].use] = f->region_count - 1;
    }
}

static uint32_t find_region(const finder *f, const pwj_use *use) {
    const region *at = f->regions, *end = at + f->region_count;
    if (use->end <= at->start || use->start >= end[-1].end)
        return NO_REGION; /* as a scalar is, beside a GPU's tensors */
    for (size_t left = f->region_count; left > 1; left -= left / 2)
        at += at[left / 2].start <= use->start ? left / 2 : 0;
    at += at->end <= use->start;
    if (at->start >= use->end)
        return NO_REGION;
    return at + 1 < end && at[1].start < use->end ? SEVERAL_REGIONS : (uint32_t)(at - f->regions);
}

/* An entry that reads across several regions is rare, and gets a batch to itself. */
static void assign_batches(const finder *f, uint8_t *flags) {
    uint32_t batch = 1;
    bool was_alone = false;
    for (size_t first = 0, end = 0; first < f->count; first = end) {
        const uint32_t entry = f->uses[first].entry;
        bool is_alone = false, must_wait = was_alone;
        for (; end < f->count && f->uses[end].entry == entry; end++) {
            const pwj_use *use = &f->uses[end];
            const uint32_t number = use->is_written ? f->region_of[end] : find_region(f, use);
            const region *r = number < f->region_count ? &f->regions[number] : NULL;
            f->region_of[end] = number;
            is_alone |= number == SEVERAL_REGIONS;
            must_wait |= r && (r->written_in == batch || (use->is_written && r->read_in == batch));
            if (use->is_scalar && (number == SEVERAL_REGIONS || (r && r->written_in)))
                flags[entry] |= PWJ_HAS_LATE_SCALAR;
        }
        if (must_wait || is_alone) {
            flags[entry] |= PWJ_STARTS_BATCH;
            batch++;
        }
        was_alone = is_alone;
        for (size_t i = first; i < end; i++) {
            region *r = f->region_of[i] < f->region_count ? &f->regions[f->region_of[i]] : NULL;
            if (r)
                *(f->uses[i].is_written ? &r->written_in : &r->read_in) = batch;
        }
    }
}

pwj_status pwj_find_batches(const pwj_allocator *allocator, const pwj_use *uses, size_t count,
                            uint8_t *flags) {
    size_t written = 0;
    for (size_t i = 0; i < count; i++)
        written += uses[i].is_written;
    if (!written)
        return PWJ_OK;
    write *writes = pwj_allocate(allocator, written * (2 * sizeof(write) + sizeof(region)) +
                                                count * sizeof(uint32_t));
    if (!writes)
        return PWJ_ERROR_MEMORY;
    region *regions = (region *)(writes + 2 * written);
    finder f = {uses, count, regions, 0, (uint32_t *)(regions + written)};
    written = 0;
    for (size_t i = 0; i < count; i++)
        if (uses[i].is_written)
            writes[written++] = (write){uses[i].start, i};
    merge_writes(&f, sort(writes, writes + written, written), written);
    assign_batches(&f, flags);
    pwj_release(allocator, writes);
    return PWJ_OK;
}
