/* Expressions are grown from the top by kind (bool, integer, float or complex), so nearly all are
 * well typed, while dtypes within a kind mix freely. */
#include "tests/conformance/source.h"

#include "tests/support/element.h"

#include <string.h>

typedef enum kind { BOOLEAN, INTEGER, FLOATING, COMPLEX } kind;
enum { KIND_COUNT = COMPLEX + 1, MOST_VARIABLES = 16 };

/* In a form, $b, $i, $f and $c stand for an expression of that kind, $r for a real number, $a for
 * anything, and $k for the form's own kind or a literal of it. $I, $F and $C are dtypes, the same
 * each time in one form. $d is a dimension, $D some dimensions to reduce, and $v any input. $e is a
 * dimension that is the same each time, and $E all the others. {x|y} is one of its choices.
 *
 * A computed NaN's sign and payload may differ between backends, so `tame` keeps NaN from the
 * functions that would reveal them. */
static const char *const boolean_forms[] = {
    "($r {<|<=|>|>=|==|!=} $r)",
    "($r {<|<=|>|>=|==|!=} {0|1|-1|3|0.5|0.1|200|-129|65536})",
    "($r < $r <= $r)",
    "($a {==|!=} $a)",
    "($b {and|or|&|^|!=} $b)",
    "(not $a)",
    "(~$b)",
    "logical_{and|or|xor}($a, $a)",
    "{isnan|isinf|isfinite}($a)",
    "signbit(tame($f))",
    "isclose($f, $f)",
    "bool($a)",
    "where($b, $b, $b)",
};

static const char *const integer_forms[] = {
    "($i {+|-|*} $k)",
    "($i {+|*} $b)",
    "($i {//|%} $k)",
    "($I($r) {&|^|<<|>>} $I($r))",
    "bitwise_or($I($r), $I($r))",
    "($I($r) {<<|>>|&} {1|3|7|9|31|33|64})",
    "({-|~}$I($r))",
    "{abs|sign|square|bitwise_count}($I($r))",
    "{minimum|maximum|fmod|trunc_divide}($i, $k)",
    "{gcd|pow}($I($r), $I($r))",
    "clamp($i, {-3|0|-1000}, {5|100|70000})",
    "where($b, $i, $k)",
    "($i if $b else $k)",
    "$I($a)",
    "bitcast(tame(float32($f)), {int32|uint32})",
    "bitcast(tame(float64($f)), {int64|uint64})",
    "bitcast(tame({float16|bfloat16}($f)), {int16|uint16})",
    "{index|size}($d)",
    "randbits(7, 11)",
};

static const char *const floating_forms[] = {
    "($f {+|-|*|/} $k)",
    "($f {+|-|*|/} $r)",
    "($f * $f + $k)",
    "($r / $r)",
    "($f {//|%} $k)",
    "(-$f)",
    "fma($f, $f, $f)",
    "{abs|sqrt|floor|ceil|trunc|round|sign|reciprocal|square|frac|nan_to_num|relu}($f)",
    "{exp|exp2|expm1|log|log2|log1p|rsqrt|cbrt|sigmoid|tanh|erf|gelu|softplus}($f)",
    "{sin|cos|tan|asin|acos|atan|sinh|acosh|erfc|erfinv|lgamma|i0}($f)",
    "{minimum|maximum|fmin|fmax|hypot|atan2|pow|fmod|nextafter|logaddexp}($f, $k)",
    "copysign($f, tame($f))",
    "clamp($f, $k, $k)",
    "where($b, $f, $k)",
    "($f if $b else $k)",
    "$F($a)",
    "$F($r)",
    "bitcast(uint8($i), {float8_e4m3fn|float8_e5m2})",
    "bitcast(uint8($i), {float8_e4m3fnuz|float8_e5m2fnuz|float8_e8m0fnu})",
    "round_stochastic($f, $F, {uint16|uint32|uint64}($i))",
    "{cast_toward_zero|cast_away_from_zero}($f, $F)",
    "unpack_float4(pack_float4($f, $f))[{0|1}]",
    "bitcast(int16($i), {float16|bfloat16})",
    "{real|imag|abs|angle}($c)",
    "{rand|randn}(3, 5)",
};

