/* Which HIP is used when the system has one and the host brings another. The mock is on this
 * program's search path as the system's, and a copy of its file stands for PyTorch's. */
#include "tests/backends/devices/hip/mock/hip.h"
#include "tests/jit/fixture.h"
#include "tests/support/listing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

static test_runner on;

static void start(void) {
    test_runner_open(&on, TEST_ON_CPU);
}

static void finish(void) {
    test_runner_close(&on);
    test_release_memory();
}

TestSuite(copies, .init = start, .fini = finish);

static mock_state *state_of(const char *path, int flags) {
    void *library = dlopen(path, RTLD_NOW | flags);
    cr_assert_not_null(library, "%s is not loaded", path);
    return dlsym(library, "mock_hip");
}

/* The copy has the same soname as the system's, and a first GPU that tells it apart. */
static mock_state *load_hosts_copy(const char *name) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", test_temporary_folder(), name);
    const int from = open(MOCK_HIP, O_RDONLY);
    const int to = open(path, O_WRONLY | O_CREAT, 0700);
    cr_assert(sendfile(to, from, NULL, INT_MAX) > 0 && close(from) == 0 && close(to) == 0);
    mock_state *copy = state_of(path, 0);
    copy->processors[0] = "gfx942";
    return copy;
}

static void expect_in_use(const mock_state *used, const mock_state *other) {
    void *memory = NULL;
    ASSERT_OK(pwj_device_find(on.context, "hip", &on.device));
    const int before = used->live_objects;
    ASSERT_OK(pwj_device_allocate(on.context, on.device, 4, &memory));
    cr_expect(used->live_objects == before + 1 && other->live_objects == 0);
    pwj_device_release(on.context, on.device, memory);
}

static void list_and_then_load(const char *name) {
    EXPECT_LISTED(test_list_devices(&on), "hip:0 gfx90a");
    const mock_state *systems = state_of(MOCK_HIP, RTLD_NOLOAD);
    const mock_state *hosts = load_hosts_copy(name);
    EXPECT_LISTED(test_list_devices(&on), "hip:0 gfx942");
    expect_in_use(hosts, systems);
}

Test(copies, one_that_the_host_loads_after_a_listing_is_used) {
    list_and_then_load("libamdhip64.so");
}

Test(copies, so_is_one_with_a_version_in_its_name) {
    list_and_then_load("libamdhip64.so.6");
}

Test(copies, a_hip_that_failed_does_not_keep_a_later_one_out) {
    mock_state *old = state_of(MOCK_HIP, 0);
    old->version = 50731921;
    EXPECT_LISTED(test_list_devices(&on), "hip unavailable (HIP is from ROCm 5");
    EXPECT_FAILURE(pwj_device_find(on.context, "hip", &on.device), PWJ_ERROR_DEVICE, "ROCm 5");
    expect_in_use(load_hosts_copy("libamdhip64.so"), old);
}

Test(copies, the_one_whose_gpu_is_in_use_stays) {
    ASSERT_OK(pwj_device_find(on.context, "hip", &on.device));
    const mock_state *systems = state_of(MOCK_HIP, RTLD_NOLOAD);
    const mock_state *hosts = load_hosts_copy("libamdhip64.so");
    EXPECT_LISTED(test_list_devices(&on), "hip:1 gfx1100");
    expect_in_use(systems, hosts);
}
