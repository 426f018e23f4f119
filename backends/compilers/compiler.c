/* Finds a compiler module. It is looked for only near the code that asks, never along a search
 * path, so an installed prefix can be moved and no other build's module is picked up by chance. */
#include "backends/compilers/background.h"
#include "backends/compilers/build_identity.h"
#include "backends/compilers/module.h"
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

/* These exceed what LLVM was seen to take. It recurses along chains of instructions. */
enum {
    HEAP_BYTES = 16 << 20,
    HEAP_BYTES_A_NODE = 3 << 10,
    STACK_BYTES = 96 << 10,
    STACK_BYTES_A_NODE = 1 << 10,
};

/* Either compiler is done with this many nodes in a fraction of a second. */
enum { QUICK_NODES = 400 };

/* Modules lie beside libpwjit, or in lib/ for a program in bin/ that links the library
 * statically. */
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

/* ---- Loading --------------------------------------------------------------------------------- */

/* A module that has been opened. It is never freed, though its library may be loaded anew. */
typedef struct module {
    pwj_compiler compiler; /* a copy of the module's; first, so a cast finds the rest */
    struct module *next;
    void *library; /* NULL if loading it anew failed */
    unsigned users;
    bool is_broken;
    char path[];
} module;

/* Guards the list and its members. A fork waits for all who take it: see jit/compile_guard.h. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static module *modules;

static pwj_status load_library(const char *path, void **library, const pwj_compiler **compiler) {
    struct stat file;
    if (stat(path, &file) == 0)
        PWJ_TRY(check_headroom((size_t)file.st_size + HEAP_BYTES));
    void *loaded = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!loaded)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "cannot load the compiler module: %s", dlerror());
    *compiler = dlsym(loaded, "pwj_module");
    if (!*compiler || strcmp((*compiler)->identity, pwj_module_identity) != 0) {
        dlclose(loaded);
        return PWJ_FAIL(PWJ_ERROR_COMPILER,
                        "%s is not a compiler module of this build of pwjit; reinstall both", path);
    }
    *library = loaded;
    return PWJ_OK;
}

static module *find_opened(const char *path) {
    module *m = modules;
    while (m && strcmp(m->path, path) != 0)
        m = m->next;
    return m;
}

static pwj_status add_module(const char *path, module **added) {
    module *m = pwj_allocate_zeroed(&pwj_system_allocator, sizeof *m + strlen(path) + 1);
    const pwj_compiler *compiler;
    const pwj_status status = m ? load_library(path, &m->library, &compiler) : PWJ_ERROR_MEMORY;
    if (status != PWJ_OK) {
        pwj_release(&pwj_system_allocator, m);
        return status;
    }
    m->compiler = *compiler;
    memcpy(m->path, path, strlen(path) + 1);
    m->next = modules;
    *added = modules = m;
    return PWJ_OK;
}

pwj_status pwj_compiler_open_file(const char *path, const pwj_compiler **compiler) {
    pthread_mutex_lock(&mutex);
    module *m = find_opened(path);
    const pwj_status status = m ? PWJ_OK : add_module(path, &m);
    pthread_mutex_unlock(&mutex);
    if (status == PWJ_OK)
        *compiler = &m->compiler;
    return status;
}

/* A compiler that ran out of memory may have left its globals half changed and its locks held.
 * Loading the library anew gives it fresh ones. Only the addresses of its functions can change. */
static pwj_status reload(module *m) {
    if (m->library)
        dlclose(m->library);
    m->library = NULL;
    const pwj_compiler *fresh;
    PWJ_TRY(load_library(m->path, &m->library, &fresh));
    m->compiler.identity = fresh->identity;
    m->compiler.compile = fresh->compile;
    m->compiler.check_system = fresh->check_system;
    m->compiler.error_message = fresh->error_message;
    m->is_broken = false;
    return PWJ_OK;
}

/* A module's functions are called only between `enter` and `leave`. */

