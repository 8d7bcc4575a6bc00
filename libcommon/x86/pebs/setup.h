/* setup.h - what PEBS records do not say about themselves.
 *
 * A PEBS chunk starts with this; formats/pebs.md gives the encoding.
 */
#ifndef PTK_X86_PEBS_SETUP_H
#define PTK_X86_PEBS_SETUP_H

#include "perf/records.h"
#include "x86/pebs/data-source.h"

/* 0 to 6 are the formats of IA32_PERF_CAPABILITIES. */
enum ptk_pebs_format {
	PTK_PEBS_FIRST_ADAPTIVE = 4,
	PTK_PEBS_LAST_FORMAT = 6,
	PTK_PEBS_BTS = 0x80,
	PTK_PEBS_IPS = 0x81, /* from simple-pebs */
	PTK_PEBS_STAMPED = 0x82, /* from pebs-grabber */
};

enum ptk_pebs_flag {
	PTK_PEBS_32_BIT = 1 << 0, /* all the code is 32-bit */
	PTK_PEBS_EXACT_IPS = 1 << 1, /* PTK_PEBS_IPS are eventing IPs */
	PTK_PEBS_REDACTED = 1 << 2, /* the registers were zeroed */
};

/* As in a status word: general counters from 0, fixed ones from 32. */
#define PTK_PEBS_FIRST_FIXED 32
#define PTK_PEBS_COUNTERS 48

struct ptk_pebs_event {
	const char *name; /* borrowed; NULL if unknown */
	uint64_t period; /* 0 if unknown */
};

/* All zero stands for format 0, with nothing else known. */
struct ptk_pebs_setup {
	uint8_t format;
	uint8_t flags;
	uint16_t cores; /* that may have written the records; 0: unknown */
	/* If any counter has a name, only those that do had PEBS enabled. */
	struct ptk_pebs_event counters[PTK_PEBS_COUNTERS];
	struct ptk_pebs_event any; /* for what a counter leaves unknown */
};

void ptk_pebs_setup_put(struct ptk_buf *payload,
			const struct ptk_pebs_setup *setup);
/* Moves the cursor to the records. False if it is malformed. */
bool ptk_pebs_setup_get(struct ptk_cursor *payload,
			struct ptk_pebs_setup *setup);

/* For the records inside a recording's PT. It borrows from events. */
void ptk_pebs_setup_for_pt(struct ptk_pebs_setup *setup,
			   const struct ptk_info *info,
			   const struct ptk_events *events);
/* Takes any sideband record, and acts on PERF_RECORD_AUX_OUTPUT_HW_ID. */
void ptk_pebs_setup_apply(struct ptk_pebs_setup *setup,
			  const struct ptk_record *rec);

/* The cores of the recording's CPU, or 0. */
uint16_t ptk_cores_of_recording(const struct ptk_info *info);

#endif
