#include "backends/linker/image.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__)
enum { HOST_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { HOST_MACHINE = EM_AARCH64 };
#elif defined(__riscv)
enum { HOST_MACHINE = EM_RISCV };
#else
enum { HOST_MACHINE = EM_NONE };
#endif

static pwj_status fail_to_map(const char *step) {
    char reason[128];
    const int error = errno;
    return PWJ_FAIL(error == ENOMEM ? PWJ_ERROR_MEMORY : PWJ_ERROR_DEVICE,
                    "cannot %s a kernel's code: %s", step,
                    strerror_r(error, reason, sizeof reason));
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
    char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return fail_to_map("find memory for");
    memcpy(memory, (const char *)image + sizeof header, length);
    if (mprotect(memory, length, PROT_READ | PROT_EXEC) != 0) {
        const pwj_status status = fail_to_map("get permission to execute");
        (void)munmap(memory, length);
        return status;
    }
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
