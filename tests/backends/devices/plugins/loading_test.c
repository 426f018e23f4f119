/* Whatever is wrong with a plugin is said plainly, and leaves the other devices working. */
#include "tests/backends/devices/plugins/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char listing[8192];

static void list_device(void *user, const pwj_device_info *info) {
    (void)user;
    const size_t used = strlen(listing);
    snprintf(listing + used, sizeof listing - used, "%s %s: %s\n", info->name,
             info->available ? "works" : "fails", info->description);
}

static void expect_listed(const char *fragment) {
    cr_expect_not_null(strstr(listing, fragment), "no \"%s\" in\n%s", fragment, listing);
}

static void expect_reason(const char *name, const char *reason) {
    test_runner *on = open_runner("sim:1");
    ASSERT_OK(pwj_list_devices(on->context, list_device, NULL));
    expect_listed("cpu works");
    expect_listed("sim:0 works");
    expect_listed(name);
    expect_listed(reason);
    pwj_device device;
    EXPECT_FAILURE(pwj_device_find(on->context, "bent", &device), PWJ_ERROR_DEVICE, reason);
}

static void name_before_the_example(const char *path) {
    char list[1024];
    snprintf(list, sizeof list, "%s:%s", path, SIM_PLUGIN);
    setenv("PWJIT_PLUGINS", list, true);
}

/* Makes "part.so" here from the start of the example. */
static void name_part_of_the_example(size_t bytes) {
    char *start = test_allocate(bytes);
    FILE *whole = fopen(SIM_PLUGIN, "rb");
    cr_assert(whole && fread(start, 1, bytes, whole) == bytes && fclose(whole) == 0);
    cr_assert_eq(chdir(test_temporary_folder()), 0);
    FILE *part = fopen("part.so", "wb");
    cr_assert(part && fwrite(start, 1, bytes, part) == bytes && fclose(part) == 0);
    name_before_the_example("part.so");
}

Test(loading, a_missing_file) {
    name_before_the_example("/no/such/libabsent.so");
    expect_reason("libabsent.so fails", "No such file");
}

Test(loading, a_file_that_is_no_library) {
    name_part_of_the_example(3);
    expect_reason("part.so fails", "cannot use the plugin ./part.so");
}

Test(loading, a_library_that_is_cut_short) {
    name_part_of_the_example(5000);
    expect_reason("part.so fails", "cut short");
}

Test(loading, a_library_that_is_no_plugin) {
    name_before_the_example(PROFILER);
    expect_reason("profiler.so fails", "does not define pwj_plugin");
}

static pwj_status count_none(int32_t *count) {
    *count = 0;
    return PWJ_OK;
}

static pwj_status fail_to_count(int32_t *count) {
    *count = 3;
    return (pwj_status)999;
}

static const char *say_unplugged(void) {
    return "the card is unplugged";
}

static const char *say_nothing(void) {
    return NULL;
}

#define REFUSED(test, change, name, reason)   \
    Test(loading, test) {                     \
        bent_plugin *p = bend();              \
        change;                               \
        expect_reason(name " fails", reason); \
    }

#define OVERRIDE(...) p->traits.overrides = (&(pwj_override){__VA_ARGS__})

REFUSED(another_version, p->driver.version = 2, "libpwjit_bent.so",
        "it is for version 2 of the plugin interface, and this pwjit has version 1")
REFUSED(no_size, p->driver.size = 0, "libpwjit_bent.so", "set it to sizeof(pwj_driver)")
REFUSED(a_missing_function, p->driver.copy = NULL, "libpwjit_bent.so", "has no `copy`")
REFUSED(half_a_group, p->driver.release_pinned = p->driver.release, "libpwjit_bent.so",
        "has no `allocate_pinned`")
REFUSED(a_bad_name, p->driver.name = "bent:0", "libpwjit_bent.so", "is not up to 15 of a-z")
REFUSED(a_name_that_is_taken, p->driver.name = "cuda", "libpwjit_bent.so", "already named cuda")
REFUSED(no_devices, p->driver.count = count_none, "bent", "the bent driver finds no device")
REFUSED(a_missing_driver,
        (p->driver.count = fail_to_count, p->driver.error_message = say_unplugged), "bent",
        "the card is unplugged")