static const char *const complex_forms[] = {
    "($c {+|-|*|/} $k)",
    "($c {+|-|*|/} $r)",
    "(-$c)",
    "conj($c)",
    "{sqrt|exp|log|square|tanh|reciprocal}($c)",
    "complex(float32($f), float32($f))",
    "where($b, $c, $k)",
    "$C($a)",
};

/* Each reduces `x`, and lacks the rest of its arguments. */
static const char *const reduction_forms[] = {
    "sum(x",
    "sum(x * $v",
    "{sum|mean}($F(real(x + $v))",
    "sum(float32(real(x)) * rand(3, 5)",
    "sum(x if real($v) > 0 else $v",
    "sum(int32(real(x) > 0) * int32(index($d))",
    "mean(complex64(x)",
    "prod(1 + {float32(real(x))|complex64(x)} / 4096",
    "prod(int64(real(x) > 0) * 2 + 1",
    "{amax|amin|argmax|argmin|nanmax|nanmin}(real(x)",
    "{any|all}(real(x) > {-2|2}",
    "{var|std|logsumexp|nansum|nanmean}($F(real(x))",
};

#define ANY_MODE "{mode='clip'|mode='wrap'|fill=1}"
#define ANY_OFFSET "{1|-1|2|-3|8|-33|300|size($e) // 2|1 - size($e)|int64(sum(i & 1))}"

/* Each keeps the shape of `x`. `i` has that shape too, and holds integers of any value. */
static const char *const moving_forms[] = {
    "take_along_dim(x, i, $e, " ANY_MODE ")",
    "take_along_dim(x, int64(i) % (2 * size($e)) - size($e), $e)",
    "x + take_along_dim(x, sum(i, $e, keepdim=True), $e, " ANY_MODE ")",
    "take(x, i, " ANY_MODE ")",
    "take(x, $I(sum(i, $E)), $e, " ANY_MODE ")",
    "x[sum(i & 7, but_first) % len(x)]",
    "x * take(sum(x, $e, keepdim=True), i, " ANY_MODE ")",
    "x + take(TABLE, i, " ANY_MODE ")",
    "x + TABLE[i & 7] * (3, 1, 2)[i & 1]",
    "x + searchsorted(TABLE, real(x), right={True|False})",
    "x + interp(float32(real(x)), TABLE, TABLE[::-1])",
    "roll(x, " ANY_OFFSET ", $e)",
    "x + roll(x, " ANY_OFFSET ")",
    "roll(x, (" ANY_OFFSET ", -1), ($e, $d)) * x",
    "shift(x, " ANY_OFFSET ", $e, {0|1})",
    "shift(x, " ANY_OFFSET ", $e, mode={'edge'|'reflect'})",
    "shift(x, 1, $e, mode='edge') + shift(x, -1, $e) + shift(x, 1, $d, mode='reflect')",
    "x + sum(x * shift(x, " ANY_OFFSET ", $e), $d, keepdim=True)",
};

typedef struct kind_table {
    const char *const *forms;
    size_t form_count;
    const char *literal;
    const char *cast;
} kind_table;

#define FORMS(forms) forms, TEST_COUNT(forms)
static const kind_table kinds[KIND_COUNT] = {
    {FORMS(boolean_forms), "{True|False}", "bool"},
    {FORMS(integer_forms), "{0|1|2|3|7|10|64|127|-1|-5}", "$I"},
    {FORMS(floating_forms), "{0.0|-0.0|1.0|-1.0|2.0|0.5|0.1|3|-7.25|1e-40|1e30|inf|nan}", "$F"},
    {FORMS(complex_forms), "{1j|(0.5-2j)|2.0}", "$C"},
};

typedef struct writer {
    FILE *out;
    test_random *random;
    const kernel_signature *signature;
    kind variables[MOST_VARIABLES]; /* the inputs, then the locals; named by letter */
    size_t variable_count;
    kind results[MOST_OUTPUTS];
    int indent, loop_depth;
    uint64_t usual_dimensions; /* a bit for each of those that most of the reductions are over */
} writer;

static kind kind_of(pwj_dtype dtype) {
    if (test_is_complex(dtype))
        return COMPLEX;
    return test_is_float(dtype) ? FLOATING : dtype == PWJ_BOOL ? BOOLEAN : INTEGER;
}

