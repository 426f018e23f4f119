#include "tests/backends/devices/hip/mock/hip.h"

#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OBJECTS = 1024, MEMORY_BYTES = 1 << 30, ROCM_6_DEVICE_MEMORY = 2 };

mock_state mock_hip = {
    .version = 60342134, .gpu_count = 2, .processors = {"gfx90a:sramecc+:xnack-", "gfx1100"}};

static hipError_t fail(hipError_t error) {
    mock_hip.last_error = (int)error;
    return error;
}

static hipError_t fault(const char *function, const char *rule) {
    if (!mock_hip.fault[0])
        (void)snprintf(mock_hip.fault, sizeof mock_hip.fault, "%s needs %s", function, rule);
    return fail(hipErrorInvalidValue);
}

#define REQUIRE(rule) \
    if (!(rule))      \
    return fault(__func__, #rule)

/* ---- Objects, each of the GPU that was current when it was made ----------------------------- */

typedef enum sort { NOTHING, MEMORY, PINNED, MODULE, STREAM, EVENT } sort;

static struct object {
    sort sort;
    int gpu;
    char *bytes;
    size_t size;
} objects[MOST_OBJECTS];

static hipError_t create(sort k, size_t size, void *handle) {
    struct object *o = objects;
    while (o < objects + MOST_OBJECTS && o->sort != NOTHING)
        o++;
    if (size > MEMORY_BYTES || o == objects + MOST_OBJECTS)
        return fail(hipErrorOutOfMemory);
    *o = (struct object){k, mock_hip.current_gpu, aligned_alloc(256, size / 256 * 256 + 256), size};
    memset(o->bytes, 0, size);
    memcpy(handle, (const void *)&o->bytes, sizeof o->bytes);
    mock_hip.live_objects++;
    return hipSuccess;
}

static struct object *find(sort k, const void *address) {
    for (struct object *o = objects; o < objects + MOST_OBJECTS; o++)
        if (o->sort == k && (uintptr_t)address - (uintptr_t)o->bytes < o->size)
            return o;
    return NULL;
}

static bool is_current(sort k, const void *handle) {
    const struct object *o = find(k, handle);
    return o ? o->gpu == mock_hip.current_gpu : k == STREAM && !handle;
}

static hipError_t destroy(sort k, void *handle) {
    struct object *o = find(k, handle);
    REQUIRE(o && o->bytes == handle);
    free(o->bytes);
    o->sort = NOTHING;
    mock_hip.live_objects--;
    return hipSuccess;
}

static hipError_t answer(int *place, int value) {
    *place = value;
    return hipSuccess;
}

/* ---- Cards ----------------------------------------------------------------------------------- */

static bool is_gpu(int index) {
    return index >= 0 && index < mock_hip.gpu_count;
}

hipError_t hipInit(unsigned flags) {
    REQUIRE(flags == 0);
    return mock_hip.gpu_count ? hipSuccess : fail(hipErrorNoDevice);
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion) {
    return answer(runtimeVersion, mock_hip.version);
}

hipError_t hipGetDeviceCount(int *count) {
    return answer(count, mock_hip.gpu_count);
}

hipError_t hipGetDevice(int *deviceId) {
    return answer(deviceId, mock_hip.current_gpu);
}

hipError_t hipSetDevice(int deviceId) {
    REQUIRE(is_gpu(deviceId));
    mock_hip.switches++;
    return answer(&mock_hip.current_gpu, deviceId);
}

hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) {
    REQUIRE(is_gpu(ordinal));
    return answer(device, ordinal);
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device) {
    (void)snprintf(name, (size_t)len, "Mock card %d", device);
    return hipSuccess;
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    REQUIRE(is_gpu(device));
    *bytes = MEMORY_BYTES;
    return hipSuccess;
}

