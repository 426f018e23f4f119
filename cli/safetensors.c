/* A file is the header's length in 8 bytes, the header, and the tensors' bytes with no gap:
 *
 *     {"__metadata__": {"format": "pt"},
 *      "w": {"dtype": "F32", "shape": [3, 4], "data_offsets": [0, 48]}} */
#include "safetensors.h"

#include "npy.h"
#include "progress.h"
#include "report.h"

#ifdef PWJ_HAS_JANSSON

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

/* The limit is that of the format's own library. */
enum { LENGTH_SIZE = 8, LONGEST_HEADER = 100000000, DATA_ALIGNMENT = 64, COPY_STEP = 1 << 24 };

/* A parsed value takes up to a hundred times the bytes of its text. A matrix has nine. */
enum { MOST_VALUES = 4000000 };

static const char metadata_key[] = "__metadata__";

static const char *const type_names[] = {
    [PWJ_BOOL] = "BOOL",
    [PWJ_INT8] = "I8",
    [PWJ_INT16] = "I16",
    [PWJ_INT32] = "I32",
    [PWJ_INT64] = "I64",
    [PWJ_UINT8] = "U8",
    [PWJ_UINT16] = "U16",
    [PWJ_UINT32] = "U32",
    [PWJ_UINT64] = "U64",
    [PWJ_FLOAT8_E4M3FN] = "F8_E4M3",
    [PWJ_FLOAT8_E5M2] = "F8_E5M2",
    [PWJ_FLOAT16] = "F16",
    [PWJ_BFLOAT16] = "BF16",
    [PWJ_FLOAT32] = "F32",
    [PWJ_FLOAT64] = "F64",
    [PWJ_COMPLEX64] = "C64",
    [PWJ_FLOAT8_E4M3FNUZ] = "F8_E4M3FNUZ",
    [PWJ_FLOAT8_E5M2FNUZ] = "F8_E5M2FNUZ",
    [PWJ_FLOAT8_E8M0FNU] = "F8_E8M0",
};
enum { TYPE_COUNT = sizeof type_names / sizeof *type_names };

typedef struct tensor {
    const char *name;
    json_t *entry;
    pwj_dtype dtype; /* PWJ_NO_DTYPE for one that we lack, which can still be copied */
    size_t start, size;
    array *added; /* NULL if it is in the old file */
} tensor;

/* The header owns the tensors' names and entries. */
typedef struct contents {
    const char *path;
    json_t *header;
    tensor *tensors;
    size_t count;
    size_t data_start, data_size;
} contents;

static void release(const contents *c) {
    json_decref(c->header);
    free(c->tensors);
}

/* ---- The header ------------------------------------------------------------------------------ */

static bool damaged(const contents *c, const tensor *t, const char *fault) {
    return FAIL("%s has a damaged header: the tensor '%.200s' %s", c->path, t->name, fault);
}

