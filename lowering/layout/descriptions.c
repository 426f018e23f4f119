/* Describes operands, shapes and devices for error messages. */
#include "lowering/layout/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void PWJ_PRINTF(2, 3) append(pwj_description *description, const char *format, ...) {
    const size_t used = strlen(description->text);
    const size_t room = sizeof description->text - used;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(description->text + used, room, format, arguments) >= room)
        memcpy(description->text + sizeof description->text - sizeof "...", "...", sizeof "...");
    va_end(arguments);
}

pwj_description pwj_describe_input(const pwj_operands *operands, uint32_t input) {
    pwj_description description = {""};
    append(&description, "input '%s'", operands->source->inputs[input].name);
    return description;
}

pwj_description pwj_describe_operand(const pwj_operands *operands, uint32_t operand) {
    if (operand >= operands->output_count)
        return pwj_describe_input(operands, operands->tensors[operand - operands->output_count]);
    pwj_description description = {""};
    append(&description, "output %" PRIu32, operand);
    return description;
}

pwj_description pwj_describe_shape(const int64_t *shape, int32_t rank) {
    pwj_description description = {"("};
    for (int32_t d = 0; d < rank; d++)
        append(&description, "%s%" PRId64, d ? ", " : "", shape[d]);
    append(&description, rank == 1 ? ",)" : ")");
    return description;
}

pwj_description pwj_describe_device(pwj_device device) {
    pwj_description description = {""};
    const char *name = pwj_device_kind_name(device.kind);
    if (device.kind == PWJ_DEVICE_CPU)
        append(&description, "%s", name);
    else if (name)
        append(&description, "%s:%" PRId32, name, device.index);
    else
        append(&description, "device %" PRId32 " of kind %d", device.index, (int)device.kind);
    return description;
}
