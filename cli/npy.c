/* A .npy file is a magic string, a version, the header's length, the header and the elements. The
 * header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. */
#include "npy.h"

#include "report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, LENGTH_OFFSET = MAGIC_SIZE + 2, DATA_ALIGNMENT = 64 };

/* NumPy itself loads no header of more than 10,000 bytes. */
enum { LONGEST_HEADER = 1 << 20 };

static const bool big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

/* What follows the byte order in a `descr`. V stands for raw bytes, where NumPy has no dtype. */
static const char *const type_codes[] = {
    [PWJ_BOOL] = "b1",
    [PWJ_INT8] = "i1",
    [PWJ_INT16] = "i2",
    [PWJ_INT32] = "i4",
    [PWJ_INT64] = "i8",
    [PWJ_UINT8] = "u1",
    [PWJ_UINT16] = "u2",
    [PWJ_UINT32] = "u4",
    [PWJ_UINT64] = "u8",
    [PWJ_FLOAT8_E4M3FN] = "V1",
    [PWJ_FLOAT8_E5M2] = "V1",
    [PWJ_FLOAT16] = "f2",
    [PWJ_BFLOAT16] = "V2",
    [PWJ_FLOAT32] = "f4",
    [PWJ_FLOAT64] = "f8",
    [PWJ_COMPLEX32] = "V4",
    [PWJ_COMPLEX64] = "c8",
    [PWJ_COMPLEX128] = "c16",
    [PWJ_FLOAT8_E4M3FNUZ] = "V1",
    [PWJ_FLOAT8_E5M2FNUZ] = "V1",
    [PWJ_FLOAT8_E8M0FNU] = "V1",
};

/* ---- The header ------------------------------------------------------------------------------ */

enum { STRING_ROOM = 32 };
enum { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4, HAS_ALL = 7 };

typedef struct reader {
    const char *path;
    size_t header_start, data_start;
    const char *next, *end;
    unsigned keys;
    char descr[STRING_ROOM];
    array *array;
} reader;

static bool malformed(const reader *r, const char *expected) {
    return FAIL("%s: malformed .npy header: expected %s", r->path, expected);
}

static void skip_spaces(reader *r) {
    while (r->next < r->end && isspace((unsigned char)*r->next))
        r->next++;
}

static bool take(reader *r, const char *word) {
    skip_spaces(r);
    const size_t length = strlen(word);
    if ((size_t)(r->end - r->next) < length || memcmp(r->next, word, length) != 0)
        return false;
    r->next += length;
    return true;
}

static bool read_string(reader *r, char text[STRING_ROOM]) {
    const char *quote = take(r, "'") ? "'" : take(r, "\"") ? "\"" : NULL;
    if (!quote)
        return malformed(r, "a string");
    size_t length = 0;
    while (r->next < r->end && *r->next != *quote && isprint((unsigned char)*r->next) &&
           length < STRING_ROOM - 1)
        text[length++] = *r->next++;
    text[length] = '\0';
    return take(r, quote) || malformed(r, "a closing quote");
}

/* Python 2 put an L after a long integer. */
static bool read_extent(reader *r, int64_t *extent) {
    skip_spaces(r);
    const char *first = r->next;
    for (*extent = 0; r->next < r->end && isdigit((unsigned char)*r->next); r->next++)
        if (__builtin_mul_overflow(*extent, 10, extent) ||
            __builtin_add_overflow(*extent, *r->next - '0', extent))
            return FAIL("%s: its shape is too large to address", r->path);
    if (r->next == first)
        return malformed(r, "an extent of 0 or more in the shape");
    take(r, "L");
    return true;
}

/* shape: "(" (extent ",")* extent? ")" */
static bool read_shape(reader *r) {
    array *a = r->array;
    if (!take(r, "("))
        return malformed(r, "a tuple as the shape");
    for (a->rank = 0; !take(r, ")");) {
        if (a->rank == PWJ_MAX_RANK)
            return FAIL("%s has more than %d dimensions", r->path, PWJ_MAX_RANK);
        if (!read_extent(r, &a->shape[a->rank++]))
            return false;
        if (!take(r, ","))
            return take(r, ")") || malformed(r, "')' after the shape");
    }
    return true;
}

