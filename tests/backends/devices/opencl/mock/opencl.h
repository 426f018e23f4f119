/* A stand-in for libOpenCL with one platform of eight devices. It records what it is given, and
 * enforces the limit on an allocation's size as Intel's driver does. It runs no kernel. */
#ifndef PWJ_TESTS_BACKENDS_DEVICES_OPENCL_MOCK_OPENCL_H
#define PWJ_TESTS_BACKENDS_DEVICES_OPENCL_MOCK_OPENCL_H

#include <stdint.h>

/* The library's variable `mock_opencl`. */
typedef struct mock_state {
    /* For a test to set. They hold for every device. */
    const char *vendor;
    uint64_t type;
    uint64_t float32_config;

    int contexts, queues, allocations; /* ever made */
    int launches;
    uint64_t flags; /* of the latest allocation */
    char build_options[256];
} mock_state;

#endif
