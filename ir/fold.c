#include "ir/fold.h"

#include "ir/evaluate.h"
#include "ir/exact.h"
#include "ir/word.h"

#include <math.h>

/* A node beside copies of its operands, which stay good while the builder grows. */
typedef struct site {
    pwj_graph_builder *builder;
    pwj_op op;
    pwj_dtype dtype;
    pwj_ref a, b, c;
    pwj_node left, right;
} site;

static pwj_node node_at(const site *s, pwj_ref ref) {
    return *pwj_graph_node(s->builder, ref);
}

static bool is_word(const site *s, pwj_ref ref, uint64_t word) {
    return pwj_graph_is_constant(s->builder, ref) && node_at(s, ref).immediate == word;
}

static bool is_real(const site *s, pwj_ref ref, double value) {
    return is_word(s, ref, pwj_word_of_real(s->dtype, value));
}

static pwj_ref truth(const site *s, bool value) {
    return pwj_graph_constant(s->builder, PWJ_BOOL, value);
}

static pwj_ref negation(const site *s, pwj_ref condition) {
    return PWJ_ADD(s->builder, PWJ_OP_NOT, PWJ_BOOL, condition);
}

static bool are_opposite(const site *s, pwj_ref a, pwj_ref b) {
    return (node_at(s, a).op == PWJ_OP_NOT && node_at(s, a).operands[0] == b) ||
           (node_at(s, b).op == PWJ_OP_NOT && node_at(s, b).operands[0] == a);
}

static pwj_ref fold_constants(const site *s) {
    const pwj_ref operands[] = {s->a, s->b, s->c};
    for (unsigned i = 0; i < pwj_ops[s->op].arity && i < 3; i++)
        if (!pwj_graph_is_constant(s->builder, operands[i]))
            return 0;
    return pwj_graph_constant(s->builder, s->dtype,
                              pwj_evaluate(s->op, s->left.dtype, s->dtype, s->left.immediate,
                                           s->right.immediate, node_at(s, s->c).immediate));
}

/* x / 2^k is x * 2^-k, whenever that factor is itself a float. */
static pwj_ref fold_division(const site *s) {
    if (s->right.op != PWJ_OP_CONSTANT)
        return 0;
    const double divisor = pwj_word_real(s->dtype, s->right.immediate);
    const uint64_t inverse = pwj_word_of_real(s->dtype, 1 / divisor);
    int exponent;
    if (fabs(frexp(divisor, &exponent)) != 0.5 || pwj_word_real(s->dtype, inverse) * divisor != 1)
        return 0;
    return PWJ_ADD(s->builder, PWJ_OP_MUL, s->dtype, s->a,
                   pwj_graph_constant(s->builder, s->dtype, inverse));
}

static pwj_ref fold_arithmetic(const site *s) {
    const bool real = pwj_dtype_in(s->dtype, PWJ_FLOAT_SET);
    if (s->op == PWJ_OP_MUL) {
        if (real ? is_real(s, s->b, 1) : is_word(s, s->b, 1))
            return s->a;
        return !real && is_word(s, s->b, 0) ? s->b : 0;
    }
    const bool adds = s->op == PWJ_OP_ADD;
    if (real && adds ? is_real(s, s->b, -0.0) : is_word(s, s->b, 0))
        return s->a;
    if (s->right.op == PWJ_OP_NEG)
        return PWJ_ADD(s->builder, adds ? PWJ_OP_SUB : PWJ_OP_ADD, s->dtype, s->a,
                       s->right.operands[0]);
    return 0;
}

static pwj_ref fuse(const site *s) {
    const bool on_left = s->left.op == PWJ_OP_MUL;
    if (!on_left && s->right.op != PWJ_OP_MUL)
        return 0;
    const pwj_ref *factors = on_left ? s->left.operands : s->right.operands;
    pwj_ref terms[] = {factors[0], factors[1], on_left ? s->b : s->a};
    if (s->op == PWJ_OP_SUB) {
        pwj_ref *subtracted = &terms[on_left ? 2 : 1];
        *subtracted = PWJ_ADD(s->builder, PWJ_OP_NEG, s->dtype, *subtracted);
    }
    return PWJ_ADD(s->builder, PWJ_OP_FAST_MULTIPLY_ADD, s->dtype, terms[0], terms[1], terms[2]);
}

