/* Any bytes as a .npz file. An array that is accepted is all that its member holds. */
#include "cli/npz.h"
#include "tests/fuzz/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const selectors[] = {NULL, "b", "a:bfloat16", "absent"};
    if (size == 0)
        return 0;
    mapping file = file_of(bytes, size, "", 0);
    for (size_t i = 0; i < sizeof selectors / sizeof *selectors; i++) {
        mapping copy = {0};
        array a = {0};
        if (reported(npz_read(&(request){"a", "fuzz.npz", selectors[i]}, &file, &copy, &a)))
            REQUIRE((char *)a.data > copy.bytes &&
                    (char *)a.data + a.bytes == copy.bytes + copy.size);
        mapping_close(&copy);
    }
    mapping_close(&file);
    return 0;
}
