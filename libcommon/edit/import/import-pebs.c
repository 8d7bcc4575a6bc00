/* import-pebs.c - PEBS records, and what pmu-tools made of them, to a
 * container. */
#include "edit/import/import.h"

#include "x86/pebs/grabber.h"

#include <inttypes.h>

#define CHUNK_SIZE ((size_t)256 << 10)
#define SNIFF_SIZE ((size_t)4096)
#define SIMPLE_PEBS_BANNER "size 65536\n"

/* Returns 0 if the bytes are whole records; else -1, with the cursor at the
 * first that is not. */
static int walk(unsigned format, struct ptk_cursor *records,
		struct ptk_error *err)
{
	size_t size = ptk_pebs_fixed_size(format);
	struct ptk_pebs_record rec;
	int rc;

	if (size)
		ptk_cursor_take(records, records->left - records->left % size);
	while ((rc = ptk_pebs_parse(format, records, &rec, err)) > 0)
		;
	return rc;
}

static bool fits(unsigned format, struct ptk_cursor records)
{
	struct ptk_error ignored;

	return walk(format, &records, &ignored) == 0;
}

/* Appends the sentence that names the formats that would do. */
static void put_fitting(struct ptk_buf *text, struct ptk_cursor records)
{
	unsigned formats[PTK_PEBS_LAST_FORMAT + 1], count = 0;

	for (unsigned format = 0; format <= PTK_PEBS_LAST_FORMAT; format++)
		if (fits(format, records))
			formats[count++] = format;
	ptk_buf_text(text, count ? "it would fit " :
				   "it fits no format from 0 to 6; was the "
				   "dump cut short?");
	for (unsigned i = 0; i < count; i++) {
		size_t size = ptk_pebs_fixed_size(formats[i]);

		ptk_buf_printf(text, "%sformat %u",
			       !i	      ? "" :
			       i + 1 == count ? " or " :
						", ",
			       formats[i]);
		if (size)
			ptk_buf_printf(text, " (%zu records of %zu bytes)",
				       records.left / size, size);
	}
}

int ptk_import_check_records(const struct ptk_import *imp, const char *what,
			     struct ptk_cursor records, struct ptk_error *err)
{
	unsigned format = imp->setup.format;
	size_t size = ptk_pebs_fixed_size(format);
	struct ptk_cursor rest = records;
	struct ptk_buf text = { 0 };
	struct ptk_error cause;

	if (imp->form == PTK_FORM_UNKNOWN)
		ptk_buf_text(&text, "records do not say their format, so "
				    "--format or --cpu must");
	else if (walk(format, &rest, &cause) == 0)
		return 0;
	else if (size)
		ptk_buf_printf(&text,
			       "%zu bytes are not a whole number of format %u "
			       "records, of %zu bytes each",
			       records.left, format, size);
	else
		ptk_buf_printf(&text, "byte %zu: not format %u: %s",
			       (size_t)(rest.at - imp->data), format,
			       cause.text);
	ptk_buf_text(&text, "; ");
	put_fitting(&text, records);
	ptk_error_set(err, "%s%s: %s", imp->name, what, ptk_buf_cstr(&text));
	ptk_buf_free(&text);
	return -1;
}

int ptk_import_put_chunk(struct ptk_import *imp,
			 const struct ptk_pebs_setup *setup, int32_t cpu,
			 struct ptk_str records, struct ptk_error *err)
{
	struct ptk_cursor c = { (const uint8_t *)records.at, records.len,
				false };
	struct ptk_buf payload = { 0 };
	struct ptk_pebs_record rec;
	struct ptk_chunk chunk;
	int rc;

	if (!records.len)
		return 0;
	while (ptk_pebs_parse(setup->format, &c, &rec, err) > 0)
		imp->collisions += ptk_pebs_owners(setup, &rec).collision;
	ptk_pebs_setup_put(&payload, setup);
	ptk_buf_str(&payload, records);
	chunk = ptk_chunk_of(PTK_CHUNK_PEBS, payload.data, payload.len);
	chunk.cpu = cpu;
	rc = ptk_writer_put(imp->writer, &chunk, err);
	ptk_buf_free(&payload);
	return rc;
}

int ptk_import_put_records(struct ptk_import *imp,
			   const struct ptk_pebs_setup *setup,
			   struct ptk_cursor records, struct ptk_error *err)
{
	struct ptk_pebs_record rec;