static size_t below(const writer *w, size_t bound) {
    return (size_t)test_random_below(w->random, bound);
}

static char letter(size_t variable) {
    return (char)('a' + variable);
}

/* ---- Expressions ----------------------------------------------------------------------------- */

static void write_expression(writer *w, kind k, int depth);
static void write_form(writer *w, const char *form, kind own, int depth);

static kind any_kind(const writer *w) {
    static const kind weighted[] = {BOOLEAN,  INTEGER,  INTEGER, FLOATING,
                                    FLOATING, FLOATING, COMPLEX};
    return test_random_chance(w->random, 50) ? w->variables[below(w, w->variable_count)]
                                             : TEST_PICK(w->random, weighted);
}

/* From the opening brace to the character before one of the choices. */
static const char *skip_to_choice(const writer *w, const char *choices) {
    size_t count = 1;
    for (const char *c = choices; *c != '}'; c++)
        count += *c == '|';
    for (size_t skipped = below(w, count); skipped > 0; skipped--)
        choices = strchr(choices + 1, '|');
    return choices;
}

static void write_dtype(const writer *w, pwj_dtype first, pwj_dtype last, size_t draw) {
    fputs(pwj_dtype_name((pwj_dtype)(first + draw % (last - first + 1))), w->out);
}

static uint64_t any_dimensions(const writer *w) {
    const size_t rank = (size_t)w->signature->rank;
    return below(w, 3) ? UINT64_C(1) << below(w, rank) : 1 + below(w, ((size_t)1 << rank) - 1);
}

static uint64_t all_but(const writer *w, uint64_t dimensions) {
    return ~dimensions & ((UINT64_C(1) << w->signature->rank) - 1);
}

static void write_tuple_of(const writer *w, uint64_t dimensions) {
    fputc('(', w->out);
    for (uint64_t left = dimensions; left; left &= left - 1)
        fprintf(w->out, "%d,", __builtin_ctzll(left));
    fputc(')', w->out);
}

/* A sum over the dimensions that the others keep may ride along with them. */
static void write_dimensions(const writer *w) {
    const uint64_t others = all_but(w, w->usual_dimensions);
    const size_t choice = below(w, 6);
    const uint64_t dimensions = choice < 3             ? w->usual_dimensions
                                : choice < 5 && others ? others
                                                       : any_dimensions(w);
    write_tuple_of(w, dimensions);
}

static void write_placeholder(writer *w, char placeholder, kind own, int depth, size_t draw) {
    static const char kind_letters[] = "bifc";
    if (placeholder == 'I')
        write_dtype(w, PWJ_INT8, PWJ_UINT64, draw);
    else if (placeholder == 'F' && draw % 5 == 0)
        write_dtype(w, PWJ_FLOAT8_E4M3FNUZ, PWJ_FLOAT8_E8M0FNU, draw);
    else if (placeholder == 'F')
        write_dtype(w, PWJ_FLOAT8_E4M3FN, PWJ_FLOAT64, draw);
    else if (placeholder == 'C')
        write_dtype(w, PWJ_COMPLEX32, PWJ_COMPLEX128, draw);
    else if (placeholder == 'd')
        fprintf(w->out, "%d", (int)below(w, 2 * (size_t)w->signature->rank) - w->signature->rank);
    else if (placeholder == 'D')
        write_dimensions(w);
    else if (placeholder == 'e')
        fprintf(w->out, "%d", (int)draw % w->signature->rank);
    else if (placeholder == 'E')
        write_tuple_of(w, all_but(w, UINT64_C(1) << (int)draw % w->signature->rank));
    else if (placeholder == 'v')
        fputc(letter(below(w, w->signature->input_count)), w->out);
    else if (placeholder == 'a')
        write_expression(w, any_kind(w), depth);
    else if (placeholder == 'r')
        write_expression(w, below(w, 2) ? INTEGER : FLOATING, depth);
    else if (placeholder != 'k')
        write_expression(w, (kind)(strchr(kind_letters, placeholder) - kind_letters), depth);
    else if (test_random_chance(w->random, 30))
        write_form(w, kinds[own].literal, own, 0);
    else
        write_expression(w, own, depth);
}

