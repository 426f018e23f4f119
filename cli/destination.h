/* Where an output's path leads. */
#ifndef PWJ_CLI_DESTINATION_H
#define PWJ_CLI_DESTINATION_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef enum destination_kind {
    DESTINATION_NEW_FILE,
    DESTINATION_OLD_FILE,
    /* A pipe, a device, or a descriptor such as "-" or /dev/fd/3, whatever that is open on. It is
     * written to where it stands, and is never replaced or truncated. */
    DESTINATION_STREAM,
} destination_kind;

typedef struct destination {
    destination_kind kind;
    char path[PATH_MAX + NAME_MAX + 1]; /* of a file: absolute, and without symbolic links */
    int descriptor;                     /* open for writing; -1 for a new file */
    struct stat status;                 /* of the descriptor */
} destination;

/* Changes nothing on the disk, and sets errno if it fails. The caller must close the descriptor,
 * even on failure. */
bool destination_open(const char *path, destination *result);

/* Waits for an old file's lock, which is held until the descriptor is closed. Returns false if its
 * path leads elsewhere by then. */
bool destination_lock(const destination *old);

/* Whether writing to one would undo what is written to the other. */
bool destinations_collide(const destination *a, const destination *b);

/* Gives an open file the old file's owner, group, mode and extended attributes, among which are its
 * ACLs. Returns false if some of that could not be given. */
bool destination_copy_attributes(const destination *old, int file);

#endif
