/* tracepoints.c - the fields of a tracepoint's sample, as tags. */
#include "config.h"

#include "decode/tracepoints.h"

#include "file/perfdata/tracing.h"

#include <inttypes.h>
#include <stdlib.h>

#ifdef HAVE_TRACEEVENT
#include <traceevent/event-parse.h>
#endif

/* With a sample's own tags, this many fit in a record. */
#define FIELDS_MAX 64

enum field_type {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_POINTER,
	FIELD_TEXT,
	FIELD_BYTES,
};

struct field {
	char *key;
	size_t offset, size;
	enum field_type type;
	/* The field holds where its value is: an offset and a size, of 16 bits
	 * each. A relative offset counts from the field's end. */
	bool indirect, relative;
};

struct format {
	PTK_VEC(struct field) fields;
};

#ifdef HAVE_TRACEEVENT

/* Whether the line format gives the key a meaning on a sample. */
static bool is_taken(const char *name)
{
	static const char keys[] =
		" count line comm period exact chain resume cut skid lbr via "
		"lat"
		" insn_lat retire_lat op src miss snoop tlb locked blocked"
		" data_src dse phys data_page code_page tsx tsx_code tsx_cycles"
		" cgroup counter collision metrics syscall signal"
		" rax rbx rcx rdx rsi rdi rbp rsp rip rflags cs ss"
		" r8 r9 r10 r11 r12 r13 r14 r15 ";
	char *word = ptk_format(" %s ", name);
	bool taken = strstr(keys, word) || ptk_starts(name, "field_");

	free(word);
	return taken;
}

static enum field_type type_of(const struct tep_format_field *f)
{
	/* libtraceevent takes an array of u8 for a string too. */
	if (f->flags & TEP_FIELD_IS_STRING && strstr(f->type, "char") &&
	    !strstr(f->type, "unsigned"))
		return FIELD_TEXT;
	if (f->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) ||
	    !f->size || f->size > 8)
		return FIELD_BYTES;
	if (f->flags & TEP_FIELD_IS_POINTER)
		return FIELD_POINTER;
	return f->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED;
}

static void add_field(struct format *format, const struct tep_format_field *f)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz_0123456789"
				      "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char *key;

	if (!f->name || !*f->name || f->name[strspn(f->name, letters)] ||
	    f->offset < 0 || f->size < 0)
		return;
	key = ptk_format("%s%s", is_taken(f->name) ? "field_" : "", f->name);
	for (size_t i = 0; i < format->fields.count; i++) {
		if (!strcmp(key, format->fields.at[i].key)) {
			free(key);
			return;
		}
	}
	*PTK_PUSH(format->fields) = (struct field){
		key,
		(size_t)f->offset,
		(size_t)f->size,
		type_of(f),
		f->flags & TEP_FIELD_IS_DYNAMIC,
		ptk_starts(f->type, "__rel_loc"),
	};
}

/* Returns why it cannot be read, or NULL. The expression that prints the
 * fields is of no use here, and is kept from the parser. */
static const char *parse_format(struct format *format, const char *text)
{
	const char *end = strstr(text, "\nprint fmt:") ?: strchr(text, '\0');
	char *fields =
		ptk_format("%.*s\nprint fmt: \"\"\n", (int)(end - text), text);
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	bool parsed;

	if (!tep)
		ptk_out_of_memory();
	tep_set_loglevel(TEP_LOG_NONE);
	parsed = !tep_parse_format(tep, &event, fields, strlen(fields), "ptk");
	for (const struct tep_format_field *f = parsed ? event->format.fields :
							 NULL;
	     f && format->fields.count < FIELDS_MAX; f = f->next)
		add_field(format, f);
	tep_free(tep);
	free(fields);
	return parsed ? NULL : "its format is malformed";
}

#else

static const char *parse_format(struct format *format, const char *text)
{
	(void)format;
	(void)text;
	return "this build lacks libtraceevent";
}

#endif

static const struct format *format_of(struct ptk_tracepoints *t,
				      const struct ptk_info *facts,
				      const struct perf_event_attr *attr,
				      const char *name, ptk_warn_fn *warn)
{
	bool added;
	struct format *format =
		ptk_table_put(&t->formats, &attr->config, sizeof(attr->config),
			      sizeof(*format), &added);
	const char *fact, *why;

	if (!added)
		return format;
	fact = ptk_perf_tracing_format(facts,
				       &(struct ptk_event){ .attr = *attr });
	why = fact ? parse_format(format, strchr(fact, '\n') + 1) :
		     "the recording lacks its format";
	if (why)
		warn("%s: the tracepoint's fields are left out, since %s", name,
		     why);
	return format;
}

/* Returns false if the field is not all inside the sample. */
static bool find_value(const struct field *f, struct ptk_str raw,
		       struct ptk_str *value)
{
	size_t offset = f->offset, size = f->size;

	if (offset + size > raw.len)
		return false;
	if (f->indirect && size == 4) {
		size = ptk_le(raw.at + offset + 2, 2);
		offset = ptk_le(raw.at + offset, 2) +
			 (f->relative ? offset + 4 : 0);
	} else if (!size) { /* an array that runs to the end */
		size = raw.len - offset;
	}
	if (offset + size > raw.len)
		return false;
	*value = (struct ptk_str){ raw.at + offset, size };
	return true;
}

static void put_value(struct ptk_buf *out, enum field_type type,
		      struct ptk_str value)
{
	unsigned unused = 64 - 8 * (unsigned)value.len;

	if (type == FIELD_TEXT)
		ptk_buf_add(out, value.at, strnlen(value.at, value.len));
	else if (type == FIELD_BYTES)
		ptk_buf_hex_bytes(out, value.at, value.len);
	else if (type == FIELD_POINTER)
		ptk_buf_hex(out, ptk_le(value.at, value.len));
	else if (type == FIELD_UNSIGNED)
		ptk_buf_dec(out, ptk_le(value.at, value.len));
	else
		ptk_buf_printf(
			out, "%" PRId64,
			(int64_t)(ptk_le(value.at, value.len) << unused) >>
				unused);
}

void ptk_tracepoints_tag(struct ptk_tracepoints *t,
			 const struct ptk_info *facts,
			 const struct perf_event_attr *attr, struct ptk_str raw,
			 struct ptk_trace_record *rec, ptk_warn_fn *warn)
{
	const struct format *format;
	size_t starts[FIELDS_MAX], count;

	if (attr->type != PERF_TYPE_TRACEPOINT || !raw.len)
		return;
	format = format_of(t, facts, attr, rec->what, warn);
	count = PTK_MIN(format->fields.count, PTK_TAGS_MAX - rec->tag_count);
	t->values.len = 0;
	for (size_t i = 0; i < count; i++) {
		struct ptk_str value;

		starts[i] = t->values.len;
		if (find_value(&format->fields.at[i], raw, &value))
			put_value(&t->values, format->fields.at[i].type, value);
		else
			ptk_buf_char(&t->values, '-');
		ptk_buf_char(&t->values, '\0');
	}
	for (size_t i = 0; i < count; i++)
		ptk_tag_text(rec, format->fields.at[i].key,
			     t->values.data + starts[i]);
}

void ptk_tracepoints_clear(struct ptk_tracepoints *t)
{
	for (size_t i = 0; i < t->formats.values.count; i++) {
		struct format *format = t->formats.values.at[i];

		for (size_t j = 0; j < format->fields.count; j++)
			free(format->fields.at[j].key);
		free(format->fields.at);
	}
	ptk_table_clear(&t->formats);
	ptk_buf_free(&t->values);
}