static void write_form(writer *w, const char *form, kind own, int depth) {
    const size_t draw = below(w, 1000);
    for (const char *c = form; *c; c++) {
        if (*c == '{')
            c = skip_to_choice(w, c);
        else if (*c == '|' || *c == '}')
            c = strchr(c, '}');
        else if (*c == '$')
            write_placeholder(w, *++c, own, depth, draw);
        else
            fputc(*c, w->out);
    }
}

/* A variable of that kind, or a cast of another. */
static void write_leaf(writer *w, kind k) {
    size_t variable = below(w, w->variable_count);
    for (int tries = 0; tries < 6 && w->variables[variable] != k; tries++)
        variable = below(w, w->variable_count);
    if (w->variables[variable] == k) {
        fputc(letter(variable), w->out);
    } else {
        write_form(w, kinds[k].cast, k, 0);
        fprintf(w->out, "(%c)", letter(variable));
    }
}

static void write_expression(writer *w, kind k, int depth) {
    const char *form = kinds[k].forms[below(w, kinds[k].form_count)];
    if (depth == 0 || (w->signature->rank == 0 && strstr(form, "$d")))
        write_leaf(w, k);
    else
        write_form(w, form, k, test_random_chance(w->random, 25) ? 0 : depth - 1);
}

/* ---- Statements ------------------------------------------------------------------------------ */

static void write_block(writer *w, int nesting);

static void start_line(const writer *w) {
    fprintf(w->out, "%*s", 4 * w->indent, "");
}

static void write_line(writer *w, const char *form) {
    start_line(w);
    write_form(w, form, BOOLEAN, 1);
    fputc('\n', w->out);
}

static void write_assignment(writer *w, size_t variable, kind k) {
    start_line(w);
    fprintf(w->out, "%c = ", letter(variable));
    if (variable < w->variable_count && k != BOOLEAN && below(w, 2))
        fprintf(w->out, "%c %c ", letter(variable), "+-*"[below(w, 3)]);
    write_expression(w, k, 1);
    fputc('\n', w->out);
}

static void write_return(writer *w, int depth) {
    start_line(w);
    for (size_t i = 0; i < w->signature->output_count; i++) {
        fputs(i ? ", " : "return ", w->out);
        write_expression(w, w->results[i], depth);
    }
    fputc('\n', w->out);
}

static void write_branch(writer *w, int nesting) {
    write_line(w, below(w, 4) ? "if $b:" : "if unlikely($b):");
    write_block(w, nesting);
    if (below(w, 4) == 0) {
        write_line(w, "elif $b:");
        write_block(w, nesting);
    }
    if (below(w, 2)) {
        write_line(w, "else:");
        write_block(w, nesting);
    }
}

/* Each loop has a bound, and most run for a different count of rounds in each lane. */
static void write_loop(writer *w, int nesting) {
    char text[128];
    if (below(w, 2)) {
        write_line(w, below(w, 3) ? "for _ in range({|1, |-1, }int32($r) & 3):"
                                  : "for _ in {range(2)|range(9, 0, -4)|(1, 2)}:");
    } else {
        snprintf(text, sizeof text, "rounds%d = 0", w->loop_depth);
        write_line(w, text);
        snprintf(text, sizeof text, "while rounds%d < {2|5} and $b:", w->loop_depth);
        write_line(w, text);
        snprintf(text, sizeof text, "    rounds%d += 1", w->loop_depth);
        write_line(w, text);
    }
    w->loop_depth++;
    write_block(w, nesting);
    w->loop_depth--;
}

static void write_jump(writer *w) {
    write_line(w, "if $b:");
    w->indent++;
    if (w->loop_depth > 0 && below(w, 4))
        write_line(w, "{break|continue}");
    else
        write_return(w, 0);
    w->indent--;
}

static void write_statement(writer *w, int nesting) {
    const size_t choice = below(w, 10);
    const size_t variable = below(w, w->variable_count);
    if (nesting > 0 && choice < 4)
        write_branch(w, nesting - 1);
    else if (nesting > 0 && choice < 7)
        write_loop(w, nesting - 1);
    else if (choice >= (w->loop_depth ? 7 : 9))
        write_jump(w);
    else
        write_assignment(w, variable, w->variables[variable]);
}

