#include "capture/hardware/probe.h"

#include "capture/capture.h"

#include <stdlib.h>

const char *const ptk_way_names[PTK_WAYS + 1] = {
	[PTK_WAY_COUNTERS] = "counters",
	[PTK_WAY_PEBS] = "pebs",
	[PTK_WAY_PT] = "pt",
	[PTK_WAY_LBR] = "lbr",
	[PTK_WAY_TIMER] = "timer",
	[PTK_WAY_KERNEL] = "kernel",
	[PTK_WAY_SOFTWARE] = "software",
};

static bool probe_software(struct ptk_finding *found)
{
	struct ptk_error missing;
	char *path = ptk_software_find_tracer(&missing);
	char *remedy;

	if (path) {
		ptk_finding_set(found, NULL, "the tracer is %s", path);
		free(path);
		return true;
	}
	remedy = strstr(missing.text, "; ");
	if (remedy)
		*remedy = '\0';
	ptk_finding_set(found, "build", "%s", missing.text);
	if (remedy)
		ptk_finding_advise(found, "%s", remedy + 2);
	return false;
}

bool ptk_probe(enum ptk_way way, struct ptk_finding *found)
{
	static const enum ptk_feature features[] = {
		[PTK_WAY_COUNTERS] = PTK_FEATURE_COUNTERS,
		[PTK_WAY_PEBS] = PTK_FEATURE_PEBS,
		[PTK_WAY_PT] = PTK_FEATURE_PT,
		[PTK_WAY_LBR] = PTK_FEATURE_LBR,
		[PTK_WAY_TIMER] = PTK_FEATURE_TIMER,
		[PTK_WAY_KERNEL] = PTK_FEATURE_KERNEL,
	};

	return way == PTK_WAY_SOFTWARE ? probe_software(found) :
					 ptk_diagnose(features[way], found);
}
