/* The CUDA driver against the mock, for what needs several GPUs or a view of the driver's state.
 */
#include "tests/backends/devices/cuda/mock/cuda.h"
#include "tests/jit/fixture.h"
#include "tests/support/listing.h"

#include <dlfcn.h>

static mock_state *mock;
static test_runner on;

static void load_mock(void) {
    void *library = dlopen(MOCK_CUDA, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    mock = dlsym(library, "mock_cuda");
    test_runner_open(&on, TEST_ON_CPU);
}

TestSuite(mocked, .init = load_mock);

static void use(const char *name) {
    ASSERT_OK(pwj_device_find(on.context, name, &on.device));
}

/* Whatever happened, the host finds the driver as it left it. */
static void finish(void) {
    test_runner_close(&on);
    test_release_memory();
    cr_expect(!mock->fault[0], "%s", mock->fault);
    cr_expect_eq(mock->live_objects, 0);
    cr_expect_eq(mock->pushed_contexts, 0);
    for (int gpu = 0; gpu < MOCK_GPUS; gpu++)
        cr_expect_eq(mock->holders[gpu], 0);
}

static pwj_view vector_on_gpu(const int64_t *length) {
    pwj_view view = {.dtype = PWJ_FLOAT32, .rank = 1, .shape = length, .device = on.device};
    ASSERT_OK(pwj_device_allocate(on.context, on.device, 4 * (size_t)*length, &view.data));
    return view;
}

static void release(pwj_view view) {
    pwj_device_release(on.context, on.device, view.data);
}

Test(mocked, listing_describes_every_gpu_and_opens_none) {
    const char *listing = test_list_devices(&on);
    EXPECT_LISTED(listing, "cuda:0 sm_90 (Mock card 0) 1073741824 bytes, 132 processors\n");
    EXPECT_LISTED(listing, "cuda:7 sm_80 (Mock card 7) 1073741824 bytes, 132 processors\n");
    cr_expect(mock->retains == 0 && mock->live_objects == 0);
    finish();
}

Test(mocked, a_gpu_in_use_is_listed_alike_and_is_the_only_one_open) {
    const char *before = test_list_devices(&on);
    use("cuda:5");
    cr_expect_str_eq(test_list_devices(&on), before);
    cr_expect(mock->retains == 1 && mock->holders[5] == 1);
    finish();
}

Test(mocked, a_gpu_that_is_too_old_is_listed_with_the_reason) {
    mock->generations[2] = 61;
    const char *listing = test_list_devices(&on);
    EXPECT_LISTED(listing, "cuda:2 unavailable (the Mock card 2 is sm_61, and sm_75 or later");
    EXPECT_LISTED(listing, "cuda:3 sm_90");
    cr_expect_eq(mock->retains, 0);
    finish();
}

Test(mocked, a_launch_has_its_gpu_stream_and_arguments_and_does_not_wait) {
    use("cuda:7");
    ASSERT_OK(pwj_stream_create(on.context, on.device, &on.call.stream));
    const pwj_view x = vector_on_gpu(DIMS(1000));
    const pwj_view y = vector_on_gpu(DIMS(1000));
    pwj_kernel *kernel = make_kernel(&on, "-x");
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(y), &on.call));
    cr_expect(mock->launches == 1 && mock->waits == 0 && mock->retains == 1);
    cr_expect(mock->launch.gpu == 7 && mock->launch.stream == on.call.stream);
    cr_expect_not_null(strstr(mock->launch.ptx, ".target sm_80"));
    cr_expect(mock->launch.words[0] == (uintptr_t)y.data &&
              mock->launch.words[1] == (uintptr_t)x.data);
    pwj_kernel_destroy(kernel);
    pwj_stream_destroy(on.context, on.device, on.call.stream);
    release(x);
    release(y);
    finish();
}
