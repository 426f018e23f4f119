/* What a plugin declares is what it gets. The conformance suite checks the values at large. */
#include "tests/backends/devices/plugins/fixture.h"

#include <elf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

__attribute__((no_sanitize("address", "undefined"))) static int read_unchecked(const int *address) {
    return *(const volatile int *)address;
}

Test(plugin, the_host_cannot_follow_the_examples_addresses, .signal = SIGSEGV) {
    const pwj_view x = to_device(open_runner("sim"), counting(PWJ_INT32, 4));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL);
    cr_assert_fail("read %d", read_unchecked(x.data));
}

Test(plugin, its_devices_have_names_and_properties) {
    test_runner *on = open_runner("sim:1");
    const pwj_device_info *info;
    ASSERT_OK(pwj_device_describe(on->context, on->device, &info));
    cr_expect_str_eq(info->name, "sim:1");
    cr_expect_eq(info->capabilities, PWJ_CAN_INT64 | PWJ_CAN_FMA);
    for (pwj_dtype dtype = PWJ_BOOL; pwj_dtype_name(dtype); dtype++)
        cr_expect_eq(info->dtypes >> dtype & 1, dtype != PWJ_FLOAT64 && dtype != PWJ_COMPLEX128);

    pwj_view x = counting(PWJ_INT32, 4), y = x;
    x.device = y.device = on->device;
    y.device.index = 0;
    pwj_kernel *kernel = make_kernel(on, "x");
    EXPECT_FAILURE(pwj_kernel_run(kernel, &x, 1, &y, 1, NULL), PWJ_ERROR_DEVICE, "is on sim:0");
    EXPECT_FAILURE(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL), PWJ_ERROR_DEVICE, "not sim's");
    EXPECT_FAILURE(pwj_device_find(on->context, "sim:2", &y.device), PWJ_ERROR_DEVICE,
                   "cannot use sim:2: this machine has 2");
    pwj_kernel_destroy(kernel);
}

Test(plugin, its_own_toolchain_compiles_our_ir) {
    if (access(CLANG, X_OK) != 0)
        cr_skip_test("clang was not found");
    setenv("SIM_COMPILER", CLANG, true);
    test_runner *on = open_runner("sim");
    EXPECT_VALUES(on, "sqrt(x) * z + index(0)", "float16[4, 9] complex64[1+2j, 3-1j]",
                  "complex64[2+4j, 10-3j]");
    cr_expect_eq(stats_of(on).fallbacks, 0);
}

Test(plugin, launches_keep_to_its_limits_and_carry_the_kernels_name) {
    bent_plugin *p = bend();
    p->traits.max_threads = 12;
    test_runner *on = open_runner("bent");
    const pwj_view x = counting(PWJ_INT32, 4096), y = TENSOR(PWJ_INT32, 64, 64);
    const pwj_view turned = SLICE(x, 0, (64, 64), (1, 64));
    ASSERT_OK(test_run(on, "def turn(x):\n    return x", VIEWS(turned), VIEWS(y)));
    cr_expect_eq(test_first_difference(&turned, &y), -1);
    cr_expect_eq(p->latest_grid.threads, 8);
    cr_expect_str_eq(p->latest_name, "turn");
}

Test(plugin, a_loop_past_its_limit_is_reported) {
    test_runner *on = open_runner("sim");
    on->options.max_iterations = 10;
    EXPECT_REFUSAL(on, "def f(x):\n    while x > 0:\n        x = x | 1\n    return x", "int32[1]",
                   PWJ_ERROR_ITERATIONS, "max_iterations");
}

/* Each stands in with a function of the C library's that gives quite other values. */
static const pwj_override overrides[] = {{"tanh", PWJ_FLOAT32, "floorf"},
                                         {"hypot", PWJ_FLOAT32, "fdimf"}};

Test(plugin, an_override_replaces_the_librarys_function_alone) {
    bent_plugin *p = bend();
    p->traits.overrides = overrides;
    p->traits.override_count = TEST_COUNT(overrides);
    p->traits.capabilities |= PWJ_CAN_FLOAT64;
    test_runner *on = open_runner("bent");
    EXPECT_VALUES(on,
                  "def f(x, h, d, s):\n"
                  "    return tanh(x), hypot(x, 2 * x - 60), tanh(h), tanh(d), x * tanh(s)",
                  "float32[50.5] float16[50.5] float64[50.5] 50.5",
                  "float32[50] float32[9.5] float16[50] float64[1] float32[50.5]");
    EXPECT_VALUES(on, "def tanh(x):\n    return -x\ndef f(x):\n    return tanh(x)", "float32[50.5]",
                  "float32[-50.5]");
    cr_expect_eq(stats_of(on).fallbacks, 0);
}

Test(plugin, its_overrides_and_identity_are_in_the_cache_key) {
    bent_plugin *p = bend();
    char identity[] = "1";
    p->driver.identity = identity;
    test_runner *on = open_runner("bent");
    const char *folder = test_temporary_folder();
    for (int round = 0; round < 4; round++) {
        if (round == 2)
            p->traits.overrides = overrides;
        if (round == 3)
            identity[0] = '2';
        reopen_with_cache(on, folder);
        EXPECT_VALUES(on, "tanh(x)", "float32[50.5]", round < 2 ? "float32[1]" : "float32[50]");
        cr_expect_eq(stats_of(on).compiles, round != 1, "in round %d", round);
        cr_expect_eq(stats_of(on).disk_hits, round == 1, "in round %d", round);
    }
}

static void keep_machine(void *machine, const void *object, size_t size) {
    cr_assert_geq(size, sizeof(Elf64_Ehdr));
    *(int *)machine = ((const Elf64_Ehdr *)object)->e_machine;
}

Test(plugin, may_name_any_of_these_llvm_targets) {
    static const struct {
        const char *triple, *processor, *features;
        uint32_t address_space;
        int machine;
    } targets[] = {{"aarch64-none-elf", "cortex-a53", NULL, 0, EM_AARCH64},
                   {"riscv64-unknown-elf", NULL, "+m,+f", 0, EM_RISCV},
                   {"amdgcn-amd-amdhsa", "gfx90a", NULL, 1, EM_AMDGPU}};
    pwj_device_traits *traits = &bend()->traits;
    test_runner *on = open_runner("bent");
    pwj_view x = counting(PWJ_FLOAT16, 100);
    x.device = on->device;
    for (size_t i = 0; i < TEST_COUNT(targets); i++) {
        traits->llvm_triple = targets[i].triple;
        traits->llvm_processor = targets[i].processor;
        traits->llvm_features = targets[i].features;
        traits->llvm_address_space = targets[i].address_space;
        reopen_with_cache(on, "");
        pwj_kernel *kernel = make_kernel(on, "sqrt(x) + 1");
        int machine = EM_NONE;
        ASSERT_OK(pwj_kernel_emit(kernel, &x, 1, NULL, 0, NULL, PWJ_FORMAT_OBJECT, keep_machine,
                                  &machine));
        cr_expect_eq(machine, targets[i].machine, "%s", targets[i].triple);
        pwj_kernel_destroy(kernel);
    }
}
