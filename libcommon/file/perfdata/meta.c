/* meta.c - attrs, feature sections and build-ids of a perf.data. */
#include "file/perfdata/meta.h"

#include "base/file.h"
#include "file/perfdata/tracing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define MOST_SECTION_BYTES ((uint64_t)256 << 20)
#define MOST_ATTR_BYTES 4096
#define MOST_IDS (PTK_CHUNK_MAX / 16)
#define MOST_TEXT 4096
#define MOST_COMMAND_BYTES ((size_t)64 << 10)

void ptk_perf_meta_init(struct ptk_perf_meta *m, struct ptk_perf_queue *queue)
{
	*m = (struct ptk_perf_meta){ .queue = queue,
				     .events = ptk_events_new() };
	ptk_info_put(&m->facts, "backend", "perf.data");
}

void ptk_perf_meta_clear(struct ptk_perf_meta *m)
{
	for (size_t i = 0; i < m->named.count; i++)
		free(m->named.at[i].name);
	free(m->named.at);
	ptk_events_free(m->events);
	ptk_buf_free(&m->facts);
}

/* For a file that does not name its events, as perf would. */
static char *make_name(const struct perf_event_attr *attr)
{
	static const char *const names[2][12] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions",
					 "cache-references", "cache-misses",
					 "branches", "branch-misses",
					 "bus-cycles",
					 "stalled-cycles-frontend",
					 "stalled-cycles-backend",
					 "ref-cycles" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock",
					 "page-faults", "context-switches",
					 "cpu-migrations", "minor-faults",
					 "major-faults", "alignment-faults",
					 "emulation-faults", "dummy",
					 "bpf-output", "cgroup-switches" },
	};
	const char *ring = attr->exclude_kernel ? "u" :
			   attr->exclude_user	? "k" :
						  "";
	struct ptk_buf name = { 0 };
	uint64_t config = attr->config;

	if (attr->type < PTK_COUNT(names) && config < PTK_COUNT(names[0]) &&
	    names[attr->type][config])
		ptk_buf_text(&name, names[attr->type][config]);
	else if (attr->type == PERF_TYPE_RAW)
		ptk_buf_printf(&name, "r%" PRIx64, config);
	else
		ptk_buf_printf(&name, "pmu%u/config=0x%" PRIx64 "/", attr->type,
			       config);
	if (*ring || attr->precise_ip)
		ptk_buf_printf(&name, ":%s%.*s", ring, (int)attr->precise_ip,
			       "ppp");
	ptk_buf_cstr(&name);
	return name.data;
}

static bool add_event(struct ptk_perf_meta *m, struct ptk_cursor attr,
		      struct ptk_cursor ids)
{
	struct ptk_buf payload = { 0 };
	struct ptk_chunk chunk;
	struct ptk_error err;
	int rc;

	if (ids.left / 8 > MOST_IDS)
		return false;
	ptk_buf_le(&payload, attr.left, 4);
	ptk_buf_le(&payload, ids.left / 8, 4);
	ptk_buf_add(&payload, attr.at, attr.left);
	ptk_buf_add(&payload, ids.at, ids.left / 8 * 8);
	ptk_buf_dec(&payload, m->named.count); /* keeps equal attrs apart */
	ptk_buf_zeros(&payload, 2);
	chunk = ptk_chunk_of(PTK_CHUNK_EVENT, payload.data, payload.len);
	rc = ptk_events_add(m->events, &chunk, &err);
	ptk_buf_free(&payload);
	if (rc == 0) {
		const struct ptk_event *event =
			ptk_events_at(m->events, m->named.count);

		*PTK_PUSH(m->named) =
			(struct ptk_perf_named){ event,
						 make_name(&event->attr) };
	}
	return rc == 0;
}

static void rename_event(struct ptk_perf_meta *m, size_t index,
			 struct ptk_str name)
{
	if (index >= m->named.count || !name.len)
		return;
	free(m->named.at[index].name);
	m->named.at[index].name = ptk_memdup(name.at, name.len);
}

