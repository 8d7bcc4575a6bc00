/* decode.h - a recording to typed records. */
#ifndef PTK_DECODE_DECODE_H
#define PTK_DECODE_DECODE_H

#include "decode/options.h"
#include "decode/record.h"

/* Gives all records to the consumer, from BEGIN to END. mods is a new set, and
 * holds the recording's modules afterwards. Returns PTK_OK, PTK_DAMAGED, or
 * PTK_FAILED with err filled. */
int ptk_decode(struct ptk_source *src, struct ptk_modules *mods,
	       const struct ptk_decode_options *opt,
	       struct ptk_consumer *consumer, struct ptk_error *err);

#endif
