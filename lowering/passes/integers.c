/* Decides where each operation on Python's integers is checked. A check in the body takes time, and
 * makes a GPU call wait, so it is the last resort. With a scalar n, in
 *
 *     for i in range(1000):
 *         y += x * (n * n * n) + x * (2 * i + 1) + x * (i * n)
 *         k *= 3
 *
 * the host computes n * n * n with 128 bits; ranges.c proves that 2 * i + 1 fits; the host checks
 * i * n at i = 0 and i = 999; and only k * 3 is checked in each round.
 *
 * Each operation is copied both with and without its check. A reader that needs only the low 64
 * bits takes the unchecked copy, and a check that nothing needs is dropped with the other dead
 * nodes. So `1 << i` may be 2^63 where it goes straight into a uint64.
 *
 * What is made here for the host may read a value from inside a branch that has ended. That is
 * mended when the prologue is split off, which leaves out the branches that vary. */
#include "lowering/passes/passes.h"

#include "ir/word.h"
#include "lowering/passes/ranges.h"

enum {
    /* With more operations on the host, their results could be too many to pass as uniforms. */
    MOST_WIDE_OPERATIONS = 120,
    /* A wider range is usually a loose one, and checking its ends would refuse sound calls. */
    SMALL_RANGE = 1 << 16,
};

/* The least and greatest values that something takes in a call, as nodes for the host. */
typedef struct ends {
    pwj_ref low, high; /* absent if they are not known */
    bool have_scalars; /* if not, ranges.c knows as much */
    bool are_loose;    /* the values may well not reach them */
} ends;

/* What the new graph holds for one old node, besides its copy. */
typedef struct notes {
    pwj_ref unchecked; /* the true value on the host, or its low 64 bits in the body */
    ends ends;
    pwj_ref may_be[2];   /* of a bool: a uniform that holds if any lane can have that truth */
    pwj_ref first_round; /* in a loop's test: its value then, if that is uniform */
} notes;

typedef struct region {
    pwj_ref guard;     /* a uniform that holds if any lane can be here */
    bool may_be_empty; /* even so, since lanes or rounds may pass it by */
} region;

typedef struct rewriter {
    pwj_arena *arena;
    const pwj_graph *graph;
    const bool *varies;
    const pwj_facts *facts;
    bool passes_wide_results;
    pwj_graph_builder *builder;
    pwj_ref *copies;
    notes *notes;
    region here;
    PWJ_LIST(region) outer;
} rewriter;

static pwj_ref integer(const rewriter *r, int64_t value) {
    return pwj_graph_constant(r->builder, PWJ_INT64, (uint64_t)value);
}

static pwj_ref truth(const rewriter *r, bool value) {
    return pwj_graph_constant(r->builder, PWJ_BOOL, value);
}

static pwj_ref logical(const rewriter *r, pwj_op op, pwj_ref a, pwj_ref b) {
    return PWJ_ADD(r->builder, op, PWJ_BOOL, a, b);
}

static pwj_ref on_host(const rewriter *r, pwj_exact_op op, pwj_dtype dtype, pwj_ref a, pwj_ref b) {
    return pwj_graph_add(r->builder, (pwj_node){PWJ_OP_EXACT, dtype, 0, {r->here.guard, a, b}, op});
}

static pwj_ref after(const rewriter *r, pwj_ref value, pwj_ref check) {
    return PWJ_ADD(r->builder, PWJ_OP_AFTER, pwj_graph_node(r->builder, value)->dtype, value,
                   check);
}

/* ---- Guards ---------------------------------------------------------------------------------- */

/* The host does its checks before any branch, so they must be told which branches no lane takes:
 * `x > 0 and n != 0` guards a division by n as well as `n != 0` does. */
static pwj_ref may_be(const rewriter *r, pwj_ref condition, bool value) {
    if (!r->varies[condition])
        return value ? r->copies[condition] : logical(r, PWJ_OP_NOT, r->copies[condition], 0);
    const pwj_ref known = r->notes[condition].may_be[value];
    return known ? known : truth(r, true);
}

