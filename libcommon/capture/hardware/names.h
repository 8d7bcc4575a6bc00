/* names.h - from an event's name, as perf spells it, to what to ask for. */
#ifndef PTK_CAPTURE_HARDWARE_NAMES_H
#define PTK_CAPTURE_HARDWARE_NAMES_H

#include "capture/hardware/kernel.h"
#include "capture/hardware/sysfs.h"

/* One event on one PMU. */
struct ptk_spec {
	char *name; /* for the lines; it has no modifiers of precision */
	char *pmu; /* or NULL: the kernel chooses */
	/* The type and configuration, and what the modifiers and terms set.
	 * precise_ip is 0 unless a level was asked for. */
	struct perf_event_attr attr;
	bool core; /* it needs the counters of a core */
	bool rings_given; /* :u, :k or :h */
	bool loads, stores; /* mem-loads, mem-stores */
	bool addresses; /* its samples can have a data address */
	bool latency_given;
};

typedef PTK_VEC(struct ptk_spec) ptk_specs;

/* Appends the event: once for each kind of core on a hybrid CPU. Returns 0 or
 * -1. err->code is ENOENT if the name is sound but the machine lacks the PMU
 * for it; otherwise a mistyped name gets the nearest ones. */
int ptk_specs_parse(ptk_specs *specs, const char *text, struct ptk_error *err);
void ptk_specs_free(ptk_specs *specs);

/* Whether the event happens only in the kernel, so that in user mode it would
 * seem never to happen. */
bool ptk_event_is_kernels(const struct perf_event_attr *attr);

/* Sets the field that a PMU's format calls term. Returns 0 or -1. */
int ptk_pmu_set(const char *pmu, const char *term, uint64_t value,
		struct perf_event_attr *attr, struct ptk_error *err);

/* Appends the names in a list that is divided by commas, except for those
 * between the slashes of PMU/TERMS/. */
void ptk_names_split(ptk_words *names, const char *list);

#endif
