/* samples.h - perf samples to sample records. */
#ifndef PTK_DECODE_SAMPLES_H
#define PTK_DECODE_SAMPLES_H

#include "decode/options.h"
#include "decode/record.h"

struct ptk_samples;

/* events and info are borrowed, and may grow while samples are emitted. */
struct ptk_samples *ptk_samples_new(const struct ptk_machine *machine,
				    const struct ptk_events *events,
				    const struct ptk_info *info,
				    ptk_warn_fn *warn);
void ptk_samples_free(struct ptk_samples *s);
/* Has opt->touch told of the instructions that unwinding reads. */
void ptk_samples_report_reads(struct ptk_samples *s,
			      const struct ptk_decode_options *opt);

/* Emits the records of one PERF_RECORD_SAMPLE. Calls come in order of time.
 * Returns 0, or -1 if it is malformed. */
int ptk_samples_emit(struct ptk_samples *s, const struct ptk_record *rec,
		     struct ptk_consumer *consumer, struct ptk_error *err);
/* Takes a sample that is not to be emitted. The period of a group's member is
 * its increase since the sample before, emitted or not. */
void ptk_samples_skip(struct ptk_samples *s, const struct ptk_record *rec);

/* Turns an attr into that of samples which hold none of the program's data:
 * no stack, registers, raw data or AUX bytes. */
void ptk_samples_redact_attr(struct perf_event_attr *attr);
/* Appends the sample as a record for its redacted attr, with the chain that
 * its stack unwinds to. Returns 0, or -1 if it is malformed. */
int ptk_samples_redact(struct ptk_samples *s, const struct ptk_record *rec,
		       struct ptk_buf *out, struct ptk_error *err);

#endif