/* Only the first GPU has memory pools. */
hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
    if (attr == hipDeviceAttributeMemoryPoolsSupported)
        return answer(pi, deviceId == 0);
    REQUIRE(attr == hipDeviceAttributeMultiprocessorCount);
    return answer(pi, 104);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId) {
    REQUIRE(is_gpu(deviceId));
    memset(prop, 'x', sizeof *prop);
    (void)snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s",
                   mock_hip.processors[deviceId]);
    return hipSuccess;
}

const char *hipGetErrorName(hipError_t hip_error) {
    return hip_error == hipErrorNoDevice ? "hipErrorNoDevice" : "hipErrorOther";
}

const char *hipGetErrorString(hipError_t hipError) {
    return hipError == hipErrorOutOfMemory ? "out of memory" : "it failed";
}

hipError_t hipGetLastError(void) {
    const hipError_t last = (hipError_t)mock_hip.last_error;
    mock_hip.last_error = hipSuccess;
    return last;
}

/* ---- Streams and events ---------------------------------------------------------------------- */

static hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

/* What is on no stream would break a capture that is under way. */
static bool may_work_aside(void) {
    return !mock_hip.capturing_stream || capture_mode == hipStreamCaptureModeRelaxed;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    const hipStreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *pCaptureStatus) {
    *pCaptureStatus = stream && stream == mock_hip.capturing_stream ? hipStreamCaptureStatusActive
                                                                    : hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    REQUIRE(flags <= hipStreamNonBlocking);
    return create(STREAM, 1, (void *)stream);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    return destroy(STREAM, stream);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    REQUIRE(is_current(STREAM, stream) && (!stream || stream != mock_hip.capturing_stream));
    return answer(&mock_hip.waits, mock_hip.waits + 1);
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    REQUIRE(is_current(STREAM, stream) && find(EVENT, event) && flags == 0);
    return hipSuccess;
}

/* An event is one byte, and finishes only when it is waited for. */
enum { UNRECORDED, PENDING, FINISHED };

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    REQUIRE(flags == hipEventDefault);
    return create(EVENT, 1, (void *)event);
}

hipError_t hipEventDestroy(hipEvent_t event) {
    return destroy(EVENT, event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    REQUIRE(is_current(EVENT, event) && is_current(STREAM, stream));
    *(char *)event = PENDING;
    return hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
    REQUIRE(find(EVENT, event));
    return *(char *)event == PENDING ? hipErrorNotReady : hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    REQUIRE(find(EVENT, event));
    *(char *)event = FINISHED;
    return hipSuccess;
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop) {
    REQUIRE(*(char *)start == FINISHED && *(char *)stop == FINISHED);
    *ms = 250;
    return hipSuccess;
}

/* ---- Memory ---------------------------------------------------------------------------------- */

hipError_t hipMalloc(void **ptr, size_t size) {
    REQUIRE(may_work_aside());
    return create(MEMORY, size, (void *)ptr);
}

hipError_t hipFree(void *ptr) {
    REQUIRE(may_work_aside());
    return destroy(MEMORY, ptr);
}

hipError_t hipMallocAsync(void **dev_ptr, size_t size, hipStream_t stream) {
    REQUIRE(mock_hip.current_gpu == 0 && is_current(STREAM, stream));
    mock_hip.ordered_allocations++;
    return create(MEMORY, size, (void *)dev_ptr);
}

hipError_t hipFreeAsync(void *dev_ptr, hipStream_t stream) {
    REQUIRE(mock_hip.current_gpu == 0 && is_current(STREAM, stream));
    return destroy(MEMORY, dev_ptr);
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags) {
    REQUIRE(may_work_aside() && flags <= (hipHostMallocPortable | hipHostMallocMapped));
    return create(PINNED, size, (void *)ptr);
}

hipError_t hipHostFree(void *ptr) {
    return destroy(PINNED, ptr);
}

hipError_t hipDrvPointerGetAttributes(unsigned numAttributes, hipPointer_attribute *attributes,
                                      void **data, hipDeviceptr_t ptr) {
    REQUIRE(numAttributes == 1 && *attributes == HIP_POINTER_ATTRIBUTE_MEMORY_TYPE);
    return find(MEMORY, ptr) ? answer(*data, ROCM_6_DEVICE_MEMORY) : fail(hipErrorInvalidValue);
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream) {
    REQUIRE(kind == hipMemcpyDefault && is_current(STREAM, stream));
    memcpy(dst, src, sizeBytes);
    return hipSuccess;
}

/* ---- Kernels --------------------------------------------------------------------------------- */

typedef struct descriptor {
    uint32_t local_bytes, private_bytes, argument_bytes, reserved;
    int64_t entry; /* counted from the descriptor */
} descriptor;

/* A module is also its one function. */
typedef struct code {
    const char *image; /* borrowed */
    descriptor kernel;
} code;

static unsigned machine_of_current_gpu(void) {
    enum { GFX90A = 0x3f, GFX1100 = 0x41 };
    return mock_hip.current_gpu == 0 ? GFX90A : GFX1100;
}

static const Elf64_Phdr *segment_at(const char *image, uint64_t address) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(image + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_filesz)
            return &segments[i];
    return NULL;
}