static pwj_ref bound_condition(const rewriter *r, const pwj_node *node, bool value) {
    const pwj_ref a = node->operands[0], b = node->operands[1], c = node->operands[2];
    if (node->op == PWJ_OP_NOT)
        return may_be(r, a, !value);
    if (node->op == PWJ_OP_AND || node->op == PWJ_OP_OR)
        return logical(r, (node->op == PWJ_OP_AND) == value ? PWJ_OP_AND : PWJ_OP_OR,
                       may_be(r, a, value), may_be(r, b, value));
    if (node->op != PWJ_OP_SELECT && node->op != PWJ_OP_PHI)
        return 0;
    if (!c)
        return may_be(r, b, value);
    const pwj_ref chooser = node->op == PWJ_OP_PHI ? r->graph->nodes[a].operands[0] : a;
    return logical(r, PWJ_OP_OR,
                   logical(r, PWJ_OP_AND, may_be(r, chooser, true), may_be(r, b, value)),
                   logical(r, PWJ_OP_AND, may_be(r, chooser, false), may_be(r, c, value)));
}

/* Whether a loop that varies can make a first round. */
static pwj_ref may_start(const rewriter *r, const pwj_loop *loop) {
    const pwj_ref condition = r->graph->nodes[loop->guard].operands[1];
    for (pwj_ref ref = loop->head + 1; ref < loop->guard; ref++) {
        pwj_node node = r->graph->nodes[ref];
        if (node.op == PWJ_OP_CARRY && !r->varies[node.operands[1]])
            r->notes[ref].first_round = r->copies[node.operands[1]];
        bool is_known = pwj_op_is_primitive(node.op);
        for (int i = 0; is_known && i < 3 && node.operands[i]; i++) {
            const pwj_ref operand = node.operands[i];
            node.operands[i] = !r->varies[operand]    ? r->copies[operand]
                               : operand > loop->head ? r->notes[operand].first_round
                                                      : 0;
            is_known = node.operands[i];
        }
        if (is_known)
            r->notes[ref].first_round = pwj_graph_add(r->builder, node);
    }
    const pwj_ref at_first = condition > loop->head ? r->notes[condition].first_round : 0;
    return at_first ? at_first : may_be(r, condition, true);
}

static void enter(rewriter *r, pwj_ref guard, bool may_be_empty) {
    PWJ_PUSH(r->arena, r->outer, r->here);
    r->here = (region){logical(r, PWJ_OP_AND, r->here.guard, guard),
                       r->here.may_be_empty || may_be_empty};
}

/* ---- Ends ------------------------------------------------------------------------------------ */

static ends ends_of(const rewriter *r, pwj_ref ref) {
    const pwj_range range = r->facts[ref].range;
    if (!r->varies[ref])
        return (ends){r->copies[ref], r->copies[ref],
                      !pwj_graph_is_constant(r->builder, r->copies[ref]), false};
    const ends known = r->notes[ref].ends;
    if (range.low < -SMALL_RANGE || range.high > SMALL_RANGE || (known.low && !known.are_loose))
        return known;
    return (ends){integer(r, (int64_t)range.low), integer(r, (int64_t)range.high), false, true};
}

static pwj_ref extreme(const rewriter *r, pwj_exact_op op, pwj_ref a, pwj_ref b) {
    return a == b ? a : on_host(r, op, PWJ_INT64, a, b);
}

static ends join_ends(const rewriter *r, ends a, ends b) {
    if (!a.low || !b.low)
        return (ends){0};
    return (ends){extreme(r, PWJ_EXACT_MINIMUM, a.low, b.low),
                  extreme(r, PWJ_EXACT_MAXIMUM, a.high, b.high), a.have_scalars || b.have_scalars,
                  true};
}