static pwj_ref fold_bitwise(const site *s) {
    const uint64_t ones = pwj_word_mask(s->dtype);
    if (s->op == PWJ_OP_XOR) {
        if (is_word(s, s->b, ones))
            return PWJ_ADD(s->builder, PWJ_OP_NOT, s->dtype, s->a);
        if (s->a == s->b)
            return pwj_graph_constant(s->builder, s->dtype, 0);
        return is_word(s, s->b, 0) ? s->a : 0;
    }
    const uint64_t absorbing = s->op == PWJ_OP_AND ? 0 : ones;
    if (is_word(s, s->b, absorbing) || are_opposite(s, s->a, s->b))
        return pwj_graph_constant(s->builder, s->dtype, absorbing);
    return s->a == s->b || is_word(s, s->b, absorbing ^ ones) ? s->a : 0;
}

static pwj_ref fold_comparison(const site *s) {
    const pwj_dtype dtype = s->left.dtype;
    const bool equality = s->op == PWJ_OP_EQ || s->op == PWJ_OP_NE;
    const pwj_node inner = node_at(s, s->left.operands[0]);
    const bool converted = s->left.op == PWJ_OP_CONVERT;
    const bool may_be_nan = pwj_dtype_in(converted ? inner.dtype : dtype, PWJ_FLOAT_SET) &&
                            pwj_dtype_in(dtype, PWJ_FLOAT_SET);
    if (s->a == s->b && !may_be_nan)
        return truth(s, s->op == PWJ_OP_EQ || s->op == PWJ_OP_LE);
    if (equality && dtype == PWJ_BOOL && s->right.op == PWJ_OP_CONSTANT)
        return (s->op == PWJ_OP_EQ) == s->right.immediate ? s->a : negation(s, s->a);
    if (equality && converted && inner.dtype == PWJ_BOOL && is_word(s, s->b, 0))
        return s->op == PWJ_OP_NE ? s->left.operands[0] : negation(s, s->left.operands[0]);
    if (pwj_dtype_in(dtype, PWJ_UNSIGNED_SET)) {
        if (s->op == PWJ_OP_LT && is_word(s, s->b, 0))
            return truth(s, false);
        if (s->op == PWJ_OP_LE && is_word(s, s->a, 0))
            return truth(s, true);
    }
    return 0;
}

/* A choice between what comes out of a branch and a value from before it is that branch's PHI, and
 * so costs nothing when the branch is skipped. */
static pwj_ref fold_into_phi(const site *s, pwj_ref chosen, pwj_ref other, bool when) {
    const pwj_node phi = node_at(s, chosen);
    if (phi.op != PWJ_OP_PHI)
        return 0;
    const pwj_ref branch = phi.operands[0];
    const pwj_ref condition = node_at(s, branch).operands[0];
    if (when ? condition != s->a : !are_opposite(s, condition, s->a))
        return 0;
    const bool stands_before = other < branch || pwj_ops[node_at(s, other).op].arity == 0;
    if (!stands_before || s->builder->sites.items[branch].home != s->builder->region)
        return 0;
    return PWJ_ADD(s->builder, PWJ_OP_PHI, s->dtype, branch, phi.operands[1], other);
}

static pwj_ref fold_bool_select(const site *s) {
    if (pwj_graph_is_constant(s->builder, s->b))
        return is_word(s, s->b, 1)
                   ? PWJ_ADD(s->builder, PWJ_OP_OR, PWJ_BOOL, s->a, s->c)
                   : PWJ_ADD(s->builder, PWJ_OP_AND, PWJ_BOOL, negation(s, s->a), s->c);
    if (pwj_graph_is_constant(s->builder, s->c))
        return is_word(s, s->c, 1)
                   ? PWJ_ADD(s->builder, PWJ_OP_OR, PWJ_BOOL, negation(s, s->a), s->b)
                   : PWJ_ADD(s->builder, PWJ_OP_AND, PWJ_BOOL, s->a, s->b);
    return 0;
}

static pwj_ref fold_select(const site *s) {
    if (s->left.op == PWJ_OP_CONSTANT)
        return s->left.immediate ? s->b : s->c;
    if (s->b == s->c)
        return s->b;
    if (s->left.op == PWJ_OP_NOT)
        return PWJ_ADD(s->builder, PWJ_OP_SELECT, s->dtype, s->left.operands[0], s->c, s->b);
    pwj_ref folded = s->dtype == PWJ_BOOL ? fold_bool_select(s) : 0;
    if (!folded)
        folded = fold_into_phi(s, s->b, s->c, true);
    if (!folded)
        folded = fold_into_phi(s, s->c, s->b, false);
    if (folded)
        return folded;
    const pwj_node otherwise = node_at(s, s->c);
    if (s->right.op == PWJ_OP_SELECT && s->right.operands[0] == s->a)
        return PWJ_ADD(s->builder, PWJ_OP_SELECT, s->dtype, s->a, s->right.operands[1], s->c);
    if (otherwise.op == PWJ_OP_SELECT && otherwise.operands[0] == s->a)
        return PWJ_ADD(s->builder, PWJ_OP_SELECT, s->dtype, s->a, s->b, otherwise.operands[2]);
    return 0;
}