REFUSED(a_silent_failure, (p->driver.count = fail_to_count, p->driver.error_message = say_nothing),
        "bent", "gave no reason")
REFUSED(traits_without_a_size, p->traits.size = 0, "bent:0", "sizeof(pwj_device_traits)")
REFUSED(an_unknown_target, p->traits.target = "z80", "bent:0", "unknown target 'z80'")
REFUSED(a_cpus_target, p->traits.target = "x86-64", "bent:0", "is not a GPU's")
REFUSED(two_targets, p->traits.target = "sm_90", "bent:0", "both `target` and `llvm_triple`")
REFUSED(an_override_of_nothing, OVERRIDE("tanhh", PWJ_FLOAT32, "f"), "bent:0",
        "'tanhh', which is no library function")
REFUSED(an_override_of_an_alias, OVERRIDE("arctan", PWJ_FLOAT32, "f"), "bent:0", "must call 'atan'")
REFUSED(an_override_on_integers, OVERRIDE("abs", PWJ_INT32, "f"), "bent:0", "float32 or float64")

Test(loading, a_table_may_be_of_a_later_or_an_earlier_release) {
    bent_plugin *p = bend();
    p->driver.size = offsetof(bent_plugin, example);
    p->from_a_later_version[0] = p;
    EXPECT_VALUES(open_runner("bent"), "x + 1", "int32[1, 2]", "int32[2, 3]");
}

Test(loading, nothing_past_a_tables_size_is_read) {
    bent_plugin *p = bend();
    p->driver.size = offsetof(pwj_driver, allocate_on_stream);
    p->driver.release_pinned = p->driver.release;
    cr_expect_neq(open_runner("bent")->device.kind, PWJ_DEVICE_CPU);
}

static int opened_to_use, left_open;
static pwj_driver uncounted;

static pwj_status open_counting(const pwj_opening *opening, void **device,
                                const pwj_device_traits **traits) {
    opened_to_use += !(opening->flags & PWJ_OPEN_TO_LIST);
    left_open++;
    return uncounted.open(opening, device, traits);
}

static void close_counting(void *device) {
    left_open--;
    uncounted.close(device);
}

Test(loading, listing_says_that_it_only_lists_and_leaves_nothing_open) {
    bent_plugin *p = bend();
    uncounted = p->driver;
    p->driver.open = open_counting;
    p->driver.close = close_counting;
    ASSERT_OK(pwj_list_devices(open_runner("sim")->context, list_device, NULL));
    expect_listed("bent:1 works: Simulated accelerator");
    cr_expect(opened_to_use == 0 && left_open == 0);
}

Test(loading, repeats_and_empty_entries_are_passed_over) {
    setenv("PWJIT_PLUGINS", ":" SIM_PLUGIN "::" SIM_PLUGIN ":", true);
    ASSERT_OK(pwj_list_devices(open_runner("sim")->context, list_device, NULL));
    cr_expect_null(strstr(listing, "plugin"), "%s", listing);
    cr_expect_null(strstr(strstr(listing, "sim:0") + 1, "sim:0"), "%s", listing);
}

Test(loading, too_many) {
    setenv("PWJIT_PLUGINS", SIM_PLUGIN ":/b:/c:/d:/e:/f:/g:/h:/ninth:/tenth", true);
    ASSERT_OK(pwj_list_devices(open_runner("sim")->context, list_device, NULL));
    expect_listed("/ninth: PWJIT_PLUGINS may name at most 8");
}

Test(loading, a_triple_that_llvm_lacks) {
    bend()->traits.llvm_triple = "z80-unknown-none";
    EXPECT_REFUSAL(open_runner("bent"), "x + 1", "int32[1]", PWJ_ERROR_COMPILER, "z80");
}

Test(loading, a_toolchain_that_is_missing) {
    setenv("SIM_COMPILER", "/no/such/compiler", true);
    EXPECT_REFUSAL(open_runner("sim"), "x + 1", "int32[1]", PWJ_ERROR_COMPILER,
                   "could not run /no/such/compiler");
}
