/* print.h - decode a recording to lines. */
#ifndef PTK_PRINT_PRINT_H
#define PTK_PRINT_PRINT_H

#include "decode/options.h"

/* Writes all lines, from "#ptk" to "#end", and returns as ptk_decode() does.
 * If a write to out fails, it stops early. */
int ptk_print(struct ptk_source *src, struct ptk_modules *mods,
	      const struct ptk_decode_options *opt, struct ptk_out *out,
	      struct ptk_error *err);

#endif