/* A value that already stands outside the branch needs no way out of it. */
static pwj_ref fold_phi(const site *s) {
    const bool inside = s->builder->sites.items[s->b].home == s->a;
    if (inside)
        return 0;
    return s->c ? PWJ_ADD(s->builder, PWJ_OP_SELECT, s->dtype, s->left.operands[0], s->b, s->c)
                : s->b;
}

static bool keeps_every_value(pwj_dtype from, pwj_dtype to) {
    const pwj_dtype_traits *source = &pwj_dtypes[from];
    const pwj_dtype_traits *target = &pwj_dtypes[to];
    return source->kind <= target->kind && source->digits <= target->digits;
}

/* Whether a value is a choice among a few literals, as a weak value that varies usually is. */
static bool is_literal_choice(const site *s, pwj_ref ref, int depth) {
    const pwj_node node = node_at(s, ref);
    if (node.op == PWJ_OP_SELECT && depth > 0)
        return is_literal_choice(s, node.operands[1], depth - 1) &&
               is_literal_choice(s, node.operands[2], depth - 1);
    return node.op == PWJ_OP_CONSTANT;
}

/* For a conversion whose operand is a SELECT. */
static pwj_ref convert_each_choice(const site *s) {
    const pwj_ref *choice = s->left.operands;
    const pwj_ref chosen = PWJ_ADD(s->builder, s->op, s->dtype, choice[1]);
    const pwj_ref other = PWJ_ADD(s->builder, s->op, s->dtype, choice[2]);
    return PWJ_ADD(s->builder, PWJ_OP_SELECT, s->dtype, choice[0], chosen, other);
}

static pwj_ref fold_convert(const site *s) {
    enum { DEEPEST_CHOICE = 8 };
    if (s->left.dtype == s->dtype)
        return s->a;
    const pwj_ref *inner = s->left.operands;
    if (s->left.op == PWJ_OP_CONVERT &&
        keeps_every_value(node_at(s, inner[0]).dtype, s->left.dtype))
        return PWJ_ADD(s->builder, PWJ_OP_CONVERT, s->dtype, inner[0]);
    return is_literal_choice(s, s->a, DEEPEST_CHOICE) ? convert_each_choice(s) : 0;
}

static pwj_ref fold_bitcast(const site *s) {
    if (s->left.dtype == s->dtype)
        return s->a;
    if (s->left.op == PWJ_OP_BITCAST)
        return PWJ_ADD(s->builder, PWJ_OP_BITCAST, s->dtype, s->left.operands[0]);
    return 0;
}

/* The operand's own operand, if it is the operation `inverse`. */
static pwj_ref undo(const site *s, pwj_op inverse) {
    return s->left.op == inverse ? s->left.operands[0] : 0;
}

/* A narrow float that is only passed along, chosen among others or given another sign need never be
 * widened. */
static pwj_ref fold_narrow(const site *s) {
    const pwj_op widening = pwj_narrow_ops[pwj_narrow_dtypes[s->op]].widening;
    if (s->op == widening)
        return 0;
    const pwj_node inner = node_at(s, s->left.operands[0]);
    const bool is_abs = s->left.op == PWJ_OP_ABS;
    if ((is_abs || s->left.op == PWJ_OP_NEG) && inner.op == widening && s->dtype == PWJ_UINT16)
        return PWJ_ADD(s->builder, is_abs ? PWJ_OP_AND : PWJ_OP_XOR, s->dtype, inner.operands[0],
                       pwj_graph_constant(s->builder, s->dtype, is_abs ? 0x7fff : 0x8000));
    if (s->left.op != PWJ_OP_SELECT)
        return undo(s, widening);
    const pwj_ref *choice = s->left.operands;
    for (int i = 1; i < 3; i++)
        if (node_at(s, choice[i]).op != widening && !pwj_graph_is_constant(s->builder, choice[i]))
            return 0;
    return convert_each_choice(s);
}

