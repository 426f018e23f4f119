#include "backends/targets/processor.h"

#if defined(__x86_64__)

#include "backends/targets/x86.h"

#include <cpuid.h>
#include <stdio.h>
#include <string.h>
#include <xmmintrin.h>

typedef struct cpuid_answer {
    unsigned a, b, c, d;
} cpuid_answer;

/* Zeros for a leaf that the processor does not have. */
static cpuid_answer ask(unsigned leaf, unsigned subleaf) {
    cpuid_answer answer = {0};
    __get_cpuid_count(leaf, subleaf, &answer.a, &answer.b, &answer.c, &answer.d);
    return answer;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* Which registers the operating system saves. */
static unsigned saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool is_amd(void) {
    return ask(0x80000001, 0).c & bit_SSE4a;
}

static uint64_t features(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
    const unsigned basic = ask(1, 0).c;
    if (!has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT))
        return 0;

    const cpuid_answer extended = ask(7, 0);
    if (!has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) ||
        !has_all(extended.b, bit_AVX2 | bit_BMI | bit_BMI2) ||
        !has_all(ask(0x80000001, 0).c, bit_LZCNT) || !has_all(saved_state(), YMM_STATE))
        return PWJ_X86_V2;

    const bool is_golden_cove = ask(7, 1).a & bit_AVXVNNI && !is_amd();
    const uint64_t v3 = PWJ_X86_V2 | PWJ_X86_V3 | (is_golden_cove ? PWJ_X86_QUICK_GATHER : 0);
    if (!has_all(extended.b,
                 bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL) ||
        !has_all(saved_state(), ZMM_STATE))
        return v3;

    return v3 | PWJ_X86_V4 | (extended.c & bit_AVX512VBMI ? PWJ_X86_VBMI : 0) |
           (extended.c & bit_AVX512VPOPCNTDQ ? PWJ_X86_VPOPCNTDQ : 0);
}

pwj_target pwj_processor_target(void) {
    return pwj_x86_target(features());
}

void pwj_processor_describe(char *text, size_t capacity) {
    const cpuid_answer words[4] = {ask(0x80000002, 0), ask(0x80000003, 0), ask(0x80000004, 0)};
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ')
        length--;
    (void)snprintf(text, capacity, "%.*s", length, brand);
}

/* Intel and AMD list their caches in the same format, under different leaves. */
static size_t largest_cache(unsigned leaf) {
    size_t largest = 0;
    for (unsigned i = 0; i < 8; i++) {
        const cpuid_answer cache = ask(leaf, i);
        if ((cache.a & 0x1f) == 0)
            break;
        const size_t ways = (cache.b >> 22) + 1;
        const size_t partitions = (cache.b >> 12 & 0x3ff) + 1;
        const size_t line = (cache.b & 0xfff) + 1;
        const size_t bytes = ways * partitions * line * ((size_t)cache.c + 1);
        largest = bytes > largest ? bytes : largest;
    }
    return largest;
}

size_t pwj_processor_cache_bytes(void) {
    size_t bytes = largest_cache(4);
    if (!bytes)
        bytes = largest_cache(0x8000001d);
    return bytes ? bytes : PWJ_GUESSED_CACHE_BYTES;
}

/* They gain a Zen 3 a little, and cost a Zen 5 a twentieth. */
bool pwj_processor_needs_no_hints_in_cache(void) {
    enum { ZEN_5 = 0x1a };
    const unsigned signature = ask(1, 0).a;
    return is_amd() && (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= ZEN_5;
}

void pwj_processor_fence_streams(void) {
    _mm_sfence();
}

#endif
