/* lines.h - PEBS records as "sample" lines, and BTS records as "branch" lines.
 */
#ifndef PTK_X86_PEBS_LINES_H
#define PTK_X86_PEBS_LINES_H

#include "process/machine.h"
#include "x86/pebs/record.h"

/* Appends a record's lines, one for each counter that it is a sample of, after
 * any "#" lines that they need. stamp is rec->stamp, with the time of the
 * record's TSC if it has one, and whatever else the caller knows. */
void ptk_pebs_put(const struct ptk_pebs_setup *setup,
		  const struct ptk_pebs_record *rec,
		  const struct ptk_stamp *stamp,
		  const struct ptk_machine *machine, struct ptk_buf *out);

#endif
