/* The CUDA driver against the mock, for what needs several GPUs or a view of the driver's state.
 */
#include "lowering/plan/simt/launch.h"
#include "tests/backends/devices/cuda/mock/cuda.h"
#include "tests/jit/fixture.h"
#include "tests/support/listing.h"
#include "tests/support/lists.h"
#include "tests/support/tool.h"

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

static bool starts_early(const char *device, const char *text) {
    use(device);
    const pwj_view x = vector_on_gpu(DIMS(1000));
    const pwj_view y = vector_on_gpu(DIMS(1000));
    pwj_kernel *kernel = make_kernel(&on, text);
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(y), NULL));
    pwj_kernel_destroy(kernel);
    release(x);
    release(y);
    return mock->launch.starts_early;
}

Test(mocked, a_kernel_starts_early_from_hopper_on_unless_it_looks_up) {
    cr_expect(starts_early("cuda:0", "-x"));
    cr_expect_not(starts_early("cuda:7", "-x"));
    cr_expect_not(starts_early("cuda:0", "roll(x, 1, 0)"));
    finish();
}

Test(mocked, none_starts_early_if_a_graph_could_not_capture_that) {
    mock->version = 12020;
    cr_expect_not(starts_early("cuda:0", "-x"));
    finish();
}

/* ---- Lists ----------------------------------------------------------------------------------- */

/* Vectors whose lengths go round in a cycle, side by side in one allocation. */
static pwj_view_list vectors_on_gpu(size_t count, const int64_t *lengths, size_t cycle) {
    pwj_view *views = test_allocate(count * sizeof *views);
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += (lengths[i % cycle] + 3) / 4 * 4;
    char *data = vector_on_gpu(&total).data;
    for (size_t i = 0; i < count; data += (lengths[i++ % cycle] + 3) / 4 * 16)
        views[i] = (pwj_view){data, PWJ_FLOAT32, 1, &lengths[i % cycle], NULL, on.device, 0};
    return (pwj_view_list){views, count};
}

static int count_launches(const char *text, pwj_view_list inputs, pwj_view_list outputs) {
    const int before = mock->launches;
    pwj_kernel *kernel = make_kernel(&on, text);
    ASSERT_OK(pwj_kernel_foreach(kernel, inputs.count, &inputs, 1, &outputs, 1, &on.call));
    pwj_kernel_destroy(kernel);
    return mock->launches - before;
}

Test(mocked, each_block_of_a_list_finds_its_entry_within_its_bucket) {
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(60, DIMS(1, 70000, 300, 300, 5000), 5);
    cr_expect_eq(count_launches("-x", xs, xs), 1);
    cr_expect(mock->launch.argument_bytes == 4096 && mock->waits == 0);

    const char *bytes = (const char *)mock->launch.words;
    const pwj_simt_list_header *header = (const void *)bytes;
    const size_t slot_bytes = sizeof(pwj_simt_slot) + 2 * sizeof(uint64_t);
    for (size_t i = 0; i < xs.count; i++) {
        const char *at = bytes + sizeof *header + i * slot_bytes;
        const pwj_simt_slot *slot = (const void *)at, *next = (const void *)(at + slot_bytes);
        const uint32_t *indices = (const void *)(bytes + slot->indices);
        const uint32_t end = i + 1 < xs.count ? next->first_block : mock->launch.blocks;
        cr_expect(slot->bases[0] == (uintptr_t)xs.views[i].data && slot->first_block < end);
        cr_expect_eq(indices[PWJ_SIMT_COUNT], xs.views[i].shape[0]);
        for (uint32_t block = slot->first_block; block < end; block++) {
            const uint16_t *bucket = &header->buckets[block >> header->bucket_shift];
            cr_assert(bucket[0] <= i && i <= bucket[1] && bucket[1] < xs.count);
        }
    }
    release(xs.views[0]);
    finish();
}

Test(mocked, a_long_list_takes_32_kib_of_arguments) {
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(2000, DIMS(256), 1);
    cr_expect_eq(count_launches("-x", xs, xs), 2);
    cr_expect_eq(mock->launch.argument_bytes, 32760);
    release(xs.views[0]);
    finish();
}

Test(mocked, or_4_kib_with_an_old_driver) {
    mock->version = 12000;
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(2000, DIMS(256), 1);
    cr_expect_eq(count_launches("-x", xs, xs), 13);
    release(xs.views[0]);
    finish();
}