static void write_block(writer *w, int nesting) {
    w->indent++;
    for (size_t count = 1 + below(w, 2); count > 0; count--)
        write_statement(w, below(w, 2) ? nesting : 0);
    w->indent--;
}

/* ---- Kernels --------------------------------------------------------------------------------- */

static writer begin_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    writer w = {.out = out, .random = random, .signature = s, .indent = 1};
    for (; w.variable_count < s->input_count; w.variable_count++) {
        fprintf(out, "%s%c", w.variable_count ? ", " : "def kernel(", letter(w.variable_count));
        w.variables[w.variable_count] = kind_of(s->dtypes[w.variable_count]);
    }
    fputs("):\n", out);
    return w;
}

void write_intricate_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    fputs("def tame(x):\n    return where(isnan(x), 1.0, x)\n", out);
    writer w = begin_kernel(out, random, s);
    for (size_t i = 0; i < s->output_count; i++)
        w.results[i] = any_kind(&w);
    if (below(&w, 2)) {
        write_return(&w, 1 + (int)below(&w, 3));
        return;
    }
    if (below(&w, 2)) {
        const kind k = any_kind(&w);
        write_assignment(&w, w.variable_count, k);
        w.variables[w.variable_count++] = k;
    }
    for (size_t count = 1 + below(&w, 2); count > 0; count--)
        write_statement(&w, 2);
    write_return(&w, 1);
}

void write_plain_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    writer w = begin_kernel(out, random, s);
    start_line(&w);
    for (size_t i = 0; i < s->output_count; i++) {
        fputs(i ? ", " : "return ", out);
        for (size_t input = 0; input < s->input_count; input++)
            fprintf(out, "%s%c",
                    input == 0     ? ""
                    : below(&w, 3) ? " + "
                                   : " * ",
                    letter((input + i) % s->input_count));
        if (s->rank > 0 && below(&w, 8) == 0)
            write_form(&w, below(&w, 2) ? " + int8(index($d))" : " + uint8(randbits(1, 2))",
                       INTEGER, 0);
    }
    fputc('\n', out);
}

static void write_reduction(writer *w, const char *before, const char *after) {
    write_form(w, before, FLOATING, 0);
    write_form(w, TEST_PICK(w->random, reduction_forms), FLOATING, 0);
    write_form(w, after, FLOATING, 0);
}

void write_reducing_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    writer w = begin_kernel(out, random, s);
    w.usual_dimensions = any_dimensions(&w);
    write_line(&w, below(&w, 2) ? "x = a" : "x = a {+|*} $v");
    const size_t steps = below(&w, 3);
    for (size_t i = 0; i < steps; i++) {
        if (below(&w, 5))
            write_reduction(&w, "    x = x {+|*} ", ", $D, keepdim=True)\n");
        else
            write_line(&w, "x = {softmax|log_softmax}($F(real(x)), $d)");
    }
    const bool returns_elements = steps && below(&w, 4);
    fputs(returns_elements ? "    return x" : "    return ", out);
    for (size_t i = returns_elements; i < s->output_count; i++)
        write_reduction(&w, i ? ", " : "", ", $D, keepdim={True|False})");
    fputc('\n', out);
}

void write_moving_kernel(FILE *out, test_random *random, const kernel_signature *s) {
    fputs("TABLE = (-90, -7.5, -2, -1, -0.25, 0, 0.125, 1, 1, 3, 40, 1e4)\n", out);
    writer w = begin_kernel(out, random, s);
    fputs("    but_first = ", out);
    write_tuple_of(&w, all_but(&w, 1));
    fputc('\n', out);
    write_line(&w, "i = $I(real($v)) ^ $I(real(a) > 0) ^ $I({0|index($d) * 7|randbits(1, 2)})");
    write_line(&w, below(&w, 3) ? "x = a" : "x = a {+|*} $v");
    for (size_t i = 0; i < s->output_count; i++) {
        fprintf(out, "    x = y%zu = ", i);
        write_form(&w, TEST_PICK(random, moving_forms), FLOATING, 0);
        fputc('\n', out);
    }
    for (size_t i = 0; i < s->output_count; i++)
        fprintf(out, "%sy%zu", i ? ", " : "    return ", i);
    fputc('\n', out);
}
