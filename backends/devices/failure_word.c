#include "backends/devices/device.h"

#include "base/memory.h"

pwj_status pwj_failure_word_take(pwj_open_device *device, void *stream, void **word) {
    for (size_t i = 0; i < PWJ_COUNT(device->failure_words.unused); i++) {
        *word = atomic_exchange(&device->failure_words.unused[i], NULL);
        if (*word)
            return PWJ_OK;
    }
    const uint32_t zero = PWJ_NO_FAILURE;
    PWJ_TRY(PWJ_DRIVE(device, allocate, sizeof zero, word));
    const pwj_status status = PWJ_DRIVE(device, copy, *word, &zero, sizeof zero, stream);
    if (status != PWJ_OK)
        device->driver->release(device->state, *word);
    return status;
}

void pwj_failure_word_return(pwj_open_device *device, void *word) {
    for (size_t i = 0; i < PWJ_COUNT(device->failure_words.unused); i++)
        if (atomic_compare_exchange_strong(&device->failure_words.unused[i], &(void *){NULL}, word))
            return;
    device->driver->release(device->state, word);
}

pwj_status pwj_failure_word_finish(pwj_open_device *device, void *stream, void *word,
                                   pwj_status launched, uint32_t *stored) {
    pwj_status status = launched;
    if (status == PWJ_OK)
        status = PWJ_DRIVE(device, copy, stored, word, sizeof *stored, stream);
    if (status != PWJ_OK || *stored)
        device->driver->release(device->state, word);
    else
        pwj_failure_word_return(device, word);
    return status;
}

void pwj_failure_words_destroy(pwj_open_device *device) {
    for (size_t i = 0; i < PWJ_COUNT(device->failure_words.unused); i++)
        if (device->failure_words.unused[i])
            device->driver->release(device->state, device->failure_words.unused[i]);
}