Test(mocked, the_sums_of_a_list_share_launches) {
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(30, DIMS(768, 600000), 2);
    pwj_view_list sums = vectors_on_gpu(30, DIMS(1), 1);
    for (size_t i = 0; i < sums.count; i++)
        ((pwj_view *)sums.views)[i].rank = 0;
    cr_expect_eq(count_launches("sum(x * x)", xs, sums), 3);
    cr_expect_eq(mock->waits, 0);
    release(xs.views[0]);
    release(sums.views[0]);
    finish();
}

Test(mocked, entries_that_overlap_do_not_share_a_launch) {
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(3, DIMS(64), 1);
    const pwj_view a = xs.views[0], b = xs.views[1], c = xs.views[2];
    cr_expect_eq(count_launches("-x", LIST(a, a), LIST(b, c)), 1);
    cr_expect_eq(count_launches("-x", LIST(a, b), LIST(b, c)), 2);
    cr_expect_eq(count_launches("-x", LIST(a, b), LIST(c, a)), 2);
    cr_expect_eq(count_launches("-x", LIST(a, b), LIST(c)), 2);
    cr_expect_eq(count_launches("-x", LIST(a, b, a, b), LIST(a, b, a, b)), 2);
    release(a);
    finish();
}

/* A copy of the arguments in local memory would cost each thread more than its work does. */
Test(mocked, a_lists_kernel_reads_its_arguments_in_place) {
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(2, DIMS(64), 1);
    pwj_kernel *kernel = make_kernel(&on, "x - sum((1.0, 2.0)[int32(x)])");
    ASSERT_OK(pwj_kernel_foreach(kernel, 2, &xs, 1, &xs, 1, NULL));
    const pwj_buffer ptx = {.bytes = (char *)mock->launch.ptx, .size = strlen(mock->launch.ptx)};
    cr_expect(strstr(ptx.bytes, "[4096]") && !strstr(ptx.bytes, ".local"), "%s", ptx.bytes);
    const char *report = test_run_tool(&ptx, "ptxas -v -arch sm_90 -o out in 2>&1");
    cr_expect(report && strstr(report, " 0 bytes stack frame"), "%s", report);
    pwj_kernel_destroy(kernel);
    release(xs.views[0]);
    finish();
}

Test(mocked, precompiled_code_launches_a_list_in_turn_and_compiles_nothing) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    const pwj_view x = counting(PWJ_FLOAT32, 64);
    reopen(&on, options);
    pwj_kernel *kernel = make_kernel(&on, "-x");
    ASSERT_OK(pwj_kernel_precompile(kernel, &x, 1, NULL, 0, "sm_90"));
    pwj_kernel_destroy(kernel);
    reopen(&on, options);
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(3, DIMS(64), 1);
    cr_expect_eq(count_launches("-x", xs, xs), 3);
    cr_expect_eq(stats_of(&on).compiles, 0);
    release(xs.views[0]);
    finish();
}

Test(mocked, a_failed_allocation_in_a_list_leaks_nothing) {
    test_heap heap = {0};
    reopen(&on, (pwj_context_options){.allocator = test_heap_allocator(&heap)});
    use("cuda:0");
    const pwj_view_list xs = vectors_on_gpu(3, DIMS(600000), 1);
    pwj_kernel *kernel = make_kernel(&on, "x - sum(x)");
    test_fail_each_allocation_of_list(&heap, kernel, xs, xs);
    pwj_kernel_destroy(kernel);
    release(xs.views[0]);
    finish();
    cr_expect_eq(heap.live, 0);
}

Test(mocked, a_look_up_waits_only_if_its_table_is_too_short_for_some_index) {
    use("cuda:0");
    const pwj_view_list tables = vectors_on_gpu(4, DIMS(256, 300, 256, 255), 4);
    const pwj_view_list ys = vectors_on_gpu(5, DIMS(64), 1);
    pwj_view indices = ys.views[4];
    indices.dtype = PWJ_UINT8;
    pwj_kernel *kernel = make_kernel(&on, "def f(t, i):\n    return t[i]");
    for (size_t count = 1; count <= 4; count++) {
        const pwj_view_list inputs[] = {{tables.views, count}, {&indices, 1}};
        const pwj_view_list outputs = {ys.views, count};
        ASSERT_OK(pwj_kernel_foreach(kernel, count, inputs, 2, &outputs, 1, NULL));
        cr_expect_eq(mock->waits > 0, count == 4);
    }
    pwj_kernel_destroy(kernel);
    release(tables.views[0]);
    release(ys.views[0]);
    finish();
}