/* The value of a constant, or of a few exact operations on constants. */
static bool evaluate_exactly(const site *s, pwj_node node, int depth, pwj_exact *value) {
    if (node.op == PWJ_OP_CONSTANT) {
        *value = pwj_exact_of_word(node.dtype, node.immediate);
        return true;
    }
    pwj_exact a, b;
    const pwj_exact_op op = (pwj_exact_op)node.immediate;
    if (node.op != PWJ_OP_EXACT || depth == 0 ||
        !evaluate_exactly(s, node_at(s, node.operands[1]), depth - 1, &a) ||
        !evaluate_exactly(s, node_at(s, node.operands[2]), depth - 1, &b) ||
        pwj_exact_apply(op, node.dtype, a, b, value))
        return false;
    if (!pwj_exact_is_wide(op))
        *value = pwj_exact_of_word(node.dtype, value->low);
    return true;
}

static pwj_ref fold_exact(const site *s, pwj_node node) {
    enum { DEEPEST_EXACT = 4 };
    pwj_exact value;
    if (!evaluate_exactly(s, node, DEEPEST_EXACT, &value))
        return 0;
    if (pwj_dtype_is_machine_float(s->dtype))
        return pwj_graph_constant(s->builder, s->dtype,
                                  pwj_word_of_real(s->dtype, pwj_word_double(value.low)));
    return pwj_exact_fits(value, s->dtype) ? pwj_graph_constant(s->builder, s->dtype, value.low)
                                           : 0;
}

static pwj_ref fold_by_rule(const site *s) {
    switch (s->op) {
    case PWJ_OP_ADD:
    case PWJ_OP_SUB:
    case PWJ_OP_MUL:
        return fold_arithmetic(s);
    case PWJ_OP_DIV:
    case PWJ_OP_TAME_DIV:
    case PWJ_OP_FAST_DIV:
        return fold_division(s);
    case PWJ_OP_NEG:
    case PWJ_OP_NOT:
        return undo(s, s->op);
    case PWJ_OP_ABS:
        if (s->left.op == PWJ_OP_ABS || s->left.op == PWJ_OP_NEG)
            return PWJ_ADD(s->builder, PWJ_OP_ABS, s->dtype, s->left.operands[0]);
        return 0;
    case PWJ_OP_MINIMUM:
    case PWJ_OP_MAXIMUM:
        return s->a == s->b ? s->a : 0;
    case PWJ_OP_AND:
    case PWJ_OP_OR:
    case PWJ_OP_XOR:
        return fold_bitwise(s);
    case PWJ_OP_SHIFT_LEFT:
    case PWJ_OP_SHIFT_RIGHT:
        return is_word(s, s->b, 0) ? s->a : 0;
    case PWJ_OP_EQ:
    case PWJ_OP_NE:
    case PWJ_OP_LT:
    case PWJ_OP_LE:
        return fold_comparison(s);
    case PWJ_OP_SELECT:
        return fold_select(s);
    case PWJ_OP_PHI:
        return fold_phi(s);
    case PWJ_OP_FAIL_IF:
        return is_word(s, s->b, false) ? s->a : 0;
    case PWJ_OP_BOUND:
        return s->left.op == PWJ_OP_CONSTANT ? s->a : 0;
    case PWJ_OP_AFTER:
        return s->right.op == PWJ_OP_CONSTANT ? s->a : 0;
    case PWJ_OP_CONVERT:
        return fold_convert(s);
    case PWJ_OP_BITCAST:
        return fold_bitcast(s);
        PWJ_NARROW_OPS(PWJ_OP_CASE)
        return fold_narrow(s);
    default: /* having no rule is always right */
        return 0;
    }
}

static void order_operands(const pwj_graph_builder *builder, pwj_node *node) {
    const pwj_ref a = node->operands[0];
    const pwj_ref b = node->operands[1];
    const bool a_is_constant = pwj_graph_is_constant(builder, a);
    if (a_is_constant == pwj_graph_is_constant(builder, b) ? a > b : a_is_constant) {
        node->operands[0] = b;
        node->operands[1] = a;
    }
}

pwj_ref pwj_fold(pwj_graph_builder *builder, pwj_node *node) {
    if (pwj_ops[node->op].commutes)
        order_operands(builder, node);
    const pwj_ref *operands = node->operands;
    const site s = {
        builder,
        node->op,
        node->dtype,
        operands[0],
        operands[1],
        operands[2],
        *pwj_graph_node(builder, operands[0]),
        *pwj_graph_node(builder, operands[1]),
    };
    if (s.op == PWJ_OP_EXACT)
        return fold_exact(&s, *node);
    pwj_ref folded = pwj_op_is_primitive(s.op) ? fold_constants(&s) : 0;
    if (!folded && (node->flags & PWJ_NODE_FUSIBLE))
        folded = fuse(&s);
    return folded ? folded : fold_by_rule(&s);
}
