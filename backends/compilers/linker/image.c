#include "backends/compilers/linker/image.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { HOST_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { HOST_MACHINE = EM_AARCH64 };
#elif defined(__riscv)
enum { HOST_MACHINE = EM_RISCV };
#else
enum { HOST_MACHINE = EM_NONE };
#endif

static pwj_status fail_to_map(void) {
    char reason[128];
    const int error = errno;
    return PWJ_FAIL(error == ENOMEM ? PWJ_ERROR_MEMORY : PWJ_ERROR_DEVICE,
                    "cannot map a kernel's code into executable memory: %s",
                    strerror_r(error, reason, sizeof reason));
}

/* Both of these leave errno set if they give MAP_FAILED. */

static char *map_copy(const void *code, size_t length) {
    char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return memory;
    memcpy(memory, code, length);
    if (mprotect(memory, length, PROT_READ | PROT_EXEC) == 0)
        return memory;
    (void)munmap(memory, length);
    return MAP_FAILED;
}

/* Serves a process whose written memory may not become executable, as under PR_SET_MDWE. No other
 * process can reach the file. This is the second choice, as it is slower and needs a descriptor. */
static char *map_through_file(const void *code, size_t length) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur) {
        errno = EFBIG; /* the write would raise a signal that kills the process */
        return MAP_FAILED;
    }
    const int file = memfd_create("pwjit", MFD_CLOEXEC);
    if (file < 0)
        return MAP_FAILED;
    errno = ENOMEM; /* is the reason for a short write */
    char *memory = write(file, code, length) == (ssize_t)length
                       ? mmap(NULL, length, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0)
                       : MAP_FAILED;
    close(file);
    return memory;
}

pwj_status pwj_image_map(const void *image, size_t size, pwj_mapping *mapping) {
    pwj_image_header header = {0};
    if (size >= sizeof header)
        memcpy(&header, image, sizeof header);
    if (size <= sizeof header + header.entry)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a kernel's image is cut short");
    if (header.machine != HOST_MACHINE)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a kernel's image is for another architecture");

    const size_t length = size - sizeof header;
    const char *code = (const char *)image + sizeof header;
    char *memory = map_copy(code, length);
    if (memory == MAP_FAILED && errno != ENOMEM)
        memory = map_through_file(code, length);
    if (memory == MAP_FAILED)
        return fail_to_map();
    __builtin___clear_cache(memory, memory + length);
    *mapping = (pwj_mapping){
        .entry = (void (*)(void))(uintptr_t)(memory + header.entry),
        .memory = memory,
        .size = length,
    };
    return PWJ_OK;
}

void pwj_image_unmap(const pwj_mapping *mapping) {
    if (mapping->memory)
        (void)munmap(mapping->memory, mapping->size);
}