/* entry: string ":" (string | "True" | "False" | shape) */
static bool read_entry(reader *r) {
    char key[STRING_ROOM];
    if (!read_string(r, key))
        return false;
    if (!take(r, ":"))
        return malformed(r, "':' after a key");
    if (strcmp(key, "descr") == 0) {
        r->keys |= HAS_DESCR;
        if (take(r, "["))
            return FAIL("%s holds a structured array; save each field on its own", r->path);
        return read_string(r, r->descr);
    }
    if (strcmp(key, "fortran_order") == 0) {
        r->keys |= HAS_ORDER;
        r->array->column_major = take(r, "True");
        return r->array->column_major || take(r, "False") || malformed(r, "True or False");
    }
    r->keys |= HAS_SHAPE;
    return strcmp(key, "shape") == 0 ? read_shape(r)
                                     : malformed(r, "the key descr, fortran_order or shape");
}

/* header: "{" (entry ",")* entry? "}" */
static bool read_header(reader *r) {
    if (!take(r, "{"))
        return malformed(r, "'{'");
    for (bool more = true; !take(r, "}"); more = take(r, ",")) {
        if (!more)
            return malformed(r, "',' or '}'");
        if (!read_entry(r))
            return false;
    }
    return r->keys == HAS_ALL || malformed(r, "all of descr, fortran_order and shape");
}

/* Needs only the first LENGTH_OFFSET + 4 bytes. */
static bool measure_header(reader *r, const mapping *file) {
    const unsigned char *bytes = (const unsigned char *)file->bytes;
    if (file->size < MAGIC_SIZE || memcmp(bytes, magic, MAGIC_SIZE) != 0)
        return FAIL("%s is %s", r->path, file->size ? "not a .npy file" : "empty, not a .npy file");
    if (file->size < LENGTH_OFFSET + 4)
        return FAIL("%s is truncated in its header", r->path);
    const unsigned version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return FAIL("%s has .npy format %u; 1 to 3 can be read", r->path, version);
    const size_t start = LENGTH_OFFSET + (version == 1 ? 2 : 4);
    size_t length = 0;
    for (size_t i = start; i > LENGTH_OFFSET; i--)
        length = length << 8 | bytes[i - 1];
    if (length > LONGEST_HEADER)
        return FAIL("%s is damaged: its header claims %zu bytes, and at most %d can be read",
                    r->path, length, LONGEST_HEADER);
    r->header_start = start;
    r->data_start = start + length;
    return true;
}

/* ---- The elements ---------------------------------------------------------------------------- */

/* ml_dtypes writes float8_e5m2 as "f1". */
static bool is_raw(const char *code) {
    return code[0] == 'V' || strcmp(code, "f1") == 0;
}

/* A dtype that NumPy lacks may also have been saved as integers of its size. */
static bool can_hold(const char *code, pwj_dtype dtype) {
    const char *own = type_codes[dtype];
    if (is_raw(code) || (is_raw(own) && (code[0] == 'i' || code[0] == 'u')))
        return strcmp(code + 1, own + 1) == 0;
    return strcmp(code, own) == 0;
}

bool npy_can_reinterpret(pwj_dtype stored, pwj_dtype named) {
    return stored == named || (!is_raw(type_codes[stored]) && can_hold(type_codes[stored], named));
}

static bool ask_for_dtype(const reader *r, pwj_dtype likely) {
    return FAIL("%s holds raw bytes ('%s'); name their dtype, as in %s:%s", r->path, r->descr,
                r->path, pwj_dtype_name(likely));
}

