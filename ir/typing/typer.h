/* The typer runs a function's syntax tree on values that are known only by type. What can be
 * decided is decided, and each remaining operation becomes a node of that function's graph. */
#ifndef PWJ_IR_TYPING_TYPER_H
#define PWJ_IR_TYPING_TYPER_H

#include "ir/exact.h"
#include "ir/graph_builder.h"
#include "ir/syntax/library.h"
#include "ir/typed_kernel.h"
#include "ir/typing/value.h"

typedef struct pwj_typer {
    pwj_arena *arena;
    pwj_typed_kernel *kernel;
    pwj_library library;
    pwj_names constants[2]; /* the values of top-level names: the user's, then the library's */
    PWJ_LIST(pwj_graph) callees;
    PWJ_LIST(struct pwj_instance *) instances; /* one for each callee */
    struct pwj_instance *buckets[4096];
    uint32_t steps;
    const int64_t *extents; /* as in pwj_typing_request */
    /* For the frame, which kernel.c may have to type the kernel again to find. */
    bool needs_frame;
    bool has_blank_frame;  /* all its extents are taken to be 1 */
    uint64_t left_out;     /* a bit for each input that does not count towards it */
    uint64_t only_indexed; /* a bit for each input that was found to be only looked up in */
} pwj_typer;

/* After a function's locals come slots that say where each lane is, so that `break`, `continue` and
 * `return` are assignments like any other. */
typedef enum pwj_control {
    PWJ_CONTROL_LIVE,     /* the lane is at the current statement */
    PWJ_CONTROL_STOPPED,  /* it has left the innermost loop */
    PWJ_CONTROL_RETURNED, /* it has left the function */
    PWJ_CONTROL_RESULT,
    PWJ_CONTROL_COUNT,
} pwj_control;

typedef struct pwj_binding {
    uint32_t slot;
    pwj_value value;
} pwj_binding;

/* One function being typed. */
typedef struct pwj_scope {
    pwj_typer *typer;
    const struct pwj_scope *caller;
    const pwj_definition *definition;
    pwj_rules rules;
    pwj_graph_builder builder;
    uint32_t offset; /* in the definition's text, of what is being typed */
    uint32_t depth;  /* of nesting, callers' included */
    pwj_value *slots;
    PWJ_LIST(pwj_binding) trail; /* what each assignment replaced, so that it can be undone */
    uint32_t *visits;            /* by slot, the last pass over slots to have met it */
    uint32_t visit;
    bool round_was_left; /* the innermost loop has had a `break` or `continue` so far */
    /* For iteration.c: the `for` whose items are being typed, and whether Python would put off
     * the present expression until a round needs it. */
    const pwj_statement *heading;
    bool is_lazy;
    /* The rest is for shape.c. A scope has no shapes unless it has `parameter_shapes`. */
    const pwj_shape_id *parameter_shapes;
    PWJ_LIST(pwj_shape_id)
    node_shapes; /* of the first nodes; later ones are found when asked for */
    PWJ_LIST(pwj_shape_id) least_shapes; /* of the same nodes; see shape.c */
    uint32_t barrier_count;
    const char *refusal; /* of the latest barrier */
} pwj_scope;

/* What the library's own arithmetic is typed under, whatever the kernel's rules are. */
#define PWJ_LIBRARY_RULES \
    ((pwj_rules){.promotion = PWJ_PROMOTION_TORCH, .default_float = PWJ_FLOAT32})

/* ---- kernel.c: root graphs ------------------------------------------------------------------- */

pwj_value pwj_parameter_value(pwj_scope *root, uint32_t number, pwj_type type);
pwj_graph pwj_finish_root(pwj_scope *root, const pwj_ref *results, uint32_t count);

/* ---- scope.c: variables and errors ----------------------------------------------------------- */

/* With no caller, the scope is the root of a typing, and has the kernel's rules. */
pwj_scope *pwj_scope_new(pwj_typer *typer, const pwj_scope *caller,
                         const pwj_definition *definition);

/* Counts work against the limits. Whatever takes time in step with a tuple's length must. */
void pwj_scope_work(const pwj_scope *scope, uint32_t steps);

static inline void pwj_scope_step(const pwj_scope *scope) {
    pwj_scope_work(scope, 1);
}

/* The same, with a level of nesting, which the caller takes off `depth` again. */
void pwj_scope_descend(pwj_scope *scope);