/* For an operation that is monotonic in each operand while the other is held. */
static ends at_corners(const rewriter *r, pwj_exact_op op, ends a, ends b) {
    if (!a.low || !b.low)
        return (ends){0};
    ends result = {0};
    for (int i = 0; i < 4; i++) {
        const pwj_ref value =
            on_host(r, op, PWJ_INT64, i & 1 ? a.high : a.low, i & 2 ? b.high : b.low);
        const ends corner = {value, value, a.have_scalars || b.have_scalars, false};
        const bool repeats = (i & 1 && a.low == a.high) || (i & 2 && b.low == b.high);
        result = i == 0 ? corner : repeats ? result : join_ends(r, result, corner);
    }
    /* Two operands that vary may do so together, as in `i - i`. */
    result.are_loose = a.are_loose || b.are_loose || (a.low != a.high && b.low != b.high);
    return result;
}

/* Use this for operations that can fail at small numbers. Checking an end that no lane reaches, as
 * when a branch or a `break` avoids it, would refuse ordinary calls. */
static ends if_reached(const rewriter *r, ends range) {
    return range.are_loose || r->here.may_be_empty ? (ends){0} : range;
}

static ends ends_of_exact(const rewriter *r, pwj_ref ref) {
    const pwj_ref *operands = r->graph->nodes[ref].operands;
    const pwj_exact_op op = (pwj_exact_op)r->graph->nodes[ref].immediate;
    const pwj_dtype dtype = r->graph->nodes[ref].dtype;
    const ends a = ends_of(r, operands[1]), b = ends_of(r, operands[2]);
    const ends zero = {integer(r, 0), integer(r, 0), false, false};
    const bool a_is_natural = r->facts[operands[1]].range.low >= 0;
    switch (op) {
    case PWJ_EXACT_ADD:
    case PWJ_EXACT_SUB:
    case PWJ_EXACT_MUL:
        return at_corners(r, op, a, b);
    case PWJ_EXACT_POW:
        return a_is_natural ? if_reached(r, at_corners(r, op, a, b)) : (ends){0};
    case PWJ_EXACT_SHIFT_LEFT:
        return if_reached(r, at_corners(r, op, a, b));
    case PWJ_EXACT_FLOOR_DIVIDE:
    case PWJ_EXACT_SHIFT_RIGHT:
        return join_ends(r, a, at_corners(r, PWJ_EXACT_SUB, zero, a));
    case PWJ_EXACT_REMAINDER:
        return a_is_natural ? join_ends(r, a, at_corners(r, PWJ_EXACT_MINIMUM, b, zero))
                            : join_ends(r, b, zero);
    case PWJ_EXACT_CONVERT:
    case PWJ_EXACT_FIT:
        return dtype == PWJ_INT64 || dtype == PWJ_INT32 || op != PWJ_EXACT_FIT ? a
                                                                               : if_reached(r, a);
    default: /* knowing nothing is always right */
        return (ends){0};
    }
}

/* Finds the ends of a `range` loop's counter, and of each variable that gains a scalar a round. */
static void find_loop_ends(const rewriter *r, const pwj_loop *loop, pwj_counter counter) {
    const pwj_node *nodes = r->graph->nodes;
    const ends rounds = {integer(r, 0),
                         pwj_graph_constant(r->builder, PWJ_UINT64, r->facts[loop->head].rounds),
                         false, true};
    for (pwj_ref ref = loop->nexts; ref < loop->end; ref++) {
        const pwj_ref carry = nodes[ref].operands[0];
        const pwj_node *next = &nodes[nodes[ref].operands[1]];
        if ((!pwj_is_exact(next, PWJ_EXACT_ADD) && !pwj_is_exact(next, PWJ_EXACT_SUB)) ||
            next->operands[1] != carry || next->operands[2] > loop->head)
            continue;
        const ends first = ends_of(r, nodes[carry].operands[1]);
        if (carry != counter.carry) {
            const ends gain = at_corners(r, PWJ_EXACT_MUL, rounds, ends_of(r, next->operands[2]));
            r->notes[carry].ends = at_corners(r, (pwj_exact_op)next->immediate, first, gain);
            continue;
        }
        const pwj_ref back = integer(r, counter.rises ? -1 : 1);
        const ends last = at_corners(r, PWJ_EXACT_ADD, ends_of(r, counter.stop),
                                     (ends){back, back, false, false});
        const pwj_exact_op further = counter.rises ? PWJ_EXACT_MAXIMUM : PWJ_EXACT_MINIMUM;
        r->notes[carry].ends = join_ends(r, first, at_corners(r, further, first, last));
        r->notes[carry].ends.are_loose =
            r->varies[nodes[carry].operands[1]] || r->varies[counter.stop] ||
            pwj_word_magnitude(PWJ_INT64, nodes[next->operands[2]].immediate) > 1;
    }
}

