/* What a device's own declarations mean for lowering, beyond what its target says. */
#ifndef PWJ_LOWERING_TRAITS_H
#define PWJ_LOWERING_TRAITS_H

#include "lowering/capabilities.h"
#include "lowering/program.h"

#include <pwjit/plugin.h>

/* How a device's float32 departs from IEEE 754, as OpenCL allows. A driver of our own sets these
 * among its `capabilities`; a plugin's device must have neither. */
enum {
    PWJ_FLOAT32_FLUSHES = 1 << 29,         /* subnormals become zero */
    PWJ_FLOAT32_DIVIDES_LOOSELY = 1 << 30, /* `/` and sqrt are not correctly rounded */
};

/* Adds what the device lacks to what its target does. The traits are kept. */
void pwj_traits_restrict(const pwj_device_traits *device, pwj_capabilities *capabilities);

/* The machine dtypes that the device has no arithmetic for, or none that follows IEEE 754. */
pwj_dtype_set pwj_traits_missing_dtypes(const pwj_device_traits *device);

/* PWJ_ERROR_UNSUPPORTED if the program's device cannot give the program's results. The message
 * is a reason, such as "it has no float64". */
pwj_status pwj_traits_check_program(const pwj_program *program, pwj_math math);

/* Fails unless each override is of a function that the library has, by its first name. */
pwj_status pwj_traits_check_overrides(const pwj_device_traits *device,
                                      const pwj_allocator *allocator);

/* Returns the device's symbol that overrides a typed callee, or NULL. `device` may be NULL. */
const char *pwj_traits_find_override(const pwj_device_traits *device, const pwj_graph *callee);

#endif
