/* One table gives each option its name, its commands, its choices and its line of help. */
#include "arguments.h"

#include "base/options.h"
#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FOR_RUN = 1 << COMMAND_RUN,
    FOR_EMIT = 1 << COMMAND_EMIT,
    FOR_PRECOMPILE = 1 << COMMAND_PRECOMPILE,
    FOR_CACHE = 1 << COMMAND_CACHE,
    FOR_KERNELS = FOR_RUN | FOR_EMIT | FOR_PRECOMPILE,
};

#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

/* X(enum, name, commands, values, help). The values are the option's choices, or else one word in
 * capitals that stands for whatever it takes. */
/* clang-format off */
#define OPTIONS(X) \
    X(OUTPUT, "--output", FOR_RUN | FOR_EMIT, {"FILE"}, \
      "or -o; - is standard output. run takes one for each output, as y.npy or m.safetensors:NAME,\n" \
      "        and converts it if FILE ends in :DTYPE") \
    X(DEVICE, "--device", FOR_RUN, {"DEVICE"}, \
      "cpu (the default), or one that pwjit devices lists, such as cuda:0") \
    X(BACKEND, "--backend", FOR_RUN | FOR_EMIT, {"NAME"}, \
      "llvm, gccjit or interpreter; by default the first that is installed") \
    X(THREADS, "--threads", FOR_RUN, {"N"}, "the most threads to use") \
    X(CASTING, "--casting", FOR_RUN, {PWJ_CASTING_NAMES}, \
      "which conversions to an output's :DTYPE are allowed") \
    X(TARGET, "--target", FOR_EMIT | FOR_PRECOMPILE, {"TARGET"}, \
      "host (default), x86-64[-vN], aarch64, riscv64, sm_NN, gfxNNN, spirv64, or portable to emit") \
    X(CACHE_DIR, "--cache-dir", FOR_RUN | FOR_PRECOMPILE | FOR_CACHE, {"DIR"}, \
      "in place of PWJIT_CACHE_DIR") \
    X(FORMAT, "--format", FOR_EMIT, {PWJ_FORMAT_NAMES}, "what to print; asm by default") \
    X(FUNCTION, "--function", FOR_KERNELS, {"NAME"}, "which function is the kernel; the last by default") \
    X(CONSTANT, "--constant", FOR_KERNELS, {"NAME=VALUE"}, "binds a name at compile time") \
    X(MATH, "--math", FOR_KERNELS, {PWJ_MATH_NAMES}, "fast may fuse and approximate") \
    X(PROMOTION, "--promotion", FOR_KERNELS, {PWJ_PROMOTION_NAMES}, "whose dtype rules apply; numpy by default") \
    X(DEFAULT_FLOAT, "--default-float", FOR_KERNELS, {"DTYPE"}, "of the torch and jax rules; float32 by default") \
    X(ROUNDING, "--rounding", FOR_KERNELS, {PWJ_ROUNDING_NAMES}, "when narrow floats are rounded") \
    X(MAX_ITERATIONS, "--max-iterations", FOR_KERNELS, {"N"}, \
      "of one loop; " TEXT_OF(PWJ_DEFAULT_MAX_ITERATIONS) " by default")
/* clang-format on */

#define OPTION_ENUMERATOR(id, ...) OPTION_##id,
typedef enum option_id { OPTIONS(OPTION_ENUMERATOR) } option_id;

typedef struct option {
    option_id id;
    const char *name;
    unsigned commands;
    const char *values[8];
    const char *help;
} option;

#define OPTION_ROW(id, ...) {OPTION_##id, __VA_ARGS__},
static const option options[] = {OPTIONS(OPTION_ROW)};
enum { OPTION_COUNT = sizeof options / sizeof *options };

static const char *const command_names[] = {"run",   "emit", "precompile", "devices", "ops",
                                            "cache", "help", "--version",  NULL};
static const char *const cache_actions[] = {"info", "prune", "clear", NULL};

#define WITH_BARS(choices) pwj_choices_join(choices, "|").text

/* ---- Help ------------------------------------------------------------------------------------ */

static void print_options(const char *heading, unsigned commands) {
    printf("\n%s:\n", heading);
    for (const option *o = options; o < options + OPTION_COUNT; o++)
        if (o->commands == commands)
            printf("  %s %s\n        %s\n", o->name, WITH_BARS(o->values), o->help);
}

