/* foreign.h - say what a file is that is no trace, and what to do with it. */
#ifndef PTK_FILE_FOREIGN_H
#define PTK_FILE_FOREIGN_H

#include "base/buf.h"

/* From a file's first bytes: a clause that starts with a verb, or NULL if
 * they are of no kind that we know. */
const char *ptk_foreign_kind(const uint8_t *data, size_t size);

#endif