/* ---- Checks in the body ---------------------------------------------------------------------- */

static pwj_ref fail_if(const rewriter *r, pwj_ref value, pwj_ref condition, pwj_failure failure) {
    const pwj_dtype dtype = pwj_graph_node(r->builder, value)->dtype;
    return pwj_graph_add(r->builder,
                         (pwj_node){PWJ_OP_FAIL_IF, dtype, 0, {value, condition}, failure});
}

static pwj_ref real(const rewriter *r, pwj_op op, pwj_ref a, pwj_ref b) {
    return PWJ_ADD(r->builder, op, PWJ_FLOAT32, a, b);
}

static pwj_ref real_constant(const rewriter *r, float value) {
    return pwj_graph_constant(r->builder, PWJ_FLOAT32, pwj_word_of_float(value));
}

static pwj_ref estimate_power(const rewriter *r, pwj_ref x, pwj_ref y, pwj_ref exponent) {
    const pwj_ref size = real(r, PWJ_OP_MAXIMUM, real(r, PWJ_OP_ABS, x, 0), real_constant(r, 1.5F));
    const pwj_ref bits = real(r, PWJ_OP_MUL, y, real(r, PWJ_OP_FAST_LOG2, size, 0));
    const pwj_ref power = real(r, PWJ_OP_FAST_EXP2, bits, 0);
    const pwj_ref parity = PWJ_ADD(r->builder, PWJ_OP_AND, PWJ_INT64, exponent, integer(r, 1));
    const pwj_ref with_sign = PWJ_ADD(r->builder, PWJ_OP_SELECT, PWJ_FLOAT32,
                                      logical(r, PWJ_OP_NE, parity, integer(r, 0)),
                                      real(r, PWJ_OP_COPYSIGN, power, x), power);
    return PWJ_ADD(r->builder, PWJ_OP_SELECT, PWJ_FLOAT32,
                   logical(r, PWJ_OP_LT, size, real_constant(r, 2)), x, with_sign);
}

/* Estimates the true result as a float32. Absent if the result fits whenever the operands do. */
static pwj_ref estimate(const rewriter *r, pwj_exact_op op, pwj_ref a, pwj_ref b) {
    const pwj_ref x = real(r, PWJ_OP_CONVERT, a, 0), y = real(r, PWJ_OP_CONVERT, b, 0);
    switch (op) {
    case PWJ_EXACT_ADD:
        return real(r, PWJ_OP_ADD, x, y);
    case PWJ_EXACT_SUB:
        return real(r, PWJ_OP_SUB, x, y);
    case PWJ_EXACT_MUL:
        return real(r, PWJ_OP_MUL, x, y);
    case PWJ_EXACT_FLOOR_DIVIDE:
        return real(r, PWJ_OP_DIV, x, y);
    case PWJ_EXACT_SHIFT_LEFT:
        return real(
            r, PWJ_OP_MUL, x,
            real(r, PWJ_OP_FAST_EXP2, real(r, PWJ_OP_MINIMUM, y, real_constant(r, 100)), 0));
    case PWJ_EXACT_POW:
        return estimate_power(r, x, y, b);
    default:
        return 0;
    }
}

