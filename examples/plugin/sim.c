/* A plugin for "sim", a simulated accelerator with memory of its own and no float64.
 * docs/porting.md walks through it.
 *
 * Its "hardware" is the calling thread, and its "toolchain" is the host's C compiler, which makes
 * each kernel a shared library. */
#include <pwjit/plugin.h>

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#define TRIPLE "x86_64-unknown-linux-gnu"
#elif defined(__aarch64__)
#define TRIPLE "aarch64-unknown-linux-gnu"
#else
#error "name this machine's LLVM triple here"
#endif

enum { DEVICE_COUNT = 2, ALIGNMENT = 64, MAX_ARGUMENT_BYTES = 4096 };

typedef struct sim {
    pwj_device_traits traits;
    const char *compiler; /* of LLVM IR; NULL to leave that to pwjit */
} sim;

/* ---- Errors ---------------------------------------------------------------------------------- */

static _Thread_local char message[512];

static const char *error_message(void) {
    return message;
}

static __attribute__((format(printf, 2, 3))) pwj_status fail(pwj_status status, const char *format,
                                                             ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return status;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* A device address is a host address with this bit set, so the host faults if it follows one. */
#define DEVICE_BIT (UINT64_C(1) << 54)

static void *behind(const void *address) {
    return (void *)((uintptr_t)address & ~DEVICE_BIT);
}

static pwj_status allocate(void *device, size_t bytes, void **memory) {
    void *backing = NULL;
    if (bytes > ((sim *)device)->traits.memory_bytes ||
        posix_memalign(&backing, ALIGNMENT, bytes) != 0)
        return fail(PWJ_ERROR_MEMORY, "sim has no room for %zu bytes", bytes);
    *memory = (void *)((uintptr_t)backing | DEVICE_BIT);
    return PWJ_OK;
}

static void release(void *device, void *memory) {
    (void)device;
    free(behind(memory));
}

static pwj_status copy(void *device, void *destination, const void *source, size_t bytes,
                       void *stream) {
    (void)device;
    (void)stream;
    memmove(behind(destination), behind(source), bytes);
    return PWJ_OK;
}

/* ---- Devices --------------------------------------------------------------------------------- */

static pwj_status count_devices(int32_t *count) {
    *count = DEVICE_COUNT;
    return PWJ_OK;
}

static pwj_status open_device(const pwj_opening *opening, void **device,
                              const pwj_device_traits **traits) {
    /* The C library stands in for a vendor's own mathematics. */
    static const pwj_override overrides[] = {{"sqrt", PWJ_FLOAT32, "sqrtf"}};
    (void)opening;
    sim *s = calloc(1, sizeof *s);
    if (!s)
        return fail(PWJ_ERROR_MEMORY, "out of memory");
    s->compiler = getenv("SIM_COMPILER");
    s->traits = (pwj_device_traits){
        .size = sizeof s->traits,
        .description = "Simulated accelerator",
        .memory_bytes = UINT64_C(1) << 30,
        .capabilities = PWJ_CAN_INT64 | PWJ_CAN_FMA,
        .processors = 4,
        .max_threads = 64,
        .max_argument_bytes = MAX_ARGUMENT_BYTES,
        .llvm_triple = s->compiler ? NULL : TRIPLE,
        .overrides = overrides,
        .override_count = sizeof overrides / sizeof *overrides,
    };
    *device = s;
    *traits = &s->traits;
    return PWJ_OK;
}

static void close_device(void *device) {
    free(device);
}

/* ---- Code ------------------------------------------------------------------------------------ */

typedef struct temporary {
    char path[PATH_MAX];
} temporary;

static pwj_status write_temporary(temporary *file, const void *bytes, size_t size) {
    const char *folder = getenv("TMPDIR");
    (void)snprintf(file->path, sizeof file->path, "%s/sim-XXXXXX", folder ? folder : "/tmp");
    const int descriptor = mkstemp(file->path);
    const bool written = descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size;
    if (descriptor >= 0)
        close(descriptor);
    if (descriptor >= 0 && !written)
        unlink(file->path);
    return written ? PWJ_OK : fail(PWJ_ERROR_DEVICE, "cannot write %s", file->path);
}

static pwj_status run_toolchain(const sim *s, const char *input, const char *output) {
    const char *const from_object[] = {"cc",   "-shared", "-nostdlib", "-o",
                                       output, input,     "-lm",       NULL};
    const char *const from_ir[] = {s->compiler, "-shared", "-fPIC", "-O1", "-w",  "-o",
                                   output,      "-x",      "ir",    input, "-lm", NULL};
    const char *const *command = s->compiler ? from_ir : from_object;
    pid_t child;
    int outcome = -1;
    if (posix_spawnp(&child, command[0], NULL, NULL, (char *const *)command, environ) == 0)
        while (waitpid(child, &outcome, 0) < 0 && errno == EINTR)
            continue;
    return outcome == 0 ? PWJ_OK : fail(PWJ_ERROR_COMPILER, "sim could not run %s", command[0]);
}

typedef void (*writer)(void *user, const void *bytes, size_t count);

static pwj_status pass_on(const char *path, writer give, void *user) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return fail(PWJ_ERROR_COMPILER, "cannot read %s", path);
    char piece[4096];
    while (!feof(file) && !ferror(file))
        give(user, piece, fread(piece, 1, sizeof piece, file));
    const bool failed = ferror(file);
    (void)fclose(file);
    return failed ? fail(PWJ_ERROR_COMPILER, "cannot read %s", path) : PWJ_OK;
}

