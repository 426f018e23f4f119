/* How messages speak of views. */
#include "lowering/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void PWJ_PRINTF(2, 3) append(pwj_phrase *phrase, const char *format, ...) {
    const size_t used = strlen(phrase->text);
    const size_t room = sizeof phrase->text - used;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(phrase->text + used, room, format, arguments) >= room)
        memcpy(phrase->text + sizeof phrase->text - sizeof "...", "...", sizeof "...");
    va_end(arguments);
}

pwj_phrase pwj_phrase_input(const pwj_survey *survey, uint32_t input) {
    pwj_phrase phrase = {""};
    append(&phrase, "input '%s'", survey->source->inputs[input].name);
    return phrase;
}

pwj_phrase pwj_phrase_operand(const pwj_survey *survey, uint32_t operand) {
    if (operand >= survey->output_count)
        return pwj_phrase_input(survey, survey->tensors[operand - survey->output_count]);
    pwj_phrase phrase = {""};
    append(&phrase, "output %" PRIu32, operand);
    return phrase;
}

pwj_phrase pwj_phrase_shape(const int64_t *shape, int32_t rank) {
    pwj_phrase phrase = {"("};
    for (int32_t d = 0; d < rank; d++)
        append(&phrase, "%s%" PRId64, d ? ", " : "", shape[d]);
    append(&phrase, rank == 1 ? ",)" : ")");
    return phrase;
}

pwj_phrase pwj_phrase_device(pwj_device device) {
    pwj_phrase phrase = {""};
    const char *name = pwj_device_kind_name(device.kind);
    if (device.kind == PWJ_DEVICE_CPU)
        append(&phrase, "%s", name);
    else if (name)
        append(&phrase, "%s:%" PRId32, name, device.index);
    else
        append(&phrase, "device %" PRId32 " of kind %d", device.index, (int)device.kind);
    return phrase;
}