static inline const pwj_semantics *pwj_scope_semantics(const pwj_scope *scope) {
    return &scope->typer->kernel->source->semantics;
}

static inline uint32_t pwj_control_slot(const pwj_scope *scope, pwj_control control) {
    return scope->definition->locals.count + control;
}

static inline pwj_value pwj_control_value(const pwj_scope *scope, pwj_control control) {
    return scope->slots[pwj_control_slot(scope, control)];
}

void pwj_assign(pwj_scope *scope, uint32_t slot, pwj_value value);
void pwj_assign_control(pwj_scope *scope, pwj_control control, pwj_value value);
void pwj_undo_assignments(pwj_scope *scope, uint32_t trail_count);

/* Whether the current pass, begun by incrementing `visit`, meets that slot for the first time. */
bool pwj_first_visit(pwj_scope *scope, uint32_t slot);

/* Points the thread's message at the user's code that is being typed, and unwinds. */
noreturn void pwj_scope_unwind(const pwj_scope *scope, pwj_status status);
#define PWJ_REFUSE(scope, status, ...) pwj_scope_unwind(scope, PWJ_FAIL(status, __VA_ARGS__))

/* ---- number.c: nodes and conversions --------------------------------------------------------- */

/* `what` names the thing that wants one, in the refusal. */
pwj_value pwj_expect_number(const pwj_scope *scope, pwj_value value, const char *what);
int64_t pwj_expect_constant_integer(const pwj_scope *scope, pwj_value value, const char *what);

pwj_value pwj_node_value(const pwj_scope *scope, pwj_ref ref, pwj_category category);
pwj_ref pwj_value_node(pwj_scope *scope, pwj_value number);

/* An operation on operands that are of its dtypes already. */
pwj_value pwj_apply(pwj_scope *scope, pwj_op op, pwj_dtype result, const pwj_value *operands);

/* Whether an operation on an array has a weak result, if its operands promote to `type`. The
 * library's own arithmetic has none. */
bool pwj_gives_weak_array(const pwj_scope *scope, pwj_type type);

/* A PROMOTE, CAST or REINTERPRET. The category stays. */
pwj_value pwj_convert_value(pwj_scope *scope, pwj_op op, pwj_value number, pwj_dtype dtype);

/* Converts an operand to its operation's dtype. A weak integer must fit under NumPy's rules, and in
 * an operation that is itself weak. */
pwj_value pwj_promote_value(pwj_scope *scope, pwj_value number, pwj_type type);

pwj_value pwj_complex_value(pwj_scope *scope, pwj_value real, pwj_value imaginary);
pwj_value pwj_part_value(pwj_scope *scope, pwj_value number, unsigned part);

/* Conditions, with what is known of their likelihood. */
pwj_value pwj_truth(pwj_scope *scope, pwj_value value);
pwj_value pwj_not(pwj_scope *scope, pwj_value condition);
pwj_value pwj_and(pwj_scope *scope, pwj_value a, pwj_value b);

/* An integer or a bool, which an element cannot have where the condition holds. */
pwj_value pwj_fail_if(pwj_scope *scope, pwj_value number, pwj_value condition, pwj_failure failure);

/* ---- integer.c: Python's integers ------------------------------------------------------------ */

/* Whether weak numbers are Python's here: in the user's code, and in the library's @composite
 * functions that take them as they are. Elsewhere they are the library's literals, and wrap. */
bool pwj_has_python_numbers(const pwj_scope *scope);

/* A weak integer or bool. */
bool pwj_is_python_integer(pwj_value value);

/* On constants. A CONVERT gives a float. */
pwj_value pwj_fold_exactly(const pwj_scope *scope, pwj_exact_op op, pwj_value a, pwj_value b);
pwj_value pwj_exact_value(pwj_scope *scope, pwj_exact_op op, pwj_value wrapped, pwj_value a,
                          pwj_value b);

/* A weak integer, in an integer dtype that must hold it. Other numbers come back as they are. */
pwj_value pwj_fit_integer(pwj_scope *scope, pwj_value number, pwj_dtype dtype);

/* The same for any machine number's dtype, wrapping if need be. The integer's own dtype need not
 * hold it. */
pwj_value pwj_convert_integer(pwj_scope *scope, pwj_value number, pwj_dtype dtype);

/* The library's `_python_f` for a call of f on weak integers alone, or else the function itself. */
const pwj_definition *pwj_function_for_integers(pwj_scope *scope, const pwj_definition *function,
                                                const pwj_value *values);