static pwj_status enter(const pwj_compiler *compiler) {
    module *m = (module *)compiler;
    pthread_mutex_lock(&mutex);
    const pwj_status status = m->is_broken && !m->users ? reload(m) : PWJ_OK;
    m->users += status == PWJ_OK;
    pthread_mutex_unlock(&mutex);
    return status;
}

/* Copies the module's error message to the library's, if the call failed. */
static pwj_status leave(const pwj_compiler *compiler, pwj_status status, bool may_be_broken) {
    module *m = (module *)compiler;
    if (status != PWJ_OK)
        pwj_error_set("%s", compiler->error_message());
    const bool is_broken = may_be_broken && compiler->check_system() != PWJ_OK;
    pthread_mutex_lock(&mutex);
    m->is_broken |= is_broken;
    m->users--;
    pthread_mutex_unlock(&mutex);
    return status;
}

/* A module that is loaded stays usable, even if an upgrade has removed its file. */
static bool is_there(const char *path) {
    pthread_mutex_lock(&mutex);
    const bool is_opened = find_opened(path);
    pthread_mutex_unlock(&mutex);
    return is_opened || access(path, F_OK) == 0;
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

/* ---- Compiling ------------------------------------------------------------------------------- */

bool pwj_compiler_is_absent(const char *name) {
    char path[PATH_MAX];
    const pwj_compiler *compiler;
    if (find_module(name, path) != PWJ_OK)
        return true;
    return pwj_compiler_open_file(path, &compiler) == PWJ_OK && enter(compiler) == PWJ_OK &&
           leave(compiler, compiler->check_system(), false) == PWJ_ERROR_COMPILER;
}

void pwj_compiler_restrict(const pwj_compiler *compiler, pwj_capabilities *capabilities) {
    for (size_t op = 0; op < PWJ_PRIMITIVE_COUNT; op++)
        capabilities->lacks[op] |= compiler->lacks[op];
    capabilities->packs_roundings &= !compiler->lacks[PWJ_OP_TO_BFLOAT16];
    if (!compiler->pipelines)
        capabilities->pipeline_registers = 0;
}

static pwj_status run_compiler(const pwj_compiler *compiler, const pwj_compile_request *request,
                               pwj_buffer *output) {
    const size_t nodes = pwj_program_node_count(request->program);
    PWJ_TRY(check_headroom(HEAP_BYTES + nodes * HEAP_BYTES_A_NODE));
    PWJ_TRY(enter(compiler));
    const pwj_status status = compiler->compile(request, output);
    return leave(compiler, status, status != PWJ_OK);
}

pwj_status pwj_compile(const pwj_compiler *compiler, const pwj_compile_request *request,
                       pwj_buffer *output) {
    if (request->target->architecture == PWJ_ARCHITECTURE_UNSUPPORTED)
        return PWJ_FAIL(
            PWJ_ERROR_COMPILER,
            "pwjit does not compile for this processor; the interpreter backend runs anywhere");
    const size_t nodes = pwj_program_node_count(request->program);
    const size_t stack_bytes = STACK_BYTES + nodes * STACK_BYTES_A_NODE;
    pwj_watch *watch = nodes > QUICK_NODES ? pwj_compile_watch : NULL;
    if (!watch && pwj_stack_has(stack_bytes))
        return run_compiler(compiler, request, output);
    if (watch && watch->interrupt == &pwj_time_limit)
        return PWJ_FAIL(PWJ_ERROR_INTERRUPTED, "the compile would pass its time limit");
    pwj_background_compile *started;
    PWJ_TRY(pwj_background_start(run_compiler, compiler, request, stack_bytes, &started));
    return pwj_background_finish(started, watch, output);
}

pwj_background_compile *pwj_compile_early(const pwj_compiler *compiler,
                                          const pwj_compile_request *request) {
    const size_t nodes = pwj_program_node_count(request->program);
    pwj_background_compile *started = NULL;
    if (nodes <= QUICK_NODES && request->target->architecture != PWJ_ARCHITECTURE_UNSUPPORTED)
        (void)pwj_background_start(run_compiler, compiler, request,
                                   STACK_BYTES + nodes * STACK_BYTES_A_NODE, &started);
    return started;
}
