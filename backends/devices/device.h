/* A device as the library uses it: its driver (<pwjit/plugin.h>), and what is built on that. Any of
 * these functions may be called from several threads. */
#ifndef PWJ_BACKENDS_DEVICES_DEVICE_H
#define PWJ_BACKENDS_DEVICES_DEVICE_H

#include "backends/compilers/compiler.h"
#include "backends/devices/failure_word.h"
#include "backends/devices/host.h"
#include "backends/devices/memory_stats.h"
#include "base/hash.h"
#include "base/watch.h"
#include "lowering/plan/simt/loops.h"

#include <pwjit/plugin.h>

/* A driver that names one of our targets may claim all of these. It keeps those the target has. */
enum {
    PWJ_CAN_ALL =
        PWJ_CAN_FLOAT64 | PWJ_CAN_INT64 | PWJ_CAN_FMA | PWJ_CAN_FLOAT16 | PWJ_CAN_BFLOAT16,
};

typedef struct pwj_open_device {
    const struct pwj_runner *runner;
    const pwj_driver *driver;
    void *state; /* the driver's */
    const pwj_host *host;
    pwj_device device;
    pwj_target target;
    pwj_device_traits traits;
    pwj_digest identity; /* of all that code depends on besides the target */
    pwj_hardware hardware;
    bool is_ordinary; /* it runs whatever was compiled for its target with no device at hand */
    pwj_device_info info;
    char name[24];
    pwj_memory_use memory_use;
    pwj_failure_words failure_words;
    bool (*is_capturing)(void *state, void *stream); /* the vendor's */
    void (*start_early)(void *kernel);               /* likewise */
} pwj_open_device;

/* A kind of device. */
typedef struct pwj_vendor {
    const pwj_driver *driver;
    /* Adjusts a device that has just been opened, for example to give it a more exact target than a
     * name can. It is optional, and only built-in kinds have it. */
    void (*amend)(pwj_open_device *device);
    /* Whether work on the stream goes into a graph. A kind has this if its kernels can stop the
     * device, since a graph has no other way to report a failed element. */
    bool (*is_capturing)(void *state, void *stream);
    /* Lets a loaded kernel start before the one ahead of it has ended, since it waits by itself. It
     * is optional. */
    void (*start_early)(void *kernel);
} pwj_vendor;

/* `*opened` is released by pwj_device_close. */
pwj_status pwj_device_open(const pwj_vendor *vendor, const pwj_host *host, pwj_device device,
                           pwj_open_device **opened);
/* Opens a device only to read its `info`. That holds nothing on the hardware. */
pwj_status pwj_device_open_to_list(const pwj_vendor *vendor, const pwj_host *host,
                                   pwj_device device, pwj_open_device **opened);
void pwj_device_close(pwj_open_device *device);

/* Sets the thread's message from a driver's failure. */
pwj_status pwj_driver_failure(const pwj_driver *driver, pwj_status status);

static inline pwj_status pwj_driver_check(const pwj_driver *driver, pwj_status status) {
    return status == PWJ_OK ? PWJ_OK : pwj_driver_failure(driver, status);
}

/* Calls one of a device's driver functions that return a status. */
#define PWJ_DRIVE(device, function, ...) \
    pwj_driver_check((device)->driver, (device)->driver->function((device)->state, __VA_ARGS__))

/* Memory for one call, in the stream's order. */
pwj_status pwj_device_allocate_temporary(pwj_open_device *device, size_t bytes, void *stream,
                                         void **memory);
void pwj_device_release_temporary(pwj_open_device *device, void *memory, size_t bytes,
                                  void *stream);

#endif