static const Elf64_Sym *find_symbol(const char *image, const char *name) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols;
             i++)
            if (strcmp(image + sections[table->sh_link].sh_offset + symbols[i].st_name, name) == 0)
                return &symbols[i];
    }
    return NULL;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    enum { HSA = 64, CODE_OBJECT_5 = 3 };
    const Elf64_Ehdr *header = image;
    REQUIRE(may_work_aside());
    REQUIRE(memcmp(image, ELFMAG, SELFMAG) == 0 && header->e_type == ET_DYN);
    REQUIRE(header->e_ident[EI_OSABI] == HSA && header->e_ident[EI_ABIVERSION] == CODE_OBJECT_5);
    REQUIRE(header->e_machine == EM_AMDGPU && (header->e_flags & 0xff) == machine_of_current_gpu());
    const hipError_t error = create(MODULE, sizeof(code), (void *)module);
    if (error == hipSuccess)
        ((code *)*module)->image = image;
    return error;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
    code *m = (code *)module;
    char name[64];
    (void)snprintf(name, sizeof name, "%s.kd", kname);
    const Elf64_Sym *symbol = find_symbol(m->image, name);
    const Elf64_Phdr *constants = symbol ? segment_at(m->image, symbol->st_value) : NULL;
    REQUIRE(constants && symbol->st_value % 64 == 0);
    memcpy(&m->kernel, m->image + constants->p_offset + (symbol->st_value - constants->p_vaddr),
           sizeof m->kernel);
    const uint64_t entry = symbol->st_value + (uint64_t)m->kernel.entry;
    const Elf64_Phdr *text = segment_at(m->image, entry);
    REQUIRE(text && text->p_flags & PF_X && entry % 256 == 0);
    *function = (hipFunction_t)m;
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    return destroy(MODULE, module);
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
    const code *m = (const code *)f;
    REQUIRE(is_current(MODULE, f) && is_current(STREAM, stream));
    REQUIRE(memcmp(m->image, ELFMAG, SELFMAG) == 0);
    REQUIRE(gridDimX > 0 && blockDimX <= 1024 && (uint64_t)gridDimX * blockDimX <= UINT32_MAX);
    REQUIRE(gridDimY * gridDimZ * blockDimY * blockDimZ == 1 && sharedMemBytes == 0);
    REQUIRE(!kernelParams && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
            extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END);
    const size_t bytes = *(size_t *)extra[3];
    REQUIRE(bytes == m->kernel.argument_bytes);
    mock_hip.launches++;
    mock_hip.launch.gpu = mock_hip.current_gpu;
    mock_hip.launch.blocks = gridDimX;
    mock_hip.launch.threads = blockDimX;
    mock_hip.launch.stream = stream;
    memcpy(mock_hip.launch.words, extra[1],
           bytes < sizeof mock_hip.launch.words ? bytes : sizeof mock_hip.launch.words);
    return hipSuccess;
}
