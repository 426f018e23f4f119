/* Finds a compiler module. It is looked for only near the code that asks, never along a search
 * path, so an installed prefix can be moved and no other build's module is picked up by chance. */
#include "backends/background.h"
#include "backends/build_identity.h"
#include "backends/module.h"
#include "base/memory.h"
#include "base/stack.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above what LLVM was seen to take. It recurses along chains of instructions. */
enum {
    HEAP_BYTES = 16 << 20,
    HEAP_BYTES_A_NODE = 3 << 10,
    STACK_BYTES = 96 << 10,
    STACK_BYTES_A_NODE = 1 << 10,
};

/* Either compiler is done with this many nodes in a fraction of a second. */
enum { QUICK_NODES = 400 };

/* Beside libpwjit; or, for a program in bin/ that links the library statically, in lib/. */
static const char *const module_folders[] = {"", "/../lib"};

static char own_folder[PATH_MAX]; /* empty if it could not be found */

/* Runs at load time because the loader may know our file by a relative name, which would mean
 * something else once the process has changed its directory. */
__attribute__((constructor)) static void find_own_folder(void) {
    Dl_info info;
    void *map = NULL;
    if (!dladdr1(own_folder, &info, &map, RTLD_DL_LINKMAP) || !map)
        return;
    const char *file = ((const struct link_map *)map)->l_name;
    char *slash =
        realpath(file[0] ? file : "/proc/self/exe", own_folder) ? strrchr(own_folder, '/') : NULL;
    *(slash ? slash : own_folder) = '\0';
}

/* A compiler has its own allocator, and cannot clean up if that fails. So it is not started
 * without the memory that it is likely to want. */
static pwj_status check_headroom(size_t bytes) {
    void *probe = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe == MAP_FAILED)
        return PWJ_FAIL(PWJ_ERROR_MEMORY, "out of memory: the compiler needs %zu MiB", bytes >> 20);
    (void)munmap(probe, bytes);
    return PWJ_OK;
}

pwj_status pwj_compiler_open_file(const char *path, const pwj_compiler **compiler) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    struct stat file;
    if (!library && stat(path, &file) == 0)
        PWJ_TRY(check_headroom((size_t)file.st_size + HEAP_BYTES));
    if (!library)
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "cannot load the compiler module: %s", dlerror());
    const pwj_compiler *module = dlsym(library, "pwj_module");
    if (!module || strcmp(module->identity, pwj_module_identity) != 0) {
        dlclose(library);
        return PWJ_FAIL(PWJ_ERROR_COMPILER,
                        "%s is not a compiler module of this build of pwjit; reinstall both", path);
    }
    *compiler = module;
    return PWJ_OK;
}

/* One that is loaded serves on, though an upgrade may have removed its file. */
static bool is_there(const char *path) {
    if (access(path, F_OK) == 0)
        return true;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    return library && dlclose(library) == 0;
}

static pwj_status find_module(const char *name, char path[PATH_MAX]) {
    if (!own_folder[0])
        return PWJ_FAIL(PWJ_ERROR_COMPILER,
                        "cannot find the folder of libpwjit, where the %s compiler module is",
                        name);
    for (size_t i = 0; i < PWJ_COUNT(module_folders); i++) {
        const int length =
            snprintf(path, PATH_MAX, "%s%s/libpwjit_%s.so", own_folder, module_folders[i], name);
        if (length > 0 && length < PATH_MAX && is_there(path))
            return PWJ_OK;
    }
    return PWJ_FAIL(PWJ_ERROR_COMPILER,
                    "the kernel is not in the cache, and the compiler module libpwjit_%s.so is not "
                    "in %s",
                    name, own_folder);
}

pwj_status pwj_compiler_open(const char *name, const pwj_compiler **compiler) {
    char path[PATH_MAX];
    PWJ_TRY(find_module(name, path));
    return pwj_compiler_open_file(path, compiler);
}

/* Takes over the module's message. */
static pwj_status relay(const pwj_compiler *compiler, pwj_status status) {
    return status == PWJ_OK ? PWJ_OK : PWJ_FAIL(status, "%s", compiler->error_message());
}

bool pwj_compiler_is_absent(const char *name) {
    char path[PATH_MAX];
    const pwj_compiler *compiler;
    if (find_module(name, path) != PWJ_OK)
        return true;
    return pwj_compiler_open_file(path, &compiler) == PWJ_OK &&
           relay(compiler, compiler->check_system()) == PWJ_ERROR_COMPILER;
}

void pwj_compiler_restrict(const pwj_compiler *compiler, pwj_capabilities *capabilities) {
    for (size_t op = 0; op < PWJ_PRIMITIVE_COUNT; op++)
        capabilities->lacks[op] |= compiler->lacks[op];
}

static pwj_status run_compiler(const pwj_compiler *compiler, const pwj_compile_request *request,
                               pwj_buffer *output) {
    const size_t nodes = pwj_program_node_count(request->program);
    PWJ_TRY(check_headroom(HEAP_BYTES + nodes * HEAP_BYTES_A_NODE));
    return relay(compiler, compiler->compile(request, output));
}

pwj_status pwj_compile(const pwj_compiler *compiler, const pwj_compile_request *request,
                       pwj_buffer *output) {
    if (request->target->architecture == PWJ_ARCHITECTURE_UNSUPPORTED)
        return PWJ_FAIL(
            PWJ_ERROR_COMPILER,
            "pwjit does not compile for this processor; the interpreter backend runs anywhere");
    const size_t nodes = pwj_program_node_count(request->program);
    const size_t stack_bytes = STACK_BYTES + nodes * STACK_BYTES_A_NODE;
    pwj_watch *watch = nodes > QUICK_NODES ? pwj_slow_watch : NULL;
    if (!watch && pwj_stack_has(stack_bytes))
        return run_compiler(compiler, request, output);
    if (watch && watch->interrupt == &pwj_time_limit)
        return PWJ_FAIL(PWJ_ERROR_INTERRUPTED, "the compile would pass its time limit");
    return pwj_compile_in_background(run_compiler, compiler, request, stack_bytes, watch, output);
}