/* ---- join.c: where paths meet ---------------------------------------------------------------- */

/* Keeps the pointer `items`. */
pwj_value pwj_tuple(const pwj_scope *scope, const pwj_value *items, uint32_t count);

/* The value with each number in it, at any depth, replaced. */
typedef pwj_value pwj_mapper(pwj_scope *scope, pwj_value number, void *state);
pwj_value pwj_map_numbers(pwj_scope *scope, pwj_value value, pwj_mapper *map, void *state);

/* The same, with the matching number of another value of that shape. */
typedef pwj_value pwj_zipper(pwj_scope *scope, pwj_value number, pwj_value other, void *state);
pwj_value pwj_zip_numbers(pwj_scope *scope, pwj_value value, pwj_value other, pwj_zipper *zip,
                          void *state);

/* An IF, or 0 for a condition that is known to hold. */
pwj_ref pwj_open_branch(pwj_scope *scope, pwj_value condition);
void pwj_close_branch(pwj_scope *scope, pwj_ref branch);

/* A value from inside a closed branch, as it is seen outside. */
pwj_value pwj_escape(pwj_scope *scope, pwj_ref branch, pwj_value value);

/* Where `guard` holds and the test has that truth. The test is computed only under the guard. */
pwj_value pwj_guarded_test(pwj_scope *scope, pwj_value guard, const pwj_expression *test,
                           bool truth);

/* A value whose types cover those of both; its numbers mean nothing. */
pwj_value pwj_unify(pwj_scope *scope, pwj_value a, pwj_value b);
pwj_value pwj_conform(pwj_scope *scope, pwj_value value, pwj_value unified);

/* `chosen` where the condition holds, and `other` elsewhere. */
pwj_value pwj_join(pwj_scope *scope, pwj_value condition, pwj_value chosen, pwj_value other);

/* ---- lookup.c, advice.c and attribute.c ------------------------------------------------------ */

pwj_value pwj_look_up(pwj_scope *scope, const pwj_expression *name);
pwj_value pwj_look_up_member(pwj_scope *scope, pwj_dialect module, const char *name);
pwj_value pwj_look_up_library(pwj_scope *scope, const char *name);
pwj_value pwj_look_up_builtin(const char *name);                    /* NOTHING if there is none */
pwj_value pwj_look_up_operator(pwj_scope *scope, const char *name); /* under the kernel's rules */
/* The function that `x.name(...)` calls with x as its first argument; NOTHING if there is none. */
pwj_value pwj_look_up_method(pwj_scope *scope, const char *name);

/* The dtype that NumPy reads a string as, such as "float32", "f4" or "single"; or else none. */
pwj_dtype pwj_dtype_spelled(const char *string);

pwj_value pwj_attribute(pwj_scope *scope, pwj_value object, const char *name);

/* What to tell a user who writes another library's name for a function; NULL if it is none. */
const char *pwj_advice_on_name(const char *name);
const char *pwj_advice_on_attribute(const char *name);

/* An expression that stands outside any function's body, such as a default. */
pwj_value pwj_constant_expression(pwj_scope *scope, const pwj_definition *owner,
                                  const pwj_expression *expression);

/* Whether the language gives that bare name a value other than a function. */
bool pwj_is_language_constant(const char *name);

/* ---- expression.c and operator.c ------------------------------------------------------------- */

pwj_value pwj_type_expression(pwj_scope *scope, const pwj_expression *expression);
/* The same where it is read on the spot, and so may be an iterator. */
pwj_value pwj_type_iterable(pwj_scope *scope, const pwj_expression *expression);
/* Of a call. Gives a method's object in `self`. */
pwj_value pwj_type_callee(pwj_scope *scope, const pwj_expression *call, pwj_value *self);
pwj_value pwj_type_condition(pwj_scope *scope, const pwj_expression *test);
pwj_value pwj_unary(pwj_scope *scope, pwj_token_kind sign, pwj_value operand);
pwj_value pwj_binary(pwj_scope *scope, pwj_token_kind sign, pwj_value left, pwj_value right);

/* ---- call.c, class.c and builtin.c ----------------------------------------------------------- */

typedef struct pwj_argument {
    const char *keyword;
    pwj_value value;
} pwj_argument;

pwj_value pwj_call_value(pwj_scope *scope, pwj_value callee, const pwj_argument *arguments,
                         uint32_t count);

