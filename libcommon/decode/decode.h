/* decode.h - a recording to lines. */
#ifndef PTK_DECODE_DECODE_H
#define PTK_DECODE_DECODE_H

#include "decode/options.h"

/* Writes all lines, from "#ptk" to "#end". mods is a new set, and holds the
 * recording's modules afterwards. Returns PTK_OK, PTK_DAMAGED, or PTK_FAILED
 * with err filled. If a write to out fails, it stops early. */
int ptk_decode(struct ptk_source *src, struct ptk_modules *mods,
	       const struct ptk_decode_options *opt, struct ptk_out *out,
	       struct ptk_error *err);

#endif