static pwj_status link_code(void *device, const void *code, size_t size, writer give, void *user) {
    temporary input;
    temporary output;
    pwj_status status = write_temporary(&input, code, size);
    if (status != PWJ_OK)
        return status;
    status = write_temporary(&output, "", 0);
    if (status == PWJ_OK) {
        status = run_toolchain(device, input.path, output.path);
        if (status == PWJ_OK)
            status = pass_on(output.path, give, user);
        unlink(output.path);
    }
    unlink(input.path);
    return status;
}

static pwj_status load(void *device, const void *image, size_t size, void **kernel) {
    (void)device;
    temporary file;
    const pwj_status status = write_temporary(&file, image, size);
    if (status != PWJ_OK)
        return status;
    *kernel = dlopen(file.path, RTLD_NOW | RTLD_LOCAL);
    unlink(file.path);
    return *kernel ? PWJ_OK : fail(PWJ_ERROR_DEVICE, "sim cannot load a kernel: %s", dlerror());
}

static void unload(void *device, void *kernel) {
    (void)device;
    dlclose(kernel);
}

/* ---- Running --------------------------------------------------------------------------------- */

/* Does the work of a device's memory management unit. */
static pwj_status translate(const pwj_grid *grid, uint64_t *arguments) {
    memcpy(arguments, grid->arguments, grid->argument_bytes);
    size_t offset = 0;
    for (size_t i = 0; i < grid->argument_count; i++) {
        const size_t size = grid->argument_kinds[i] == PWJ_ARGUMENT_INT32 ? 4 : 8;
        offset = (offset + size - 1) / size * size;
        if (grid->argument_kinds[i] == PWJ_ARGUMENT_ADDRESS) {
            if (!(arguments[offset / 8] & DEVICE_BIT))
                return fail(PWJ_ERROR_DEVICE, "%s was given memory that is not sim's", grid->name);
            arguments[offset / 8] &= ~DEVICE_BIT;
        }
        offset += size;
    }
    return PWJ_OK;
}

static pwj_status launch(void *device, void *kernel, const pwj_grid *grid, void *stream) {
    (void)device;
    (void)stream;
    uint64_t arguments[MAX_ARGUMENT_BYTES / 8];
    const pwj_status status = translate(grid, arguments);
    if (status != PWJ_OK)
        return status;
    const union {
        void *symbol;
        void (*run)(const void *arguments, uint32_t block, uint32_t thread);
    } entry = {dlsym(kernel, PWJ_KERNEL_SYMBOL)};
    if (!entry.run)
        return fail(PWJ_ERROR_DEVICE, "the image of %s has no kernel", grid->name);

    /* Kernels round to nearest and keep subnormals, whatever the caller does. */
    fenv_t callers;
    (void)fegetenv(&callers);
    (void)fesetenv(FE_DFL_ENV);
    for (uint32_t block = 0; block < grid->blocks; block++)
        for (uint32_t thread = 0; thread < grid->threads; thread++)
            entry.run(arguments, block, thread);
    (void)fesetenv(&callers);
    return PWJ_OK;
}

/* All work is done by the time its launch returns. */
static pwj_status synchronize(void *device, void *stream) {
    (void)device;
    (void)stream;
    return PWJ_OK;
}

const pwj_driver pwj_plugin = {
    .version = PWJ_PLUGIN_VERSION,
    .size = sizeof pwj_plugin,
    .name = "sim",
    .identity = "sim 1",
    .error_message = error_message,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .load = load,
    .unload = unload,
    .launch = launch,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
    .link = link_code,
};