/* The same, for a result that is kept, and so may not be an iterator. */
pwj_value pwj_call_for_value(pwj_scope *scope, pwj_value callee, const pwj_argument *arguments,
                             uint32_t count);
pwj_value pwj_refuse_iterator(const pwj_scope *scope, pwj_value value);

/* Calls a function with one value for each of its parameters; NOTHING takes the default. Keeps the
 * pointer `values`. */
pwj_value pwj_call_function(pwj_scope *scope, const pwj_definition *function, pwj_value *values);

/* A function, typed for one list of argument types and constants. */
typedef struct pwj_instance {
    const pwj_definition *function;
    pwj_rules rules;
    const pwj_value *arguments; /* the numbers in them that vary are the graph's parameters */
    pwj_value result; /* in which a `ref` is one more than the number of a graph's result */
    uint32_t callee;
    uint64_t counted_size;
    /* By the graph's parameters and results; both are NULL unless the function sees shapes. */
    const pwj_shape_id *parameter_shapes;
    const pwj_shape_id *result_shapes;
    const uint8_t *readings; /* likewise, by parameter: as pwj_find_readings gives them */
    const char *refusal;     /* of a barrier, if it has one */
    struct pwj_instance *next;
} pwj_instance;

/* For arguments as the function's body is to see them. It sees their shapes too if `sees_shapes`
 * and the caller has them. Keeps the pointer `arguments`. */
const pwj_instance *pwj_instantiate(pwj_scope *caller, const pwj_definition *function,
                                    pwj_rules rules, const pwj_value *arguments, bool sees_shapes);

/* What a function's promotion class made of one call. */
typedef struct pwj_operation {
    pwj_dtype dtype; /* PWJ_NO_DTYPE if the function has no class */
    pwj_category category;
    bool exact;
} pwj_operation;

pwj_operation pwj_promote_arguments(pwj_scope *scope, const pwj_definition *function,
                                    pwj_value *values);
pwj_value pwj_type_results(pwj_scope *scope, pwj_operation operation, pwj_value results);

typedef struct pwj_builtin {
    const char *name;
    const char *signature;
    const char *summary; /* of those that are listed among the language's functions */
    /* With none, it takes any number of values by position, and gets them as one tuple. */
    pwj_parameter parameters[2];
    pwj_value (*call)(pwj_scope *scope, const pwj_value *values);
    /* In place of `call`, for one that takes any number of values and keywords too. */
    pwj_value (*call_as_written)(pwj_scope *scope, const pwj_argument *arguments, uint32_t count);
} pwj_builtin;

/* An entry without a name ends it. */
extern const pwj_builtin pwj_builtins[];

pwj_value pwj_cast(pwj_scope *scope, pwj_value value, pwj_value dtype);
pwj_value pwj_call_primitive(pwj_scope *scope, pwj_op op, pwj_value arguments);

/* ---- closure.c and iteration.c --------------------------------------------------------------- */

pwj_value pwj_type_inner_function(pwj_scope *scope, const pwj_expression *expression);

/* Makes the scope's inner functions, at any depth of a value, LENT as it goes into a call, INNER
 * again as it comes back, or CLOSURE as it leaves the scope. */
pwj_value pwj_convert_functions(pwj_scope *scope, pwj_value value, pwj_value_kind to);

/* Fills in the defaults and the captured variables, for a call of a LENT or a CLOSURE. */
void pwj_supply_held_values(pwj_value holder, pwj_value *values);

/* Whether there is a function in it that holds a number that varies. */
bool pwj_holds_varying_function(pwj_value value);

pwj_value pwj_make_partial(pwj_scope *scope, const pwj_argument *arguments, uint32_t count);
pwj_value pwj_call_partial(pwj_scope *scope, pwj_value partial, const pwj_argument *arguments,
                           uint32_t count);

pwj_value pwj_expect_tuple(const pwj_scope *scope, pwj_value value, const char *what);
/* The tuple that a `for` steps through. */
pwj_value pwj_type_loop_items(pwj_scope *scope, const pwj_statement *loop);

/* Refuses a variable that the loop could change before Python's iterator would read it. */
void pwj_check_lazy_read(const pwj_scope *scope, const pwj_expression *name);

pwj_value pwj_type_comprehension(pwj_scope *scope, const pwj_expression *all);

/* An entry without a name ends each. */
extern const pwj_builtin pwj_iteration_builtins[], pwj_functools_builtins[];