/* A result that has wrapped is at least 2^64 from the true one, which even a float32 can tell. */
static pwj_ref check_in_body(const rewriter *r, const pwj_node *node, pwj_ref value) {
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    const pwj_ref a = r->copies[node->operands[1]];
    const pwj_dtype from = r->graph->nodes[node->operands[1]].dtype;
    pwj_ref holds;
    if (op == PWJ_EXACT_FIT) {
        const uint64_t most = pwj_dtype_highest(node->dtype), own_most = pwj_dtype_highest(from);
        const int64_t least = from == PWJ_UINT64 ? 0 : pwj_dtype_lowest(node->dtype);
        const pwj_ref low = pwj_graph_constant(r->builder, from, (uint64_t)least);
        const pwj_ref high =
            pwj_graph_constant(r->builder, from, most < own_most ? most : own_most);
        holds =
            logical(r, PWJ_OP_AND, logical(r, PWJ_OP_LE, low, a), logical(r, PWJ_OP_LE, a, high));
    } else if (op == PWJ_EXACT_TRUNCATE) {
        holds = logical(r, PWJ_OP_LT, PWJ_ADD(r->builder, PWJ_OP_ABS, from, a),
                        pwj_graph_constant(r->builder, from, pwj_word_of_real(from, 0x1p63)));
    } else {
        const pwj_ref near = estimate(r, op, a, r->copies[node->operands[2]]);
        if (!near)
            return value;
        const pwj_ref gap = real(r, PWJ_OP_SUB, near, real(r, PWJ_OP_CONVERT, value, 0));
        holds = logical(r, PWJ_OP_LT, real(r, PWJ_OP_ABS, gap, 0), real_constant(r, 0x1p63F));
    }
    return fail_if(r, value, logical(r, PWJ_OP_NOT, holds, 0),
                   op == PWJ_EXACT_FIT ? PWJ_FAILURE_DOES_NOT_FIT : PWJ_FAILURE_OVERFLOW);
}

/* Checks a divisor, a shift's count or an exponent. */
static pwj_ref check_right_operand(const rewriter *r, const pwj_node *node, pwj_ref value) {
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    const pwj_ref b = r->copies[node->operands[2]];
    const bool is_power = op == PWJ_EXACT_POW;
    if (!r->varies[node->operands[2]]) {
        const pwj_ref trial = on_host(r, op, node->dtype, integer(r, is_power), b);
        return after(r, value, on_host(r, PWJ_EXACT_NARROW, node->dtype, trial, integer(r, 0)));
    }
    const bool counts = is_power || op == PWJ_EXACT_SHIFT_LEFT || op == PWJ_EXACT_SHIFT_RIGHT;
    const pwj_ref zero = pwj_graph_constant(r->builder, pwj_graph_node(r->builder, b)->dtype, 0);
    const pwj_ref passed =
        fail_if(r, truth(r, true), logical(r, counts ? PWJ_OP_LT : PWJ_OP_EQ, b, zero),
                is_power ? PWJ_FAILURE_FRACTION
                : counts ? PWJ_FAILURE_NEGATIVE_SHIFT
                         : PWJ_FAILURE_ZERO_DIVISION);
    /* The value may be a float, which a FAIL_IF cannot pass on. */
    return PWJ_ADD(r->builder, PWJ_OP_SELECT, node->dtype, passed, value,
                   pwj_graph_constant(r->builder, node->dtype, 1));
}

/* ---- Operations ------------------------------------------------------------------------------ */

static pwj_ref low_bits(const rewriter *r, pwj_ref ref, pwj_dtype dtype) {
    return PWJ_ADD(r->builder, PWJ_OP_CONVERT, dtype,
                   r->varies[ref] ? r->notes[ref].unchecked : r->copies[ref]);
}

