/* A file of kernel source, and errors that point into it. */
#ifndef PWJ_IR_SYNTAX_TEXT_H
#define PWJ_IR_SYNTAX_TEXT_H

#include "base/arena.h"

/* UTF-8 with "\n" line ends, followed by a zero byte. */
typedef struct pwj_text {
    const char *name;
    const char *bytes;
    uint32_t length;
} pwj_text;

/* The op library, embedded at build time. An entry without a name ends it. */
extern const pwj_text pwj_library_files[];

#endif
