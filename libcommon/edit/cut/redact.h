/* redact.h - take what is private out of a container's payloads. */
#ifndef PTK_EDIT_CUT_REDACT_H
#define PTK_EDIT_CUT_REDACT_H

#include "module/modules.h"

struct ptk_redactor;

struct ptk_redactor *ptk_redactor_new(const struct ptk_search *search);
void ptk_redactor_free(struct ptk_redactor *r);

/* Appends text without the directories of the absolute paths in it. */
void ptk_put_without_directories(struct ptk_buf *out, struct ptk_str text);

/* The first pass, which collects the names to remove and, for unwinding, the
 * mappings. It takes every chunk that src yields, not loaded, and then _ready
 * follows. src must outlive the redactor. Returns 0 or -1. */
int ptk_redactor_study(struct ptk_redactor *r, struct ptk_source *src,
		       struct ptk_chunk *chunk, struct ptk_error *err);
void ptk_redactor_ready(struct ptk_redactor *r);

/* The second pass. Texts are borrowed until the next call. */

/* The base name; two paths that differ still do. */
const char *ptk_redact_path(struct ptk_redactor *r, const char *path);
/* A sentence without its directories, host name and user name. */
const char *ptk_redact_text(struct ptk_redactor *r, const char *text);
/* Each appends to out what is left of its input, which may be nothing. The
 * last two return false if the input is malformed. */
void ptk_redact_fact(struct ptk_redactor *r, const char *key, const char *value,
		     struct ptk_buf *out);
bool ptk_redact_event(struct ptk_redactor *r, const struct ptk_chunk *chunk,
		      struct ptk_buf *out);
bool ptk_redact_record(struct ptk_redactor *r, const struct ptk_record *rec,
		       struct ptk_buf *out);

/* Says what was removed and what remains. Returns false if a damaged module
 * cut the unwinding short. */
bool ptk_redactor_report(struct ptk_redactor *r, ptk_warn_fn *warn);

#endif
