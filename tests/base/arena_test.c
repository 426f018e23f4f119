#include "base/arena.h"
#include "base/buffer.h"
#include "base/memory.h"

#include <criterion/criterion.h>

static void *refuse(void *user, size_t bytes) {
    (void)user;
    (void)bytes;
    return NULL;
}

static const pwj_allocator failing_allocator = {.allocate = refuse};

static void push_many(void *arena) {
    PWJ_LIST(uint32_t) squares = {0};
    for (uint32_t i = 0; i < 50000; i++)
        PWJ_PUSH(arena, squares, i * i);
    for (uint32_t i = 0; i < squares.count; i += 997)
        cr_assert_eq(squares.items[i], i * i);
}

Test(arena, a_list_keeps_its_items_as_it_grows) {
    pwj_arena arena = {.allocator = &pwj_system_allocator};
    cr_assert_eq(pwj_arena_run(&arena, push_many, &arena), PWJ_OK);
    pwj_arena_destroy(&arena);
}

Test(arena, a_failed_allocation_unwinds_to_the_run) {
    pwj_arena arena = {.allocator = &failing_allocator};
    cr_assert_eq(pwj_arena_run(&arena, push_many, &arena), PWJ_ERROR_MEMORY);
    cr_assert_not_null(strstr(pwj_error_message(), "out of memory"));
}

Test(buffer, text_is_appended_and_terminated) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    for (int i = 0; i < 1000; i++)
        pwj_buffer_print(&text, "%03d", i);
    cr_assert_eq(pwj_buffer_status(&text), PWJ_OK);
    cr_assert_str_eq(text.bytes + 2994, "998999");
    pwj_buffer_destroy(&text);
}

Test(buffer, a_failed_append_is_remembered) {
    pwj_buffer text = {.allocator = &failing_allocator};
    pwj_buffer_append(&text, "x", 1);
    cr_assert_eq(pwj_buffer_status(&text), PWJ_ERROR_MEMORY);
}

Test(error, a_message_can_wrap_the_one_before) {
    pwj_error_set("inner");
    cr_assert_eq(PWJ_FAIL(PWJ_ERROR_DEVICE, "outer: %s", pwj_error_message()), PWJ_ERROR_DEVICE);
    cr_assert_str_eq(pwj_error_message(), "outer: inner");
}