	while (records.left) {
		struct ptk_str batch = { (const char *)records.at, 0 };
		size_t before = records.left;

		for (; records.left && batch.len < CHUNK_SIZE;
		     batch.len = before - records.left)
			if (ptk_pebs_parse(setup->format, &records, &rec, err) <
			    0)
				return -1;
		if (ptk_import_put_chunk(imp, setup, -1, batch, err) < 0)
			return -1;
		ptk_import_advance(imp, (size_t)(records.at - imp->data));
	}
	return 0;
}

int ptk_import_finish(struct ptk_import *imp, struct ptk_error *err)
{
	if (imp->collisions)
		imp->search.warn("%s: collisions: the status word of %" PRIu64
				 " record(s) names several counters, so their "
				 "owner is unknown; they carry collision=",
				 imp->name, imp->collisions);
	return ptk_writer_finish(imp->writer, err);
}

static struct ptk_str whole_text(const struct ptk_import *imp)
{
	return (struct ptk_str){ (const char *)imp->data, imp->size };
}

static struct ptk_str after(struct ptk_str text, size_t count)
{
	return (struct ptk_str){ text.at + count, text.len - count };
}

static bool is_text(const struct ptk_import *imp)
{
	for (size_t i = 0; i < PTK_MIN(imp->size, SNIFF_SIZE); i++)
		if (imp->data[i] < '\t')
			return false;
	return true;
}

/* Without its end (LF, CRLF or CR), and without a byte-order mark. */
static bool next_line(struct ptk_str *rest, struct ptk_str *line)
{
	size_t len = 0;

	if (!rest->len)
		return false;
	while (len < rest->len && rest->at[len] != '\n' &&
	       rest->at[len] != '\r')
		len++;
	*line = (struct ptk_str){ rest->at, len };
	*rest = after(*rest, len);
	*rest = after(*rest,
		      ptk_str_starts(*rest, "\r\n") ? 2 : rest->len != 0);
	if (ptk_str_starts(*line, "\xef\xbb\xbf"))
		*line = after(*line, 3);
	while (line->len && (unsigned char)line->at[line->len - 1] <= ' ')
		line->len--;
	return true;
}

/* simple-pebs */

/* Returns 1 for "CPU: HEX", 0 for a line with no address, or -1. */
static int parse_ip_line(struct ptk_str line, int32_t *cpu, uint64_t *ip)
{
	struct ptk_str field = { 0 };
	uint64_t number;

	if (!line.len || ptk_str_starts(line, "size ") ||
	    ptk_str_starts(line, "dump "))
		return 0;
	ptk_parse_field(&line, ':', &field);
	if (!ptk_parse_number(field, &number) || number > INT32_MAX ||
	    !ptk_str_starts(line, " ") || !ptk_parse_hex(after(line, 1), ip))
		return -1;
	*cpu = (int32_t)number;
	return 1;
}

/* With no setup, only checks the text. */
static int read_ip_lines(struct ptk_import *imp,
			 const struct ptk_pebs_setup *setup,
			 struct ptk_error *err)
{
	struct ptk_str rest = whole_text(imp), line;
	struct ptk_buf ips = { 0 };
	int32_t cpu = -1, batch_cpu = -1;
	uint64_t ip = 0, number = 0;
	int rc = 0;

	for (bool more = true; more && !rc;) {
		int found = 0;

		more = next_line(&rest, &line);
		number++;
		if (more && (found = parse_ip_line(line, &cpu, &ip)) < 0)
			rc = ptk_error_set(err,
					   "%s: line %" PRIu64 ": expected "
					   "\"CPU: ADDRESS\", as simple-pebs's "
					   "dumper writes",
					   imp->name, number);
		if (!setup || rc)
			continue;
		if (!more || cpu != batch_cpu || ips.len >= CHUNK_SIZE) {
			rc = ptk_import_put_chunk(
				imp, setup, batch_cpu,
				(struct ptk_str){ ips.data, ips.len }, err);
			ips.len = 0;
			batch_cpu = cpu;
		}
		if (found)
			ptk_buf_le(&ips, ip, sizeof(ip));
	}
	ptk_buf_free(&ips);
	return rc;
}

/* The dumper prints its banner through stdio and the addresses past it, so
 * the banner comes first, last or not at all. */
static struct ptk_cursor bare_ips(const struct ptk_import *imp)
{
	struct ptk_str bytes = whole_text(imp);
	size_t banner = strlen(SIMPLE_PEBS_BANNER);

	if (ptk_str_starts(bytes, SIMPLE_PEBS_BANNER))
		bytes = after(bytes, banner);
	else if (bytes.len >= banner &&
		 ptk_str_starts(after(bytes, bytes.len - banner),
				SIMPLE_PEBS_BANNER))
		bytes.len -= banner;
	return (struct ptk_cursor){ (const uint8_t *)bytes.at, bytes.len,
				    false };
}

