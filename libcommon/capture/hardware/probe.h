/* probe.h - the ways to record: whether each is available, and a test of it. */
#ifndef PTK_CAPTURE_HARDWARE_PROBE_H
#define PTK_CAPTURE_HARDWARE_PROBE_H

#include "capture/hardware/diagnose.h"

enum ptk_way {
	PTK_WAY_COUNTERS,
	PTK_WAY_PEBS,
	PTK_WAY_PT,
	PTK_WAY_LBR,
	PTK_WAY_TIMER,
	PTK_WAY_KERNEL,
	PTK_WAY_SOFTWARE,
	PTK_WAYS
};

/* Ends with NULL. */
extern const char *const ptk_way_names[PTK_WAYS + 1];

/* Returns whether the way is available. */
bool ptk_probe(enum ptk_way way, struct ptk_finding *found);

/* The self-test runs ptk-capture and ptk-decode, from this program's directory
 * or else the PATH. */

bool ptk_selftest_exists(enum ptk_way way);

/* Records this program as "PROGRAM --routine WAY:OFFSET" into a file. Returns
 * 0 or -1. */
int ptk_selftest_record(enum ptk_way way, const char *path,
			struct ptk_error *err);
/* What that option does. Returns false if its value is wrong. */
bool ptk_selftest_workload(const char *value);

/* Decodes such a file, from any machine, and compares it with the known answer.
 * Returns 0 or -1, with the outcome in verdict either way. *way is PTK_WAYS if
 * the file is not the self-test's. */
int ptk_selftest_check(const char *path, enum ptk_way *way,
		       struct ptk_error *verdict);

#endif
