/* Interleaving in compiled code. Take planar RGB that is converted to pixels:
 *
 *     extents 89401 3; strides: output 6 2, input 4 357604
 *
 * Flattened, the input would be staged. By planes, the inner dimension leaves the space and the
 * program has a copy of its body for each of the three. Every input becomes three, and the output's
 * element is a whole pixel, whose parts the code shuffles together as it does a complex number's:
 *
 *     extents 89401; strides: output 6, inputs 4 4 4
 *
 * Such a plan's key has the number of planes, and each input's access along the next dimension out.
 * Its traversal is still the flattened one with every input staged, which serves if the program was
 * not worth copying, or if only the code of a dense call is at hand. */
#ifndef PWJ_LOWERING_PLAN_VECTOR_PLANES_H
#define PWJ_LOWERING_PLAN_VECTOR_PLANES_H

#include "lowering/plan/vector/traversal.h"

/* Changes a traversal and its key to go by planes, if that pays for a compile of its own. */
void pwj_planes_choose(const pwj_space *space, pwj_traversal *traversal, pwj_layout_key *layout);

/* The number of planes in a key; 0 for any other plan. */
static inline unsigned pwj_plane_count(const pwj_layout_key *layout) {
    return layout->execution == PWJ_EXECUTION_VECTOR ? layout->simt.planes : 0;
}

/* A bit for each input that is the same in all the planes, so that they share the work on it. */
static inline uint8_t pwj_repeated_in_planes(const pwj_layout_key *layout) {
    return layout->simt.second;
}

/* A bit for each input whose planes lie among other elements, as those of RGBA's colours do. */
static inline uint8_t pwj_stepped_in_planes(const pwj_layout_key *layout) {
    unsigned stepped = 0;
    for (unsigned i = 0; pwj_plane_count(layout) && i < layout->operand_count; i++)
        stepped |= (unsigned)(layout->accesses[i] >= PWJ_ACCESS_STEP_2) << i;
    return (uint8_t)stepped;
}

/* The key of the code for such a plan: that of the copied program, or else a dense call's. */
void pwj_planes_layout(const pwj_layout_key *whole, uint32_t output_count, bool is_copied,
                       pwj_layout_key *own);

/* The space and the bases that the copied program runs on. */
void pwj_planes_space(const pwj_space *whole, const uint64_t *whole_bases, pwj_space *own,
                      uint64_t *own_bases);

#endif
