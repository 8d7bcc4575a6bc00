/* tracing.c - read and write the formats of a perf.data's tracepoints. */
#include "file/perfdata/tracing.h"

#include "base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define MAGIC "\x17\x08\x44tracing"
#define KEY_SIZE (sizeof(PTK_TRACEPOINT_FACT) + 20)
/* Real formats have a few kilobytes, and a kernel a few thousand of them. */
#define FORMAT_MAX ((uint64_t)64 << 10)
#define FORMATS_MAX (PTK_CHUNK_MAX / 4)

#define FIELD(declaration, offset, size, is_signed)                            \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size           \
	";\tsigned:" #is_signed ";\n"

/* perf insists on the layout of ftrace's ring, though it reads no such ring. */
static const char page_header[] = FIELD(" u64 timestamp", 0, 8, 0)
	FIELD(" local_t commit", 8, 8, 1) FIELD(" char data", 16, 4080, 1);

static const char common_fields[] = FIELD("unsigned short common_type", 0, 2, 0)
	FIELD("unsigned char common_flags", 2, 1, 0)
		FIELD("unsigned char common_preempt_count", 3, 1, 0)
			FIELD("int common_pid", 4, 4, 1);

static struct ptk_str take_sized(struct ptk_cursor *in)
{
	uint64_t size = ptk_cursor_le(in, 8);
	const char *at = (const char *)ptk_cursor_take(in, size);

	return (struct ptk_str){ at, at ? size : 0 };
}

static void make_key(char key[KEY_SIZE], uint64_t id)
{
	snprintf(key, KEY_SIZE, PTK_TRACEPOINT_FACT "%" PRIu64, id);
}

static bool find_id(struct ptk_str format, uint64_t *id)
{
	struct ptk_str line;

	while (ptk_parse_field(&format, '\n', &line))
		if (ptk_str_starts(line, "ID: "))
			return ptk_parse_number(
				(struct ptk_str){ line.at + 4, line.len - 4 },
				id);
	return false;
}

static void read_system(struct ptk_cursor *in, const char *system,
			struct ptk_buf *facts)
{
	for (uint64_t n = ptk_cursor_le(in, 4); n && !in->overrun; n--) {
		struct ptk_str format = take_sized(in);
		char key[KEY_SIZE];
		uint64_t id;

		if (format.len > FORMAT_MAX || facts->len > FORMATS_MAX ||
		    !find_id(format, &id))
			continue;
		make_key(key, id);
		ptk_info_put(facts, key, "%.64s\n%.*s", system,
			     PTK_STR_ARGS(format));
	}
}

void ptk_perf_tracing_read(struct ptk_cursor in, struct ptk_buf *facts)
{
	const uint8_t *magic = ptk_cursor_take(&in, strlen(MAGIC));

	if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return;
	ptk_cursor_text(&in); /* the version */
	ptk_cursor_take(&in,
			1 + 1 + 4); /* byte order; a long's, a page's size */
	for (int i = 0; i < 2; i++) { /* header_page, header_event */
		ptk_cursor_text(&in);
		take_sized(&in);
	}
	read_system(&in, "ftrace", facts);
	for (uint64_t n = ptk_cursor_le(&in, 4); n && !in.overrun; n--)
		read_system(&in, ptk_cursor_text(&in), facts);
}

const char *ptk_perf_tracing_format(const struct ptk_info *facts,
				    const struct ptk_event *event)
{
	const char *value;
	char key[KEY_SIZE];

	make_key(key, event->attr.config);
	value = ptk_info_text(facts, key);
	return value && strchr(value, '\n') ? value : NULL;
}

static void put_sized(struct ptk_buf *out, const char *text)
{
	ptk_buf_le(out, strlen(text), 8);
	ptk_buf_text(out, text);
}

static void put_name(struct ptk_buf *out, struct ptk_str name)
{
	ptk_buf_str(out, name);
	ptk_buf_char(out, '\0');
}

/* Appends a part of "SYSTEM:NAME" as a word that perf's parser takes. */
static void put_word(struct ptk_buf *out, struct ptk_str *rest)
{
	struct ptk_str word;

	if (!ptk_parse_field(rest, ':', &word) || !word.len)
		word = ptk_str_of("unknown");
	for (size_t i = 0; i < word.len; i++)
		ptk_buf_add(out,
			    isalnum((unsigned char)word.at[i]) ? &word.at[i] :
								 "_",
			    1);
}

static const char *make_up_format(struct ptk_buf *text,
				  const struct ptk_event *event)
{
	struct ptk_str name = ptk_str_of(event->name);

	put_word(text, &name);
	ptk_buf_text(text, "\nname: ");
	put_word(text, &name);
	ptk_buf_printf(text,
		       "\nID: %" PRIu64 "\nformat:\n%s\n\nprint fmt: \"\"\n",
		       (uint64_t)event->attr.config, common_fields);
	return ptk_buf_cstr(text);
}

/* Each tracepoint goes in a system entry of its own. */
static void put_tracepoint(struct ptk_buf *out, const struct ptk_event *event,
			   const struct ptk_info *facts)
{
	struct ptk_buf made_up = { 0 };
	const char *value = ptk_perf_tracing_format(facts, event) ?:
				    make_up_format(&made_up, event);
	size_t system = strcspn(value, "\n");

	put_name(out, (struct ptk_str){ value, system });
	ptk_buf_le(out, 1, 4);
	put_sized(out, value + system + 1);
	ptk_buf_free(&made_up);
}

bool ptk_perf_tracing_put(struct ptk_buf *out, const struct ptk_event *events,
			  size_t count, const struct ptk_info *facts)
{
	size_t tracepoints = 0;

	for (size_t i = 0; i < count; i++)
		tracepoints += events[i].attr.type == PERF_TYPE_TRACEPOINT;
	if (!tracepoints)
		return false;
	put_name(out, ptk_str_of(MAGIC "0.5"));
	ptk_buf_le(out, 0, 1); /* little-endian */
	ptk_buf_le(out, 8, 1); /* the size of a long */
	ptk_buf_le(out, 4096, 4); /* and of a page */
	put_name(out, ptk_str_of("header_page"));
	put_sized(out, page_header);
	put_name(out, ptk_str_of("header_event"));
	put_sized(out, "");
	ptk_buf_le(out, 0, 4); /* ftrace's own formats */
	ptk_buf_le(out, tracepoints, 4);
	for (size_t i = 0; i < count; i++)
		if (events[i].attr.type == PERF_TYPE_TRACEPOINT)
			put_tracepoint(out, &events[i], facts);
	ptk_buf_zeros(out, 4 + 4); /* no kallsyms, no printk formats */
	return true;
}
