/* Views whose bytes overlap share a region, and each region is copied whole to an address with the
 * same low bits. The device therefore sees the layout that the host has. */
#include "tests/support/transfer.h"

#include "tests/support/tensor.h"

#include <string.h>

enum { KEPT_ALIGNMENT = 64, MARGIN = 256, MARGIN_BYTE = 0xa5, MOST_VIEWS = 2 * PWJ_MAX_OPERANDS };

typedef struct region {
    uintptr_t begin, end; /* on the host */
    bool has_output;
    void *allocation;
    size_t lead; /* the allocation's bytes before the copy of `begin` */
} region;

typedef struct stage {
    test_runner *on;
    size_t margin;
    region regions[MOST_VIEWS];
    size_t region_count;
} stage;

static void add_region(stage *s, const pwj_view *view, bool is_output) {
    const test_span span = test_span_of(view);
    region added = {.begin = (uintptr_t)view->data + (uintptr_t)span.begin,
                    .end = (uintptr_t)view->data + (uintptr_t)span.end,
                    .has_output = is_output};
    size_t kept = 0;
    for (size_t i = 0; i < s->region_count; i++) {
        const region other = s->regions[i];
        if (other.end <= added.begin || added.end <= other.begin) {
            s->regions[kept++] = other;
            continue;
        }
        added.begin = other.begin < added.begin ? other.begin : added.begin;
        added.end = other.end > added.end ? other.end : added.end;
        added.has_output |= other.has_output;
    }
    s->regions[kept] = added;
    s->region_count = kept + 1;
}

static void copy(const stage *s, void *destination, const void *source, size_t bytes) {
    const test_runner *on = s->on;
    if (bytes)
        ASSERT_OK(
            pwj_device_copy(on->context, on->device, destination, source, bytes, on->call.stream));
}

static char *on_device(const region *r, uintptr_t host) {
    return (char *)((uintptr_t)r->allocation + r->lead + (host - r->begin));
}

static void upload(const stage *s, region *r) {
    const size_t bytes = r->end - r->begin;
    r->lead = s->margin + r->begin % KEPT_ALIGNMENT;
    ASSERT_OK(pwj_device_allocate(s->on->context, s->on->device, r->lead + bytes + s->margin,
                                  &r->allocation));
    char *start = on_device(r, r->begin);
    unsigned char margin[MARGIN];
    memset(margin, MARGIN_BYTE, sizeof margin);
    copy(s, start - s->margin, margin, s->margin);
    copy(s, start, (const void *)r->begin, bytes);
    copy(s, start + bytes, margin, s->margin);
}

static void download(const stage *s, const region *r) {
    const size_t bytes = r->end - r->begin;
    const char *start = on_device(r, r->begin);
    unsigned char margins[2 * MARGIN] = {0};
    copy(s, margins, start - s->margin, s->margin);
    copy(s, (void *)r->begin, start, bytes);
    copy(s, margins + s->margin, start + bytes, s->margin);
    size_t changed = 0;
    for (size_t i = 0; i < 2 * s->margin; i++)
        changed += margins[i] != MARGIN_BYTE;
    cr_expect_eq(changed, 0, "the kernel wrote %zu bytes outside an output", changed);
}

static void *address_on_device(const stage *s, const void *host) {
    const uintptr_t address = (uintptr_t)host;
    for (size_t i = 0; i < s->region_count; i++)
        if (s->regions[i].begin <= address && address < s->regions[i].end)
            return on_device(&s->regions[i], address);
    return NULL;
}

static bool stays_on_host(const test_runner *on, const pwj_view *input) {
    return input->dtype == PWJ_NO_DTYPE || (input->flags & PWJ_VIEW_WEAK) ||
           (input->rank == 0 && !on->scalars_on_device);
}

pwj_status test_launch_staged(test_runner *on, pwj_kernel *kernel, const pwj_view *inputs,
                              size_t input_count, const pwj_view *outputs, size_t output_count) {
    stage s = {.on = on, .margin = test_environment_number("PWJIT_TEST_MARGINS", 1) ? MARGIN : 0};
    pwj_view views[MOST_VIEWS];
    const size_t count = input_count + output_count;
    cr_assert_leq(count, MOST_VIEWS);
    for (size_t i = 0; i < count; i++) {
        const bool is_output = i >= input_count;
        views[i] = is_output ? outputs[i - input_count] : inputs[i];
        if (!is_output && stays_on_host(on, &views[i]))
            continue;
        views[i].device = on->device;
        if (test_element_count(&views[i]) > 0)
            add_region(&s, &views[i], is_output);
    }
    for (size_t i = 0; i < s.region_count; i++)
        upload(&s, &s.regions[i]);
    for (size_t i = 0; i < count; i++)
        if (views[i].device.kind != PWJ_DEVICE_CPU)
            views[i].data = address_on_device(&s, views[i].data);

    pwj_status status =
        pwj_kernel_run(kernel, views, input_count, views + input_count, output_count, &on->call);
    if (status == PWJ_OK)
        status = pwj_device_synchronize(on->context, on->device, on->call.stream);

    /* A refused call is read back too, so that a test can see that it wrote nothing. */
    for (size_t i = 0; i < s.region_count; i++) {
        if (s.regions[i].has_output && status != PWJ_ERROR_DEVICE)
            download(&s, &s.regions[i]);
        pwj_device_release(on->context, on->device, s.regions[i].allocation);
    }
    return status;
}
