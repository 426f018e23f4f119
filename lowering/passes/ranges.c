/* Interval analysis. In
 *
 *     for i in range(1000):
 *         if i > 0:
 *             total += 1000 // i
 *
 * the loop's test and the branch narrow i to 1..999, so the divisor is not 0, and `total` grows by
 * at most 1000 in each of 1000 rounds. A loop's variables start with their dtypes' whole ranges,
 * and each sweep over the graph bounds them by what the one before found. So every sweep's answer
 * is right, and no fixed point is needed. */
#include "lowering/passes/ranges.h"

#include "ir/word.h"

enum { SWEEPS = 4, DEEPEST = 8, WIDEST_BITS = 100, FLOAT_BITS = 52 };

#define WIDEST ((pwj_wide)1 << WIDEST_BITS)

static const pwj_range unbounded = {-WIDEST, WIDEST};

typedef struct narrowing {
    pwj_ref ref; /* absent from the mark that opens a region */
    pwj_range before;
} narrowing;

typedef struct analysis {
    pwj_arena *arena;
    const pwj_graph *graph;
    const pwj_node *nodes;
    const bool *varies;
    pwj_facts *facts;
    pwj_ref *next; /* by CARRY, its value for the next round */
    PWJ_LIST(narrowing) trail;
} analysis;

/* ---- Intervals ------------------------------------------------------------------------------- */

static pwj_wide lesser(pwj_wide a, pwj_wide b) {
    return a < b ? a : b;
}

static pwj_wide greater(pwj_wide a, pwj_wide b) {
    return a > b ? a : b;
}

static pwj_range join(pwj_range a, pwj_range b) {
    return (pwj_range){lesser(a.low, b.low), greater(a.high, b.high)};
}

static pwj_range overlap(pwj_range a, pwj_range b) {
    return (pwj_range){greater(a.low, b.low), lesser(a.high, b.high)};
}

static bool covers(pwj_range outer, pwj_range inner) {
    return outer.low <= inner.low && inner.high <= outer.high;
}

static pwj_wide largest_size(pwj_range range) {
    return greater(-range.low, range.high);
}

static bool is_bounded(pwj_range range) {
    return largest_size(range) < WIDEST;
}

static pwj_range range_of_dtype(pwj_dtype dtype) {
    if (!pwj_dtype_in(dtype, PWJ_INTEGER_SET))
        return dtype == PWJ_BOOL ? (pwj_range){0, 1} : unbounded;
    return (pwj_range){pwj_dtype_lowest(dtype), pwj_dtype_highest(dtype)};
}

/* For an operation that is monotonic in each operand while the other is held. */
static pwj_range over_corners(pwj_exact_op op, pwj_range a, pwj_range b) {
    pwj_range range = {WIDEST, -WIDEST};
    for (int corner = 0; corner < 4; corner++) {
        pwj_exact value;
        if (pwj_exact_apply(op, PWJ_INT64, pwj_exact_of_integer(corner & 1 ? a.high : a.low),
                            pwj_exact_of_integer(corner & 2 ? b.high : b.low), &value) ||
            pwj_exact_is_float(value))
            return unbounded;
        range = join(range, (pwj_range){pwj_exact_integer(value), pwj_exact_integer(value)});
    }
    return is_bounded(a) && is_bounded(b) && is_bounded(range) ? range : unbounded;
}

static pwj_range range_of_bits(pwj_exact_op op, pwj_range a, pwj_range b) {
    if (op == PWJ_EXACT_AND && (a.low >= 0 || b.low >= 0))
        return (pwj_range){0, lesser(a.low >= 0 ? a.high : WIDEST, b.low >= 0 ? b.high : WIDEST)};
    const pwj_range both = join(a, b);
    pwj_wide power = 1;
    while (power <= both.high || -power > both.low)
        power *= 2;
    return is_bounded(both) ? (pwj_range){both.low < 0 ? -power : 0, power - 1} : unbounded;
}

