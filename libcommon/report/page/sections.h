/* sections.h - parts of a page, each made by a pipeline that the page shows. */
#ifndef PTK_REPORT_PAGE_SECTIONS_H
#define PTK_REPORT_PAGE_SECTIONS_H

#include "base/out.h"
#include "base/table.h"

/* All zero is empty. */
struct ptk_sections {
	PTK_VEC(struct ptk_section_of_page) all;
	/* What the commands said on standard error, each line once. */
	struct ptk_table messages;
	int status; /* the worst of the pipelines' */
};

/* Starts a section. Its text, unless NULL, comes before any pipeline. */
void ptk_sections_add(struct ptk_sections *s, const char *title,
		      const char *text);
/* Gives the latest section a shell pipeline, and starts that at once. */
void ptk_sections_run(struct ptk_sections *s, const char *pipeline);
/* The same, but the pipeline is "FIRST | LAST", and FIRST runs to its end at
 * once. Returns the path of its output, which lasts until the section is
 * written; or NULL. */
const char *ptk_sections_run_saved(struct ptk_sections *s, const char *first,
				   const char *last);
/* The pipeline is only shown. */
void ptk_sections_suggest(struct ptk_sections *s, const char *pipeline);

/* Writes the sections so far as their pipelines end, and forgets them. */
void ptk_sections_write(struct ptk_sections *s, struct ptk_out *out);
void ptk_sections_clear(struct ptk_sections *s);

#endif
