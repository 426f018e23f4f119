/* Two strided views share a byte when a sum of their strides, each taken a bounded number of times,
 * lands in a short interval. That is a knapsack problem, so it is searched under a budget, largest
 * stride first. Views cut from one array need only a few steps: each stride outweighs those below
 * it, which leaves it two or three counts to try, and where strides have a common divisor that the
 * distance between the views lacks (even and odd columns), there is nothing to try at all. */
#include "lowering/layout/overlap.h"

#include "lowering/layout/view.h"

enum { BUDGET = 20000 };

/* `stride` taken 0 to `most` times. */
typedef struct term {
    int64_t stride;
    int64_t most;
} term;

/* Spans are below PWJ_MAX_SPAN, so no sum of terms overflows. */
typedef struct sum {
    term terms[2 * PWJ_MAX_RANK]; /* the largest stride first */
    int32_t count;
    int32_t budget;
} sum;

static void start_sum(sum *s, int32_t budget) {
    s->count = 0;
    s->budget = budget;
}

static void add_term(sum *s, term added) {
    if (added.stride == 0 || added.most == 0)
        return;
    int32_t place = s->count++;
    for (; place > 0 && s->terms[place - 1].stride < added.stride; place--)
        s->terms[place] = s->terms[place - 1];
    s->terms[place] = added;
}

static void add_operand(sum *s, const pwj_space *space, uint32_t operand) {
    for (int32_t d = 0; d < space->rank; d++)
        add_term(s, (term){(int64_t)pwj_magnitude(pwj_space_stride(space, d, operand)),
                           space->extents[d] - 1});
}

/* Two terms are one if the smaller fills every gap that the larger leaves. */
static void merge_terms(sum *s) {
    int32_t kept = 0;
    for (int32_t i = 0; i < s->count; i++) {
        term next = s->terms[i];
        for (; kept > 0; kept--) {
            const term last = s->terms[kept - 1];
            const int64_t ratio = last.stride / next.stride;
            if (last.stride % next.stride != 0 || ratio > next.most + 1)
                break;
            next.most += ratio * last.most;
        }
        s->terms[kept++] = next;
    }
    s->count = kept;
}

static int64_t reach_from(const sum *s, int32_t first) {
    int64_t reach = 0;
    for (int32_t i = first; i < s->count; i++)
        reach += s->terms[i].stride * s->terms[i].most;
    return reach;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* However the terms are split, the larger ones add up to a multiple of their common divisor, which
 * must come within the smaller ones' reach of the interval. */
static bool divisors_allow(const sum *s, int32_t first, int64_t low, int64_t high) {
    int64_t reach = reach_from(s, first);
    int64_t divisor = 0;
    for (int32_t i = first; i < s->count; i++) {
        divisor = common_divisor(s->terms[i].stride, divisor);
        reach -= s->terms[i].stride * s->terms[i].most;
        if (high - high % divisor + reach < low)
            return false;
    }
    return true;
}

/* Whether the terms from `first` on may add up to a value from `low` to `high`. */
static bool may_reach(sum *s, int32_t first, int64_t low, int64_t high) {
    if (high < 0)
        return false;
    if (low <= 0)
        return true;
    s->budget -= 1 + s->count - first;
    if (s->budget < 0)
        return true;
    if (first == s->count || !divisors_allow(s, first, low, high))
        return false;
    const term t = s->terms[first];
    const int64_t rest = reach_from(s, first + 1);
    for (int64_t times = high / t.stride < t.most ? high / t.stride : t.most;
         times >= 0 && times * t.stride + rest >= low; times--)
        if (may_reach(s, first + 1, low - times * t.stride, high - times * t.stride))
            return true;
    return false;
}

/* Counts up from the lowest element of `a` and down from the highest of `b`: the two meet when the
 * steps cover the distance between those, give or take an element. */
bool pwj_operands_overlap(const pwj_space *space, const uint64_t *bases, uint32_t a, uint32_t b) {
    const pwj_byte_range range_a = pwj_byte_range_of(space, a);
    const pwj_byte_range range_b = pwj_byte_range_of(space, b);
    const uint64_t first_of_a = bases[a] - range_a.below;
    const uint64_t last_of_b = bases[b] - range_b.below + range_b.size - 1;
    const uint64_t distance = last_of_b - first_of_a;
    if (distance > range_a.size + range_b.size - 2)
        return false;
    sum s;
    start_sum(&s, BUDGET);
    add_operand(&s, space, a);
    add_operand(&s, space, b);
    merge_terms(&s);
    const int64_t slack = space->element_sizes[a] + space->element_sizes[b] - 2;
    return may_reach(&s, 0, (int64_t)distance - slack, (int64_t)distance);
}

/* Whether a step or more along `leading` can be undone, to within an element, by steps either way
 * along the dimensions after it. Counts are shifted to start from 0. */
static bool may_step_back(sum *dimensions, int32_t leading, int64_t size) {
    const term first = dimensions->terms[leading];
    const int64_t middle = reach_from(dimensions, leading + 1) - first.stride;
    if (middle <= -size)
        return false;
    sum s;
    start_sum(&s, dimensions->budget);
    add_term(&s, (term){first.stride, first.most - 1});
    for (int32_t i = leading + 1; i < dimensions->count; i++)
        add_term(&s, (term){dimensions->terms[i].stride, 2 * dimensions->terms[i].most});
    merge_terms(&s);
    const bool found = may_reach(&s, 0, middle - (size - 1), middle + (size - 1));
    dimensions->budget = s.budget;
    return found;
}

bool pwj_operand_overlaps_itself(const pwj_space *space, uint32_t operand) {
    for (int32_t d = 0; d < space->rank; d++)
        if (space->extents[d] > 1 && pwj_space_stride(space, d, operand) == 0)
            return true;
    sum dimensions;
    start_sum(&dimensions, BUDGET);
    add_operand(&dimensions, space, operand);
    for (int32_t i = 0; i < dimensions.count; i++)
        if (may_step_back(&dimensions, i, space->element_sizes[operand]))
            return true;
    return false;
}
