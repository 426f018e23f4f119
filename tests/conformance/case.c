/* The interpreter gets dense copies of the inputs, so broadcasting, dimension merging and the
 * overlap rules are checked too, although it shares them with every target. */
#include "tests/conformance/case.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One seed's kernel, which is run on two layouts of one kind. */
typedef struct test_case {
    test_target *target;
    test_runner *on;
    const property *property;
    uint64_t seed;
    uint64_t attempt; /* at a layout that has the plan wanted */
    char text[TEXT_ROOM];
    pwj_kernel *compiled, *interpreted;
    call_layout call_layout;
    pwj_view views[MOST_OPERANDS];
    pwj_view dense[MOST_OPERANDS]; /* the interpreter's */
    int64_t global_shape[MOST_DIMENSIONS], origin[MOST_DIMENSIONS];
    char problem[2048];
} test_case;

#define PROBLEM(c, ...) (snprintf((c)->problem, sizeof(c)->problem, __VA_ARGS__), FAILED)

static int64_t most_elements(const property *p) {
    return (int64_t)test_environment_number("PWJIT_CONFORMANCE_ELEMENTS", p->elements);
}

/* ---- Reproducers ----------------------------------------------------------------------------- */

/* Written before each run, since a stray access ends the process. */
static char reproducer[2 * TEXT_ROOM];

static void report_crash(int number) {
    if (write(STDERR_FILENO, reproducer, strlen(reproducer)) >= 0)
        raise(number);
}

void watch_for_crashes(void) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    const struct sigaction action = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < TEST_COUNT(fatal); i++)
        sigaction(fatal[i], &action, NULL);
}

static void write_reproducer(const test_case *c, bool with_layout) {
    const pwj_kernel_options *options = &c->on->options;
    FILE *out = fmemopen(reproducer, sizeof reproducer, "w");
    fprintf(out, "PWJIT_CONFORMANCE_SEED=%" PRIu64 " PWJIT_CONFORMANCE_COUNT=1 ", c->seed);
    fprintf(out, "PWJIT_CONFORMANCE_ELEMENTS=%" PRId64, most_elements(c->property));
    fprintf(out, " test_conformance --filter 'conformance/%s_%s'\n", c->property->name,
            c->target->row.name);
    fprintf(out, "%s, %s rules, default %s, rounding %s\n%s", c->target->machine,
            options->promotion == PWJ_PROMOTION_NUMPY ? "numpy" : "torch",
            pwj_dtype_name(options->default_float),
            options->rounding == PWJ_ROUNDING_EACH_OP ? "each_op" : "on_store", c->text);
    if (with_layout)
        layout_print(out, &c->call_layout);
    fclose(out);
}

/* ---- Making a case --------------------------------------------------------------------------- */

static pwj_dtype any_dtype(test_random *random) {
    return test_random_chance(random, 15)
               ? PWJ_FLOAT32
               : (pwj_dtype)test_random_between(random, PWJ_BOOL, TEST_LAST_DTYPE);
}

static void choose_inputs(test_case *c, kernel_signature *s) {
    call_layout *l = &c->call_layout;
    layout_choose_shape(l);
    *s = (kernel_signature){.rank = l->rank, .output_count = 1};
    if (c->property->choose_subject) {
        c->property->choose_subject(c->seed, s);
        for (size_t i = 0; i < s->input_count; i++)
            layout_add_input(l, s->dtypes[i]);
        return;
    }
    s->input_count = (size_t)test_random_between(&l->choices, 1, 3);
    if (test_random_chance(&l->choices, 10))
        s->input_count = MOST_INPUTS;
    if (test_random_chance(&l->choices, l->reduces ? 60 : 30))
        s->output_count = (size_t)test_random_between(&l->choices, 2, MOST_OUTPUTS);
    const pwj_dtype usual = any_dtype(&l->choices);
    for (size_t i = 0; i < s->input_count; i++) {
        layout_add_input(l, test_random_chance(&l->choices, 55) ? usual : any_dtype(&l->choices));
        s->dtypes[i] = l->operands[i].view.dtype;
    }
}

static void choose_options(test_runner *on, test_random *random) {
    pwj_kernel_options *options = &on->options;
    options->promotion = test_random_chance(random, 50) ? PWJ_PROMOTION_NUMPY : PWJ_PROMOTION_TORCH;
    options->rounding =
        test_random_chance(random, 25) ? PWJ_ROUNDING_EACH_OP : PWJ_ROUNDING_ON_STORE;
    options->default_float = test_random_chance(random, 15) ? PWJ_FLOAT64 : PWJ_FLOAT32;
    on->call.casting = PWJ_CASTING_UNSAFE;
    on->scalars_on_device = test_random_chance(random, 50);
}

static void choose_shard(test_case *c) {
    call_layout *l = &c->call_layout;
    const bool is_shard = !l->reduces && test_random_chance(&l->choices, 15);
    c->on->call.global_shape = is_shard ? c->global_shape : NULL;
    c->on->call.origin = is_shard ? c->origin : NULL;
    for (int32_t d = 0; d < l->rank; d++) {
        c->origin[d] = test_random_between(&l->sizes, 0, 50);
        c->global_shape[d] = c->origin[d] + l->shape[d] + test_random_between(&l->sizes, 0, 3);
    }
}

