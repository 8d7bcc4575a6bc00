/* samples.h - perf samples and raw PEBS records to "sample" lines. */
#ifndef PTK_ANALYSIS_DECODE_SAMPLES_H
#define PTK_ANALYSIS_DECODE_SAMPLES_H

#include "symbols/machine.h"
#include "text/put.h"

struct ptk_samples;

/* info is borrowed, and may grow while samples are printed. */
struct ptk_samples *ptk_samples_new(const struct ptk_machine *machine,
				    const struct ptk_info *info,
				    ptk_warn_fn *warn);
void ptk_samples_free(struct ptk_samples *s);

/* Appends the lines of one PERF_RECORD_SAMPLE, after any "#" lines that they
 * need. Calls come in order of time. Returns 0, or -1 if it is malformed. */
int ptk_samples_put(struct ptk_samples *s, const struct ptk_record *rec,
		    struct ptk_buf *out, struct ptk_error *err);

#endif
