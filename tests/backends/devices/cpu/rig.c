#include "tests/backends/devices/cpu/rig.h"

#include "backends/devices/cpu/one_call.h"
#include "backends/devices/registry.h"
#include "backends/targets/processor.h"
#include "base/memory.h"
#include "ir/interpreter.h"
#include "lowering/statements.h"

#include <string.h>

const char *const rig_levels[4] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

size_t rig_runnable_levels(void) {
    const pwj_target host = pwj_processor_target();
    for (size_t i = 0; i < TEST_COUNT(rig_levels); i++)
        if (strcmp(rig_levels[i], host.name) == 0)
            return i + 1;
    cr_skip_test("this is not an x86-64 processor");
    return 0;
}

void rig_open(rig *r, const char *target, uint32_t output_count) {
    *r = (rig){.arena = {.allocator = &pwj_system_allocator},
               .program = {.name = "rig",
                           .stage_count = 1,
                           .operand_count = output_count,
                           .output_count = output_count},
               .host = {.allocator = pwj_system_allocator, .threads = 1}};
    pwj_graph_start(&r->builder, &r->arena);
    ASSERT_OK(pwj_device_open(&pwj_cpu_vendor, &r->host, (pwj_device){0}, &r->device));
    ASSERT_OK(pwj_target_from_name(target, &r->device->target));
    r->cpu = r->device->state;
}

void rig_close(rig *r) {
    for (uint32_t i = 0; i < r->loaded.count; i++)
        pwj_cpu_runner.unload(r->device, r->loaded.items[i].code);
    pwj_device_close(r->device);
    pwj_arena_destroy(&r->arena);
}

pwj_ref rig_input(rig *r, pwj_role role, pwj_dtype dtype, uint8_t parts) {
    const uint64_t operand = r->program.operand_count++;
    r->program.operands[operand] = (pwj_program_operand){role, dtype, parts, 0};
    return pwj_graph_leaf(&r->builder, PWJ_OP_PARAMETER, dtype, 2 * operand);
}

void rig_finish(rig *r, const pwj_ref *results, uint8_t parts) {
    pwj_program *program = &r->program;
    for (size_t i = 0; i < program->output_count; i++)
        program->operands[i] = (pwj_program_operand){
            PWJ_ROLE_OUTPUT, pwj_graph_node(&r->builder, results[i * parts])->dtype, parts, 0};
    program->body = pwj_graph_finish(&r->builder, results, program->output_count * parts);
    program->varies_with = pwj_find_dependences(
        &program->body, PWJ_NEW(r->builder.arena, uint64_t, program->body.node_count));
    program->cost = program->body.node_count;
    pwj_graph_summarize(&program->body, program->routines);
}

const rig_call *rig_dense_space(const rig *r, void *const *data, int64_t count) {
    rig_call *call = test_allocate(sizeof *call);
    pwj_space *space = &call->space;
    space->rank = 1;
    space->operand_count = r->program.operand_count;
    space->output_count = r->program.output_count;
    space->element_count = space->extents[0] = count;
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const pwj_program_operand operand = r->program.operands[i];
        const bool is_position = operand.role == PWJ_ROLE_POSITION;
        space->position_count += is_position;
        call->bases[i] = data ? (uintptr_t)data[i] : 0;
        space->element_sizes[i] = is_position ? 1 : operand.parts * pwj_dtypes[operand.stored].size;
        space->strides[i] = space->element_sizes[i];
    }
    return call;
}

static pwj_buffer compile(const pwj_compile_request *request) {
    const pwj_compiler *compiler = NULL;
    pwj_buffer output = {.allocator = &pwj_system_allocator};
    ASSERT_OK(pwj_compiler_open(test_compiler(), &compiler));
    ASSERT_OK(pwj_compile(compiler, request, &output));
    return output;
}

