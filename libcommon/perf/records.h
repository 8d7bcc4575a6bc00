/* records.h - perf events and ring records, which containers and perf.data
 * files share. */
#ifndef PTK_PERF_RECORDS_H
#define PTK_PERF_RECORDS_H

#include "chunk/payload.h"
#include "perf/format.h"

/* The payload of an EVENT chunk: the attr's size and the number of ids, 32
 * bits each; the attr; the ids, 64 bits each; name and asked, with NULs. */
struct ptk_event {
	struct perf_event_attr attr; /* as granted; zero-extended or cut */
	const char *name; /* of what was granted */
	const char *asked; /* what the user asked for, or "" */
	const uint64_t *ids;
	size_t id_count;
};

void ptk_event_put(struct ptk_buf *payload, const struct ptk_event *event);

/* The events of one recording. */
struct ptk_events;

struct ptk_events *ptk_events_new(void);
void ptk_events_free(struct ptk_events *events);
/* Takes an EVENT chunk. One that is known already only adds its ids. */
int ptk_events_add(struct ptk_events *events, const struct ptk_chunk *chunk,
		   struct ptk_error *err);
/* NULL past the last one. An event keeps its address. */
const struct ptk_event *ptk_events_at(const struct ptk_events *events,
				      size_t index);
/* NULL if no event has that id. */
const struct ptk_event *ptk_events_by_id(const struct ptk_events *events,
					 uint64_t id);
/* The event that wrote a whole record, or NULL if that cannot be told. Sets
 * *layout to the attr to read the record by, or NULL if there is none. */
const struct ptk_event *ptk_events_owner(const struct ptk_events *events,
					 const uint8_t *record, size_t size,
					 const struct perf_event_attr **layout);

/* PERF_RECORD_MMAP or MMAP2. The kernel's own have pid -1.
 *
 * A PERF_RECORD_KSYMBOL, which announces code that the kernel has generated, is
 * read as a kernel mapping too. Its path is the function's name, or when the
 * code is removed PTK_PATH_UNMAPPED. */
struct ptk_mmap {
	int32_t pid, tid;
	uint64_t start, size, offset;
	uint64_t inode; /* 0: unknown */
	struct ptk_build_id build_id;
	bool executable;
	bool kernel;
	bool monotonic; /* its record's time is on CLOCK_MONOTONIC */
	const char *path;
};

#define PTK_PATH_UNMAPPED "[unmapped]"

/* Whether a kernel mapping's path is the name from a KSYMBOL record. */
bool ptk_is_ksymbol_name(const char *path);

/* What every record has, and the body of those that are sideband. */
struct ptk_record {
	uint32_t type; /* PERF_RECORD_* */
	uint16_t misc;
	const uint8_t *raw; /* the whole record; strings point into it */
	size_t size;
	size_t trailer_size; /* of the fields that sample_id_all added */
	const struct ptk_event *event; /* NULL if it cannot be told */
	uint64_t time; /* or PTK_NO_TIME */
	int32_t cpu, pid, tid; /* -1 where unknown */
	union {
		struct ptk_mmap mmap; /* type is MMAP2 for all three */
		struct {
			int32_t pid, tid;
			const char *name;
			bool exec;
		} comm;
		struct {
			int32_t pid, parent_pid, tid, parent_tid;
		} task; /* FORK, EXIT */
		struct {
			bool out;
			int32_t other_pid, other_tid; /* -1 unless CPU-wide */
		} context_switch; /* type is SWITCH for both kinds */
		struct {
			int32_t pid, tid;
		} itrace_start;
		struct {
			uint64_t offset, size, flags;
		} aux;
		uint64_t lost; /* LOST, LOST_SAMPLES */
	};
};

/* Takes the next record off a SIDEBAND or SAMPLES payload. Returns 1, 0 at
 * the end, or -1 (err filled) for a malformed record; the cursor has then
 * moved past it, or to the end. */
int ptk_record_next(const struct ptk_events *events, struct ptk_cursor *payload,
		    struct ptk_record *rec, struct ptk_error *err);

/* The event for records that no kernel wrote: a software dummy with
 * sample_id_all, TID, TIME, CPU and IDENTIFIER, and one id of its own. */
const struct ptk_event *ptk_event_synthetic(void);

/* Appends rec as the kernel would write it for rec->event, or for the
 * synthetic event if that is NULL. For MMAP2, COMM, FORK, EXIT, SWITCH,
 * ITRACE_START, AUX, LOST and LOST_SAMPLES. An MMAP2 has room for a build-id
 * or an inode, and the build-id wins. */
void ptk_record_put(struct ptk_buf *out, const struct ptk_record *rec);

/* Appends any record but a sample, as it was read, with the trailer of another
 * event. Appends nothing and returns false past 65535 bytes. */
bool ptk_record_put_for(struct ptk_buf *out, const struct ptk_record *rec,
			const struct ptk_event *event);

#endif
