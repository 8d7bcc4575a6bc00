/* writer.c - the two layouts of a perf.data, written. */
#include "file/perfdata/writer.h"

#include "base/file.h"
#include "base/out.h"
#include "file/perfdata/stream.h"
#include "file/perfdata/tracing.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* perf refuses an attr that is larger than its own. */
#define ATTR_SIZE PTK_MIN(sizeof(struct perf_event_attr), (size_t)128)
/* Room for the header and the largest AUXTRACE_INFO. */
#define RECORDS_OFFSET ((uint64_t)36 << 10)
#define MOST_IDS_IN_A_RECORD                                                   \
	((UINT16_MAX - PTK_RECORD_HEADER_SIZE - ATTR_SIZE) / 8)
#define TEXT_ALIGNMENT 64

struct ptk_perf_writer {
	int fd;
	const char *name;
	struct ptk_out out;
	uint64_t offset; /* where out.buf goes */
	struct ptk_buf index; /* of the AUXTRACE records */
	struct ptk_buf build_ids;
};

static int fail(const struct ptk_perf_writer *w, int fd, struct ptk_error *err)
{
	if (fd == w->fd)
		return ptk_error_sys(err, "%s: cannot write", w->name);
	return ptk_error_sys(err,
			     "cannot use a temporary file in %s; write to a "
			     "file instead, or set TMPDIR",
			     ptk_file_temporary_dir());
}

struct ptk_perf_writer *ptk_perf_writer_open(int fd, const char *name,
					     bool pipe_layout,
					     struct ptk_error *err)
{
	struct ptk_perf_writer *w = PTK_NEW(struct ptk_perf_writer);

	w->fd = w->out.fd = fd;
	w->name = name;
	if (pipe_layout)
		w->out.fd = ptk_file_open_temporary();
	else
		ptk_buf_zeros(&w->out.buf, RECORDS_OFFSET);
	if (w->out.fd >= 0)
		return w;
	fail(w, -1, err);
	free(w);
	return NULL;
}

void ptk_perf_writer_close(struct ptk_perf_writer *w)
{
	if (!w)
		return;
	if (w->out.fd != w->fd)
		close(w->out.fd);
	ptk_buf_free(&w->out.buf);
	ptk_buf_free(&w->index);
	ptk_buf_free(&w->build_ids);
	free(w);
}

struct ptk_buf *ptk_perf_writer_records(struct ptk_perf_writer *w)
{
	return &w->out.buf;
}

static uint64_t position(const struct ptk_perf_writer *w)
{
	return w->offset + w->out.buf.len;
}

static int flush(struct ptk_perf_writer *w, struct ptk_error *err)
{
	w->offset = position(w);
	if (ptk_out_flush(&w->out))
		return 0;
	errno = w->out.error;
	return fail(w, w->out.fd, err);
}

int ptk_perf_writer_tick(struct ptk_perf_writer *w, struct ptk_error *err)
{
	return w->out.buf.len < PTK_OUT_BATCH ? 0 : flush(w, err);
}

void ptk_perf_writer_trace(struct ptk_perf_writer *w,
			   const struct ptk_perf_auxtrace *head,
			   const void *bytes)
{
	struct ptk_perf_auxtrace padded = *head;

	padded.header = (struct perf_event_header){ PTK_PERF_AUXTRACE, 0,
						    sizeof(padded) };
	padded.size += -head->size % 8;
	ptk_buf_le(&w->index, position(w), 8);
	ptk_buf_le(&w->index, sizeof(padded), 8);
	ptk_buf_add(&w->out.buf, &padded, sizeof(padded));
	ptk_buf_add(&w->out.buf, bytes, head->size);
	ptk_buf_zeros(&w->out.buf, padded.size - head->size);
}

/* Returns what end_record() needs. */
static size_t begin_record(struct ptk_buf *out, uint32_t type, uint16_t misc)
{
	ptk_buf_add(out, &(struct perf_event_header){ type, misc, 0 },
		    PTK_RECORD_HEADER_SIZE);
	return out->len - PTK_RECORD_HEADER_SIZE;
}

static void end_record(struct ptk_buf *out, size_t start)
{
	uint16_t size;

	ptk_buf_zeros(out, (start - out->len) % 8);
	size = (uint16_t)(out->len - start);
	memcpy(out->data + start + 6, &size, sizeof(size));
}

static void put_path(struct ptk_buf *out, const char *text)
{
	ptk_buf_add(out, text, strnlen(text, PATH_MAX - 16));
	ptk_buf_char(out, '\0');
}