static const pwj_executable *code_for(rig *r, const pwj_layout_key *layout) {
    for (uint32_t i = 0; i < r->loaded.count; i++)
        if (memcmp(&r->loaded.items[i].layout, layout, pwj_layout_key_size(layout)) == 0)
            return r->loaded.items[i].code;
    pwj_open_device *device = r->device;
    const pwj_compile_request request = {&r->program, layout, &device->target, PWJ_FORMAT_OBJECT,
                                         false};
    pwj_buffer object = compile(&request);
    pwj_buffer image = {.allocator = &pwj_system_allocator};
    rig_code loaded = {.layout = *layout};
    ASSERT_OK(pwj_cpu_runner.link(device, &request, &object, &image));
    ASSERT_OK(pwj_cpu_runner.load(device, image.bytes, image.size, &loaded.code));
    pwj_buffer_destroy(&object);
    pwj_buffer_destroy(&image);
    PWJ_PUSH(&r->arena, r->loaded, loaded);
    return loaded.code;
}

pwj_status rig_run(rig *r, const rig_call *call) {
    pwj_space simplified = call->space;
    pwj_loop_plan loops = {0};
    pwj_space_simplify(&simplified);
    pwj_loop_plan_choose(&simplified, call->bases, PWJ_LOOPS_VECTOR, &loops);
    const pwj_executable *code = code_for(r, &loops.layout);
    const pwj_launch launch = {&simplified, &loops.layout, &loops.traversal,
                               NULL,        call->bases,   .setup = &(pwj_cpu_setup){0}};
    ASSERT_OK(pwj_cpu_runner.set_up(r->device, code, &launch, &(size_t){0}));
    return pwj_cpu_runner.launch(r->device, code, &launch);
}

const char *rig_assembly(rig *r, const rig_call *call) {
    pwj_loop_plan loops = {0};
    pwj_loop_plan_choose(&call->space, call->bases, PWJ_LOOPS_VECTOR, &loops);
    const pwj_layout_key layout = loops.layout;
    code_for(r, &layout);
    pwj_buffer text = compile(&(pwj_compile_request){&r->program, &layout, &r->device->target,
                                                     PWJ_FORMAT_ASSEMBLY, false});
    const char *kept = pwj_arena_copy(&r->arena, text.bytes, text.size);
    pwj_buffer_destroy(&text);
    return kept;
}

static uint64_t address_of(const rig_call *call, uint32_t operand, int64_t number) {
    const pwj_space *space = &call->space;
    uint64_t address = call->bases[operand];
    for (int32_t d = space->rank - 1; d >= 0; d--) {
        address += (uint64_t)(number % space->extents[d] * pwj_space_stride(space, d, operand));
        number /= space->extents[d];
    }
    return address;
}

static void *part_of(const rig *r, uint32_t operand, uint64_t address, unsigned part) {
    return (char *)(uintptr_t)address +
           (size_t)part * pwj_dtypes[r->program.operands[operand].stored].size;
}

bool rig_interpret(const rig *r, const rig_call *call) {
    const pwj_program *program = &r->program;
    uint64_t parameters[2 * PWJ_MAX_OPERANDS] = {0};
    const size_t words = pwj_frame_words(&program->body, program->routines, program->routine_count);
    const pwj_frame frame = {
        .routines = program->routines,
        .parameters = parameters,
        .values = test_allocate(8 * words),
    };
    for (int64_t number = 0; number < call->space.element_count; number++) {
        for (uint32_t i = program->output_count; i < program->operand_count; i++) {
            const pwj_program_operand operand = program->operands[i];
            const uint64_t address = address_of(call, i, number);
            for (unsigned p = 0; p < operand.parts; p++)
                parameters[2 * i + p] =
                    operand.role == PWJ_ROLE_POSITION
                        ? address
                        : test_load_bits(operand.stored, part_of(r, i, address, p));
        }
        if (pwj_interpret(&program->body, &frame))
            return false;
        const pwj_ref *result = program->body.results;
        for (uint32_t i = 0; i < program->output_count; i++)
            for (unsigned p = 0; p < program->operands[i].parts; p++)
                test_store_bits(program->operands[i].stored,
                                part_of(r, i, address_of(call, i, number), p),
                                frame.values[*result++]);
    }
    return true;
}
