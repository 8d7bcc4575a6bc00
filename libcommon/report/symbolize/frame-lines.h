/* frame-lines.h - the source line of each frame of a stack. */
#ifndef PTK_REPORT_SYMBOLIZE_FRAME_LINES_H
#define PTK_REPORT_SYMBOLIZE_FRAME_LINES_H

#include "report/symbolize/places.h"

/* Appends an entry of lines= for a frame that has no name yet, and before it
 * one for each of the inlined frames that it was given. Each ends with ";". */
void ptk_put_frame_lines(struct ptk_places *places,
			 struct ptk_symbol_cache *modules,
			 struct ptk_question frame, size_t inlined,
			 struct ptk_moment *moment, struct ptk_buf *out);

#endif
