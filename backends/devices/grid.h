/* What the grid runner's two files share. grid.c launches one step, and grid_list.c many. */
#ifndef PWJ_BACKENDS_DEVICES_GRID_H
#define PWJ_BACKENDS_DEVICES_GRID_H

#include "backends/devices/runner.h"
#include "lowering/plan/simt/launch.h"

typedef struct pwj_grid_header {
    uint64_t failure_guards; /* as in pwj_program */
    pwj_simt_schedule schedule;
    uint32_t argument_count;
    uint32_t argument_bytes;
    uint64_t
        starts_early; /* as pwj_cuda_starts_early says; this wide so that there is no padding */
    char name[64];
} pwj_grid_header;

typedef struct pwj_grid_code {
    void *kernel;
    pwj_grid_header header;
    uint8_t argument_kinds[];
} pwj_grid_code;

typedef struct pwj_grid_setup {
    uint64_t blocks, threads;
    char indices[];
} pwj_grid_setup;

static inline size_t pwj_grid_index_bytes(const pwj_layout_key *layout) {
    return (size_t)layout->simt.index_bytes * pwj_simt_record(layout, layout->simt.rank);
}

static inline uint32_t pwj_grid_most_blocks(const pwj_open_device *device) {
    return device->traits.max_blocks ? device->traits.max_blocks : UINT32_MAX;
}

static inline pwj_simt_call pwj_grid_call(const pwj_grid_code *code, const pwj_launch *launch,
                                          uint32_t processors) {
    return (pwj_simt_call){.space = launch->space,
                           .bases = launch->bases,
                           .layout = launch->layout,
                           .schedule = &code->header.schedule,
                           .rows = launch->rows,
                           .processors = processors};
}

static inline pwj_status pwj_grid_drive(pwj_open_device *device, const pwj_grid_code *code,
                                        uint64_t blocks, uint64_t threads, const void *arguments,
                                        void *stream) {
    const pwj_grid grid = {.size = sizeof grid,
                           .name = code->header.name,
                           .blocks = (uint32_t)blocks,
                           .threads = (uint32_t)threads,
                           .arguments = arguments,
                           .argument_bytes = code->header.argument_bytes,
                           .argument_kinds = code->argument_kinds,
                           .argument_count = code->header.argument_count};
    return PWJ_DRIVE(device, launch, code->kernel, &grid, stream);
}

static inline bool pwj_grid_can_fail(const pwj_grid_header *header, const uint64_t *uniforms) {
    if (!header->failure_guards)
        return header->schedule.can_fail;
    for (uint64_t left = header->failure_guards; left; left &= left - 1)
        if (uniforms[__builtin_ctzll(left)])
            return true;
    return false;
}

static inline bool pwj_grid_must_wait(const pwj_open_device *device, const pwj_grid_code *code,
                                      const pwj_launch *launch) {
    if (!pwj_grid_can_fail(&code->header, launch->uniforms))
        return false;
    return !device->is_capturing || (launch->check == PWJ_CHECK_SYNC &&
                                     !device->is_capturing(device->state, launch->stream));
}

#endif