void print_help(void) {
    fputs("Fuses a scalar function into one native kernel over whole tensors.\n"
          "\n"
          "usage: pwjit run KERNEL NAME=OPERAND... -o FILE... [options]\n"
          "       pwjit emit KERNEL NAME=OPERAND... [-o FILE] [options]\n"
          "       pwjit precompile KERNEL NAME=OPERAND... [options]\n"
          "       pwjit cache info|prune|clear\n"
          "       pwjit devices | ops | --help | --version\n"
          "\n"
          "  run         runs a kernel on .npy, .npz and .safetensors files\n"
          "  emit        prints what a kernel compiles to\n"
          "  precompile  fills a cache folder, for a machine with no compiler\n"
          "  cache       shows the disk cache, shrinks it to its cap, or empties it\n"
          "  devices     lists the devices\n"
          "  ops         lists the functions of the kernel language\n"
          "\n"
          "KERNEL is source text, or the path of a .pw or .py file. An OPERAND is\n"
          "  a.npy, a.npy:bfloat16     a file; the suffix names a dtype that .npy cannot\n"
          "  m.safetensors:NAME        a tensor by its name; also m.npz:NAME\n"
          "  -, -:NAME                 standard input; any other pipe goes by its path\n"
          "  3, 0.5, 1+2j, True        a scalar\n"
          "  float32, float32[8,4096]  a dense tensor, for emit and precompile\n",
          stdout);
    print_options("Options of run, emit and precompile", FOR_KERNELS);
    print_options("Options of run and emit", FOR_RUN | FOR_EMIT);
    print_options("Options of run, precompile and cache", FOR_RUN | FOR_PRECOMPILE | FOR_CACHE);
    print_options("Options of emit and precompile", FOR_EMIT | FOR_PRECOMPILE);
    print_options("Options of run", FOR_RUN);
    print_options("Options of emit", FOR_EMIT);
    fputs("\nExamples:\n"
          "  pwjit run 'alpha * a + exp(-b)' a=a.npy b=b.npy alpha=0.5 -o y.npy\n"
          "  pwjit run 'w * 2' w=in.safetensors:fc.weight -o out.safetensors:fc.weight\n"
          "  pwjit emit 'a * b + 1' a=float32 b=float32 --target sm_90\n",
          stdout);
}

/* ---- Values ---------------------------------------------------------------------------------- */

static bool parse_count(const option *o, const char *text, uint64_t most, uint64_t *count) {
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || *count == 0)
        return FAIL("%s takes a positive integer, not '%s'", o->name, text);
    return (errno == 0 && *count <= most) || FAIL("%s %s is too large", o->name, text);
}

/* Ends `text` after its name. */
static bool split_binding(char *text, char **value) {
    char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1])
        return FAIL("expected NAME=VALUE, not '%s'", text);
    *equals = '\0';
    *value = equals + 1;
    return true;
}

pwj_dtype take_dtype_suffix(char *path) {
    char *colon = strrchr(path, ':');
    const pwj_dtype dtype = colon ? pwj_dtype_from_name(colon + 1) : PWJ_NO_DTYPE;
    if (dtype != PWJ_NO_DTYPE)
        *colon = '\0';
    return dtype;
}

static bool name_is_free(const arguments *parsed, const char *name) {
    bool taken = false;
    for (size_t i = 0; i < parsed->operand_count; i++)
        taken |= strcmp(parsed->operand_names[i], name) == 0;
    for (size_t i = 0; i < parsed->options.constant_count; i++)
        taken |= strcmp(parsed->constants[i].name, name) == 0;
    return !taken || FAIL("'%s' is given twice", name);
}

static bool add_operand(arguments *parsed, char *binding) {
    if (parsed->operand_count == PWJ_MAX_OPERANDS)
        return FAIL("there are more than %d operands", PWJ_MAX_OPERANDS);
    if (!split_binding(binding, &parsed->operand_values[parsed->operand_count]) ||
        !name_is_free(parsed, binding))
        return false;
    parsed->operand_names[parsed->operand_count++] = binding;
    return true;
}

static bool add_constant(arguments *parsed, char *binding) {
    if (parsed->options.constant_count == MOST_CONSTANTS)
        return FAIL("there are more than %d constants", MOST_CONSTANTS);
    char *value;
    if (!split_binding(binding, &value) || !name_is_free(parsed, binding))
        return false;
    parsed->constants[parsed->options.constant_count++] = (pwj_constant){binding, value};
    return true;
}

static bool add_output(arguments *parsed, char *path) {
    if (parsed->command == COMMAND_EMIT && parsed->output_count == 1)
        return FAIL("emit takes at most one -o");
    if (parsed->output_count == PWJ_MAX_OPERANDS)
        return FAIL("there are more than %d outputs", PWJ_MAX_OPERANDS);
    parsed->outputs[parsed->output_count++] = path;
    return true;
}

