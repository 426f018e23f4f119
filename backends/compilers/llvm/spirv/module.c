#include "backends/compilers/llvm/spirv/module.h"

#include <inttypes.h>
#include <string.h>

enum { MAGIC = 0x07230203, VERSION = 0x00010000 };

uint32_t pwj_spirv_add(pwj_spirv_module *module, pwj_spirv_section section,
                       pwj_spirv_instruction instruction) {
    if (instruction.operand_count)
        instruction.operands =
            pwj_arena_copy(module->arena, instruction.operands,
                           instruction.operand_count * sizeof *instruction.operands);
    PWJ_PUSH(module->arena, module->sections[section], instruction);
    return instruction.result;
}

static void for_each(const pwj_spirv_module *module, pwj_buffer *output,
                     void (*write)(const pwj_spirv_instruction *, pwj_buffer *)) {
    for (size_t s = 0; s < PWJ_SPIRV_SECTION_COUNT; s++)
        for (uint32_t i = 0; i < module->sections[s].count; i++)
            write(&module->sections[s].items[i], output);
}

/* ---- The binary ------------------------------------------------------------------------------ */

static void put_word(pwj_buffer *output, uint32_t word) {
    pwj_buffer_append(output, &word, sizeof word);
}

static uint32_t words_of(const pwj_spirv_operand *operand) {
    return operand->kind == PWJ_SPIRV_IS_STRING ? (uint32_t)strlen(operand->text) / 4 + 1 : 1;
}

static void put_operand(pwj_buffer *output, const pwj_spirv_operand *operand) {
    if (operand->kind != PWJ_SPIRV_IS_STRING) {
        put_word(output, operand->word);
        return;
    }
    const size_t length = strlen(operand->text);
    pwj_buffer_append(output, operand->text, length);
    pwj_buffer_append(output, &(uint32_t){0}, 4 - length % 4);
}

static void put_instruction(const pwj_spirv_instruction *instruction, pwj_buffer *output) {
    uint32_t words = 1U + (instruction->type != 0) + (instruction->result != 0);
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        words += words_of(&instruction->operands[i]);
    put_word(output, words << 16 | instruction->op);
    if (instruction->type)
        put_word(output, instruction->type);
    if (instruction->result)
        put_word(output, instruction->result);
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        put_operand(output, &instruction->operands[i]);
}

void pwj_spirv_write_binary(const pwj_spirv_module *module, pwj_buffer *output) {
    const uint32_t header[] = {MAGIC, VERSION, 0, module->last_id + 1, 0};
    pwj_buffer_append(output, header, sizeof header);
    for_each(module, output, put_instruction);
}

/* ---- The text -------------------------------------------------------------------------------- */

static void print_operand(pwj_buffer *output, const pwj_spirv_operand *operand) {
    switch (operand->kind) {
    case PWJ_SPIRV_IS_ID:
        pwj_buffer_print(output, " %%%" PRIu32, operand->word);
        break;
    case PWJ_SPIRV_IS_NUMBER:
        if (operand->text)
            pwj_buffer_print(output, " %s", operand->text);
        else
            pwj_buffer_print(output, " %" PRIu32, operand->word);
        break;
    case PWJ_SPIRV_IS_BITS:
        pwj_buffer_print(output, " !0x%" PRIx32, operand->word);
        break;
    case PWJ_SPIRV_IS_STRING:
        pwj_buffer_print(output, " \"%s\"", operand->text);
        break;
    }
}

#define NAME_ROW(name, number) [number] = #name,

static void print_instruction(const pwj_spirv_instruction *instruction, pwj_buffer *output) {
    static const char *const names[] = {PWJ_SPIRV_OPS(NAME_ROW)};
    if (instruction->result)
        pwj_buffer_print(output, "%%%-5" PRIu32 " = ", instruction->result);
    pwj_buffer_print(output, "%*sOp%s", instruction->result ? 0 : 9, "", names[instruction->op]);
    if (instruction->type)
        pwj_buffer_print(output, " %%%" PRIu32, instruction->type);
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        print_operand(output, &instruction->operands[i]);
    pwj_buffer_print(output, "\n");
}

void pwj_spirv_write_text(const pwj_spirv_module *module, pwj_buffer *output) {
    for_each(module, output, print_instruction);
}