static pwj_range range_of_operation(pwj_exact_op op, pwj_range a, pwj_range b) {
    const pwj_range either_sign = {-largest_size(a), largest_size(a)};
    switch (op) {
    case PWJ_EXACT_SHIFT_LEFT:
    case PWJ_EXACT_SHIFT_RIGHT:
        return over_corners(op, a, (pwj_range){greater(b.low, 0), greater(b.high, 0)});
    case PWJ_EXACT_ADD:
    case PWJ_EXACT_SUB:
    case PWJ_EXACT_MUL:
    case PWJ_EXACT_MINIMUM:
    case PWJ_EXACT_MAXIMUM:
        return over_corners(op, a, b);
    case PWJ_EXACT_FLOOR_DIVIDE:
        return b.low > 0    ? over_corners(op, a, b)
               : b.low == 0 ? join(a, (pwj_range){0})
                            : either_sign;
    case PWJ_EXACT_DIV:
        return either_sign;
    case PWJ_EXACT_REMAINDER:
        return is_bounded(b) ? (pwj_range){lesser(b.low + 1, 0), greater(b.high - 1, 0)}
                             : unbounded;
    case PWJ_EXACT_POW: {
        const pwj_range sizes =
            over_corners(op, (pwj_range){greater(a.low, 0), largest_size(a)}, b);
        return a.low < 0 ? (pwj_range){-sizes.high, sizes.high} : sizes;
    }
    case PWJ_EXACT_AND:
    case PWJ_EXACT_OR:
    case PWJ_EXACT_XOR:
        return range_of_bits(op, a, b);
    case PWJ_EXACT_TRUNCATE:
    case PWJ_EXACT_CONVERT:
    case PWJ_EXACT_FIT:
    case PWJ_EXACT_NARROW:
    case PWJ_EXACT_REQUIRE:
        break;
    }
    return a;
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

/* Returns a node's range as seen by a reader that comes after the node's check. */
static pwj_range checked(const analysis *a, pwj_ref ref) {
    return overlap(a->facts[ref].range, range_of_dtype(a->nodes[ref].dtype));
}

/* A value that leaves its dtype's range wraps. A float is followed only while rounding cannot move
 * it past a whole bound. */
static pwj_range as_dtype(pwj_range range, pwj_dtype dtype) {
    const bool holds = dtype == PWJ_FLOAT64 ? largest_size(range) < (pwj_wide)1 << FLOAT_BITS
                                            : dtype != PWJ_FLOAT32;
    return holds && covers(range_of_dtype(dtype), range) ? range : range_of_dtype(dtype);
}

static void bound_exact(const analysis *a, pwj_ref ref) {
    const pwj_node *node = &a->nodes[ref];
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    pwj_range operands[2];
    for (int i = 0; i < 2;
         i++) { /* lowering/passes/integers.c leaves just these operands unchecked */
        const pwj_ref operand = node->operands[i + 1];
        const bool takes_low_bits =
            op <= PWJ_EXACT_MUL || op > PWJ_EXACT_DIV || (op == PWJ_EXACT_AND && i == 0);
        const bool is_unchecked = !a->varies[ref] || (a->varies[operand] && takes_low_bits &&
                                                      pwj_dtype_in(node->dtype, PWJ_INTEGER_SET));
        operands[i] = is_unchecked ? a->facts[operand].range : checked(a, operand);
    }
    pwj_facts *facts = &a->facts[ref];
    const pwj_range right = operands[1], range = range_of_operation(op, operands[0], right);
    const bool divides =
        op == PWJ_EXACT_FLOOR_DIVIDE || op == PWJ_EXACT_REMAINDER || op == PWJ_EXACT_DIV;
    const bool counts =
        op == PWJ_EXACT_POW || op == PWJ_EXACT_SHIFT_LEFT || op == PWJ_EXACT_SHIFT_RIGHT;
    facts->is_safe = divides ? right.low > 0 || right.high < 0 : !counts || right.low >= 0;
    facts->fits = pwj_dtype_is_machine_float(node->dtype) ||
                  covers(op == PWJ_EXACT_CONVERT ? (pwj_range){INT64_MIN, UINT64_MAX}
                                                 : range_of_dtype(node->dtype),
                         range);
    facts->range = pwj_exact_is_wide(op) ? range : as_dtype(range, node->dtype);
}

static pwj_range range_of_constant(const pwj_node *node) {
    pwj_exact value = pwj_exact_of_word(node->dtype, node->immediate);
    const bool is_float = pwj_exact_is_float(value);
    if (is_float && pwj_exact_apply(PWJ_EXACT_TRUNCATE, PWJ_INT64, value, value, &value))
        return unbounded;
    return (pwj_range){pwj_exact_integer(value) - is_float, pwj_exact_integer(value) + is_float};
}

static pwj_range range_of_node(const analysis *a, const pwj_node *node) {
    const pwj_ref *operands = node->operands;
    const pwj_range x = checked(a, operands[0]), y = checked(a, operands[1]);
    switch (node->op) {
    case PWJ_OP_CONSTANT:
        return range_of_constant(node);
    case PWJ_OP_ADD:
        return over_corners(PWJ_EXACT_ADD, x, y);
    case PWJ_OP_SUB:
        return over_corners(PWJ_EXACT_SUB, x, y);
    case PWJ_OP_MUL:
        return over_corners(PWJ_EXACT_MUL, x, y);
    case PWJ_OP_MINIMUM:
        return over_corners(PWJ_EXACT_MINIMUM, x, y);
    case PWJ_OP_MAXIMUM:
        return over_corners(PWJ_EXACT_MAXIMUM, x, y);
    case PWJ_OP_SHIFT_RIGHT:
        return y.low >= 0 && y.high < pwj_dtype_bits(node->dtype)
                   ? over_corners(PWJ_EXACT_SHIFT_RIGHT, x, y)
                   : unbounded;
    case PWJ_OP_AND:
        return range_of_bits(PWJ_EXACT_AND, x, y);
    case PWJ_OP_OR:
        return range_of_bits(PWJ_EXACT_OR, x, y);
    case PWJ_OP_LT:
    case PWJ_OP_LE:
        return (pwj_range){0, !is_bounded(join(x, y)) || x.low < y.high + (node->op == PWJ_OP_LE)};
    case PWJ_OP_SELECT:
    case PWJ_OP_PHI:
        return operands[2] ? join(y, checked(a, operands[2])) : y;
    case PWJ_OP_CONVERT:
    case PWJ_OP_FLOOR:
    case PWJ_OP_CEIL:
    case PWJ_OP_TRUNC:
    case PWJ_OP_RINT:
    case PWJ_OP_FAIL_IF:
    case PWJ_OP_BOUND:
        return x;
    default: /* knowing nothing is always right */
        return unbounded;
    }
}

/* ---- Conditions ------------------------------------------------------------------------------ */

static void narrow(analysis *a, pwj_ref ref, pwj_wide low, pwj_wide high) {
    const pwj_range range = overlap(checked(a, ref), (pwj_range){low, high});
    if (range.low > range.high) /* no lane comes here */
        return;
    PWJ_PUSH(a->arena, a->trail, ((narrowing){ref, a->facts[ref].range}));
    a->facts[ref].range = range;
}

static void assume_comparison(analysis *a, const pwj_node *node, bool truth) {
    const bool is_order = node->op == PWJ_OP_LT || node->op == PWJ_OP_LE;
    const pwj_ref left = node->operands[is_order && !truth];
    const pwj_ref right = node->operands[!is_order || truth];
    const pwj_range x = checked(a, left), y = checked(a, right);
    if (is_order) {
        const bool is_strict = (node->op == PWJ_OP_LT) == truth;
        narrow(a, left, x.low, y.high - is_strict);
        narrow(a, right, x.low + is_strict, y.high);
    } else if ((node->op == PWJ_OP_NE) == truth && y.low == y.high) {
        narrow(a, left, x.low + (x.low == y.low), x.high - (x.high == y.low));
    }
}

static void assume(analysis *a, pwj_ref condition, bool truth, int depth) {
    const pwj_node *node = &a->nodes[condition];
    const pwj_ref *operands = node->operands;
    if (depth == DEEPEST)
        return;
    if (node->op == PWJ_OP_NOT) {
        assume(a, operands[0], !truth, depth + 1);
    } else if (node->op == PWJ_OP_PHI && !operands[2]) {
        assume(a, operands[1], truth, depth + 1);
    } else if (node->op == (truth ? PWJ_OP_AND : PWJ_OP_OR)) {
        assume(a, operands[0], truth, depth + 1);
        assume(a, operands[1], truth, depth + 1);
    } else if (node->op >= PWJ_OP_EQ && node->op <= PWJ_OP_LE &&
               pwj_dtype_in(a->nodes[operands[0]].dtype, PWJ_INTEGER_SET)) {
        assume_comparison(a, node, truth);
    }
}

static void enter_region(analysis *a, pwj_ref condition) {
    PWJ_PUSH(a->arena, a->trail, (narrowing){0});
    assume(a, condition, true, 0);
}

static void leave_region(analysis *a) {
    while (a->trail.count) {
        const narrowing last = a->trail.items[--a->trail.count];
        if (!last.ref)
            return;
        a->facts[last.ref].range = last.before;
    }
}

/* ---- Loops ----------------------------------------------------------------------------------- */

static pwj_counter counter_in(const pwj_graph *graph, const pwj_loop *loop, const pwj_node *test) {
    for (pwj_ref ref = loop->nexts; test->op == PWJ_OP_LT && ref < loop->end; ref++) {
        const pwj_ref carry = graph->nodes[ref].operands[0];
        const pwj_node *next = &graph->nodes[graph->nodes[ref].operands[1]];
        const pwj_node *step = &graph->nodes[next->operands[2]];
        if (!pwj_is_exact(next, PWJ_EXACT_ADD) || next->operands[1] != carry ||
            step->op != PWJ_OP_CONSTANT || !step->immediate)
            continue;
        const bool rises = !pwj_word_is_negative(step->dtype, step->immediate);
        if (test->operands[!rises] == carry && test->operands[rises] < loop->head)
            return (pwj_counter){carry, test->operands[rises], rises};
    }
    return (pwj_counter){0};
}

pwj_counter pwj_find_counter(const pwj_graph *graph, const pwj_loop *loop) {
    const pwj_node *test = &graph->nodes[graph->nodes[loop->guard].operands[1]];
    pwj_counter counter = counter_in(graph, loop, test);
    for (int i = 0; i < 2 && !counter.carry && test->op == PWJ_OP_AND; i++)
        counter = counter_in(graph, loop, &graph->nodes[test->operands[i]]);
    return counter;
}

static uint64_t count_rounds(const analysis *a, pwj_ref head, uint64_t most_rounds) {
    const pwj_loop loop = pwj_loop_at(a->graph, head);
    const pwj_counter counter = pwj_find_counter(a->graph, &loop);
    const uint64_t limit = a->nodes[head].immediate;
    if (!counter.carry) /* a loop of the library's makes as many as it needs */
        return limit;
    const pwj_range first = checked(a, a->nodes[counter.carry].operands[1]);
    const pwj_range stop = checked(a, counter.stop);
    const pwj_wide span = counter.rises ? stop.high - first.low : first.high - stop.low;
    return (uint64_t)lesser(greater(span, 0), limit == PWJ_NO_LIMIT ? most_rounds : limit);
}

static pwj_range gain_since(const analysis *a, pwj_ref value, pwj_ref carry, int depth);

/* What all the rounds of its loop add to a variable. */
static pwj_range total_gain(const analysis *a, pwj_ref carry, int depth) {
    const pwj_range rounds = {0, a->facts[a->nodes[carry].operands[0]].rounds};
    return over_corners(PWJ_EXACT_MUL, rounds, gain_since(a, a->next[carry], carry, depth));
}

/* The range of `value` minus `carry`, if sums and choices lead from the one to the other. */
static pwj_range gain_since(const analysis *a, pwj_ref value, pwj_ref carry, int depth) {
    const pwj_node *node = &a->nodes[value];
    const pwj_ref left = node->operands[1], right = node->operands[2];
    if (value == carry)
        return (pwj_range){0, 0};
    if (value < carry || depth++ == DEEPEST)
        return unbounded;
    if (node->op == PWJ_OP_SELECT || node->op == PWJ_OP_PHI)
        return join(gain_since(a, left, carry, depth),
                    gain_since(a, right ? right : left, carry, depth));
    if (node->op == PWJ_OP_CARRY && node->operands[0] > carry) /* of an inner loop */
        return over_corners(PWJ_EXACT_ADD, gain_since(a, left, carry, depth),
                            total_gain(a, value, depth));
    if (!pwj_is_exact(node, PWJ_EXACT_ADD) && !pwj_is_exact(node, PWJ_EXACT_SUB))
        return unbounded;
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    const pwj_range gain =
        over_corners(op, gain_since(a, left, carry, depth), a->facts[right].range);
    return is_bounded(gain) || op == PWJ_EXACT_SUB
               ? gain
               : over_corners(op, gain_since(a, right, carry, depth), a->facts[left].range);
}

static pwj_range range_of_carry(const analysis *a, pwj_ref carry) {
    const pwj_range first = checked(a, a->nodes[carry].operands[1]);
    return overlap(join(first, checked(a, a->next[carry])),
                   over_corners(PWJ_EXACT_ADD, first, total_gain(a, carry, 0)));
}

static void sweep(analysis *a, uint64_t most_rounds) {
    for (pwj_ref ref = 1; ref < a->graph->node_count; ref++) {
        const pwj_node *node = &a->nodes[ref];
        pwj_facts *facts = &a->facts[ref];
        if (node->op == PWJ_OP_IF || node->op == PWJ_OP_WHILE)
            enter_region(a, node->operands[node->op == PWJ_OP_WHILE]);
        else if (node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP)
            leave_region(a);
        else if (node->op == PWJ_OP_LOOP)
            facts->rounds = count_rounds(a, ref, most_rounds);
        else if (node->op == PWJ_OP_EXACT)
            bound_exact(a, ref);
        else if (node->op == PWJ_OP_CARRY)
            facts->range = as_dtype(range_of_carry(a, ref), node->dtype);
        else if (node->dtype)
            facts->range = as_dtype(range_of_node(a, node), node->dtype);
        if (node->op == PWJ_OP_FAIL_IF)
            facts->is_safe = a->facts[node->operands[1]].range.high == 0;
    }
}

const pwj_facts *pwj_find_ranges(pwj_arena *arena, const pwj_graph *graph, const bool *varies,
                                 uint64_t most_rounds) {
    analysis a = {.arena = arena,
                  .graph = graph,
                  .nodes = graph->nodes,
                  .varies = varies,
                  .facts = PWJ_NEW(arena, pwj_facts, graph->node_count),
                  .next = PWJ_NEW(arena, pwj_ref, graph->node_count)};
    int sweeps = 1;
    for (pwj_ref ref = 0; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        a.facts[ref] = (pwj_facts){.range = unbounded, .rounds = PWJ_NO_LIMIT};
        if (node->op == PWJ_OP_NEXT) {
            a.next[node->operands[0]] = node->operands[1];
            sweeps = SWEEPS;
        }
    }
    while (sweeps--)
        sweep(&a, most_rounds);
    return a.facts;
}