/* ---- extent.c -------------------------------------------------------------------------------- */

unsigned pwj_rank_of(pwj_scope *scope, pwj_value number);

/* The number of elements along a `dim` as reductions take it, as a Python integer. */
pwj_value pwj_extent_of(pwj_scope *scope, pwj_value number, pwj_value dim);
pwj_value pwj_extents_of(pwj_scope *scope, pwj_value number);

/* An entry without a name ends it. */
extern const pwj_builtin pwj_extent_builtins[];

/* ---- shape.c: the shapes of values, in a kernel that reduces --------------------------------- */

pwj_shape_id pwj_intern_shape(pwj_typer *typer, pwj_shape shape);

static inline pwj_shape pwj_shape_named(const pwj_scope *scope, pwj_shape_id id) {
    return scope->typer->kernel->shapes.items[id];
}

/* The two differ only where a run-time scalar decides a value's shape. */
typedef struct pwj_shape_range {
    pwj_shape_id least, most;
} pwj_shape_range;

/* The shapes of a node, or of a constant if there is none. */
pwj_shape_range pwj_shapes_of(pwj_scope *scope, pwj_ref ref);

static inline pwj_shape_id pwj_shape_of(pwj_scope *scope, pwj_ref ref) {
    return pwj_shapes_of(scope, ref).most;
}

/* Refuses a value whose shape depends on a run-time scalar. */
pwj_shape_id pwj_sure_shape_of(pwj_scope *scope, pwj_ref ref);

/* Whether a branch on a condition of that shape takes one of two values whole, as Python would. If
 * not, it chooses for each element, as `where` does. */
bool pwj_chooses_whole_values(const pwj_scope *scope, pwj_shape_id condition);

/* Of a value that is computed from two others, and of one that is either of them. */
pwj_shape_range pwj_broadcast_ranges(const pwj_scope *scope, pwj_shape_range a, pwj_shape_range b);
pwj_shape_range pwj_either_range(const pwj_scope *scope, pwj_shape_range a, pwj_shape_range b);

/* `range.most` must cover the number's own shape. */
pwj_value pwj_with_shapes(pwj_scope *scope, pwj_value number, pwj_shape_range range);
pwj_shape_id pwj_broadcast_shapes(const pwj_scope *scope, pwj_shape_id a, pwj_shape_id b);

/* What the inputs broadcast to that are read element by element. `index` and `size` refer to it. */
pwj_shape_id pwj_frame_shape(const pwj_scope *scope);

/* The rank that the kernel's text sees, which leaves out the batch's dimensions. */
unsigned pwj_sample_rank(const pwj_scope *scope, pwj_shape_id shape);

/* Gives each number in a value at least that shape. */
pwj_value pwj_broadcast_value(pwj_scope *scope, pwj_value value, pwj_shape_id shape);

/* Gives the result of a pointwise operation its operands' shapes, which folding may have lost. */
pwj_value pwj_keep_shapes(pwj_scope *scope, pwj_value result, const pwj_value *operands,
                          uint32_t count);

/* A message's words for a shape, such as "(3, 5)". They live in the arena. */
const char *pwj_shape_text(const pwj_scope *scope, pwj_shape_id id);

/* ---- reduction.c ----------------------------------------------------------------------------- */

/* Typing stops here if it was given no shapes, and starts again with them. */
void pwj_require_shapes(const pwj_scope *scope);

/* A *barrier*, such as a reduction, needs every element to have come to this point of the scope. It
 * is refused, in those words, under a condition that varies. */
void pwj_note_barrier(pwj_scope *scope, const char *refusal);

/* The mask of the dimensions that a library function's `dim` names, as a constant. */
pwj_value pwj_read_dims(pwj_scope *scope, pwj_value number, pwj_value dim);

/* The product of those extents of a shape. */
pwj_value pwj_count_along(pwj_scope *scope, pwj_shape_id shape, pwj_dims dims);

/* The row-major number of each element along those dimensions of a shape. */
pwj_value pwj_arange(pwj_scope *scope, pwj_shape_id shape, pwj_dims dims);

/* Sums a number of the shape `from` over the dimensions that broadcast `to` to that. */
pwj_value pwj_sum_to_shape(pwj_scope *scope, pwj_value number, pwj_shape_id from, pwj_shape_id to);