static int import_simple_pebs(struct ptk_import *imp, struct ptk_error *err)
{
	struct ptk_pebs_setup setup = imp->setup;
	struct ptk_cursor ips = bare_ips(imp);
	bool text = is_text(imp);

	if (setup.format >= 2)
		setup.flags |= PTK_PEBS_EXACT_IPS;
	setup.format = PTK_PEBS_IPS;
	if (text && read_ip_lines(imp, NULL, err) < 0)
		return -1;
	if (!text && ips.left % sizeof(uint64_t))
		return ptk_error_set(err,
				     "%s: %zu bytes are not a whole number of "
				     "8-byte addresses; was the dump cut "
				     "short?",
				     imp->name, ips.left);
	if (ptk_import_begin(imp, "raw-pebs", err) < 0)
		return -1;
	return text ? read_ip_lines(imp, &setup, err) :
		      ptk_import_put_records(imp, &setup, ips, err);
}

/* pebs-grabber */

int ptk_import_put_grabbed(struct ptk_import *imp, struct ptk_buf *records,
			   struct ptk_error *err)
{
	struct ptk_pebs_setup setup = imp->setup;
	struct ptk_str batch = { records->data, records->len };

	setup.format = PTK_PEBS_STAMPED;
	records->len = 0;
	return ptk_import_put_chunk(imp, &setup, -1, batch, err);
}

static bool has_tracepoints(const struct ptk_import *imp)
{
	struct ptk_str rest = whole_text(imp), line;

	while (next_line(&rest, &line))
		if (ptk_grabber_knows(line))
			return true;
	return false;
}

static int import_grabber(struct ptk_import *imp, struct ptk_error *err)
{
	struct ptk_str rest = whole_text(imp), line;
	struct ptk_grabber g = { 0 };
	int rc;

	if (!has_tracepoints(imp))
		return ptk_error_set(err,
				     "%s: no line is one of pebs-grabber's "
				     "tracepoints (pebs_v1, pebs_v2, pebs_v3, "
				     "pebs_regs)",
				     imp->name);
	rc = ptk_import_begin(imp, "raw-pebs", err);
	for (uint64_t number = 1; !rc && next_line(&rest, &line); number++) {
		if (!ptk_grabber_line(&g, line))
			rc = ptk_error_set(err,
					   "%s: line %" PRIu64 ": a field's "
					   "value is not a hex number",
					   imp->name, number);
		if (!rc && g.records.len >= CHUNK_SIZE) {
			rc = ptk_import_put_grabbed(imp, &g.records, err);
			ptk_import_advance(imp, imp->size - rest.len);
		}
	}
	ptk_grabber_flush(&g, PTK_END_OF_TIME);
	if (!rc)
		rc = ptk_import_put_grabbed(imp, &g.records, err);
	ptk_grabber_clear(&g);
	return rc;
}

static int import_records(struct ptk_import *imp, struct ptk_error *err)
{
	struct ptk_cursor records = { imp->data, imp->size, false };

	if (ptk_import_check_records(imp, "", records, err) < 0 ||
	    ptk_import_begin(imp, "raw-pebs", err) < 0)
		return -1;
	return ptk_import_put_records(imp, &imp->setup, records, err);
}

static enum ptk_import_form form_of(const struct ptk_import *imp)
{
	struct ptk_str rest = whole_text(imp), text = { 0 };

	rest.len = PTK_MIN(rest.len, SNIFF_SIZE);
	while (next_line(&rest, &text) && !text.len)
		;
	if (imp->form == PTK_FORM_SIMPLE_PEBS || imp->form == PTK_FORM_GRABBER)
		return imp->form;
	if (ptk_str_starts(text, "size 65536") || ptk_str_starts(text, "dump "))
		return PTK_FORM_SIMPLE_PEBS;
	return is_text(imp) && has_tracepoints(imp) ? PTK_FORM_GRABBER :
						      imp->form;
}

int ptk_import_pebs(struct ptk_import *imp, struct ptk_error *err)
{
	enum ptk_import_form form;
	int rc;

	if (ptk_import_map(imp, err) < 0)
		return -1;
	form = form_of(imp);
	if (form == PTK_FORM_SIMPLE_PEBS)
		rc = import_simple_pebs(imp, err);
	else if (form == PTK_FORM_GRABBER)
		rc = import_grabber(imp, err);
	else
		rc = import_records(imp, err);
	return rc < 0 ? -1 : ptk_import_finish(imp, err);
}