static bool create_kernels(test_case *c, const kernel_signature *s) {
    test_random random = {c->call_layout.choices.state + 1};
    choose_options(c->on, &random);
    FILE *out = fmemopen(c->text, sizeof c->text, "w");
    c->property->write_kernel(out, &random, s);
    fclose(out);
    write_reproducer(c, false);
    pwj_kernel_options reference = c->on->options;
    reference.backend = "interpreter";
    const size_t length = strlen(c->text);
    return pwj_kernel_create(c->on->context, c->text, length, &c->on->options, &c->compiled) ==
               PWJ_OK &&
           pwj_kernel_create(c->on->context, c->text, length, &reference, &c->interpreted) ==
               PWJ_OK;
}

static void collect_views(test_case *c) {
    for (size_t i = 0; i < c->call_layout.operand_count; i++)
        c->views[i] = c->call_layout.operands[i].view;
}

static pwj_status choose_outputs(test_case *c) {
    static max_align_t unread;
    call_layout *l = &c->call_layout;
    collect_views(c);
    for (size_t i = 0; i < l->input_count; i++)
        c->views[i].data = &unread;
    pwj_outputs inferred = {.size = sizeof inferred};
    const pwj_status status = pwj_kernel_infer(c->interpreted, c->views, l->input_count, &inferred);
    l->reduces |= inferred.reduces; /* as a function of the library may */
    for (size_t i = 0; status == PWJ_OK && i < inferred.count; i++) {
        const pwj_dtype other = any_dtype(&l->choices);
        const bool is_cast = !l->is_plain && test_random_chance(&l->choices, 10);
        const pwj_dtype dtype = is_cast ? other : inferred.dtypes[i];
        if (!l->reduces) {
            layout_add_output(l, dtype);
            continue;
        }
        PWJ_TRY(pwj_kernel_infer_output(c->interpreted, c->views, l->input_count, i, &inferred));
        layout_add_reduced_output(l, dtype, inferred.rank, inferred.shape);
    }
    return status;
}

static void append(void *text, const void *bytes, size_t count) {
    pwj_buffer_append(text, bytes, count);
}

/* Portable kernels have no tiles, and are tried on the layouts that a GPU would tile. */
static bool has_plan_wanted(const test_case *c) {
    const char *planner = strcmp(c->target->machine, "portable") ? c->target->machine : "sm_90";
    static const char *const plans[] = {"plan: dense", "plan: rows", "plan: interleaved",
                                        "plan: tiled", "plan: strided"};
    const call_layout *l = &c->call_layout;
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    const bool has = pwj_kernel_emit(c->interpreted, c->views, l->input_count,
                                     c->views + l->input_count, l->operand_count - l->input_count,
                                     planner, PWJ_FORMAT_PLAN, append, &text) == PWJ_OK &&
                     strstr(text.bytes, plans[c->seed % TEST_COUNT(plans)]);
    pwj_buffer_destroy(&text);
    return has;
}

/* ---- Judging it ------------------------------------------------------------------------------ */

static pwj_status interpret(test_case *c) {
    const call_layout *l = &c->call_layout;
    for (size_t i = 0; i < l->operand_count; i++) {
        const pwj_view *view = &c->views[i];
        pwj_view *dense = &c->dense[i];
        *dense = l->reduces ? test_tensor(view->dtype, view->rank, view->shape)
                            : test_tensor(view->dtype, view->rank ? l->rank : 0, l->shape);
        dense->flags = view->flags;
        const size_t size = test_dtype_size(view->dtype);
        const int64_t count = i < l->input_count ? test_element_count(dense) : 0;
        for (int64_t n = 0; n < count; n++)
            memcpy((char *)dense->data + (size_t)n * size, test_broadcast_element(view, dense, n),
                   size);
    }
    return pwj_kernel_run(c->interpreted, c->dense, l->input_count, c->dense + l->input_count,
                          l->operand_count - l->input_count, &c->on->call);
}

static verdict report_difference(test_case *c, size_t output, int64_t n) {
    const pwj_view *got = &c->views[output];
    const pwj_view *expected = &c->dense[output];
    FILE *out = fmemopen(c->problem, sizeof c->problem, "w");
    fprintf(out, "element %" PRId64 " of output %zu is %s, but the interpreter gives %s", n,
            output - c->call_layout.input_count, test_show(got->dtype, test_element(got, n)).text,
            test_show(got->dtype, test_element(expected, n)).text);
    for (size_t i = 0; i < c->call_layout.input_count && !c->call_layout.reduces; i++)
        fprintf(out, "%s %s", i ? "" : "; inputs:",
                test_show(c->dense[i].dtype, test_broadcast_element(&c->dense[i], got, n)).text);
    fclose(out);
    return FAILED;
}

