/* From a typed kernel to a flat program and its scalar prologue. */
#ifndef PWJ_LOWERING_PASSES_LOWER_H
#define PWJ_LOWERING_PASSES_LOWER_H

#include "base/buffer.h"
#include "ir/typed_kernel.h"
#include "lowering/capabilities.h"
#include "lowering/operand_type.h"
#include "lowering/passes/prologue.h"
#include "lowering/phase.h"

typedef struct pwj_lowered {
    pwj_program program;
    const pwj_prologue *prologue;
    pwj_phases phases; /* of a sweep that reduces, if they were asked for */
} pwj_lowered;

/* What a layout key asks of lowering: which sweep of a kernel that was typed with shapes, and how.
 */
typedef struct pwj_sweep_choice {
    uint32_t number;
    bool wants_phases;
    pwj_phase_options options;
    uint8_t planes, repeated_in_planes, stepped_in_planes; /* of plan/vector/planes.h, or 0 */
} pwj_sweep_choice;

/* `inputs` has a type for each of the source's inputs and `outputs` one for each output, whose
 * dtype the result is cast to. `arena` is the one that the kernel was typed in. */
pwj_status pwj_lower(pwj_arena *arena, const pwj_typed_kernel *kernel,
                     const pwj_operand_type *inputs, const pwj_operand_type *outputs,
                     const pwj_capabilities *capabilities, pwj_lowered *lowered);

/* The same for one sweep of a kernel that was typed with shapes. */
pwj_status pwj_lower_sweep(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs, const pwj_operand_type *outputs,
                           const pwj_capabilities *capabilities, pwj_sweep_choice choice,
                           pwj_lowered *lowered);

/* Divides such a kernel into sweeps, and appends them as a pwj_sweeps. */
pwj_status pwj_find_sweeps(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs, pwj_buffer *bytes);

/* Fills PWJ_MAX_HOISTS zeroed `hoists` for a pointwise kernel, the costliest first. */
pwj_status pwj_find_hoists(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs, pwj_hoist *hoists);

/* Appends the typed graph, the prologue and the program, as text. */
void pwj_print_lowered(pwj_buffer *text, const pwj_typed_kernel *kernel,
                       const pwj_lowered *lowered);

#endif
