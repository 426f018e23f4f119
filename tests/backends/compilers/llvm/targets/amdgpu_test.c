/* AMD's code objects, as LLVM's tools see them. */
#include "tests/backends/compilers/llvm/simt/specimen.h"
#include "tests/backends/compilers/llvm/targets/code.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <stdio.h>
#include <string.h>

static const char *const processors[] = {"gfx90a", "gfx942", "gfx1100", "gfx10-3-generic"};

/* The number after the next `key`, past which `text` is moved; -1 if there is none. */
static long next_number(const char **text, const char *key) {
    const char *place = strstr(*text, key);
    char *end = NULL;
    const long number = place ? strtol(place + strlen(key), &end, 0) : -1;
    *text = place ? end : *text;
    return number;
}

static long number_in(const char *text, const char *key) {
    return next_number(&text, key);
}

static void expect_arguments(const char *metadata, const specimen *s,
                             const pwj_simt_schedule *schedule) {
    const uint32_t long_words = pwj_simt_long_words(&s->layout, schedule);
    const uint32_t addresses = s->space.operand_count - s->space.position_count;
    const long bytes = (long)pwj_simt_argument_bytes(&s->layout, schedule);
    long offset = 0;
    for (uint32_t i = 0; offset < bytes; i++) {
        const long size = i < long_words ? 8 : s->layout.simt.index_bytes;
        char kind[32] = "";
        cr_assert_eq(next_number(&metadata, ".offset:"), offset);
        cr_assert_eq(next_number(&metadata, ".size:"), size);
        cr_assert_eq(sscanf(metadata, " .value_kind: %31s", kind), 1);
        cr_assert_str_eq(kind, i < addresses ? "global_buffer" : "by_value");
        offset += size;
    }
    cr_expect_eq(number_in(metadata, ".offset:"), -1, "there are hidden arguments");
    cr_expect_eq(number_in(metadata, ".kernarg_segment_size:"), bytes);
}

Test(amdgpu, the_metadata_describes_the_launch_that_we_make) {
    unsigned tiled = 0;
    for (uint64_t seed = 0; seed < 6 || !tiled; seed++) {
        const specimen *s = specimen_create(seed);
        const pwj_simt_schedule schedule = pwj_simt_schedule_choose(&s->program, &s->layout);
        pwj_target target;
        ASSERT_OK(pwj_target_from_name(processors[seed % TEST_COUNT(processors)], &target));
        pwj_buffer code = specimen_compile(s, &target, PWJ_FORMAT_OBJECT);
        const char *metadata = test_run_tool(&code, "llvm-readobj --notes in");
        pwj_buffer_destroy(&code);
        cr_assert_not_null(metadata);
        expect_arguments(metadata, s, &schedule);
        cr_expect_not_null(strstr(metadata, target.name));
        cr_expect_eq(number_in(metadata, ".max_flat_workgroup_size:"), schedule.threads);
        const long local_bytes = number_in(metadata, ".group_segment_fixed_size:");
        cr_expect_eq(local_bytes > 0, s->layout.kind == PWJ_LOOP_TILED);
        tiled += local_bytes > 0;
        test_release_memory();
    }
}

static pwj_buffer emit(const char *text, const char *processor, pwj_format format) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 64);
    return code_of(text, &x, 1, processor, format);
}

/* Prints what a loader would see, with the code's addresses left out. The sine calls a routine,
 * so the code has relocations too. */
#define DESCRIBE(file)                                                                        \
    "llvm-readelf --file-header " file " | grep -E 'ABI|Type|Machine|Flags' && "              \
    "llvm-readelf --notes --relocations " file " && "                                         \
    "llvm-readelf --segments " file " | awk '/^  (LOAD|DYNAMIC|NOTE)/ {print $1, $7}' && "    \
    "llvm-readelf --dyn-symbols " file " | awk '/pwj/ {print $3, $4, $5, $6, $8}' | sort && " \
    "llvm-objdump -D --disassemble-symbols=pwj_entry.kd " file " | grep amdhsa_ && "          \
    "llvm-objcopy --dump-section .text=text " file " copy && cksum text"

Test(amdgpu, our_linker_agrees_with_lld) {
    for (size_t i = 0; i < TEST_COUNT(processors); i++) {
        pwj_buffer linked = emit("sin(x)", processors[i], PWJ_FORMAT_OBJECT);
        pwj_buffer assembly = emit("sin(x)", processors[i], PWJ_FORMAT_ASSEMBLY);
        cr_expect_not_null(strstr(assembly.bytes, "@rel32@lo"));
        const char *ours = test_run_tool(&linked, DESCRIBE("in"));
        const char *theirs = test_run_tool(
            &assembly,
            "llvm-mc -triple amdgcn-amd-amdhsa -mcpu %s -filetype obj in -o object && "
            "ld.lld -shared object -o linked && " DESCRIBE("linked"),
            processors[i]);
        cr_assert(ours && theirs);
        cr_expect_str_eq(ours, theirs);
        pwj_buffer_destroy(&linked);
        pwj_buffer_destroy(&assembly);
    }
}

Test(amdgpu, precise_arithmetic_is_neither_fused_nor_flushed) {
    for (size_t i = 0; i < TEST_COUNT(processors); i++) {
        pwj_buffer assembly = emit("float16((x * x + 3) * x)", processors[i], PWJ_FORMAT_ASSEMBLY);
        cr_expect_not_null(strstr(assembly.bytes, ".amdhsa_float_denorm_mode_32 3"));
        cr_expect_not_null(strstr(assembly.bytes, "v_cvt_f16_f32"));
        cr_expect(!strstr(assembly.bytes, "_fma") && !strstr(assembly.bytes, "_mad_f"));
        pwj_buffer_destroy(&assembly);
    }
}

Test(amdgpu, a_value_that_all_threads_share_is_rounded_to_float16) {
    const pwj_view inputs[] = {TENSOR(PWJ_FLOAT16, 64), TENSOR(PWJ_FLOAT32, 1)};
    for (size_t i = 0; i < TEST_COUNT(processors); i++) {
        pwj_buffer code =
            code_of("x + float16(s * s + 1)", inputs, 2, processors[i], PWJ_FORMAT_OBJECT);
        const char *listing = test_run_tool(&code, "llvm-objdump -d in");
        cr_expect(listing && strstr(listing, "v_cvt_f16_f32"));
        pwj_buffer_destroy(&code);
    }
}

Test(amdgpu, every_processor_that_llvm_lists_is_a_target) {
    const pwj_buffer nothing = {.bytes = ""};
    const char *names = test_run_tool(
        &nothing, "llc -mtriple=amdgcn -mcpu=help <in 2>&1 | grep -oP 'gfx\\S+(?= processor)'");
    cr_assert(names && strstr(names, "gfx803") && strstr(names, "gfx9-generic"));
    char name[32];
    for (int length; sscanf(names, "%31s%n", name, &length) == 1; names += length) {
        pwj_buffer assembly = emit("-x", name, PWJ_FORMAT_ASSEMBLY);
        cr_expect_not_null(strstr(assembly.bytes, name));
        pwj_buffer_destroy(&assembly);
    }
}