void ptk_perf_writer_build_id(struct ptk_perf_writer *w,
			      const struct ptk_module_desc *desc)
{
	struct ptk_buf *out = &w->build_ids;
	size_t start = begin_record(out, PTK_PERF_BUILD_ID,
				    PTK_PERF_MISC_BUILD_ID_SIZE |
					    (desc->kind == PTK_MODULE_KERNEL ?
						     PERF_RECORD_MISC_KERNEL :
						     PERF_RECORD_MISC_USER));

	ptk_buf_le(out, UINT32_MAX, 4); /* the host, not a guest */
	ptk_buf_add(out, desc->build_id.bytes, desc->build_id.size);
	ptk_buf_zeros(out, PTK_BUILD_ID_MAX - desc->build_id.size);
	ptk_buf_le(out, desc->build_id.size, 4);
	put_path(out, desc->path);
	end_record(out, start);
}

static void put_string(struct ptk_buf *out, const char *text)
{
	size_t len = strnlen(text, PATH_MAX);
	size_t padding = TEXT_ALIGNMENT - len % TEXT_ALIGNMENT;

	ptk_buf_le(out, len + padding, 4);
	ptk_buf_add(out, text, len);
	ptk_buf_zeros(out, padding);
}

static void put_attr(struct ptk_buf *out, const struct ptk_event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.size = ATTR_SIZE;
	ptk_buf_add(out, &attr, ATTR_SIZE);
}

static void put_event_names(struct ptk_buf *out,
			    const struct ptk_perf_summary *sum)
{
	ptk_buf_le(out, sum->event_count, 4);
	ptk_buf_le(out, ATTR_SIZE, 4);
	for (size_t i = 0; i < sum->event_count; i++) {
		put_attr(out, &sum->events[i]);
		ptk_buf_le(out, sum->events[i].id_count, 4);
		put_string(out, sum->events[i].name);
		ptk_buf_add(out, sum->events[i].ids,
			    sum->events[i].id_count * 8);
	}
}

static bool put_cpuid(struct ptk_buf *out, const struct ptk_info *facts)
{
	const char *vendor = ptk_info_text(facts, "cpu-vendor");
	const char *model = ptk_info_text(facts, "cpu");
	char *text;

	if (!vendor || !model)
		return false;
	text = ptk_format("%s,%s", vendor, model);
	for (char *at = text; (at = strchr(at, '/'));)
		*at = ',';
	put_string(out, text);
	free(text);
	return true;
}

/* Returns false, having appended nothing, if the facts do not give it. */
static bool put_fact(struct ptk_buf *out, unsigned feature,
		     const struct ptk_info *facts)
{
	const char *key = ptk_perf_feature_key(feature);
	const char *text = key ? ptk_info_text(facts, key) : NULL;
	uint64_t cpus;

	if (text) {
		put_string(out, text);
		return true;
	}
	if (feature == PTK_PERF_NRCPUS &&
	    ptk_info_number(facts, "cpus", &cpus)) {
		ptk_buf_le(out, cpus, 4); /* available */
		ptk_buf_le(out, cpus, 4); /* online */
		return true;
	}
	return feature == PTK_PERF_CPUID && put_cpuid(out, facts);
}

static bool put_feature(struct ptk_buf *out, unsigned feature,
			const struct ptk_perf_writer *w,
			const struct ptk_perf_summary *sum)
{
	switch (feature) {
	case PTK_PERF_TRACING:
		return ptk_perf_tracing_put(out, sum->events, sum->event_count,
					    sum->facts);
	case PTK_PERF_BUILD_IDS:
		ptk_buf_add(out, w->build_ids.data, w->build_ids.len);
		return w->build_ids.len;
	case PTK_PERF_EVENT_DESC:
		put_event_names(out, sum);
		return true;
	case PTK_PERF_AUXTRACE_INDEX:
		if (w->index.len)
			ptk_buf_le(out, w->index.len / 16, 8);
		ptk_buf_add(out, w->index.data, w->index.len);
		return w->index.len;
	default:
		return put_fact(out, feature, sum->facts);
	}
}

static void put_features(struct ptk_perf_writer *w,
			 const struct ptk_perf_summary *sum,
			 struct ptk_perf_header *header)
{
	struct ptk_perf_section table[64];
	struct ptk_buf bodies = { 0 };
	size_t count = 0;

	for (unsigned bit = 0; bit < PTK_COUNT(table); bit++) {
		size_t start = bodies.len;

		if (!put_feature(&bodies, bit, w, sum))
			continue;
		header->features[0] |= (uint64_t)1 << bit;
		table[count++] =
			(struct ptk_perf_section){ start, bodies.len - start };
	}
	for (size_t i = 0; i < count; i++)
		table[i].offset += position(w) + count * sizeof(table[0]);
	ptk_buf_add(&w->out.buf, table, count * sizeof(table[0]));
	ptk_buf_add(&w->out.buf, bodies.data, bodies.len);
	ptk_buf_free(&bodies);
}

static void put_attrs(struct ptk_perf_writer *w,
		      const struct ptk_perf_summary *sum,
		      struct ptk_perf_header *header)
{
	struct ptk_perf_section ids = { .offset = position(w) };

