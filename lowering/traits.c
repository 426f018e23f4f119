#include "lowering/traits.h"

#include "ir/convert.h"
#include "ir/syntax/library.h"

#include <string.h>

void pwj_traits_restrict(const pwj_device_traits *device, pwj_capabilities *capabilities) {
    pwj_dtype_set *lacks = capabilities->lacks;
    capabilities->device = device;
    if (!(device->capabilities & PWJ_CAN_FMA))
        lacks[PWJ_OP_FMA] = PWJ_MACHINE_SET;
    if (!(device->capabilities & PWJ_CAN_FLOAT16))
        lacks[PWJ_OP_FROM_FLOAT16] = lacks[PWJ_OP_TO_FLOAT16] = PWJ_MACHINE_SET;
    if (!(device->capabilities & PWJ_CAN_BFLOAT16))
        lacks[PWJ_OP_TO_BFLOAT16] = PWJ_MACHINE_SET;
}

pwj_dtype_set pwj_traits_missing_dtypes(const pwj_device_traits *device) {
    const uint32_t flaws = PWJ_FLOAT32_FLUSHES | PWJ_FLOAT32_DIVIDES_LOOSELY;
    return (device->capabilities & flaws ? PWJ_SET(PWJ_FLOAT32) : 0) |
           (device->capabilities & PWJ_CAN_FLOAT64 ? 0 : PWJ_SET(PWJ_FLOAT64)) |
           (device->capabilities & PWJ_CAN_INT64 ? 0 : PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64));
}

static pwj_dtype_set dtypes_in(const pwj_graph *graph) {
    pwj_dtype_set dtypes = 0;
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        dtypes |= PWJ_SET(graph->nodes[ref].dtype);
    for (uint32_t i = 0; i < graph->parameter_count; i++)
        dtypes |= PWJ_SET(graph->parameters[i]);
    return dtypes;
}

static bool divides_float32(const pwj_graph *graph) {
    for (const pwj_node *node = graph->nodes + 1; node < graph->nodes + graph->node_count; node++)
        if (node->dtype == PWJ_FLOAT32 && (node->op == PWJ_OP_DIV || node->op == PWJ_OP_TAME_DIV ||
                                           node->op == PWJ_OP_SQRT || node->op == PWJ_OP_TAME_SQRT))
            return true;
    return false;
}

static pwj_status check_float32(const pwj_program *program) {
    if (program->device->capabilities & PWJ_FLOAT32_FLUSHES)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "it flushes subnormal float32 to zero");
    bool divides = divides_float32(&program->body);
    for (uint32_t i = 0; i < program->routine_count; i++)
        divides |= divides_float32(&program->routines[i]);
    return divides
               ? PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "it does not round float32 `/` and sqrt correctly")
               : PWJ_OK;
}

/* An input counts even if it is not read, since the code may load it all the same. */
pwj_status pwj_traits_check_program(const pwj_program *program, pwj_math math) {
    if (!program->device)
        return PWJ_OK;
    pwj_dtype_set used = dtypes_in(&program->body);
    for (uint32_t i = 0; i < program->routine_count; i++)
        used |= dtypes_in(&program->routines[i]);
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (program->operands[i].role != PWJ_ROLE_POSITION)
            used |= PWJ_SET(program->operands[i].stored);
    const pwj_dtype_set missing = used & pwj_traits_missing_dtypes(program->device);
    if (!missing)
        return PWJ_OK;
    if (missing == PWJ_SET(PWJ_FLOAT32))
        return math == PWJ_MATH_FAST ? PWJ_OK : check_float32(program);
    return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "it has no %s",
                    pwj_dtype_in(PWJ_FLOAT64, missing) ? "float64" : "int64");
}

/* ---- Overrides ------------------------------------------------------------------------------- */

typedef struct override_check {
    const pwj_device_traits *device;
    pwj_arena arena;
} override_check;

static void check_overrides(void *argument) {
    override_check *check = argument;
    pwj_arena *arena = &check->arena;
    pwj_library library;
    pwj_library_open(&library, arena);
    for (size_t i = 0; i < check->device->override_count; i++) {
        const pwj_override *o = check->device->overrides ? &check->device->overrides[i] : NULL;
        if (!o || !o->function || !o->symbol || !o->symbol[0] ||
            (o->dtype != PWJ_FLOAT32 && o->dtype != PWJ_FLOAT64))
            PWJ_RAISE(arena, PWJ_ERROR_DEVICE,
                      "its override %zu needs a function, float32 or float64, and a symbol", i);
        const pwj_definition *function = pwj_library_find(&library, o->function, (pwj_spelling){0});
        if (!function || !pwj_library_is_public(&library, o->function))
            PWJ_RAISE(arena, PWJ_ERROR_DEVICE, "it overrides '%s', which is no library function",
                      o->function);
        if (strcmp(function->name, o->function) != 0)
            PWJ_RAISE(arena, PWJ_ERROR_DEVICE, "it overrides '%s', which it must call '%s'",
                      o->function, function->name);
    }
}

pwj_status pwj_traits_check_overrides(const pwj_device_traits *device,
                                      const pwj_allocator *allocator) {
    if (!device->override_count)
        return PWJ_OK;
    override_check check = {device, {.allocator = allocator}};
    const pwj_status status = pwj_arena_run(&check.arena, check_overrides, &check);
    pwj_arena_destroy(&check.arena);
    return status;
}

static bool is_all_of(const pwj_graph *callee, pwj_dtype dtype) {
    bool is_so = callee->result_count == 1;
    for (uint32_t i = 0; is_so && i <= callee->parameter_count; i++) {
        const pwj_dtype each = i < callee->parameter_count
                                   ? callee->parameters[i]
                                   : callee->nodes[callee->results[0]].dtype;
        is_so = pwj_dtype_parts(each) == 1 && pwj_part_dtype(each) == dtype;
    }
    return is_so;
}

const char *pwj_traits_find_override(const pwj_device_traits *device, const pwj_graph *callee) {
    if (!device || !callee->is_overridable || callee->is_positional)
        return NULL;
    for (size_t i = 0; i < device->override_count; i++) {
        const pwj_override *o = &device->overrides[i];
        if (strcmp(o->function, callee->name) == 0 && is_all_of(callee, o->dtype))
            return o->symbol;
    }
    return NULL;
}