/* The same for a bool, which holds where it did for any element. */
pwj_value pwj_any_to_shape(pwj_scope *scope, pwj_value truth, pwj_shape_id from, pwj_shape_id to);

/* The two shapes differ only in dimensions of extent 1. */
pwj_value pwj_reshape(pwj_scope *scope, pwj_value number, pwj_shape_id from, pwj_shape_id to);

/* What the library writes reductions with. An entry without a name ends it. */
extern const pwj_builtin pwj_reduction_builtins[];

/* ---- subscript.c and tuple.c ----------------------------------------------------------------- */

pwj_value pwj_type_subscript(pwj_scope *scope, const pwj_expression *subscript);
pwj_value pwj_subscript_tuple(pwj_scope *scope, pwj_value tuple, pwj_value index);

/* `bounds` are the start, the stop and the step, any of which may be None. */
pwj_value pwj_slice_tuple(pwj_scope *scope, pwj_value tuple, const pwj_value *bounds);

/* For the library, at an int32 that is in range in every lane. */
pwj_value pwj_tuple_item(pwj_scope *scope, pwj_value tuple, pwj_value index);

/* ---- slice.c --------------------------------------------------------------------------------- */

/* Along one dimension. Either bound may be None. */
pwj_value pwj_slice(pwj_scope *scope, pwj_value array, pwj_dims dims, pwj_value start,
                    pwj_value stop);
pwj_value pwj_unary_of_slice(pwj_scope *scope, pwj_token_kind sign, pwj_value slice);

/* Returns if the value is anything else. */
void pwj_refuse_slice(const pwj_scope *scope, pwj_value value);

/* An entry without a name ends it. */
extern const pwj_builtin pwj_slice_builtins[];

/* ---- table.c: look-ups and shifts ------------------------------------------------------------ */

/* How a graph reads a parameter, itself or by way of what it computes from it. */
enum {
    PWJ_READ_IN_PLACE = 1 << 0, /* element by element, shifted or not */
    PWJ_READ_BY_INDEX = 1 << 1,
    PWJ_READ_WHOLE = 1 << 2, /* for other elements than its own */
};

/* By parameter, of which the graph has `count`. */
const uint8_t *pwj_find_readings(const pwj_typer *typer, const pwj_graph *graph, uint32_t count);

/* Notes that a node is read whole, which is a barrier if a branch or loop has computed it. */
void pwj_note_whole(pwj_scope *scope, pwj_ref ref);

/* Adds `count` dimensions of extent 1, before a number's last `later`. */
pwj_value pwj_insert_dimensions(pwj_scope *scope, pwj_value number, unsigned later, unsigned count);

/* Makes room after an index's dimensions for that many of its table's. */
pwj_value pwj_line_up(pwj_scope *scope, pwj_value index, unsigned later);

/* The number of elements along those dimensions, in the dtype that their index must have. */
pwj_value pwj_index_extent(pwj_scope *scope, pwj_value table, pwj_dims dims);

/* Counts a negative index from the end, and fails where it is out of range. The result has the
 * extent's dtype, and is in range in every lane. */
pwj_value pwj_check_index(pwj_scope *scope, pwj_value index, pwj_value extent);

/* `indices` has one for each of `dims`, the last dimension's first. They are checked, and lined up
 * for `later` of the table's other dimensions to follow theirs. */
pwj_value pwj_take(pwj_scope *scope, pwj_value table, pwj_dims dims, const pwj_value *indices,
                   unsigned later);

/* What the library writes look-ups and shifts with. An entry without a name ends it. */
extern const pwj_builtin pwj_table_builtins[];

/* ---- rounding.c: narrow values that all their readers see rounded ---------------------------- */

pwj_value pwj_round_classified(pwj_scope *scope, pwj_value value);

/* A root graph, in which the values that are returned or classified are rounded. */
pwj_graph pwj_share_roundings(pwj_scope *root, pwj_graph graph);

/* ---- statement.c and loop.c ------------------------------------------------------------------ */

/* What the function returns. */
pwj_value pwj_type_body(pwj_scope *scope);

void pwj_assign_target(pwj_scope *scope, const pwj_expression *target, const pwj_value *value);

/* If there is a `target`, it is first assigned `value`, in the lanes that are live. */
void pwj_type_block(pwj_scope *scope, const pwj_block *block, const pwj_expression *target,
                    const pwj_value *value);
void pwj_type_loop(pwj_scope *scope, const pwj_statement *statement);

#endif
