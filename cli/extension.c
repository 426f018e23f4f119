#include "extension.h"

#include "report.h"

#include <string.h>
#include <strings.h>

/* What a file may hold, as a set. */
enum {
    ASSEMBLY = 1 << PWJ_FORMAT_ASSEMBLY,
    LLVM = 1 << PWJ_FORMAT_LLVM,
    OBJECT = 1 << PWJ_FORMAT_OBJECT,
    TEXT = 1 << PWJ_FORMAT_PLAN | 1 << PWJ_FORMAT_IR | LLVM | ASSEMBLY,
    ARRAY = 1 << 15,
};

typedef struct promise {
    const char *extensions; /* with spaces between them */
    unsigned contents;      /* of those that we write; 0 for none */
    const char *target;     /* how the target's name must start */
    const char *remedy;     /* for emit */
} promise;

static const promise promises[] = {
    {"npy", ARRAY, "", NULL},
    {"s asm", ASSEMBLY, "", "--format asm"},
    {"ll", LLVM, "", "--format llvm"},
    {"o obj", OBJECT, "", "--format object"},
    {"ptx", ASSEMBLY | OBJECT, "sm_", "--target sm_NN --format asm"},
    {"hsaco", OBJECT, "gfx", "--target gfxNNN --format object"},
    {"spv", OBJECT, "spirv", "--target spirv64 --format object"},
    {"txt text", TEXT, "", "--format asm"},
    /* Of an array, these promise elements with no header. */
    {"bin raw", TEXT | OBJECT, "", NULL},
    /* Arrays and models. */
    {"npz safetensors pt pth pt2 ckpt pkl pickle joblib gguf onnx pb tfrecord msgpack h5 hdf5 hdf "
     "keras nc nc4 cdf mat mtx rds rdata jld2 zarr fits nii nrrd mha dcm vtk grib ply",
     0, "", NULL},
    /* Tables and documents. */
    {"csv tsv json jsonl ndjson yaml yml toml xml html md pdf parquet pq arrow feather orc avro "
     "xls "
     "xlsx ods db sqlite",
     0, "", NULL},
    /* Images and sound. */
    {"png jpg jpeg gif bmp tif tiff webp exr hdr pgm ppm pfm svg wav flac mp3 ogg mp4", 0, "",
     NULL},
    /* Archives. */
    {"gz tgz bz2 xz zst lz4 zip tar 7z", 0, "", NULL},
    /* Source code, a kernel's among it, and code that emit does not make. */
    {"pw py ipynb c h cc cpp cu cl so a bc cubin fatbin", 0, "", NULL},
};

static bool is_among(const char *words, const char *word, size_t word_length) {
    while (*words) {
        const size_t length = strcspn(words, " ");
        if (length == word_length && strncasecmp(words, word, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

/* NULL if the name promises nothing. An extension ends the path, or comes before a colon as in
 * "y.npz:name"; the last such one counts. */
static const promise *find_promise(const char *path, const char **extension) {
    const promise *found = NULL;
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; i < sizeof promises / sizeof *promises; i++) {
            if (is_among(promises[i].extensions, dot + 1, strcspn(dot + 1, ":"))) {
                found = &promises[i];
                *extension = dot;
            }
        }
    }
    return found;
}

bool extension_suits_array(const char *path) {
    const char *extension;
    const promise *p = find_promise(path, &extension);
    return !p || p->contents & ARRAY ||
           FAIL("-o %s: run writes only .npy and .safetensors files, not %.*s", path,
                (int)strcspn(extension, ":"), extension);
}

bool extension_suits_code(const char *path, pwj_format format, const char *target) {
    const char *extension;
    const promise *p = find_promise(path, &extension);
    if (!p || (p->contents & 1U << format && strncmp(target, p->target, strlen(p->target)) == 0))
        return true;
    if (p->remedy)
        return FAIL("-o %s: a %s file needs %s", path, extension, p->remedy);
    return FAIL("-o %s: emit does not write %s files; choose another name", path, extension);
}