/* SIZE_MAX if there is none. */
static size_t event_index(const struct ptk_perf_meta *m, uint64_t id)
{
	const struct ptk_event *event = ptk_events_by_id(m->events, id);

	return event && event != ptk_event_synthetic() ?
		       strtoul(event->name, NULL, 10) :
		       SIZE_MAX;
}

void ptk_perf_meta_announce(struct ptk_perf_meta *m)
{
	if (m->facts.len)
		ptk_perf_queue_add(m->queue, PTK_CHUNK_INFO, &m->facts);
	for (; m->announced < m->named.count; m->announced++) {
		struct ptk_event event = *m->named.at[m->announced].event;
		struct ptk_buf payload = { 0 };

		event.name = m->named.at[m->announced].name;
		ptk_event_put(&payload, &event);
		ptk_perf_queue_add(m->queue, PTK_CHUNK_EVENT, &payload);
	}
}

/* A length, then that many bytes of text and padding. */
static struct ptk_str take_string(struct ptk_cursor *in)
{
	uint64_t size = ptk_cursor_le(in, 4);
	const char *at = (const char *)ptk_cursor_take(in, size);

	return at ? (struct ptk_str){ at,
				      strnlen(at, PTK_MIN(size, MOST_TEXT)) } :
		    ptk_str_of("");
}

static void take_fact(struct ptk_perf_meta *m, struct ptk_cursor *in,
		      const char *key, const char *before)
{
	struct ptk_str text = take_string(in);

	if (text.len)
		ptk_info_put(&m->facts, key, "%s%.*s", before, (int)text.len,
			     text.at);
}

/* On x86, "VENDOR,FAMILY,MODEL,STEPPING". */
static void take_cpuid(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	struct ptk_str rest = take_string(in), vendor, field;
	uint64_t numbers[3];

	if (!ptk_parse_field(&rest, ',', &vendor))
		return;
	for (size_t i = 0; i < PTK_COUNT(numbers); i++)
		if (!ptk_parse_field(&rest, ',', &field) ||
		    !ptk_parse_number(field, &numbers[i]))
			return;
	ptk_info_put(&m->facts, "cpu-vendor", "%.*s", (int)vendor.len,
		     vendor.at);
	ptk_info_put(&m->facts, "cpu", "%" PRIu64 "/%" PRIu64 "/%" PRIu64,
		     numbers[0], numbers[1], numbers[2]);
}

static void take_command(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	uint64_t count = ptk_cursor_le(in, 4);
	struct ptk_buf text = { 0 };

	while (count-- && !in->overrun && text.len < MOST_COMMAND_BYTES) {
		if (text.len)
			ptk_buf_char(&text, ' ');
		ptk_buf_str(&text, take_string(in));
	}
	if (text.len)
		ptk_info_put(&m->facts, "command", "%s", ptk_buf_cstr(&text));
	ptk_buf_free(&text);
}

static void take_date(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	char text[64];
	struct tm tm;
	time_t seconds;

	ptk_cursor_take(in, 8); /* version, clock */
	seconds = (time_t)(ptk_cursor_le(in, 8) / PTK_SECOND);
	if (seconds && gmtime_r(&seconds, &tm) &&
	    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &tm))
		ptk_info_put(&m->facts, "date", "%s", text);
}

static void take_event_names(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	uint64_t count = ptk_cursor_le(in, 4);
	uint64_t attr_size = ptk_cursor_le(in, 4);

	for (size_t i = 0; i < count && ptk_cursor_take(in, attr_size); i++) {
		uint64_t id_count = ptk_cursor_le(in, 4);
		struct ptk_str name = take_string(in);
		const uint8_t *ids = ptk_cursor_take(in, id_count * 8);

		if (!ids || in->overrun)
			return;
		rename_event(m, id_count ? event_index(m, ptk_le(ids, 8)) : i,
			     name);
	}
}

/* Before Linux 5.10 a shorter id was padded with zeros, and had no length. */
static uint8_t build_id_size(const uint8_t *field, uint64_t misc)
{
	uint8_t size = PTK_BUILD_ID_MAX;

	if (misc & PTK_PERF_MISC_BUILD_ID_SIZE)
		return PTK_MIN(field[PTK_BUILD_ID_MAX], size);
	while (size && !ptk_le(field + size - 4, 4))
		size -= 4;
	return size;
}

