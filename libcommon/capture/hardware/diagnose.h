/* diagnose.h - what this machine can record; and if not, why, and what to do.
 *
 * ptk-probe prints these findings, and ptk-capture fails with them.
 */
#ifndef PTK_CAPTURE_HARDWARE_DIAGNOSE_H
#define PTK_CAPTURE_HARDWARE_DIAGNOSE_H

#include "capture/hardware/kernel.h"

enum ptk_feature {
	PTK_FEATURE_TIMER, /* samples by cpu-clock: the system call itself */
	PTK_FEATURE_KERNEL, /* events in kernel mode */
	PTK_FEATURE_COUNTERS,
	PTK_FEATURE_PEBS,
	PTK_FEATURE_LBR,
	PTK_FEATURE_PT,
};

struct ptk_finding {
	/* NULL if it is available, else one of the words in ptk-probe(1). */
	const char *cause;
	char evidence[512]; /* a clause */
	char remedy[1024]; /* a clause, or "" */
};

/* Tries the feature. Returns whether it is available. */
bool ptk_diagnose(enum ptk_feature feature, struct ptk_finding *found);

/* Returns true, with the finding, if the machine has no such hardware. */
bool ptk_diagnose_absent(enum ptk_feature feature, struct ptk_finding *found);

/* Explains the errno with which the kernel refused an event for pid, which
 * is 0 for this process and -1 for whole CPUs. */
void ptk_diagnose_refusal(const struct perf_event_attr *attr, pid_t pid,
			  int code, struct ptk_finding *found);

/* Returns true, with the finding, if AMD's IBS cannot serve such an event. */
bool ptk_diagnose_ibs(const struct perf_event_attr *attr, pid_t pid,
		      struct ptk_finding *found);

/* Explains the errno with which it refused to map rings of that many bytes
 * in all. */
void ptk_diagnose_mapping(int code, uint64_t bytes, struct ptk_finding *found);

/* Fills err with "WHAT: evidence; remedy" and returns -1. */
int ptk_finding_error(const struct ptk_finding *found, const char *what,
		      struct ptk_error *err);

/* For those who make findings. Both return true. */
bool ptk_finding_set(struct ptk_finding *found, const char *cause,
		     const char *fmt, ...) PTK_PRINTF(3, 4);
/* Adds to the remedy. */
bool ptk_finding_advise(struct ptk_finding *found, const char *fmt, ...)
	PTK_PRINTF(2, 3);

/* Opens and closes an event. Returns 0 or the errno. */
int ptk_event_try(const struct perf_event_attr *attr, pid_t pid, int cpu,
		  int group);

#endif
