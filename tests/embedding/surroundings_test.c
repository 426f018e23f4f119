/* What else a host may have done to its process. */
#include "backends/compilers/compiler.h"
#include "tests/support/support.h"

#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Few machines have such a locale installed, so one is made. */
static void adopt_decimal_comma(void) {
    const char *folder = test_temporary_folder();
    char *words[] = {"localedef", "--quiet",  "-c",      "-f", "./map",
                     "-i",        "./source", "./comma", NULL};
    pid_t child;
    cr_assert_eq(chdir(folder), 0);
    write_text("map", "<code_set_name> ASCII\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n");
    write_text("source", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\n"
                         "END LC_NUMERIC\n");
    cr_assert_eq(posix_spawnp(&child, words[0], NULL, NULL, words, environ), 0);
    waitpid(child, NULL, 0);
    setenv("LOCPATH", folder, 1);
    cr_assert(setlocale(LC_NUMERIC, "comma") && strtod("0,5", NULL) == 0.5);
}

TestEachBackend(surroundings, a_decimal_comma_changes_nothing_and_is_kept) {
    const pwj_view x = test_operand("float64[2]");
    pwj_view y;
    on->options.constants = &(pwj_constant){"k", "0.25"};
    on->options.constant_count = 1;
    adopt_decimal_comma();
    ASSERT_OK(test_evaluate(on, "x * 1.5 + k + exp(x - x)", VIEWS(x), &y, 1));
    cr_expect_eq(test_get(&y, 0), 4.25);
    cr_expect_eq(strtod("0,5", NULL), 0.5);
}

#ifdef __x86_64__
#include <xmmintrin.h>

/* A folded constant, the prologue and the body each have a subnormal to lose. */
TestEachBackend(surroundings, flushing_to_zero_changes_nothing_and_is_kept) {
    enum { FLUSH = 0x8040, FLAGS = 0x3f };
    static const char text[] = "def f(x, s):\n"
                               "    return x * (5e-324 * 2), x * (s * 2), x * s * 2";
    const pwj_view inputs[] = {test_operand("float64[1]"), test_operand("5e-324")};
    const unsigned usual = _mm_getcsr() & ~FLAGS;
    pwj_view y[3];
    _mm_setcsr(usual | FLUSH);
    const pwj_status status = test_evaluate(on, text, inputs, 2, y, 3);
    cr_expect_eq(_mm_getcsr() & ~FLAGS, usual | FLUSH);
    _mm_setcsr(usual);
    ASSERT_OK(status);
    for (int i = 0; i < 3; i++)
        cr_expect_eq(test_load_bits(PWJ_FLOAT64, y[i].data), 2, "output %d", i);
}
#endif

/* Its symbols are made global, where they could take the place of those in our module. */
static void use_another_llvm(void) {
    if (access(SHARED_LLVM, R_OK) != 0)
        cr_skip_test("this LLVM has no shared library");
    void *llvm = dlopen(SHARED_LLVM, RTLD_NOW | RTLD_GLOBAL);
    cr_assert_not_null(llvm, "%s", dlerror());
    void (*add_targets)(void);
    void *(*find_target)(const char *name);
    *(void **)&add_targets = dlsym(RTLD_DEFAULT, "LLVMInitializeX86TargetInfo");
    *(void **)&find_target = dlsym(RTLD_DEFAULT, "LLVMGetTargetFromName");
    cr_assert(add_targets && find_target);
    add_targets();
    cr_expect_not_null(find_target("x86-64"));
}

TestOnCpu(surroundings, another_llvm_may_come_before_ours) {
    use_another_llvm();
    EXPECT_VALUES(on, "x + 1", "int32[1]", "int32[2]");
}

TestOnCpu(surroundings, another_llvm_may_come_after_ours) {
    EXPECT_VALUES(on, "x + 1", "int32[1]", "int32[2]");
    use_another_llvm();
    EXPECT_VALUES(on, "x + 2", "int32[1]", "int32[3]");
}

Test(surroundings, a_loaded_compiler_outlasts_its_file) {
    static const char link[] = MODULE_FOLDER "/libpwjit_passing.so";
    const pwj_compiler *compiler;
    (void)unlink(link);
    cr_expect(pwj_compiler_is_absent("passing"));
    cr_assert_eq(symlink("libpwjit_llvm.so", link), 0);
    const pwj_status status = pwj_compiler_open("passing", &compiler);
    cr_assert_eq(unlink(link), 0);
    ASSERT_OK(status);
    cr_expect_not(pwj_compiler_is_absent("passing"));
    ASSERT_OK(pwj_compiler_open("passing", &compiler));
}

#ifdef OWNS_LLVM

static atomic_int compiles;

static void *compile_for_ever(void *context) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 8);
    for (;; compiles++) {
        char text[32];
        pwj_kernel *kernel;
        const size_t length = (size_t)snprintf(text, sizeof text, "sin(x) + %d", compiles);
        if (pwj_kernel_create(context, text, length, NULL, &kernel) != PWJ_OK ||
            pwj_kernel_run(kernel, &x, 1, &x, 1, NULL) != PWJ_OK)
            _exit(1);
        pwj_kernel_destroy(kernel);
    }
}

static void await_compiles(void) {
    for (const int goal = compiles + 2; compiles < goal;)
        usleep(1000);
}

/* The handler is older than the module, so it runs after any destructor of LLVM's. */
TestOnCpu(surroundings, the_process_may_exit_while_a_thread_compiles) {
    if (fork() == 0) {
        pthread_t thread;
        if (atexit(await_compiles) || pthread_create(&thread, NULL, compile_for_ever, on->context))
            _exit(1);
        await_compiles();
        exit(0);
    }
    int status;
    cr_assert_gt(wait(&status), 0);
    cr_expect_eq(status, 0);
}

#endif
