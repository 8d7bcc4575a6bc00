/* records.c - read and write the ring records that are not samples. */
#include "perf/records.h"

#include "perf/format.h"

#include <limits.h>
#include <sys/mman.h>
#include <time.h>

/* The fields that sample_id_all appends to a record. */
#define TRAILER_FIELDS                                                         \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |                 \
	 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static int32_t take_i32(struct ptk_cursor *in)
{
	return (int32_t)ptk_cursor_le(in, 4);
}

static void skip_fields(struct ptk_cursor *in, uint64_t fields)
{
	for (; fields; fields &= fields - 1)
		ptk_cursor_take(in, 8);
}

/* A sample's head and another record's trailer have their fields in the same
 * order; the trailer has fewer. */
PTK_INLINE void take_stamp(struct ptk_cursor *in, uint64_t fields,
			   struct ptk_record *rec)
{
	if (fields & PERF_SAMPLE_TID) {
		rec->pid = take_i32(in);
		rec->tid = take_i32(in);
	}
	if (fields & PERF_SAMPLE_TIME)
		rec->time = ptk_cursor_le(in, 8);
	if (rec->time == PTK_END_OF_TIME)
		rec->time = PTK_NO_TIME;
	skip_fields(in, fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
				  PERF_SAMPLE_STREAM_ID));
	if (fields & PERF_SAMPLE_CPU)
		rec->cpu = take_i32(in);
}

/* Cuts the trailer off the body. */
static void take_trailer(struct ptk_cursor *body, uint64_t fields,
			 struct ptk_record *rec)
{
	size_t size = (size_t)__builtin_popcountll(fields) * 8;
	struct ptk_cursor trailer;

	if (size > body->left) {
		body->overrun = true;
		return;
	}
	body->left -= size;
	rec->trailer_size = size;
	trailer = (struct ptk_cursor){ body->at + body->left, size, false };
	take_stamp(&trailer, fields, rec);
	/* The records that perf makes up have a trailer of zeros. */
	if (rec->time == PTK_NO_TIME && !rec->pid && !rec->tid)
		rec->cpu = rec->pid = rec->tid = -1;
}

static void take_file_identity(struct ptk_cursor *in, uint16_t misc,
			       struct ptk_mmap *map)
{
	const uint8_t *at = ptk_cursor_take(in, 24);