static bool is_size(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static pwj_dtype dtype_named(const char *name) {
    for (size_t i = 0; i < TYPE_COUNT; i++)
        if (type_names[i] && strcmp(type_names[i], name) == 0)
            return (pwj_dtype)i;
    return PWJ_NO_DTYPE;
}

static const char *type_name_of(const tensor *t) {
    return json_string_value(json_object_get(t->entry, "dtype"));
}

static bool check_shape(const contents *c, const tensor *t) {
    const json_t *shape = json_object_get(t->entry, "shape");
    if (!json_is_array(shape))
        return damaged(c, t, "has no shape");
    size_t size = t->dtype ? pwj_dtype_size(t->dtype) : 0;
    for (size_t d = 0; d < json_array_size(shape); d++) {
        const json_t *extent = json_array_get(shape, d);
        if (!is_size(extent))
            return damaged(c, t, "has an extent that is not an integer of 0 or more");
        if (__builtin_mul_overflow(size, json_integer_value(extent), &size))
            return damaged(c, t, "has a shape that is too large to address");
    }
    return !t->dtype || size == t->size ||
           damaged(c, t, "has data_offsets that do not fit its shape and dtype");
}

static bool describe(const contents *c, tensor *t) {
    const json_t *offsets = json_object_get(t->entry, "data_offsets");
    const json_t *start = json_array_get(offsets, 0), *end = json_array_get(offsets, 1);
    if (!type_name_of(t))
        return damaged(c, t, "has no dtype");
    if (json_array_size(offsets) != 2 || !is_size(start) || !is_size(end) ||
        json_integer_value(start) > json_integer_value(end))
        return damaged(c, t, "has no start and end as its data_offsets");
    t->dtype = dtype_named(type_name_of(t));
    t->start = (size_t)json_integer_value(start);
    t->size = (size_t)json_integer_value(end) - t->start;
    return check_shape(c, t);
}

static int compare(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int by_position(const void *left, const void *right) {
    const tensor *a = left, *b = right;
    return a->start != b->start ? compare(a->start, b->start) : compare(a->size, b->size);
}

/* Leaves room for `spare` more tensors. */
static bool list_tensors(contents *c, size_t spare) {
    c->tensors = calloc(json_object_size(c->header) + spare + 1, sizeof *c->tensors);
    if (!c->tensors)
        return FAIL("out of memory");
    const char *name;
    json_t *entry;
    json_object_foreach(c->header, name, entry) {
        if (strcmp(name, metadata_key) == 0)
            continue;
        c->tensors[c->count] = (tensor){.name = name, .entry = entry};
        if (!describe(c, &c->tensors[c->count++]))
            return false;
    }
    qsort(c->tensors, c->count, sizeof *c->tensors, by_position);
    for (const tensor *t = c->tensors; t < c->tensors + c->count; t++) {
        if (t->start != c->data_size)
            return damaged(c, t, t->start < c->data_size ? "overlaps another" : "follows a gap");
        c->data_size += t->size;
    }
    return true;
}

static bool measure_header(contents *c, const mapping *file) {
    uint64_t length;
    if (file->size < LENGTH_SIZE)
        return FAIL("%s is truncated in its header", c->path);
    memcpy(&length, file->bytes, LENGTH_SIZE);
    if (length > LONGEST_HEADER)
        return FAIL("%s is damaged or not a .safetensors file: its header claims %" PRIu64
                    " bytes, and the format allows %d",
                    c->path, length, LONGEST_HEADER);
    c->data_start = LENGTH_SIZE + length;
    return true;
}

/* A value follows a comma, or the start of an array or an object. */
static bool has_too_many_values(const char *text, size_t length) {
    size_t count = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < length && count <= MOST_VALUES; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            is_in_string = !is_in_string;
        else if (!is_in_string)
            count += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    return count > MOST_VALUES;
}

static bool parse_header(contents *c, const mapping *file, size_t spare) {
    if (file->size < c->data_start)
        return FAIL("%s is truncated in its header", c->path);
    const char *text = file->bytes + LENGTH_SIZE;
    const size_t length = c->data_start - LENGTH_SIZE;
    if (has_too_many_values(text, length))
        return FAIL("%s has an oversized header, of more than %d values", c->path, MOST_VALUES);
    json_error_t error;
    c->header = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!c->header)
        return FAIL("%s has a damaged header: %s, at byte %d", c->path, error.text,
                    LENGTH_SIZE + error.position);
    if (!json_is_object(c->header))
        return FAIL("%s has a damaged header: it is not a JSON object", c->path);
    return list_tensors(c, spare);
}

static bool parse(contents *c, const mapping *file, size_t spare) {
    if (!measure_header(c, file) || !parse_header(c, file, spare))
        return false;
    const size_t present = file->size - c->data_start;
    if (present < c->data_size)
        return FAIL("%s is truncated: its tensors need %zu bytes of data, and it has %zu", c->path,
                    c->data_size, present);
    return present == c->data_size ||
           FAIL("%s is damaged: it has data after its last tensor", c->path);
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* It asks for one byte too many, to learn whether the stream ends where it should. */
bool safetensors_take(const stream *from, mapping *copy) {
    contents c = {.path = from->path};
    const bool taken = stream_take(from, LENGTH_SIZE, copy) && measure_header(&c, copy) &&
                       stream_take(from, c.data_start, copy) && parse_header(&c, copy, 0) &&
                       stream_take(from, c.data_start + c.data_size + 1, copy);
    release(&c);
    return taken;
}

static bool choose(const contents *c, const request *wanted, selection *chosen) {
    const char **names = calloc(c->count + 1, sizeof *names);
    if (!names)
        return FAIL("out of memory");
    for (size_t i = 0; i < c->count; i++)
        names[i] = c->tensors[i].name;
    const bool found = select_tensor(wanted, names, c->count, chosen);
    free(names);
    return found;
}

static bool view(const tensor *t, const selection *chosen, char *data, array *result) {
    const json_t *shape = json_object_get(t->entry, "shape");
    const pwj_dtype named = chosen->named;
    if (!t->dtype)
        return FAIL("%s holds '%.40s', which is not one of pwjit's dtypes", chosen->label,
                    type_name_of(t));
    if (named && !npy_can_reinterpret(t->dtype, named))
        return FAIL("%s holds %s, which cannot be read as %s; to convert, write %s(...) in the "
                    "kernel",
                    chosen->label, pwj_dtype_name(t->dtype), pwj_dtype_name(named),
                    pwj_dtype_name(named));
    if (json_array_size(shape) > PWJ_MAX_RANK)
        return FAIL("%s has more than %d dimensions", chosen->label, PWJ_MAX_RANK);
    *result = (array){.data = data + t->start,
                      .dtype = named ? named : t->dtype,
                      .rank = (int32_t)json_array_size(shape)};
    for (int32_t d = 0; d < result->rank; d++)
        result->shape[d] = json_integer_value(json_array_get(shape, (size_t)d));
    return array_lay_out(result, chosen->label);
}

bool safetensors_read(const request *wanted, const mapping *file, array *result) {
    contents c = {.path = wanted->path};
    selection chosen;
    const bool read = parse(&c, file, 0) && choose(&c, wanted, &chosen) &&
                      view(&c.tensors[chosen.index], &chosen, file->bytes + c.data_start, result);
    release(&c);
    return read;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static bool start_from(contents *c, const mapping *old, size_t spare) {
    if (old->size)
        return parse(c, old, spare);
    c->header = json_object();
    return (c->header || FAIL("out of memory")) && list_tensors(c, spare);
}

/* Returns NULL if there is no memory. */
static json_t *entry_for(const array *a) {
    json_t *shape = json_array();
    for (int32_t d = 0; d < a->rank; d++) {
        if (json_array_append_new(shape, json_integer(a->shape[d])) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    return json_pack("{ssso}", "dtype", type_names[a->dtype], "shape", shape);
}

static bool put(contents *c, const named_array *named) {
    array *a = named->array;
    if (a->dtype >= (pwj_dtype)TYPE_COUNT || !type_names[a->dtype])
        return FAIL("-o %s: .safetensors has no %s; convert it, as in %s:%s:complex64", c->path,
                    pwj_dtype_name(a->dtype), c->path, named->name);
    tensor *t = c->tensors;
    while (t < c->tensors + c->count && strcmp(t->name, named->name) != 0)
        t++;
    if (t->added)
        return FAIL("two outputs are the tensor '%s' of %s; give each a name, as in %s:NAME",
                    named->name, c->path, c->path);
    if (!*named->name || strcmp(named->name, metadata_key) == 0 ||
        json_object_set_new(c->header, named->name, entry_for(a)) != 0)
        return FAIL("-o %s: a tensor cannot be named '%s'", c->path, named->name);
    c->count += t == c->tensors + c->count;
    *t = (tensor){.name = named->name,
                  .entry = json_object_get(c->header, named->name),
                  .dtype = a->dtype,
                  .size = a->bytes,
                  .added = a};
    return true;
}

/* With the widest elements first, every tensor is aligned although the format allows no gap. */
static int by_alignment(const void *left, const void *right) {
    const tensor *a = left, *b = right;
    const int order =
        compare(b->dtype ? pwj_dtype_size(b->dtype) : 1, a->dtype ? pwj_dtype_size(a->dtype) : 1);
    return order ? order : strcmp(a->name, b->name);
}

static bool assign_offsets(contents *c, size_t *total) {
    qsort(c->tensors, c->count, sizeof *c->tensors, by_alignment);
    json_int_t end = 0;
    for (const tensor *t = c->tensors; t < c->tensors + c->count; t++) {
        const json_int_t start = end;
        if (__builtin_add_overflow(start, t->size, &end))
            return FAIL("%s would be too large to address", c->path);
        if (json_object_set_new(t->entry, "data_offsets", json_pack("[II]", start, end)) != 0)
            return FAIL("out of memory");
    }
    *total = (size_t)end;
    return true;
}

static void place_tensors(const contents *c, const mapping *old, char *data, size_t total) {
    size_t offset = 0;
    for (const tensor *t = c->tensors; t < c->tensors + c->count; offset += t++->size) {
        if (t->added)
            t->added->data = data + offset;
        for (size_t done = 0; !t->added && done < t->size; done += COPY_STEP) {
            progress_set("copying the other tensors", offset + done, total);
            memcpy(data + offset + done, old->bytes + c->data_start + t->start + done,
                   t->size - done < COPY_STEP ? t->size - done : COPY_STEP);
        }
    }
}

static bool write_file(contents *c, const mapping *old, reserver *reserve, void *user) {
    size_t total;
    if (!assign_offsets(c, &total))
        return false;
    const size_t text_size = json_dumpb(c->header, NULL, 0, JSON_COMPACT);
    const uint64_t length = text_size + -(LENGTH_SIZE + text_size) % DATA_ALIGNMENT;
    if (length > LONGEST_HEADER)
        return FAIL("%s would have a longer header than the format allows", c->path);
    char *bytes;
    if (!reserve(user, LENGTH_SIZE + length + total, &bytes))
        return false;
    memcpy(bytes, &length, LENGTH_SIZE);
    memset(bytes + LENGTH_SIZE, ' ', length);
    if (!text_size || json_dumpb(c->header, bytes + LENGTH_SIZE, length, JSON_COMPACT) != text_size)
        return FAIL("out of memory");
    place_tensors(c, old, bytes + LENGTH_SIZE + length, total);
    return true;
}

bool safetensors_write(const char *path, const mapping *old, const named_array *arrays,
                       size_t count, reserver *reserve, void *user) {
    contents c = {.path = path};
    bool written = start_from(&c, old, count);
    for (size_t i = 0; written && i < count; i++)
        written = put(&c, &arrays[i]);
    written = written && write_file(&c, old, reserve, user);
    release(&c);
    return written;
}

#else

static bool refuse(const char *path) {
    return FAIL(
        "%s: this pwjit was built without .safetensors; install libjansson-dev and build it "
        "again",
        path);
}

bool safetensors_take(const stream *from, mapping *copy) {
    (void)copy;
    return refuse(from->path);
}

bool safetensors_read(const request *wanted, const mapping *file, array *result) {
    (void)file, (void)result;
    return refuse(wanted->path);
}

bool safetensors_write(const char *path, const mapping *old, const named_array *arrays,
                       size_t count, reserver *reserve, void *user) {
    (void)old, (void)arrays, (void)count, (void)reserve, (void)user;
    return refuse(path);
}

#endif
