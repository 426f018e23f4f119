/* The part of XLA's foreign function interface that the handler uses, so that building needs no
 * jaxlib. tests/python/test_jax_transforms.py holds it to the installed xla/ffi/api/c_api.h. */
#ifndef PWJ_PYTHON_XLA_ABI_H
#define PWJ_PYTHON_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    PWJ_XLA_MAJOR = 0,
    PWJ_XLA_MINOR = 6, /* the newest that has been checked; any earlier one serves too */
    PWJ_XLA_METADATA = 1,
    PWJ_XLA_ARRAY = 1,
    PWJ_XLA_STRING = 4,
    PWJ_XLA_INVALID_ARGUMENT = 3,
    PWJ_XLA_RESOURCE_EXHAUSTED = 8,
};

/* X(our name, XLA's name, XLA's number) */
#define PWJ_XLA_DTYPES(X)              \
    X(BOOL, PRED, 1)                   \
    X(INT8, S8, 2)                     \
    X(INT16, S16, 3)                   \
    X(INT32, S32, 4)                   \
    X(INT64, S64, 5)                   \
    X(UINT8, U8, 6)                    \
    X(UINT16, U16, 7)                  \
    X(UINT32, U32, 8)                  \
    X(UINT64, U64, 9)                  \
    X(FLOAT16, F16, 10)                \
    X(FLOAT32, F32, 11)                \
    X(FLOAT64, F64, 12)                \
    X(COMPLEX64, C64, 15)              \
    X(BFLOAT16, BF16, 16)              \
    X(COMPLEX128, C128, 18)            \
    X(FLOAT8_E5M2, F8E5M2, 19)         \
    X(FLOAT8_E4M3FN, F8E4M3FN, 20)     \
    X(FLOAT8_E5M2FNUZ, F8E5M2FNUZ, 24) \
    X(FLOAT8_E4M3FNUZ, F8E4M3FNUZ, 25) \
    X(FLOAT8_E8M0FNU, F8E8M0FNU, 33)

typedef struct pwj_xla_error pwj_xla_error;

typedef struct pwj_xla_extension {
    size_t size;
    int type;
    struct pwj_xla_extension *next;
} pwj_xla_extension;

/* How most structs start. */
typedef struct pwj_xla_head {
    size_t size;
    pwj_xla_extension *extension;
} pwj_xla_head;

typedef struct pwj_xla_version {
    pwj_xla_head head;
    int major, minor;
} pwj_xla_version;

typedef struct pwj_xla_metadata {
    size_t size;
    pwj_xla_version version;
    uint32_t traits;
} pwj_xla_metadata;

typedef struct pwj_xla_metadata_query {
    pwj_xla_extension base;
    pwj_xla_metadata *metadata;
} pwj_xla_metadata_query;

typedef struct pwj_xla_failure {
    pwj_xla_head head;
    const char *message;
    int code;
} pwj_xla_failure;

typedef struct pwj_xla_stream_query {
    pwj_xla_head head;
    void *context, *stream;
} pwj_xla_stream_query;

typedef struct pwj_xla_ordinal_query {
    pwj_xla_head head;
    void *context;
    int32_t ordinal;
} pwj_xla_ordinal_query;

typedef struct pwj_xla_api {
    pwj_xla_head head;
    pwj_xla_version version;
    const void *internal;
    pwj_xla_error *(*create_error)(pwj_xla_failure *);
    void (*unused[3])(void);
    pwj_xla_error *(*get_stream)(pwj_xla_stream_query *);
    void (*also_unused[12])(void);
    pwj_xla_error *(*get_ordinal)(pwj_xla_ordinal_query *);
} pwj_xla_api;

/* It is row-major. */
typedef struct pwj_xla_buffer {
    pwj_xla_head head;
    int dtype;
    void *data;
    int64_t rank;
    const int64_t *shape;
} pwj_xla_buffer;

typedef struct pwj_xla_buffers {
    pwj_xla_head head;
    int64_t count;
    const int *kinds;
    const pwj_xla_buffer *const *items;
} pwj_xla_buffers;

typedef struct pwj_xla_string {
    const char *bytes;
    size_t length;
} pwj_xla_string;

typedef struct pwj_xla_array {
    int dtype;
    size_t count;
    void *data;
} pwj_xla_array;

/* They are in the order of their names. */
typedef struct pwj_xla_attributes {
    pwj_xla_head head;
    int64_t count;
    const int *kinds;
    const pwj_xla_string *const *names;
    const void *const *items;
} pwj_xla_attributes;

typedef struct pwj_xla_frame {
    pwj_xla_head head;
    const pwj_xla_api *api;
    void *context;
    int stage;
    pwj_xla_buffers operands, results;
    pwj_xla_attributes attributes;
} pwj_xla_frame;

#endif
