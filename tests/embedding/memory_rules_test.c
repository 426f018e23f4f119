/* Systems with other rules for memory: large pages, and no executing of what was written. */
#include "jit/context.h"
#include "tests/jit/fixture.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static long posed_page_bytes;
static bool lacks_memfd;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(sysconf) __real_sysconf, __wrap_sysconf;
__typeof__(memfd_create) __real_memfd_create, __wrap_memfd_create;

long __wrap_sysconf(int name) {
    return name == _SC_PAGESIZE && posed_page_bytes ? posed_page_bytes : __real_sysconf(name);
}

int __wrap_memfd_create(const char *name, unsigned flags) {
    if (!lacks_memfd)
        return __real_memfd_create(name, flags);
    errno = EPERM;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static pwj_status add(test_runner *on, int number, pwj_kernel **kernel) {
    char text[32];
    (void)snprintf(text, sizeof text, "x + %d", number);
    const pwj_view x = test_operand("int32[1]");
    *kernel = make_kernel(on, text);
    const pwj_status status = pwj_kernel_run(*kernel, &x, 1, &x, 1, NULL);
    cr_expect_eq(test_get(&x, 0), status == PWJ_OK ? 1 + number : 1);
    return status;
}

TestOnCpu(memory_rules, code_is_counted_in_pages_of_64_kib) {
    pwj_code_budget *budget = &on->context->code_budget;
    pwj_kernel *kernels[8];
    posed_page_bytes = 64 << 10;
    budget->limit = 3 * (size_t)posed_page_bytes;
    for (int i = 0; i < (int)TEST_COUNT(kernels); i++)
        ASSERT_OK(add(on, i, &kernels[i]));
    cr_expect_geq(budget->permanent_bytes, 2 * (size_t)posed_page_bytes);
    cr_expect_eq(budget->evictable_count, 2);
    for (size_t i = 0; i < TEST_COUNT(kernels); i++)
        pwj_kernel_destroy(kernels[i]);
}

static void forbid_executing_written_memory(void) {
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L) != 0)
        cr_skip_test("PR_SET_MDWE came with Linux 6.3");
}

static pwj_status add_afresh(test_runner *on, const char *folder, int number) {
    pwj_kernel *kernel;
    reopen(on, (pwj_context_options){.cache_dir = folder});
    const pwj_status status = add(on, number, &kernel);
    pwj_kernel_destroy(kernel);
    return status;
}

TestOnCpu(memory_rules, kernels_run_under_mdwe) {
    const char *folder = test_temporary_folder();
    ASSERT_OK(add_afresh(on, folder, 1));
    forbid_executing_written_memory();
    ASSERT_OK(add_afresh(on, folder, 1));
    cr_expect_eq(stats_of(on).disk_hits, 1);
    ASSERT_OK(add_afresh(on, folder, 2));
    cr_expect_eq(stats_of(on).compiles, 1);
}

/* It changes if an entry is removed or replaced. */
static ino_t sum_of_inodes(const char *folder) {
    char pattern[4096];
    glob_t entries = {0};
    struct stat status;
    ino_t sum = 0;
    (void)snprintf(pattern, sizeof pattern, "%s/*.pwj", folder);
    cr_assert_eq(glob(pattern, 0, NULL, &entries), 0);
    for (size_t i = 0; i < entries.gl_pathc && stat(entries.gl_pathv[i], &status) == 0; i++)
        sum += status.st_ino;
    globfree(&entries);
    return sum;
}

TestOnCpu(memory_rules, a_process_that_can_load_no_code_leaves_the_entry_alone) {
    const char *folder = test_temporary_folder();
    ASSERT_OK(add_afresh(on, folder, 1));
    const ino_t before = sum_of_inodes(folder);
    forbid_executing_written_memory();
    lacks_memfd = true;
    EXPECT_FAILURE(add_afresh(on, folder, 1), PWJ_ERROR_DEVICE, "executable memory");
    cr_expect_eq(sum_of_inodes(folder), before);
    lacks_memfd = false;
    ASSERT_OK(add_afresh(on, folder, 1));
    cr_expect_eq(stats_of(on).disk_hits, 1);
}