	for (size_t i = 0; i < sum->event_count; i++)
		ptk_buf_add(&w->out.buf, sum->events[i].ids,
			    sum->events[i].id_count * 8);
	header->attr_size = ATTR_SIZE + sizeof(ids);
	header->attrs.offset = position(w);
	header->attrs.size = header->attr_size * sum->event_count;
	for (size_t i = 0; i < sum->event_count; i++) {
		ids.size = sum->events[i].id_count * 8;
		put_attr(&w->out.buf, &sum->events[i]);
		ptk_buf_add(&w->out.buf, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
}

static bool write_at(int fd, const void *data, size_t size, uint64_t offset)
{
	return lseek(fd, (off_t)offset, SEEK_SET) >= 0 &&
	       ptk_file_write(fd, data, size) == 0;
}

static int finish_file(struct ptk_perf_writer *w,
		       const struct ptk_perf_summary *sum,
		       struct ptk_error *err)
{
	struct ptk_perf_header header = { .size = sizeof(header) };
	struct ptk_buf *out = &w->out.buf;

	memcpy(header.magic, PTK_PERF_MAGIC, sizeof(header.magic));
	/* This record also keeps the data's size above 0. To perf, a size
	 * of 0 means an unfinished file. */
	end_record(out, begin_record(out, PTK_PERF_FINISHED_ROUND, 0));
	header.data.offset = RECORDS_OFFSET - sum->aux_info.len;
	header.data.size = position(w) - header.data.offset;
	put_features(w, sum, &header);
	put_attrs(w, sum, &header);
	if (flush(w, err) < 0)
		return -1;
	if (!write_at(w->fd, sum->aux_info.at, sum->aux_info.len,
		      header.data.offset) ||
	    !write_at(w->fd, &header, sizeof(header), 0))
		return fail(w, w->fd, err);
	return 0;
}

static void put_pipe_event(struct ptk_buf *out, const struct ptk_event *event)
{
	size_t start = begin_record(out, PTK_PERF_ATTR, 0);

	put_attr(out, event);
	ptk_buf_add(out, event->ids,
		    PTK_MIN(event->id_count, MOST_IDS_IN_A_RECORD) * 8);
	end_record(out, start);
	start = begin_record(out, PTK_PERF_EVENT_UPDATE, 0);
	ptk_buf_le(out, PTK_PERF_UPDATE_NAME, 8);
	ptk_buf_le(out, event->ids[0], 8);
	put_path(out, event->name);
	end_record(out, start);
}

static void put_pipe_tracing(struct ptk_buf *out,
			     const struct ptk_perf_summary *sum)
{
	struct ptk_buf data = { 0 };

	if (ptk_perf_tracing_put(&data, sum->events, sum->event_count,
				 sum->facts)) {
		size_t start = begin_record(out, PTK_PERF_TRACING_DATA, 0);

		ptk_buf_zeros(&data, -data.len % 8);
		ptk_buf_le(out, data.len, 4);
		end_record(out, start);
		ptk_buf_add(out, data.data, data.len);
	}
	ptk_buf_free(&data);
}

static void put_pipe_head(struct ptk_buf *out, const struct ptk_perf_writer *w,
			  const struct ptk_perf_summary *sum)
{
	ptk_buf_text(out, PTK_PERF_MAGIC);
	ptk_buf_le(out, PTK_PERF_PIPE_HEADER_SIZE, 8);
	for (size_t i = 0; i < sum->event_count; i++)
		put_pipe_event(out, &sum->events[i]);
	for (unsigned bit = 0; bit <= PTK_PERF_CPUID; bit++) {
		size_t start = begin_record(out, PTK_PERF_FEATURE, 0);

		ptk_buf_le(out, bit, 8);
		if (put_fact(out, bit, sum->facts))
			end_record(out, start);
		else
			out->len = start;
	}
	put_pipe_tracing(out, sum);
	ptk_buf_add(out, w->build_ids.data, w->build_ids.len);
	ptk_buf_str(out, sum->aux_info);
}

static int finish_pipe(struct ptk_perf_writer *w,
		       const struct ptk_perf_summary *sum,
		       struct ptk_error *err)
{
	struct ptk_buf *buf = &w->out.buf;
	uint64_t offset = 0;

	if (flush(w, err) < 0)
		return -1;
	put_pipe_head(buf, w, sum);
	while (buf->len) {
		ssize_t got;

		if (ptk_file_write(w->fd, buf->data, buf->len) < 0)
			return fail(w, w->fd, err);
		buf->len = 0;
		got = ptk_file_pread(w->out.fd,
				     ptk_buf_reserve(buf, PTK_OUT_BATCH),
				     PTK_OUT_BATCH, offset);
		if (got < 0)
			return fail(w, w->out.fd, err);
		buf->len = (size_t)got;
		offset += buf->len;
	}
	return 0;
}

int ptk_perf_writer_finish(struct ptk_perf_writer *w,
			   const struct ptk_perf_summary *summary,
			   struct ptk_error *err)
{
	return w->out.fd == w->fd ? finish_file(w, summary, err) :
				    finish_pipe(w, summary, err);
}