/* The result's low bits, from just those of the operands where they are enough. */
static pwj_ref compute_unchecked(const rewriter *r, const pwj_node *node) {
    static const pwj_op primitives[] = {
        [PWJ_EXACT_ADD] = PWJ_OP_ADD, [PWJ_EXACT_SUB] = PWJ_OP_SUB, [PWJ_EXACT_MUL] = PWJ_OP_MUL};
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    const pwj_ref a = node->operands[1], b = node->operands[2];
    const pwj_dtype dtype = node->dtype;
    if (op <= PWJ_EXACT_MUL)
        return PWJ_ADD(r->builder, primitives[op], dtype, low_bits(r, a, dtype),
                       low_bits(r, b, dtype));
    if (op == PWJ_EXACT_AND && r->facts[b].range.low >= 0)
        return PWJ_ADD(r->builder, PWJ_OP_AND, dtype, low_bits(r, a, dtype),
                       PWJ_ADD(r->builder, PWJ_OP_CONVERT, dtype, r->copies[b]));
    if (op > PWJ_EXACT_DIV && pwj_dtype_in(dtype, PWJ_INTEGER_SET))
        return low_bits(r, a, dtype);
    return r->copies[node->operands[0]];
}

static void rewrite_varying(const rewriter *r, pwj_ref ref) {
    const pwj_node *node = &r->graph->nodes[ref];
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    const pwj_facts *facts = &r->facts[ref];
    const bool is_trusted = node->flags & PWJ_NODE_TRUSTED;
    const ends range = ends_of_exact(r, ref);
    pwj_ref value = compute_unchecked(r, node), wrapped = r->copies[node->operands[0]];
    if (!facts->is_safe && !is_trusted)
        value = wrapped = check_right_operand(r, node, wrapped);
    r->notes[ref].unchecked = value;

    if (range.have_scalars && !facts->fits && !is_trusted) {
        const pwj_exact_op test = pwj_exact_is_wide(op) ? PWJ_EXACT_NARROW : op;
        value = after(r, value, on_host(r, test, node->dtype, range.low, integer(r, 0)));
        value = after(r, value, on_host(r, test, node->dtype, range.high, integer(r, 0)));
    } else if (!facts->fits && !is_trusted) {
        value = check_in_body(r, node, op == PWJ_EXACT_AND ? value : wrapped);
    }
    r->copies[ref] = value;
    if (pwj_exact_is_wide(op))
        r->notes[ref].ends = range;
    else
        r->notes[ref].unchecked = value;
}

/* A library function's argument that varies, as a counter does, is checked in the body. */
static void rewrite_requirement(const rewriter *r, pwj_ref ref) {
    const pwj_node *node = &r->graph->nodes[ref];
    const pwj_ref fails = logical(r, PWJ_OP_NOT, r->copies[node->operands[1]], 0);
    const pwj_failure failure = (pwj_failure)r->graph->nodes[node->operands[2]].immediate;
    r->notes[ref].unchecked = r->copies[ref] = node->flags & PWJ_NODE_TRUSTED
                                                   ? truth(r, true)
                                                   : fail_if(r, truth(r, true), fails, failure);
}

static void rewrite_uniform(rewriter *r, pwj_ref ref) {
    const pwj_node *node = &r->graph->nodes[ref];
    const pwj_exact_op op = (pwj_exact_op)node->immediate;
    const region here = r->here;
    if (node->flags & PWJ_NODE_TRUSTED)
        r->here.guard = truth(r, false);
    pwj_ref value = on_host(r, op, node->dtype, r->notes[node->operands[1]].unchecked,
                            r->notes[node->operands[2]].unchecked);
    r->notes[ref].unchecked = value;
    if (pwj_exact_is_wide(op))
        value = on_host(r, PWJ_EXACT_NARROW, node->dtype, value, integer(r, 0));
    /* A wrapped power is a loop, which the host cannot take out of a branch that varies. */
    r->copies[ref] = r->passes_wide_results || op == PWJ_EXACT_POW
                         ? value
                         : after(r, r->copies[node->operands[0]], value);
    r->here = here;
}