static bool choose_dtype(const reader *r, pwj_dtype named) {
    const char *code = r->descr + strspn(r->descr, "<>|=");
    if (code[0] == 'O')
        return FAIL("%s holds Python objects, not numbers", r->path);
    if (named != PWJ_NO_DTYPE) {
        r->array->dtype = named;
        return can_hold(code, named) ||
               FAIL("%s holds '%s', which cannot be read as %s; to convert, write %s(...) in the "
                    "kernel",
                    r->path, r->descr, pwj_dtype_name(named), pwj_dtype_name(named));
    }
    if (strcmp(code, "f1") == 0)
        return ask_for_dtype(r, PWJ_FLOAT8_E5M2);
    for (pwj_dtype dtype = PWJ_BOOL; pwj_dtype_name(dtype); dtype++) {
        if (strcmp(code, type_codes[dtype]) == 0) {
            r->array->dtype = dtype;
            return !is_raw(code) || ask_for_dtype(r, dtype);
        }
    }
    return FAIL("%s holds '%s', which is not one of pwjit's dtypes", r->path, r->descr);
}

static void swap_bytes(const array *a) {
    const bool is_complex = type_codes[a->dtype][0] == 'c' || a->dtype == PWJ_COMPLEX32;
    const size_t part = pwj_dtype_size(a->dtype) / (is_complex ? 2 : 1);
    char *const end = (char *)a->data + a->bytes;
    for (char *first = a->data; first < end; first += part) {
        for (char *low = first, *high = first + part - 1; low < high; low++, high--) {
            const char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static bool describe(reader *r, const mapping *file, pwj_dtype named) {
    if (file->size < r->data_start)
        return FAIL("%s is truncated in its header", r->path);
    r->next = file->bytes + r->header_start;
    r->end = file->bytes + r->data_start;
    return read_header(r) && choose_dtype(r, named) && array_lay_out(r->array, r->path);
}

bool npy_take(const stream *from, pwj_dtype named, mapping *copy) {
    array a = {0};
    reader r = {.path = from->path, .array = &a};
    return stream_take(from, LENGTH_OFFSET + 4, copy) && measure_header(&r, copy) &&
           stream_take(from, r.data_start, copy) && describe(&r, copy, named) &&
           stream_take(from, r.data_start + a.bytes, copy);
}

bool npy_read(const char *path, const mapping *file, pwj_dtype named, array *result) {
    reader r = {.path = path, .array = result};
    if (!measure_header(&r, file) || !describe(&r, file, named))
        return false;
    const size_t offset = r.data_start;
    if (file->size - offset < result->bytes)
        return FAIL("%s is truncated: its shape needs %zu bytes of data, and it has %zu", path,
                    result->bytes, file->size - offset);
    result->data = file->bytes + offset;
    if (r.descr[0] == (big_endian ? '<' : '>')) {
        if (!mapping_make_writable(file))
            return false;
        swap_bytes(result);
    }
    return true;
}

/* ---- Writing --------------------------------------------------------------------------------- */

_Static_assert(NPY_HEADER_ROOM > 128 + PWJ_MAX_RANK * sizeof "9223372036854775807, ",
               "the longest header must fit");

size_t npy_write_header(const array *a, char header[NPY_HEADER_ROOM]) {
    enum { START = LENGTH_OFFSET + 2 };
    const int order = pwj_dtype_size(a->dtype) == 1 ? '|' : big_endian ? '>' : '<';
    char *next = header + START;
    next += sprintf(next, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (", order,
                    type_codes[a->dtype], a->column_major ? "True" : "False");
    for (int32_t d = 0; d < a->rank; d++)
        next += sprintf(next, "%s%" PRId64, d ? ", " : "", a->shape[d]);
    next += sprintf(next, "%s), }", a->rank == 1 ? "," : "");
    while ((next + 1 - header) % DATA_ALIGNMENT != 0)
        *next++ = ' ';
    *next++ = '\n';

    const size_t size = (size_t)(next - header);
    const unsigned char version_and_length[] = {1, 0, (size - START) & 0xff, (size - START) >> 8};
    memcpy(header, magic, MAGIC_SIZE);
    memcpy(header + MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return size;
}
