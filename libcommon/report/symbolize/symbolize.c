/* symbolize.c - give names to the places in a stream of lines. */
#include "report/symbolize/symbolize.h"

#include "report/symbolize/frame-lines.h"
#include "text/line-cache.h"

#include <stdlib.h>

#define CACHE_LIMIT ((size_t)48 << 20)
/* Most tails fit in this, and a copy of a fixed size needs no branch. */
#define SHORT_TAIL (4 * sizeof(ptk_block))

/* How many frames of a chain are asked about at once. */
#define FRAMES_AT_ONCE 32

/* A record's output from column 6 on, with its newline. */
struct tail {
	uint32_t len;
	char text[];
};

struct symbolizer {
	const struct ptk_symbolize_options *opt;
	struct ptk_text_reader *in;
	struct ptk_out *out;
	struct ptk_symbol_cache *modules;
	struct ptk_places *places;
	struct ptk_line_cache *cache;

	/* Of the record at hand: its process and time, and the frames that
	 * resume= lists. */
	struct ptk_moment moment;
	PTK_VEC(struct resumed {
		uint64_t index; /* in the input */
		uint64_t moved; /* by the inlined frames before it */
	}) resumed;

	/* Whether it is a stack, whose frames get lines; and those so far. */
	bool wants_frame_lines;
	struct ptk_buf frame_lines;

	bool saw_line, saw_named_ip, saw_plain_ip; /* for --lines */
	bool warned_of_length;
};

static int compare_resumed(const void *left, const void *right)
{
	const struct resumed *a = left, *b = right;

	return PTK_ORDER(a->index, b->index);
}

static int read_resumed(struct symbolizer *s, const struct ptk_line *line,
			struct ptk_error *err)
{
	struct ptk_str rest, field;
	uint64_t index;

	s->resumed.count = 0;
	if (!ptk_line_tag(line, "resume", &rest) || ptk_str_is(rest, "-") ||
	    !ptk_line_tag(line, "chain", &field))
		return 0;
	while (ptk_scan_field(&rest, ',', &field)) {
		if (!ptk_parse_number(field, &index))
			return ptk_text_error(s->in, err,
					      "resume= holds '%.*s', not the "
					      "number of a frame",
					      (int)PTK_MIN(field.len, 60),
					      field.at);
		*PTK_PUSH(s->resumed) = (struct resumed){ index, 0 };
	}
	PTK_SORT(s->resumed, compare_resumed);
	return 0;
}

/* Appends the text of a line from one point up to a part of it. */
static void put_between(struct ptk_buf *buf, const char *from,
			struct ptk_str to)
{
	ptk_scan_copy(buf, (struct ptk_str){ from, (size_t)(to.at - from) });
}

static void put_place(struct symbolizer *s, struct ptk_str place,
		      enum ptk_role role, struct ptk_buf *buf)
{
	struct ptk_question question;

	ptk_places_ask(s->places, place, role, &question);
	ptk_places_put(s->places, &question, &s->moment, buf);
}

/* Steps *next over the entries of resume= that list this frame, and returns
 * whether there were any. */
static bool pass_resumed(const struct symbolizer *s, uint64_t frame,
			 size_t *next)
{
	size_t first = *next;

	while (*next < s->resumed.count && s->resumed.at[*next].index == frame)
		++*next;
	return *next > first;
}

/* The next three functions stop early once buf is longer than limit. */

static void put_chain(struct symbolizer *s, struct ptk_str chain,
		      struct ptk_buf *buf, size_t limit)
{
	struct ptk_question frames[FRAMES_AT_ONCE];
	size_t asked = 0, next_asked = 0, next_put = 0;
	uint64_t inlined = 0;
	struct ptk_str frame;

	for (size_t i = 0; buf->len <= limit; i++) {
		size_t first = next_put, added;

		for (; asked < i + FRAMES_AT_ONCE &&
		       ptk_scan_field(&chain, ';', &frame);
		     asked++)
			ptk_places_ask(s->places, frame,
				       pass_resumed(s, asked, &next_asked) ||
						       !asked ?
					       PTK_ROLE_FRAME :
					       PTK_ROLE_RETURN,
				       &frames[asked % FRAMES_AT_ONCE]);
		if (i == asked)
			break;
		if (i)
			ptk_buf_char(buf, ';');
		added = ptk_places_put(s->places, &frames[i % FRAMES_AT_ONCE],
				       &s->moment, buf);
		inlined += added;
		if (s->wants_frame_lines)
			ptk_put_frame_lines(s->places, s->modules,
					    frames[i % FRAMES_AT_ONCE], added,
					    &s->moment, &s->frame_lines);
		for (pass_resumed(s, i, &next_put); first < next_put; first++)
			s->resumed.at[first].moved = inlined;
	}
}