/* Each element is also copied into `before`, which must then equal the buffer. */
static verdict compare_output(test_case *c, size_t output, char *before) {
    const pwj_view *got = &c->views[output];
    const char *start = c->call_layout.buffers[c->call_layout.operands[output].buffer].bytes;
    const size_t size = test_dtype_size(got->dtype);
    const int64_t count = test_element_count(got);
    for (int64_t n = 0; n < count; n++) {
        const char *element = test_element(got, n);
        if (!test_same_element(got->dtype, element,
                               (char *)c->dense[output].data + (size_t)n * size))
            return report_difference(c, output, n);
        memcpy(before + (element - start), element, size);
    }
    return AGREED;
}

static verdict compare_buffers(test_case *c, char *const *before) {
    for (size_t i = 0; i < c->call_layout.operand_count; i++) {
        const layout_buffer *b = &c->call_layout.buffers[i];
        for (size_t byte = 0; before[i] && byte < b->size; byte++)
            if (before[i][byte] != b->bytes[byte])
                return PROBLEM(c, "byte %zu of buffer %zu was written, but is no output's", byte,
                               i);
    }
    return AGREED;
}

static verdict run_both(test_case *c) {
    const call_layout *l = &c->call_layout;
    char *before[MOST_OPERANDS] = {0};
    for (size_t i = 0; i < l->operand_count; i++) {
        const layout_buffer *b = &l->buffers[i];
        if (b->has_output)
            before[i] = memcpy(test_allocate(b->size), b->bytes, b->size);
    }
    const pwj_status expected = interpret(c);
    if (expected != PWJ_OK && expected != PWJ_ERROR_RANGE)
        return PROBLEM(c, "the interpreter failed: %s", pwj_error_message());
    const pwj_status status = target_launch(c->target, c->compiled, c->text, l, c->views);
    if (status != expected)
        return PROBLEM(c, "status %d, but %d in the interpreter: %s", status, expected,
                       pwj_error_message());
    for (size_t i = l->input_count; status == PWJ_OK && i < l->operand_count; i++)
        if (compare_output(c, i, before[l->operands[i].buffer]) == FAILED)
            return FAILED;
    return compare_buffers(c, before) == FAILED ? FAILED : status == PWJ_OK ? AGREED : REFUSED;
}

static verdict run_layout(test_case *c, bool against_the_end) {
    test_random seeds = {c->attempt << 48 ^ c->seed << 8 ^ c->property->oddness};
    c->call_layout = (call_layout){.choices = {test_random_bits(&seeds)},
                                   .most_elements = most_elements(c->property),
                                   .oddness = c->property->oddness,
                                   .is_plain = c->property->choose_subject != NULL,
                                   .reduces = c->property->reduces,
                                   .any_alignment = c->on->device.kind == PWJ_DEVICE_CPU,
                                   .against_the_end = against_the_end};
    c->call_layout.sizes.state = test_random_bits(&seeds) + against_the_end;
    kernel_signature s;
    choose_inputs(c, &s);
    if (!c->compiled && !create_kernels(c, &s))
        return PROBLEM(c, "%s", pwj_error_message());
    const pwj_status status = choose_outputs(c);
    if (status != PWJ_OK) {
        snprintf(c->problem, sizeof c->problem, "%s", pwj_error_message());
        if (status == PWJ_ERROR_TYPE && c->property->choose_subject)
            return REFUSED;
        if (status == PWJ_ERROR_SHAPE && c->property->reduces && !test_element_count(c->views))
            return REFUSED;
        return status == PWJ_ERROR_RANGE ? REFUSED : FAILED;
    }
    choose_shard(c);
    layout_fill(&c->call_layout);
    collect_views(c);
    write_reproducer(c, true);
    const bool is_wanted = !c->property->takes_each_plan || against_the_end || has_plan_wanted(c);
    const verdict result = is_wanted ? run_both(c) : UNSUITABLE;
    layout_release(&c->call_layout);
    test_release_memory();
    return result;
}

static verdict attempt_case(test_case *c) {
    c->compiled = c->interpreted = NULL;
    verdict result = run_layout(c, false);
    if (result == AGREED)
        result = run_layout(c, true);
    pwj_kernel_destroy(c->compiled);
    pwj_kernel_destroy(c->interpreted);
    return result;
}

verdict run_case(test_target *t, const property *p, uint64_t seed) {
    enum { MOST_ATTEMPTS = 5000 };
    test_case c = {.target = t, .on = &t->runner, .property = p, .seed = seed};
    target_begin_case(t, seed);
    verdict result = UNSUITABLE;
    for (; result == UNSUITABLE && c.attempt < MOST_ATTEMPTS; c.attempt++)
        result = attempt_case(&c);
    if (result == UNSUITABLE)
        result = PROBLEM(&c, "no layout has this case's plan");
    /* Criterion cuts a long message short. */
    if (result == FAILED ||
        (result == REFUSED && test_environment_number("PWJIT_CONFORMANCE_VERBOSE", 0)))
        fprintf(stderr, "%s%s\n\n", reproducer, c.problem);
    return result;
}