static void take_build_id(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	struct ptk_module_desc desc = { .kind = PTK_MODULE_FILE };
	uint64_t header = ptk_cursor_le(in, PTK_RECORD_HEADER_SIZE);
	uint64_t misc = header >> 32 & UINT16_MAX;
	uint64_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct ptk_cursor body = { .left = (header >> 48) -
					   PTK_RECORD_HEADER_SIZE };
	const uint8_t *field;

	body.at = ptk_cursor_take(in, body.left);
	if (!body.at)
		return;
	ptk_cursor_take(&body, 4); /* pid */
	field = ptk_cursor_take(&body, PTK_PERF_BUILD_ID_FIELD);
	desc.path = ptk_cursor_text(&body);
	if (!field || !*desc.path || mode > PERF_RECORD_MISC_USER)
		return;
	desc.build_id.size = build_id_size(field, misc);
	memcpy(desc.build_id.bytes, field, desc.build_id.size);
	if (mode == PERF_RECORD_MISC_KERNEL) {
		desc.kind = PTK_MODULE_KERNEL;
		/* perf gives the path of a vmlinux if it found one. */
		if (desc.path[0] != '[' && !strstr(desc.path, ".ko"))
			desc.path = "[kernel.kallsyms]";
	}
	if (desc.build_id.size)
		ptk_perf_queue_module(m->queue, &desc);
}

static void take_feature(struct ptk_perf_meta *m, uint64_t feature,
			 struct ptk_cursor *in)
{
	if (ptk_perf_feature_key(feature))
		take_fact(m, in, ptk_perf_feature_key(feature), "");
	else if (feature == PTK_PERF_VERSION)
		take_fact(m, in, "writer", "perf ");
	else if (feature == PTK_PERF_NRCPUS && in->left >= 4)
		ptk_info_put(&m->facts, "cpus", "%" PRIu64,
			     ptk_cursor_le(in, 4));
	else if (feature == PTK_PERF_CPUID)
		take_cpuid(m, in);
	else if (feature == PTK_PERF_CMDLINE)
		take_command(m, in);
	else if (feature == PTK_PERF_CLOCK_DATA)
		take_date(m, in);
	else if (feature == PTK_PERF_EVENT_DESC)
		take_event_names(m, in);
	else if (feature == PTK_PERF_TRACING)
		ptk_perf_tracing_read(*in, &m->facts);
	else if (feature == PTK_PERF_BUILD_IDS)
		while (in->left)
			take_build_id(m, in);
}

static bool take_attr(struct ptk_perf_meta *m, struct ptk_cursor in)
{
	struct ptk_cursor attr = { in.at,
				   in.left < 8 ? 0 : ptk_le(in.at + 4, 4),
				   false };

	if (!attr.left)
		attr.left = PERF_ATTR_SIZE_VER0;
	return ptk_cursor_take(&in, attr.left) && add_event(m, attr, in);
}

static void take_update(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	uint64_t kind = ptk_cursor_le(in, 8), id = ptk_cursor_le(in, 8);

	if (kind == PTK_PERF_UPDATE_NAME)
		rename_event(m, event_index(m, id),
			     ptk_str_of(ptk_cursor_text(in)));
}

static void take_clock(struct ptk_perf_meta *m, struct ptk_cursor *in)
{
	static const char *const keys[] = { "tsc-shift", "tsc-mult",
					    "tsc-zero" };

	if (in->left < 3 * 8 || !ptk_le(in->at + 8, 8))
		return;
	for (size_t i = 0; i < PTK_COUNT(keys); i++)
		ptk_info_put(&m->facts, keys[i], "%" PRIu64,
			     ptk_cursor_le(in, 8));
}