static void put_list(struct symbolizer *s, struct ptk_str list,
		     struct ptk_buf *buf, size_t limit)
{
	struct ptk_str place;

	while (buf->len <= limit && ptk_scan_field(&list, ';', &place)) {
		put_place(s, place, PTK_ROLE_PLAIN, buf);
		if (list.at)
			ptk_buf_char(buf, ';');
	}
}

static void put_resumed(const struct symbolizer *s, struct ptk_buf *buf)
{
	for (size_t i = 0; i < s->resumed.count; i++) {
		ptk_buf_text(buf, i ? "," : "\tresume=");
		ptk_buf_dec(buf,
			    s->resumed.at[i].index + s->resumed.at[i].moved);
	}
}

static void put_tags(struct symbolizer *s, const struct ptk_line *line,
		     struct ptk_buf *buf, size_t limit)
{
	struct ptk_str rest = line->tags, tag, places;
	bool renumber = s->opt->lines && s->resumed.count;

	while (ptk_scan_field(&rest, '\t', &tag)) {
		if (renumber && ptk_str_starts(tag, "resume="))
			continue;
		ptk_buf_char(buf, '\t');
		if (!ptk_tag_places(tag, &places)) {
			ptk_scan_copy(buf, tag);
			continue;
		}
		put_between(buf, tag.at, places);
		if (!ptk_str_starts(tag, "chain=")) {
			put_list(s, places, buf, limit);
			continue;
		}
		put_chain(s, places, buf, limit);
		if (renumber)
			put_resumed(s, buf);
	}
}

static void put_source_line(struct symbolizer *s, const struct ptk_line *line,
			    struct ptk_buf *buf)
{
	struct ptk_str place = line->col[PTK_COL_PLACE], old;
	size_t before = buf->len;

	if (ptk_line_tag(line, "line", &old)) {
		s->saw_line = true;
		return;
	}
	put_place(s, place, PTK_ROLE_LINE, buf);
	s->saw_line |= buf->len > before;
	if (memchr(place.at, '!', place.len))
		s->saw_named_ip = true;
	else
		s->saw_plain_ip |= !ptk_str_is(place, "-");
}

/* A stack of which no line is known gets no tag. */
static void put_frame_lines(struct symbolizer *s, struct ptk_buf *buf)
{
	const char *lines = ptk_buf_cstr(&s->frame_lines);

	if (lines[strspn(lines, "-;")]) {
		s->saw_line = true;
		ptk_buf_text(buf, "\tlines=");
		ptk_buf_add(buf, lines, s->frame_lines.len - 1);
	}
	s->frame_lines.len = 0;
}

static void put_record(struct symbolizer *s, const struct ptk_line *line,
		       struct ptk_buf *buf)
{
	struct ptk_str place = line->col[PTK_COL_PLACE];
	struct ptk_str target = line->col[PTK_COL_TARGET_PLACE];
	size_t start = buf->len, limit = start + PTK_LINE_LIMIT;

	put_between(buf, line->text.at, place);
	put_place(s, place, PTK_ROLE_PLAIN, buf);
	put_between(buf, place.at + place.len, target);
	put_place(s, target, PTK_ROLE_PLAIN, buf);
	s->wants_frame_lines =
		s->opt->lines &&
		(ptk_str_is(line->col[PTK_COL_WHAT], "stack") ||
		 ptk_str_is(line->col[PTK_COL_WHAT], "stack-base")) &&
		!ptk_line_tag(line, "lines", &(struct ptk_str){ 0 });
	put_tags(s, line, buf, limit);
	if (s->wants_frame_lines)
		put_frame_lines(s, buf);
	if (s->opt->lines)
		put_source_line(s, line, buf);
	if (buf->len > limit) {
		if (!s->warned_of_length)
			s->opt->search.warn(
				"%s: line %ju keeps its offsets: with names it "
				"would pass the limit of %zu MiB",
				ptk_text_name(s->in), (uintmax_t)line->number,
				PTK_LINE_LIMIT >> 20);
		s->warned_of_length = true;
		buf->len = start;
		ptk_buf_str(buf, line->text);
	}
	ptk_buf_char(buf, '\n');
}

static int take_record(struct symbolizer *s, const struct ptk_line *line,
		       struct ptk_error *err)
{
	struct ptk_buf *buf = &s->out->buf;
	size_t from =
		buf->len + (size_t)(line->col[PTK_COL_WHAT].at - line->text.at);
	struct tail *tail;

