/* The program that the gccjit module starts for each compile. The protocol between them is in
 * backends/compilers/gccjit/message.h.
 *
 * GCC and then the assembler run as its children, in a temporary folder that it removes however
 * they end. */
#include "backends/compilers/build_identity.h"
#include "backends/compilers/gccjit/message.h"
#include "backends/compilers/gccjit/worker/compile.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct work_folder {
    char folder[PATH_MAX - 16];
    char assembly[PATH_MAX];
    char object[PATH_MAX];
} work_folder;

#define FAIL(...) PWJ_FAIL(PWJ_ERROR_COMPILER, __VA_ARGS__)

static bool make_folder(work_folder *w, const char *parent) {
    const int length = snprintf(w->folder, sizeof w->folder, "%s/pwjit-XXXXXX", parent);
    return length > 0 && (size_t)length < sizeof w->folder && mkdtemp(w->folder);
}

/* libgccjit makes a folder of its own, which TMPDIR puts inside ours. */
static pwj_status open_work_folder(work_folder *w) {
    const char *asked = getenv("TMPDIR");
    if (!(asked && asked[0] == '/' && make_folder(w, asked)) && !make_folder(w, "/tmp"))
        return FAIL("cannot make a temporary folder in TMPDIR or /tmp: %s", strerror(errno));
    (void)snprintf(w->assembly, sizeof w->assembly, "%s/kernel.s", w->folder);
    (void)snprintf(w->object, sizeof w->object, "%s/kernel.o", w->folder);
    (void)setenv("TMPDIR", w->folder, 1);
    return PWJ_OK;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

static pwj_status wait_for(pid_t child, const char *name) {
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return FAIL("cannot run %s: %s", name, strerror(errno));
    if (WIFSIGNALED(status))
        return FAIL("%s was ended by a signal: %s", name, strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) ? FAIL("%s gave up", name) : PWJ_OK;
}

static pwj_status run_gcc(const work_folder *w, const pwj_compile_request *request) {
    const pid_t child = fork();
    if (child == 0) {
        const pwj_status status = pwj_gcc_compile(request, w->assembly);
        if (status != PWJ_OK)
            (void)fprintf(stderr, "%s; ", pwj_error_message());
        _exit(status != PWJ_OK);
    }
    return wait_for(child, "libgccjit");
}

/* libgccjit could run it for us, but would not say plainly that it is missing. */
static pwj_status run_assembler(work_folder *w, char *source) {
    pid_t child = 0;
    const int error = posix_spawnp(&child, "as", NULL, NULL,
                                   (char *[]){"as", "-o", w->object, source, NULL}, environ);
    if (error)
        return FAIL("it needs the assembler 'as' on the PATH, which is in binutils: %s",
                    strerror(error));
    return wait_for(child, "the assembler");
}

static pwj_status read_file(const char *path, pwj_buffer *bytes) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const int error = file < 0 ? errno : pwj_gcc_read_to_end(file, bytes);
    if (file >= 0)
        close(file);
    return error ? FAIL("cannot read %s: %s", path, strerror(error)) : PWJ_OK;
}

static pwj_status work(work_folder *w, pwj_buffer *packed, pwj_buffer *result) {
    if (packed->size == 0)
        return run_assembler(w, "/dev/null");
    pwj_compile_request request;
    if (!pwj_gcc_unpack(packed, &request))
        return FAIL("its request was cut short");
    PWJ_TRY(run_gcc(w, &request));
    if (request.format == PWJ_FORMAT_ASSEMBLY)
        return read_file(w->assembly, result);
    PWJ_TRY(run_assembler(w, w->assembly));
    return read_file(w->object, result);
}

static pwj_status serve(pwj_buffer *packed, pwj_buffer *result) {
    const int error = pwj_gcc_read_to_end(STDIN_FILENO, packed);
    if (error)
        return FAIL("cannot read its request: %s", strerror(error));
    work_folder w;
    PWJ_TRY(open_work_folder(&w));
    const pwj_status status = work(&w, packed, result);
    (void)nftw(w.folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    PWJ_TRY(status);
    const pwj_gcc_receipt receipt = {result->size, PWJ_GCC_SEAL};
    pwj_buffer_append(result, &receipt, sizeof receipt);
    PWJ_TRY(pwj_buffer_status(result));
    (void)fwrite(result->bytes, 1, result->size, stdout);
    (void)fflush(stdout);
    return PWJ_OK;
}

/* Ends with _exit, since tearing GCC down would only keep the host waiting. */
int main(int count, char **arguments) {
    pwj_buffer packed = {.allocator = &pwj_system_allocator};
    pwj_buffer result = {.allocator = &pwj_system_allocator};
    const pwj_status status =
        count == 2 && strcmp(arguments[1], pwj_module_identity) == 0
            ? serve(&packed, &result)
            : FAIL(PWJ_GCC_WORKER " works only for the libpwjit_gccjit.so of its own build");
    if (status != PWJ_OK)
        (void)fprintf(stderr, "%s\n", pwj_error_message());
    _exit(status != PWJ_OK);
}