static bool set_option(arguments *parsed, const option *o, char *value) {
    const int choice = pwj_choice_find(o->values, value);
    if (choice < 0 && o->values[1])
        return FAIL("%s takes %s, not '%s'", o->name, WITH_BARS(o->values), value);
    uint64_t threads;
    switch (o->id) {
    case OPTION_OUTPUT:
        return add_output(parsed, value);
    case OPTION_CONSTANT:
        return add_constant(parsed, value);
    case OPTION_MAX_ITERATIONS:
        return parse_count(o, value, UINT64_MAX, &parsed->options.max_iterations);
    case OPTION_THREADS:
        if (!parse_count(o, value, INT32_MAX, &threads))
            return false;
        parsed->threads = (int32_t)threads;
        break;
    case OPTION_DEFAULT_FLOAT:
        parsed->options.default_float = pwj_dtype_from_name(value);
        return parsed->options.default_float != PWJ_NO_DTYPE ||
               FAIL("%s takes a dtype, not '%s'", o->name, value);
    case OPTION_DEVICE:
        parsed->device = value;
        break;
    case OPTION_BACKEND:
        parsed->options.backend = value;
        break;
    case OPTION_TARGET:
        parsed->target = value;
        break;
    case OPTION_CACHE_DIR:
        parsed->cache_dir = value;
        break;
    case OPTION_FUNCTION:
        parsed->options.function = value;
        break;
    case OPTION_CASTING:
        parsed->casting = (pwj_casting)choice;
        break;
    case OPTION_FORMAT:
        parsed->format = (pwj_format)choice;
        break;
    case OPTION_MATH:
        parsed->options.math = (pwj_math)choice;
        break;
    case OPTION_PROMOTION:
        parsed->options.promotion = (pwj_promotion)choice;
        break;
    case OPTION_ROUNDING:
        parsed->options.rounding = (pwj_rounding)choice;
        break;
    }
    return true;
}

/* ---- Words ----------------------------------------------------------------------------------- */

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* A kernel may start with a minus sign, as "-x * y" does. */
static bool is_option(const char *word) {
    return strncmp(word, "--", 2) == 0 || strcmp(word, "-o") == 0;
}

/* Takes "--name=value", or "--name" and the word after it. */
static bool parse_option(arguments *parsed, const char *command_name, char ***words) {
    char *word = **words;
    char *value = strchr(word, '=');
    if (value)
        *value++ = '\0';
    const char *name = strcmp(word, "-o") == 0 ? "--output" : word;
    for (const option *o = options; o < options + OPTION_COUNT; o++) {
        if (strcmp(o->name, name) != 0 || !(o->commands & 1U << parsed->command))
            continue;
        if (!value)
            value = *++*words;
        if (!value || !*value)
            return FAIL("%s needs a value: %s", word, WITH_BARS(o->values));
        return set_option(parsed, o, value);
    }
    return FAIL("%s has no option %s; see pwjit --help", command_name, word);
}

static bool parse_cache_action(arguments *parsed, const char *word) {
    const int choice = pwj_choice_find(cache_actions, word);
    if (choice < 0 || parsed->cache_action)
        return FAIL("cache takes one of %s, but got '%s'", WITH_BARS(cache_actions), word);
    parsed->cache_action = (cache_action)(CACHE_INFO + choice);
    return true;
}

static bool parse_word(arguments *parsed, const char *command_name, char *word) {
    if (parsed->command == COMMAND_CACHE)
        return parse_cache_action(parsed, word);
    if (!(FOR_KERNELS & 1U << parsed->command))
        return FAIL("%s takes no arguments, but got '%s'", command_name, word);
    if (parsed->kernel)
        return add_operand(parsed, word);
    parsed->kernel = word;
    return true;
}

static bool parse_words(arguments *parsed, const char *command_name, char **words) {
    for (bool options_ended = false; *words; words++) {
        if (options_ended || !(is_option(*words) || asks_for_help(*words))) {
            if (!parse_word(parsed, command_name, *words))
                return false;
        } else if (asks_for_help(*words)) {
            parsed->command = COMMAND_HELP;
            return true;
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
        } else if (!parse_option(parsed, command_name, &words)) {
            return false;
        }
    }
    if ((FOR_KERNELS & 1U << parsed->command) && !parsed->kernel)
        return FAIL("%s needs a kernel; see pwjit --help", command_name);
    if (parsed->command == COMMAND_CACHE && !parsed->cache_action)
        return FAIL("cache needs one of %s", WITH_BARS(cache_actions));
    if (parsed->command == COMMAND_RUN && parsed->output_count == 0)
        return FAIL("run needs -o FILE for each output");
    return true;
}

bool parse_arguments(int argc, char **argv, arguments *parsed) {
    *parsed = (arguments){
        .options = {.size = sizeof parsed->options,
                    .promotion = PWJ_PROMOTION_NUMPY,
                    .constants = parsed->constants},
        .device = "cpu",
        .target = "host",
        .format = PWJ_FORMAT_ASSEMBLY,
    };
    if (argc < 2)
        return FAIL(
            "expected a command: run, emit, precompile, cache, devices or ops; see pwjit --help");
    const int choice =
        asks_for_help(argv[1]) ? COMMAND_HELP : pwj_choice_find(command_names, argv[1]);
    if (choice < 0)
        return FAIL("there is no command '%s'; see pwjit --help", argv[1]);
    parsed->command = (command)choice;
    return parsed->command == COMMAND_HELP || parse_words(parsed, argv[1], argv + 2);
}