	if (read_resumed(s, line, err) < 0)
		return -1;
	s->moment =
		(struct ptk_moment){ line->stamp.pid, line->stamp.time, false };
	put_record(s, line, buf);
	if (s->moment.time_matters)
		return 0;
	if (ptk_line_cache_full(s->cache))
		ptk_line_cache_clear(s->cache);
	tail = ptk_line_cache_add(s->cache, line,
				  sizeof(*tail) + buf->len - from);
	if (tail) {
		tail->len = (uint32_t)(buf->len - from);
		memcpy(tail->text, buf->data + from, tail->len);
	}
	return 0;
}

static PTK_VECTORISED void put_run(struct ptk_buf *buf,
				   const struct ptk_text_run *run)
{
	const size_t head_len = run->head.len, count = run->count;
	const size_t usual = PTK_LINE_CACHE_HEAD_MAX + SHORT_TAIL;
	void *const *tails = run->values;
	char *at = ptk_buf_reserve(buf, count * usual);
	const ptk_block *head = (const void *)run->head.at;
	const ptk_block head_0 = head[0], head_1 = head[1];

	_Static_assert(PTK_LINE_CACHE_HEAD_MAX == 2 * sizeof(ptk_block), "");
	for (size_t i = 0; i < count; i++) {
		const struct tail *tail = tails[i];
		const ptk_block *from = (const void *)tail->text;
		ptk_block *to = (void *)at;
		size_t len = tail->len;

		to[0] = head_0;
		to[1] = head_1;
		at += head_len;
		to = (void *)at;
		to[0] = from[0];
		to[1] = from[1];
		to[2] = from[2];
		to[3] = from[3];
		if (len > SHORT_TAIL) {
			buf->len = (size_t)(at - buf->data);
			at = ptk_buf_reserve(buf, len + (count - i) * usual);
			to = (void *)at;
			for (size_t k = 0; k * sizeof(*to) < len; k += 2) {
				to[k] = from[k];
				to[k + 1] = from[k + 1];
			}
		}
		at += len;
	}
	buf->len = (size_t)(at - buf->data);
}

static int copy_lines(struct symbolizer *s, struct ptk_error *err)
{
	struct ptk_text_run run;
	struct ptk_line line;

	for (;;) {
		int rc;

		while (ptk_out_tick(s->out) &&
		       ptk_text_run(s->in, s->cache, &run))
			put_run(&s->out->buf, &run);
		rc = ptk_text_filter_next(s->in, &line, err);
		if (rc <= 0)
			return rc;
		if (!line.note && take_record(s, &line, err) < 0)
			return -1;
		if (line.note &&
		    ptk_symbol_cache_take_header(s->modules, &line)) {
			ptk_places_forget(s->places);
			ptk_line_cache_clear(s->cache);
		}
	}
}

static void explain_no_lines(const struct symbolizer *s)
{
	if (s->saw_line)
		return;
	if (s->saw_named_ip)
		s->opt->search.warn("--lines added nothing: it needs offsets, "
				    "and this input has names already; give it "
				    "to the first ptk-symbolize");
	else if (s->saw_plain_ip)
		s->opt->search.warn("--lines found no line tables; build with "
				    "-g, or say where the files are with "
				    "--debug-dir or --sysroot");
}

int ptk_symbolize(struct ptk_text_reader *in, struct ptk_out *out,
		  const struct ptk_symbolize_options *opt)
{
	struct ptk_modules *mods = ptk_modules_new(&opt->search);
	struct symbolizer s = { .opt = opt, .in = in, .out = out };
	struct ptk_error err = { 0 };
	const char *damage;
	int rc = 0;

	s.modules = ptk_symbol_cache_new(mods, opt);
	s.places = ptk_places_new(s.modules, opt);
	s.cache = ptk_line_cache_new(CACHE_LIMIT);
	for (size_t i = 0; i < opt->trace_count && rc == 0; i++)
		rc = ptk_modules_add_trace(mods, opt->traces[i], &err);
	if (rc == 0)
		rc = copy_lines(&s, &err);
	if (rc == 0 && !out->error) {
		ptk_symbol_cache_report(s.modules);
		explain_no_lines(&s);
	}
	while ((damage = ptk_modules_next_damage(mods))) {
		opt->search.warn("%s", damage);
		rc = rc ? rc : PTK_DAMAGED;
	}
	free(s.resumed.at);
	ptk_buf_free(&s.frame_lines);
	ptk_line_cache_free(s.cache);
	ptk_places_free(s.places);
	ptk_symbol_cache_free(s.modules);
	ptk_modules_free(mods);
	return ptk_text_filter_end(in, rc, &err, opt->search.warn);
}
