#include "tests/conformance/emulator.h"

#include "backends/targets/aarch64.h"
#include "backends/targets/riscv.h"
#include "jit/api/precompile.h"
#include "tests/conformance/guest/protocol.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The least processor that the named target runs on, and one with all that we can use. */
enum { PLAIN, RICH, PROCESSORS };

typedef struct guest {
    const char *processor; /* as qemu names it */
    pwj_target target;     /* what the runtime should take it for */
    pid_t process;
    FILE *to, *from;
} guest;

struct emulator {
    pwj_context *context; /* whose cache folder is the guests' */
    guest guests[PROCESSORS];
};

static void start(guest *g, const char *architecture) {
    char qemu[64], libraries[64], program[PATH_MAX];
    snprintf(qemu, sizeof qemu, "qemu-%s", architecture);
    snprintf(libraries, sizeof libraries, "/usr/%s-linux-gnu", architecture);
    snprintf(program, sizeof program, "%s/%s/guest", GUESTS, architecture);
    if (access(program, X_OK) != 0)
        cr_skip_test("%s has not been built", program);

    int input[2], output[2];
    cr_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    char *arguments[] = {qemu, "-cpu", (char *)g->processor, "-L", libraries, program, NULL};
    cr_assert_eq(posix_spawnp(&g->process, qemu, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    g->to = fdopen(input[1], "w");
    g->from = fdopen(output[0], "r");
}

emulator *emulator_open(const char *architecture) {
    emulator *e = calloc(1, sizeof *e);
    cr_assert(e);
    if (strcmp(architecture, "aarch64") == 0) {
        e->guests[PLAIN] = (guest){"cortex-a53", .target = pwj_aarch64_target(0)};
        e->guests[RICH] = (guest){"max", .target = pwj_aarch64_target(PWJ_AARCH64_BF16)};
    } else {
        e->guests[PLAIN] =
            (guest){"rv64,v=true,vext_spec=v1.0,vlen=128", .target = pwj_riscv_target(16)};
        e->guests[RICH] =
            (guest){"rv64,v=true,vext_spec=v1.0,vlen=256", .target = pwj_riscv_target(32)};
    }
    setenv("PWJIT_CACHE_DIR", test_temporary_folder(), true);
    unsetenv("PWJIT_BACKEND");
    for (size_t i = 0; i < PROCESSORS; i++)
        start(&e->guests[i], architecture);
    ASSERT_OK(pwj_context_create(NULL, &e->context));
    return e;
}

void emulator_close(emulator *e) {
    for (guest *g = e->guests; g < e->guests + PROCESSORS; g++) {
        int status = -1;
        fclose(g->to);
        fclose(g->from);
        waitpid(g->process, &status, 0);
        cr_expect_eq(status, 0);
    }
    pwj_context_destroy(e->context);
    free(e);
}

static guest_call describe(const test_runner *on, const char *text, const call_layout *l) {
    guest_call call = {.call_layout = *l,
                       .text_length = strlen(text),
                       .promotion = on->options.promotion,
                       .default_float = on->options.default_float,
                       .rounding = on->options.rounding,
                       .casting = on->call.casting,
                       .is_shard = on->call.origin != NULL};
    if (call.is_shard) {
        memcpy(call.global_shape, on->call.global_shape, sizeof call.global_shape);
        memcpy(call.origin, on->call.origin, sizeof call.origin);
    }
    return call;
}

static guest_reply exchange(const guest *g, const guest_call *call, const char *text) {
    const layout_buffer *buffers = call->call_layout.buffers;
    fwrite(call, sizeof *call, 1, g->to);
    fputs(text, g->to);
    for (const layout_buffer *b = buffers; b < buffers + MOST_OPERANDS; b++)
        if (b->bytes)
            fwrite(b->bytes, 1, b->size, g->to);
    guest_reply reply;
    bool is_whole = fflush(g->to) == 0 && fread(&reply, sizeof reply, 1, g->from) == 1;
    for (const layout_buffer *b = buffers; is_whole && b < buffers + MOST_OPERANDS; b++)
        is_whole = !b->has_output || fread(b->bytes, 1, b->size, g->from) == b->size;
    /* The guest has crashed, and this prints the case. */
    if (!is_whole)
        abort();
    return reply;
}

pwj_status emulator_launch(emulator *e, uint64_t seed, const test_runner *on, const char *text,
                           const call_layout *l, const pwj_view *views, pwj_stats *stats) {
    static const struct {
        size_t compiled_for, run_on;
        pwj_key_set keys;
    } ways[] = {
        {PLAIN, PLAIN, PWJ_KEYS_OWN},     {RICH, RICH, PWJ_KEYS_OWN}, {PLAIN, RICH, PWJ_KEYS_OWN},
        {PLAIN, PLAIN, PWJ_KEYS_GENERAL}, {RICH, RICH, PWJ_KEYS_OWN},
    };
    const size_t way = (seed + seed / 5) % TEST_COUNT(ways);
    pwj_kernel *kernel = NULL;
    ASSERT_OK(pwj_kernel_create(e->context, text, strlen(text), &on->options, &kernel));
    const pwj_request request = {
        kernel,  views, l->input_count, views + l->input_count, l->operand_count - l->input_count,
        on->call};
    const pwj_status status =
        pwj_precompile(&request, &e->guests[ways[way].compiled_for].target, ways[way].keys);
    pwj_kernel_destroy(kernel);
    PWJ_TRY(status);

    const guest_call call = describe(on, text, l);
    const guest_reply reply = exchange(&e->guests[ways[way].run_on], &call, text);
    cr_expect(reply.kept_mode);
    *stats = reply.stats;
    return reply.status == PWJ_OK ? PWJ_OK : PWJ_FAIL(reply.status, "%s", reply.message);
}
