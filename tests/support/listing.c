#include "tests/support/listing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LISTING_BYTES = 1 << 14 };

static void add_line(void *listing, const pwj_device_info *info) {
    const size_t used = strlen(listing);
    (void)snprintf((char *)listing + used, LISTING_BYTES - used,
                   "%s %s (%s) %" PRIu64 " bytes, %" PRIu32 " processors\n", info->name,
                   info->available ? info->target : "unavailable", info->description,
                   info->memory_bytes, info->processors);
}

const char *test_list_devices(const test_runner *on) {
    char *listing = test_allocate(LISTING_BYTES);
    listing[0] = '\0';
    ASSERT_OK(pwj_list_devices(on->context, add_line, listing));
    return listing;
}