	if (!at)
		return;
	if (!(misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		map->inode = ptk_le(at + 8, 8);
		return;
	}
	map->build_id.size = PTK_MIN(at[0], PTK_BUILD_ID_MAX);
	memcpy(map->build_id.bytes, at + 4, map->build_id.size);
}

static void take_mmap(struct ptk_cursor *in, struct ptk_record *rec)
{
	struct ptk_mmap *map = &rec->mmap;

	map->pid = take_i32(in);
	map->tid = take_i32(in);
	map->start = ptk_cursor_le(in, 8);
	map->size = ptk_cursor_le(in, 8);
	map->offset = ptk_cursor_le(in, 8);
	if (rec->type == PERF_RECORD_MMAP2) {
		take_file_identity(in, rec->misc, map);
		/* Before Linux 3.16 the path came here, and not prot and
		 * flags. No path starts with a byte as low as a prot's. */
		if (in->left > 8 && *in->at < ' ')
			ptk_cursor_take(in, 8);
	}
	map->path = ptk_cursor_text(in);
	map->executable = !(rec->misc & PERF_RECORD_MISC_MMAP_DATA);
	map->kernel = (rec->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
		      PERF_RECORD_MISC_KERNEL;
	if (map->kernel)
		map->pid = -1;
	map->monotonic = rec->event && rec->event->attr.use_clockid &&
			 rec->event->attr.clockid == CLOCK_MONOTONIC;
	rec->type = PERF_RECORD_MMAP2;
}

bool ptk_is_ksymbol_name(const char *path)
{
	return (ptk_starts(path, "bpf_") || ptk_starts(path, "ftrace_") ||
		ptk_starts(path, "kprobe_")) &&
	       !strstr(path, ".ko") && !strchr(path, '/');
}

static void take_ksymbol(struct ptk_cursor *in, struct ptk_record *rec)
{
	struct ptk_mmap map = { .pid = -1, .executable = true, .kernel = true };
	uint64_t flags;

	map.start = ptk_cursor_le(in, 8);
	map.size = ptk_cursor_le(in, 4);
	ptk_cursor_take(in, 2); /* type */
	flags = ptk_cursor_le(in, 2);
	map.path = ptk_cursor_text(in);
	if (!ptk_is_ksymbol_name(map.path))
		return;
	if (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		map.path = PTK_PATH_UNMAPPED;
	rec->mmap = map;
	rec->type = PERF_RECORD_MMAP2;
}

static void take_switch(struct ptk_cursor *in, struct ptk_record *rec)
{
	bool wide = rec->type == PERF_RECORD_SWITCH_CPU_WIDE;

	rec->context_switch.out = rec->misc & PERF_RECORD_MISC_SWITCH_OUT;
	rec->context_switch.other_pid = wide ? take_i32(in) : -1;
	rec->context_switch.other_tid = wide ? take_i32(in) : -1;
	rec->type = PERF_RECORD_SWITCH;
}

static void take_body(struct ptk_cursor *in, struct ptk_record *rec)
{
	switch (rec->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mmap(in, rec);
		break;
	case PERF_RECORD_KSYMBOL:
		take_ksymbol(in, rec);
		break;
	case PERF_RECORD_COMM:
		rec->comm.pid = take_i32(in);
		rec->comm.tid = take_i32(in);
		rec->comm.name = ptk_cursor_text(in);
		rec->comm.exec = rec->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		rec->task.pid = take_i32(in);
		rec->task.parent_pid = take_i32(in);
		rec->task.tid = take_i32(in);
		rec->task.parent_tid = take_i32(in);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(in, rec);
		break;
	case PERF_RECORD_ITRACE_START:
		rec->itrace_start.pid = take_i32(in);
		rec->itrace_start.tid = take_i32(in);
		break;
	case PERF_RECORD_AUX:
		rec->aux.offset = ptk_cursor_le(in, 8);
		rec->aux.size = ptk_cursor_le(in, 8);
		rec->aux.flags = ptk_cursor_le(in, 8);
		break;
	case PERF_RECORD_LOST:
		ptk_cursor_take(in, 8); /* id */
		rec->lost = ptk_cursor_le(in, 8);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		rec->lost = ptk_cursor_le(in, 8);
		break;
	default:
		break;
	}
}

static int too_short(const struct ptk_record *rec, struct ptk_error *err)
{
	return ptk_error_set(err,
			     "a record of type %u is too short at %zu bytes",
			     rec->type, rec->size);
}

static struct ptk_cursor body_of(const struct ptk_record *rec)
{
	return (struct ptk_cursor){ rec->raw + PTK_RECORD_HEADER_SIZE,
				    rec->size - PTK_RECORD_HEADER_SIZE, false };
}

static int take_sample(const struct ptk_events *events, struct ptk_record *rec,
		       struct ptk_error *err)
{
	struct ptk_cursor body = body_of(rec);
	const struct perf_event_attr *attr;

	rec->event = ptk_events_owner(events, rec->raw, rec->size, &attr);
	if (!attr)
		return 1;
	skip_fields(&body, attr->sample_type &
				   (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	take_stamp(&body, attr->sample_type, rec);
	return body.overrun ? too_short(rec, err) : 1;
}

static __attribute__((noinline)) int take_other(const struct ptk_events *events,
						struct ptk_record *rec,
						struct ptk_error *err)
{
	struct ptk_cursor body = body_of(rec);
	const struct perf_event_attr *attr;

	rec->mmap = (struct ptk_mmap){ 0 }; /* the largest body */
	if (rec->type >= PTK_PERF_FIRST_TOOL_TYPE) /* these have no trailer */
		return 1;
	rec->event = ptk_events_owner(events, rec->raw, rec->size, &attr);
	if (attr && attr->sample_id_all)
		take_trailer(&body, attr->sample_type & TRAILER_FIELDS, rec);
	take_body(&body, rec);
	return body.overrun ? too_short(rec, err) : 1;
}

int ptk_record_next(const struct ptk_events *events, struct ptk_cursor *payload,
		    struct ptk_record *rec, struct ptk_error *err)
{
	size_t size = payload->left < PTK_RECORD_HEADER_SIZE ?
			      0 :
			      ptk_le(payload->at + 6, 2);

	if (!payload->left)
		return 0;
	if (size < PTK_RECORD_HEADER_SIZE || size > payload->left) {
		size_t left = payload->left;

		ptk_cursor_take(payload, left);
		return ptk_error_set(err,
				     "a record claims %zu bytes where %zu "
				     "are left",
				     size, left);
	}
	memset(rec, 0, offsetof(struct ptk_record, mmap));
	rec->cpu = rec->pid = rec->tid = -1;
	rec->raw = payload->at;
	rec->size = size;
	rec->type = (uint32_t)ptk_le(rec->raw, 4);
	rec->misc = (uint16_t)ptk_le(rec->raw + 4, 2);
	ptk_cursor_take(payload, size);
	return rec->type == PERF_RECORD_SAMPLE ? take_sample(events, rec, err) :
						 take_other(events, rec, err);
}

static void put_pair(struct ptk_buf *out, int32_t first, int32_t second)
{
	ptk_buf_le(out, (uint32_t)first, 4);
	ptk_buf_le(out, (uint32_t)second, 4);
}

static void put_padded_text(struct ptk_buf *out, const char *text)
{
	size_t len = strnlen(text, PATH_MAX - 1);

	ptk_buf_add(out, text, len);
	ptk_buf_zeros(out, 8 - len % 8);
}

/* Returns the header's misc. */
static uint16_t put_mmap(struct ptk_buf *out, const struct ptk_mmap *map)
{
	uint16_t misc =
		map->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	put_pair(out, map->pid, map->tid);
	ptk_buf_le(out, map->start, 8);
	ptk_buf_le(out, map->size, 8);
	ptk_buf_le(out, map->offset, 8);
	if (map->build_id.size) {
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		ptk_buf_le(out, map->build_id.size, 4);
		ptk_buf_add(out, map->build_id.bytes, map->build_id.size);
		ptk_buf_zeros(out, PTK_BUILD_ID_MAX - map->build_id.size);
	} else {
		ptk_buf_zeros(out, 8); /* device */
		ptk_buf_le(out, map->inode, 8);
		ptk_buf_zeros(out, 8); /* generation */
	}
	put_pair(out, PROT_READ | (map->executable ? PROT_EXEC : PROT_WRITE),
		 MAP_PRIVATE);
	put_padded_text(out, map->path);
	return map->executable ? misc : misc | PERF_RECORD_MISC_MMAP_DATA;
}

/* Returns false if the mapping is no KSYMBOL record's. */
static bool put_ksymbol(struct ptk_buf *out, const struct ptk_mmap *map)
{
	bool removed = strcmp(map->path, PTK_PATH_UNMAPPED) == 0;
	const char *name = removed ? "bpf_prog" : map->path;

	if (!map->kernel || !ptk_is_ksymbol_name(name))
		return false;
	ptk_buf_le(out, map->start, 8);
	ptk_buf_le(out, map->size, 4);
	ptk_buf_le(out,
		   ptk_starts(name, "bpf_") ? PERF_RECORD_KSYMBOL_TYPE_BPF :
					      PERF_RECORD_KSYMBOL_TYPE_OOL,
		   2);
	ptk_buf_le(out, removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0, 2);
	put_padded_text(out, name);
	return true;
}

static void put_body(struct ptk_buf *out, const struct ptk_record *rec,
		     uint64_t id, struct perf_event_header *header)
{
	switch (rec->type) {
	case PERF_RECORD_MMAP2:
		if (put_ksymbol(out, &rec->mmap))
			*header = (struct perf_event_header){
				.type = PERF_RECORD_KSYMBOL
			};
		else
			header->misc = put_mmap(out, &rec->mmap);
		break;
	case PERF_RECORD_COMM:
		put_pair(out, rec->comm.pid, rec->comm.tid);
		put_padded_text(out, rec->comm.name);
		header->misc = rec->comm.exec ? PERF_RECORD_MISC_COMM_EXEC : 0;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		put_pair(out, rec->task.pid, rec->task.parent_pid);
		put_pair(out, rec->task.tid, rec->task.parent_tid);
		ptk_buf_le(out, rec->time, 8);
		break;
	case PERF_RECORD_SWITCH:
		if (rec->context_switch.out)
			header->misc |= PERF_RECORD_MISC_SWITCH_OUT;
		if (rec->context_switch.other_tid == -1)
			break;
		header->type = PERF_RECORD_SWITCH_CPU_WIDE;
		put_pair(out, rec->context_switch.other_pid,
			 rec->context_switch.other_tid);
		break;
	case PERF_RECORD_ITRACE_START:
		put_pair(out, rec->itrace_start.pid, rec->itrace_start.tid);
		break;
	case PERF_RECORD_AUX:
		ptk_buf_le(out, rec->aux.offset, 8);
		ptk_buf_le(out, rec->aux.size, 8);
		ptk_buf_le(out, rec->aux.flags, 8);
		break;
	case PERF_RECORD_LOST:
		ptk_buf_le(out, id, 8);
		ptk_buf_le(out, rec->lost, 8);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		ptk_buf_le(out, rec->lost, 8);
		break;
	default:
		break;
	}
}

static void put_trailer(struct ptk_buf *out, const struct ptk_record *rec,
			uint64_t id, uint64_t fields)
{
	if (fields & PERF_SAMPLE_TID)
		put_pair(out, rec->pid, rec->tid);
	if (fields & PERF_SAMPLE_TIME)
		ptk_buf_le(out, rec->time, 8);
	if (fields & PERF_SAMPLE_ID)
		ptk_buf_le(out, id, 8);
	if (fields & PERF_SAMPLE_STREAM_ID)
		ptk_buf_le(out, id, 8);
	if (fields & PERF_SAMPLE_CPU)
		put_pair(out, rec->cpu, 0);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		ptk_buf_le(out, id, 8);
}

void ptk_record_put(struct ptk_buf *out, const struct ptk_record *rec)
{
	const struct ptk_event *event =
		rec->event ? rec->event : ptk_event_synthetic();
	struct perf_event_header header = { rec->type, rec->misc, 0 };
	uint64_t id = event->id_count ? event->ids[0] : 0;
	size_t start = out->len;

	ptk_buf_zeros(out, PTK_RECORD_HEADER_SIZE);
	put_body(out, rec, id, &header);
	if (event->attr.sample_id_all)
		put_trailer(out, rec, id, event->attr.sample_type);
	header.size = (uint16_t)(out->len - start);
	memcpy(out->data + start, &header, PTK_RECORD_HEADER_SIZE);
}

bool ptk_record_put_for(struct ptk_buf *out, const struct ptk_record *rec,
			const struct ptk_event *event)
{
	size_t start = out->len;
	uint16_t size;

	ptk_buf_add(out, rec->raw, rec->size - rec->trailer_size);
	if (event->attr.sample_id_all)
		put_trailer(out, rec, event->id_count ? event->ids[0] : 0,
			    event->attr.sample_type);
	if (out->len - start > UINT16_MAX) {
		out->len = start;
		return false;
	}
	size = (uint16_t)(out->len - start);
	memcpy(out->data + start + 6, &size, sizeof(size));
	return true;
}
