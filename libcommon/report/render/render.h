/* render.h - lines to pictures: the work of ptk-render. */
#ifndef PTK_REPORT_RENDER_RENDER_H
#define PTK_REPORT_RENDER_RENDER_H

#include "report/render/options.h"

/* Returns PTK_OK or PTK_DAMAGED, or -1 (err filled). Having nothing to draw
 * is an error that says why. */
int ptk_render(const struct ptk_render_options *options, struct ptk_out *out,
	       struct ptk_error *err);

#endif
