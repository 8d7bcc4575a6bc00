/* psb.h - the little of PT's packets that cutting a stream needs. */
#ifndef PTK_FILE_PERFDATA_PSB_H
#define PTK_FILE_PERFDATA_PSB_H

#include "base/buf.h"

#define PTK_PSB "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"
#define PTK_PSB_SIZE ((size_t)16)
#define PTK_NO_PSB UINT64_MAX

/* The offset of the first PSB from an offset on, or PTK_NO_PSB. */
uint64_t ptk_psb_find(struct ptk_cursor bytes, size_t from);

/* The TSC in the PSB+ that the bytes start with, or 0. The packet lacks the top
 * byte, so it gets the one that brings it nearest to reference. */
uint64_t ptk_psb_tsc(struct ptk_cursor bytes, uint64_t reference);

#endif
