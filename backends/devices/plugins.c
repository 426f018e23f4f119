#include "backends/devices/plugins.h"

#include "base/memory.h"
#include "lowering/layout/device_kinds.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_NAME = 15 };

/* The last is only there to say that there are too many. */
static pwj_plugin_entry entries[PWJ_MAX_PLUGINS + 1];
static const void *tables[PWJ_MAX_PLUGINS]; /* each entry's own */
static size_t entry_count;

/* ---- Checking a table ------------------------------------------------------------------------ */

static pwj_status check_members(const pwj_driver *d) {
    /* The members of a group must be all present or all absent. */
#define NEEDED(member) {#member, !d->member, NULL, false}
#define GOES_WITH(member, first)               \
    {                                          \
        #member, !d->member, #first, !d->first \
    }
    const struct {
        const char *name;
        bool is_absent;
        const char *first;
        bool first_is_absent;
    } members[] = {
        NEEDED(name),
        NEEDED(identity),
        NEEDED(error_message),
        NEEDED(count),
        NEEDED(open),
        NEEDED(close),
        NEEDED(load),
        NEEDED(unload),
        NEEDED(launch),
        NEEDED(allocate),
        NEEDED(release),
        NEEDED(copy),
        NEEDED(synchronize),
        GOES_WITH(release_on_stream, allocate_on_stream),
        GOES_WITH(release_pinned, allocate_pinned),
        GOES_WITH(destroy_stream, create_stream),
        GOES_WITH(destroy_event, create_event),
        GOES_WITH(record_event, create_event),
        GOES_WITH(queue_wait, create_event),
        GOES_WITH(query_event, create_event),
        GOES_WITH(time_events, create_event),
    };
    for (size_t i = 0; i < PWJ_COUNT(members); i++)
        if (members[i].is_absent != members[i].first_is_absent)
            return PWJ_FAIL(PWJ_ERROR_DEVICE, "its driver has no `%s`",
                            members[i].is_absent ? members[i].name : members[i].first);
    return PWJ_OK;
}

static pwj_status check_name(const char *name) {
    const size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (name[length] || length > LONGEST_NAME || name[0] < 'a')
        return PWJ_FAIL(
            PWJ_ERROR_DEVICE,
            "its name '%.32s' is not up to %d of a-z, 0-9 and _, starting with a letter", name,
            LONGEST_NAME);
    for (pwj_device_kind kind = 0; (int)kind < PWJ_DEVICE_KIND_COUNT; kind++)
        if (pwj_device_kind_name(kind) && strcmp(pwj_device_kind_name(kind), name) == 0)
            return PWJ_FAIL(PWJ_ERROR_DEVICE, "another kind of device is already named %s", name);
    return PWJ_OK;
}

/* What a later version adds to the table is optional, so it can be left unread. */
static pwj_status read_table(const pwj_driver *table, pwj_driver *driver) {
    if (table->version != PWJ_PLUGIN_VERSION)
        return PWJ_FAIL(
            PWJ_ERROR_DEVICE,
            "it is for version %u of the plugin interface, and this pwjit has version %d",
            (unsigned)table->version, PWJ_PLUGIN_VERSION);
    if (table->size < offsetof(pwj_driver, link) || table->size % sizeof table->size != 0)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "its driver's size is %zu; set it to sizeof(pwj_driver)",
                        table->size);
    memcpy(driver, table, table->size < sizeof *driver ? table->size : sizeof *driver);
    PWJ_TRY(check_members(driver));
    return check_name(driver->name);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* The loader maps a file's segments unchecked, and would die of SIGBUS on one that is not there. */
static bool is_cut_short(const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    bool is_short = false;
    if (pread(file, &header, sizeof header, 0) == sizeof header &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_phentsize == sizeof segment)
        for (size_t i = 0; i < header.e_phnum && !is_short; i++)
            is_short = pread(file, &segment, sizeof segment,
                             (off_t)(header.e_phoff + i * sizeof segment)) != sizeof segment ||
                       segment.p_offset + segment.p_filesz > size;
    close(file);
    return is_short;
}

static pwj_status find_table(const char *path, const pwj_driver **table) {
    if (is_cut_short(path))
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "the file is cut short");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "%s", dlerror());
    *table = dlsym(library, "pwj_plugin");
    return *table ? PWJ_OK : PWJ_FAIL(PWJ_ERROR_DEVICE, "it does not define pwj_plugin");
}

static bool is_loaded(const pwj_driver *table) {
    for (size_t i = 0; i < entry_count; i++)
        if (tables[i] == table)
            return true;
    return false;
}

static void add_entry(const char *path) {
    const pwj_driver *table = NULL;
    pwj_status status =
        entry_count < PWJ_MAX_PLUGINS
            ? find_table(path, &table)
            : PWJ_FAIL(PWJ_ERROR_LIMIT, "PWJIT_PLUGINS may name at most %d", PWJ_MAX_PLUGINS);
    if (table && is_loaded(table))
        return;
    pwj_plugin_entry *entry = &entries[entry_count];
    (void)snprintf(entry->file, sizeof entry->file, "%s", basename(path));
    if (status == PWJ_OK) {
        tables[entry_count] = table;
        status = read_table(table, &entry->driver);
    }
    if (status == PWJ_OK) {
        entry->vendor.driver = &entry->driver;
        pwj_name_device_kind(PWJ_FIRST_PLUGIN_KIND + entry_count, entry->driver.name);
    } else {
        (void)snprintf(entry->failure, sizeof entry->failure,
                       "cannot use the plugin %.200s: %.280s", path, pwj_error_message());
    }
    entry_count++;
}

/* A path without a slash is a file here, never one along the loader's search path. */
static void load_all(void) {
    const char *list = secure_getenv("PWJIT_PLUGINS");
    while (list && list[0] && entry_count < PWJ_COUNT(entries)) {
        const size_t length = strcspn(list, ":");
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s%.*s", memchr(list, '/', length) ? "" : "./",
                       (int)length, list);
        if (length)
            add_entry(path);
        list += length + (list[length] == ':');
    }
}

const pwj_plugin_entry *pwj_plugin_of(pwj_device_kind kind) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if ((int)kind < PWJ_FIRST_PLUGIN_KIND)
        return NULL;
    (void)pthread_once(&once, load_all);
    const size_t index = (size_t)kind - PWJ_FIRST_PLUGIN_KIND;
    return index < entry_count ? &entries[index] : NULL;
}