static void enter_loop_body(rewriter *r, pwj_ref head) {
    const pwj_loop loop = pwj_loop_at(r->graph, head);
    const pwj_counter counter = pwj_find_counter(r->graph, &loop);
    const pwj_node *nodes = r->graph->nodes;
    if (!r->varies[head]) { /* the host runs it whole */
        enter(r, truth(r, true), false);
        return;
    }
    const bool is_range = counter.carry && nodes[head].immediate == PWJ_NO_LIMIT;
    enter(r, may_start(r, &loop),
          !is_range || nodes[nodes[loop.guard].operands[1]].op != PWJ_OP_LT);
    if (is_range)
        find_loop_ends(r, &loop, counter);
}

static void rewrite_other(rewriter *r, pwj_ref ref) {
    const pwj_node *node = &r->graph->nodes[ref];
    const pwj_ref a = node->operands[0], b = node->operands[1], c = node->operands[2];
    notes *noted = &r->notes[ref];
    noted->unchecked = r->copies[ref] = node->op == PWJ_OP_FAIL_IF && r->facts[ref].is_safe
                                            ? r->copies[a]
                                            : pwj_graph_copy_node(r->builder, *node, r->copies);
    if (node->op == PWJ_OP_IF)
        enter(r, may_be(r, a, true), r->varies[a]);
    else if (node->op == PWJ_OP_WHILE)
        enter_loop_body(r, a);
    else if (node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP)
        r->here = r->outer.items[--r->outer.count];

    for (int value = 0; value < 2 && r->varies[ref] && node->dtype == PWJ_BOOL; value++)
        noted->may_be[value] = bound_condition(r, node, value);
    if (!r->varies[ref] || (node->dtype != PWJ_INT64 && node->dtype != PWJ_UINT64))
        return;
    if (node->op == PWJ_OP_SELECT || node->op == PWJ_OP_PHI)
        noted->ends = join_ends(r, ends_of(r, b), ends_of(r, c ? c : b));
    else if (node->op == PWJ_OP_MINIMUM || node->op == PWJ_OP_MAXIMUM)
        noted->ends =
            at_corners(r, node->op == PWJ_OP_MINIMUM ? PWJ_EXACT_MINIMUM : PWJ_EXACT_MAXIMUM,
                       ends_of(r, a), ends_of(r, b));
    else if (node->op == PWJ_OP_FAIL_IF)
        noted->ends = ends_of(r, a);
}

void pwj_check_integers(pwj_arena *arena, pwj_flat *flat, uint64_t max_iterations) {
    const pwj_graph *graph = &flat->body;
    bool has_checks = false;
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        has_checks |=
            graph->nodes[ref].op == PWJ_OP_EXACT || graph->nodes[ref].op == PWJ_OP_FAIL_IF;
    if (!has_checks)
        return;

    const bool *varies = pwj_find_varying(arena, flat);
    uint32_t wide_operations = 0;
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        wide_operations += graph->nodes[ref].op == PWJ_OP_EXACT && !varies[ref];
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    rewriter r = {.arena = arena,
                  .graph = graph,
                  .varies = varies,
                  .facts = pwj_find_ranges(arena, graph, varies, max_iterations),
                  .passes_wide_results = wide_operations <= MOST_WIDE_OPERATIONS,
                  .builder = &builder,
                  .copies = PWJ_NEW(arena, pwj_ref, graph->node_count),
                  .notes = PWJ_NEW(arena, notes, graph->node_count)};
    r.here.guard = truth(&r, true);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        if (node->op != PWJ_OP_EXACT)
            rewrite_other(&r, ref);
        else if (varies[ref] && node->immediate == PWJ_EXACT_REQUIRE)
            rewrite_requirement(&r, ref);
        else if (varies[ref])
            rewrite_varying(&r, ref);
        else
            rewrite_uniform(&r, ref);
        /* A loop's variables have gone a step further by its end. */
        for (pwj_ref carry = node->operands[0] + 1;
             node->op == PWJ_OP_END_LOOP && graph->nodes[carry].op == PWJ_OP_CARRY; carry++)
            r.notes[carry].ends = (ends){0};
    }
    flat->body = pwj_graph_finish_copy(&builder, graph, r.copies);
}