bool ptk_perf_meta_take(struct ptk_perf_meta *m, struct ptk_cursor record)
{
	uint64_t type = ptk_le(record.at, 4), size = ptk_le(record.at + 6, 2);

	if (type != PTK_PERF_BUILD_ID)
		ptk_cursor_take(&record, PTK_RECORD_HEADER_SIZE);
	switch (type) {
	case PTK_PERF_ATTR:
		return take_attr(m, record);
	case PTK_PERF_BUILD_ID:
		take_build_id(m, &record);
		break;
	case PTK_PERF_EVENT_UPDATE:
		take_update(m, &record);
		break;
	case PTK_PERF_TRACING_DATA:
		ptk_cursor_take(&record, size - PTK_RECORD_HEADER_SIZE);
		ptk_perf_tracing_read(record, &m->facts);
		break;
	case PTK_PERF_TIME_CONV:
		take_clock(m, &record);
		break;
	case PTK_PERF_FEATURE:
		take_feature(m, ptk_cursor_le(&record, 8), &record);
		break;
	default:
		break;
	}
	if (m->facts.len > PTK_CHUNK_MAX / 2)
		ptk_perf_meta_announce(m);
	return !record.overrun;
}

static bool is_in_file(int fd, struct ptk_perf_section section)
{
	struct stat st;

	return fstat(fd, &st) == 0 && section.offset <= (uint64_t)st.st_size &&
	       section.size <= (uint64_t)st.st_size - section.offset;
}

/* The cursor has overrun if the section is not all there. */
static struct ptk_cursor read_section(int fd, struct ptk_perf_section section,
				      struct ptk_buf *buf)
{
	struct ptk_cursor missing = { .overrun = true };
	char *data;

	if (section.size > MOST_SECTION_BYTES || !is_in_file(fd, section))
		return missing;
	data = ptk_buf_reserve(buf, section.size);
	if (ptk_file_pread(fd, data, section.size, section.offset) !=
	    (ssize_t)section.size)
		return missing;
	return (struct ptk_cursor){ (uint8_t *)data, section.size, false };
}

static struct ptk_perf_section take_section(struct ptk_cursor *in)
{
	uint64_t offset = ptk_cursor_le(in, 8);

	return (struct ptk_perf_section){ offset, ptk_cursor_le(in, 8) };
}

int ptk_perf_meta_read_attrs(struct ptk_perf_meta *m, int fd, const char *name,
			     const struct ptk_perf_header *header,
			     struct ptk_error *err)
{
	uint64_t size = header->attr_size - sizeof(struct ptk_perf_section);
	struct ptk_buf table = { 0 }, id_buf = { 0 };
	struct ptk_cursor in = read_section(fd, header->attrs, &table);
	uint64_t id_room = MOST_SECTION_BYTES;
	bool ok = in.left && size <= MOST_ATTR_BYTES;

	while (ok && in.left) {
		struct ptk_cursor attr = { ptk_cursor_take(&in, size), size,
					   false };
		struct ptk_cursor ids =
			read_section(fd, take_section(&in), &id_buf);

		ok = !in.overrun && !ids.overrun && ids.left <= id_room &&
		     add_event(m, attr, ids);
		id_room -= ids.left;
	}
	ptk_buf_free(&table);
	ptk_buf_free(&id_buf);
	if (!ok)
		return ptk_error_set(err,
				     "%s: byte %" PRIu64 ": the list of events "
				     "is missing or damaged, and no record can "
				     "be read without it",
				     name, header->attrs.offset);
	return 0;
}

bool ptk_perf_meta_read_features(struct ptk_perf_meta *m, int fd,
				 const struct ptk_perf_header *header)
{
	struct ptk_perf_section entry = {
		header->data.offset + header->data.size, sizeof(entry)
	};
	struct ptk_buf buf = { 0 };
	bool whole = true;

	for (unsigned bit = 0; bit < sizeof(header->features) * 8; bit++) {
		struct ptk_perf_section section;
		struct ptk_cursor in;

		if (!(header->features[bit / 64] >> bit % 64 & 1))
			continue;
		in = read_section(fd, entry, &buf);
		section = take_section(&in);
		entry.offset += entry.size;
		whole &= !in.overrun && is_in_file(fd, section);
		if (bit < PTK_PERF_TRACING ||
		    (bit > PTK_PERF_EVENT_DESC && bit != PTK_PERF_CLOCK_DATA))
			continue;
		in = read_section(fd, section, &buf);
		take_feature(m, bit, &in);
	}
	ptk_buf_free(&buf);
	return whole;
}
