/* format.h - what the perf tool adds to the kernel's records in a perf.data. */
#ifndef PTK_PERF_FORMAT_H
#define PTK_PERF_FORMAT_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define PTK_PERF_MAGIC "PERFILE2"
/* The pipe layout's header ends after its size. Records follow at once, and
 * hold what the file layout keeps in sections. */
#define PTK_PERF_PIPE_HEADER_SIZE 16

#define PTK_RECORD_HEADER_SIZE sizeof(struct perf_event_header)
/* Newer than some of the kernel headers that we build with. */
#define PTK_RECORD_AUX_OUTPUT_HW_ID 21
/* In a mask of sampled registers. */
#define PTK_FIRST_XMM_BIT 32

struct ptk_perf_section {
	uint64_t offset, size;
};

struct ptk_perf_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_size; /* of an attr and the section of its ids */
	struct ptk_perf_section attrs, data, event_types;
	/* After the data comes one section for each bit that is set. */
	uint64_t features[4];
};

enum ptk_perf_feature {
	PTK_PERF_TRACING = 1,
	PTK_PERF_BUILD_IDS = 2,
	PTK_PERF_HOSTNAME = 3,
	PTK_PERF_OSRELEASE = 4,
	PTK_PERF_VERSION = 5,
	PTK_PERF_ARCH = 6,
	PTK_PERF_NRCPUS = 7,
	PTK_PERF_CPUDESC = 8,
	PTK_PERF_CPUID = 9,
	PTK_PERF_CMDLINE = 11,
	PTK_PERF_EVENT_DESC = 12,
	PTK_PERF_AUXTRACE_INDEX = 18,
	PTK_PERF_CLOCK_DATA = 29,
};

/* The fact that a feature of one string holds, or NULL. */
static inline const char *ptk_perf_feature_key(uint64_t feature)
{
	static const char *const keys[] = { [PTK_PERF_HOSTNAME] = "host",
					    [PTK_PERF_OSRELEASE] = "kernel",
					    [PTK_PERF_ARCH] = "arch",
					    [PTK_PERF_CPUDESC] = "cpu-name" };

	return feature <= PTK_PERF_CPUDESC ? keys[feature] : NULL;
}

enum ptk_perf_record_type {
	PTK_PERF_FIRST_TOOL_TYPE = 64,
	PTK_PERF_ATTR = 64,
	PTK_PERF_TRACING_DATA = 66,
	PTK_PERF_BUILD_ID = 67,
	PTK_PERF_FINISHED_ROUND = 68,
	PTK_PERF_AUXTRACE_INFO = 70,
	PTK_PERF_AUXTRACE = 71,
	PTK_PERF_EVENT_UPDATE = 78,
	PTK_PERF_TIME_CONV = 79,
	PTK_PERF_FEATURE = 80,
	PTK_PERF_COMPRESSED = 81,
	PTK_PERF_COMPRESSED2 = 83,
};

/* The kind of EVENT_UPDATE that names an event. */
#define PTK_PERF_UPDATE_NAME 2

/* A build-id record: a header, a pid, this field, and the path. */
#define PTK_PERF_BUILD_ID_FIELD 24
/* In misc: the byte after the 20 of the id holds its length. */
#define PTK_PERF_MISC_BUILD_ID_SIZE (1U << 15)

/* size bytes follow, padded to 8; header.size leaves them out. */
struct ptk_perf_auxtrace {
	struct perf_event_header header;
	uint64_t size, offset;
	uint64_t reference; /* a TSC */
	uint32_t index; /* of the ring */
	int32_t tid, cpu;
	uint32_t reserved;
};

#define PTK_PERF_AUX_KIND_PT 1

/* The words of an AUXTRACE_INFO for PT. Older files have fewer. */
enum ptk_perf_pt_word {
	PTK_PERF_PT_PMU_TYPE,
	PTK_PERF_PT_TIME_SHIFT,
	PTK_PERF_PT_TIME_MULT,
	PTK_PERF_PT_TIME_ZERO,
	PTK_PERF_PT_HAS_TIME_ZERO,
	PTK_PERF_PT_TSC_MASK,
	PTK_PERF_PT_NORETCOMP_MASK,
	PTK_PERF_PT_SWITCHES,
	PTK_PERF_PT_SNAPSHOT,
	PTK_PERF_PT_PER_CPU,
	PTK_PERF_PT_MTC_MASK,
	PTK_PERF_PT_MTC_PERIOD_MASK,
	PTK_PERF_PT_CTC_NUMERATOR,
	PTK_PERF_PT_CTC_DENOMINATOR,
	PTK_PERF_PT_CYC_MASK,
	PTK_PERF_PT_NOMINAL_RATIO,
	PTK_PERF_PT_FILTER_LENGTH, /* the filter's text follows */
	PTK_PERF_PT_WORDS,
};

/* How a recording tells of context switches: PTK_PERF_PT_SWITCHES. */
enum ptk_perf_switches {
	PTK_PERF_NO_SWITCHES,
	PTK_PERF_TRACEPOINT_SWITCHES,
	PTK_PERF_TASK_SWITCHES,
	PTK_PERF_CPU_SWITCHES,
};

#endif
