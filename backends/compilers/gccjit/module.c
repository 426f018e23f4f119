/* The module's entry point. It hands each request to a new process, and holds none of GCC itself.
 *
 * libgccjit is unsafe to load into the host's process: it compiles under one global lock, prints
 * its errors, exits on some, sets signal handlers and environment variables, and leaks memory. It
 * needs a child process for the assembler in any case. */
#include "backends/compilers/module.h"
#include "backends/compilers/build_identity.h"
#include "backends/compilers/gccjit/message.h"
#include "backends/targets/processor.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The library opens a module by its absolute path. */
static pwj_status find_worker(char path[PATH_MAX]) {
    Dl_info info;
    const char *slash = dladdr(pwj_module_identity, &info) ? strrchr(info.dli_fname, '/') : NULL;
    if (!slash || snprintf(path, PATH_MAX, "%.*s/" PWJ_GCC_WORKER, (int)(slash - info.dli_fname),
                           info.dli_fname) >= PATH_MAX)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "cannot find the folder of the gccjit module");
    return PWJ_OK;
}

/* The worker has none of the host's signal settings, and is in a process group of its own, so that
 * an interrupt from the terminal neither fails the compile nor leaves its files behind. */
static int set_attributes(posix_spawnattr_t *attributes) {
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    return posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                    POSIX_SPAWN_SETPGROUP);
}

/* Gives 0 or an errno. A privileged host does not let its user's PATH choose the assembler. */
static int spawn(char *path, int channel, pid_t *worker) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = set_attributes(&attributes);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && !error; stream++)
        error = posix_spawn_file_actions_adddup2(&actions, channel, stream);
    if (!error)
        error = posix_spawn(worker, path, &actions, &attributes,
                            (char *[]){path, (char *)pwj_module_identity, NULL},
                            getauxval(AT_SECURE) ? (char *[]){NULL} : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* A worker that stops reading has already printed why, so a failed send is ignored. It raises no
 * SIGPIPE. */
static void send_all(int channel, const pwj_buffer *bytes) {
    for (size_t done = 0; done < bytes->size;) {
        const ssize_t sent = send(channel, bytes->bytes + done, bytes->size - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EINTR)
            break;
    }
    (void)shutdown(channel, SHUT_WR);
}

/* The worker's exit status is not looked at: a host that handles SIGCHLD may have taken it. */
static pwj_status converse(const pwj_buffer *request, pwj_buffer *reply) {
    char path[PATH_MAX];
    PWJ_TRY(find_worker(path));
    int ends[2];
    pid_t worker = 0;
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
    if (!error) {
        error = spawn(path, ends[1], &worker);
        close(ends[1]);
        if (!error) {
            send_all(ends[0], request);
            (void)pwj_gcc_read_to_end(ends[0], reply);
        }
        close(ends[0]);
    }
    char reason[128];
    if (error)
        return PWJ_FAIL(error == ENOMEM ? PWJ_ERROR_MEMORY : PWJ_ERROR_COMPILER,
                        "the gccjit backend cannot start %s: %s", path,
                        strerror_r(error, reason, sizeof reason));
    while (waitpid(worker, NULL, 0) < 0 && errno == EINTR)
        continue;
    return pwj_buffer_status(reply);
}

static pwj_status explain(const pwj_buffer *reply) {
    enum { LONGEST = 400 };
    const char *text = reply->size ? reply->bytes : "its worker ended without a word";
    int length = (int)strnlen(text, LONGEST);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    const bool is_from_loader = strstr(text, "libgccjit.so.0:") != NULL;
    return PWJ_FAIL(PWJ_ERROR_COMPILER, "the gccjit backend %s: %.*s",
                    is_from_loader ? "needs libgccjit 12 or later (Debian's libgccjit0)" : "failed",
                    length, text);
}

static pwj_status take_result(const pwj_buffer *reply, pwj_buffer *output) {
    pwj_gcc_receipt receipt;
    if (reply->size < sizeof receipt)
        return explain(reply);
    const size_t end = reply->size - sizeof receipt;
    memcpy(&receipt, reply->bytes + end, sizeof receipt);
    if (receipt.seal != PWJ_GCC_SEAL || receipt.result_size > end)
        return explain(reply);
    pwj_buffer_append(output, reply->bytes + end - receipt.result_size, receipt.result_size);
    return pwj_buffer_status(output);
}

static pwj_status ask_worker(const pwj_buffer *request, pwj_buffer *output) {
    PWJ_TRY(pwj_buffer_status(request));
    pwj_buffer reply = {.allocator = output->allocator};
    pwj_status status = converse(request, &reply);
    if (status == PWJ_OK)
        status = take_result(&reply, output);
    pwj_buffer_destroy(&reply);
    return status;
}

static pwj_status compile(const pwj_compile_request *request, pwj_buffer *output) {
    if (request->format == PWJ_FORMAT_LLVM)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                        "the gccjit backend makes no LLVM IR, only assembly and objects");
    if (request->target->architecture != pwj_processor_target().architecture)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                        "the gccjit backend compiles only for this machine's architecture, and %s "
                        "is another; the llvm backend can",
                        request->target->name);
    pwj_buffer packed = {.allocator = output->allocator};
    pwj_gcc_pack(request, &packed);
    const pwj_status status = ask_worker(&packed, output);
    pwj_buffer_destroy(&packed);
    return status;
}

/* Only success is remembered, so what is missing may be installed while the host runs. */
static pwj_status check_system(void) {
    static atomic_bool has_worked;
    if (has_worked)
        return PWJ_OK;
    pwj_buffer output = {.allocator = &pwj_system_allocator};
    const pwj_status status = ask_worker(&(pwj_buffer){0}, &output);
    pwj_buffer_destroy(&output);
    has_worked = status == PWJ_OK;
    return status;
}

/* libgccjit has no narrow floats, no minimum and no approximations. Its bit counts and integer
 * division do not vectorise, whereas the library's expansions of them do. */
const pwj_compiler pwj_module = {
    .identity = pwj_module_identity,
    .compile = compile,
    .check_system = check_system,
    .error_message = pwj_error_message,
    .lacks = {[PWJ_OP_MINIMUM] = PWJ_NUMBER_SET,
              [PWJ_OP_MAXIMUM] = PWJ_NUMBER_SET,
              [PWJ_OP_QUOTIENT] = PWJ_INTEGER_SET & ~(PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64)),
              [PWJ_OP_COUNT_ONES] = PWJ_NUMBER_SET,
              [PWJ_OP_LEADING_ZEROS] = PWJ_NUMBER_SET,
              [PWJ_OP_SATURATE] = PWJ_NUMBER_SET,
              [PWJ_OP_FROM_FLOAT16] = PWJ_NUMBER_SET,
              [PWJ_OP_TO_FLOAT16] = PWJ_NUMBER_SET,
              [PWJ_OP_TO_BFLOAT16] = PWJ_NUMBER_SET,
              [PWJ_OP_FAST_RSQRT] = PWJ_NUMBER_SET,
              [PWJ_OP_FAST_EXP2] = PWJ_NUMBER_SET,
              [PWJ_OP_FAST_LOG2] = PWJ_NUMBER_SET,
              [PWJ_OP_FAST_SIN] = PWJ_NUMBER_SET,
              [PWJ_OP_FAST_COS] = PWJ_NUMBER_SET,
              [PWJ_OP_FAST_TANH] = PWJ_NUMBER_SET,
              PWJ_FLOAT8_OPS(PWJ_OP_EVERY_DTYPE)},
};
