/* lines.c - drive the line format's reader and writer.
 *
 *   lines scanners    compare every scanner with a byte-by-byte search
 *   lines copy        a filter that changes nothing
 *   lines parse       print each record's parsed head and tail
 *   lines cache BYTES  the same through a cache; the hits go to stderr
 *   lines put TEXT    write TEXT as a field, a module, a symbol and a tag
 */
#include "random.h"

#include "cli/cli.h"
#include "text/line-cache.h"

#include <stdio.h>
#include <stdlib.h>

#define TEXT_MAX 400

/* Mostly letters, with a share of separators and of any byte at all. */
static void fill(char *text, size_t size, uint64_t *state)
{
	uint64_t separators = 1 + next_random(state) % 60;
	uint64_t others = 1 + next_random(state) % 1000;

	for (size_t i = 0; i < size; i++) {
		uint64_t pick = next_random(state);

		text[i] = (char)(' ' + pick % 95);
		if (next_random(state) % separators == 0)
			text[i] = pick & 1 ? '\t' : '\n';
		if (next_random(state) % others == 0)
			text[i] = (char)pick;
	}
}

static size_t search(const char *text, size_t from, size_t to, char c,
		     uint32_t *found)
{
	size_t count = 0;

	for (size_t i = from; i < to; i++)
		if (text[i] == c)
			found[count++] = (uint32_t)i;
	return count;
}

static bool agrees(const struct ptk_scanner *scanner, const char *text,
		   size_t from, size_t to)
{
	uint32_t want[TEXT_MAX], got[TEXT_MAX + PTK_SCAN_SLACK];
	struct ptk_str line = { text + from, to - from };
	size_t count = search(text, from, to, '\n', want);
	bool plain, want_plain = true;

	if (scanner->newlines(text, from, to, got) != count ||
	    memcmp(want, got, count * sizeof(*want)) != 0)
		return false;
	for (size_t i = from; i < to; i++)
		want_plain &= text[i] == '\t' || ((uint8_t)text[i] >= ' ' &&
						  (uint8_t)text[i] < 127);
	count = search(line.at, 0, line.len, '\t', want);
	count = PTK_MIN(count, PTK_COLUMNS);
	return scanner->tabs(line, got, PTK_COLUMNS, &plain) == count &&
	       memcmp(want, got, count * sizeof(*want)) == 0 &&
	       plain == want_plain;
}

static int compare_scanners(void)
{
	const struct ptk_scanner *scanner;

	for (unsigned rank = 0; (scanner = ptk_scanner_get(rank)); rank++) {
		char text[TEXT_MAX + PTK_SCAN_SLACK];
		uint64_t state = 1;

		for (unsigned round = 0; round < 50000; round++) {
			size_t to = next_random(&state) % TEXT_MAX;

			fill(text, sizeof(text), &state);
			if (!agrees(scanner, text,
				    next_random(&state) % (to + 1), to)) {
				printf("%s differs in round %u\n",
				       scanner->name, round);
				return PTK_FAILED;
			}
		}
		printf("%s agrees\n", scanner->name);
	}
	return PTK_OK;
}

static int copy(struct ptk_text_reader *in, struct ptk_out *out)
{
	struct ptk_error err;
	struct ptk_line line;
	int rc;

	while ((rc = ptk_text_filter_next(in, &line, &err)) > 0)
		if (!line.note)
			ptk_put_line(&out->buf, &line);
	return ptk_text_filter_end(in, rc, &err, ptk_cli_warn);
}

static void put_parsed(struct ptk_buf *buf, struct ptk_str kind,
		       const struct ptk_stamp *stamp, const char *rest)
{
	ptk_buf_str(buf, kind);
	ptk_put_head(buf, "", stamp);
	ptk_buf_printf(buf, "\t%s\n", rest);
}

/* The value repeats the kind and the pid, to show a hit on the wrong key. */
static void take_record(const struct ptk_line *line,
			struct ptk_line_cache *cache, struct ptk_buf *buf)
{
	const char *tail = line->col[PTK_COL_WHAT].at;
	struct ptk_str kind = line->col[PTK_COL_KIND];
	struct ptk_buf rest = { 0 };
	char *value;

	ptk_buf_printf(&rest, "%.*s/%d\t%.*s", (int)kind.len, kind.at,
		       line->stamp.pid,
		       (int)(line->text.at + line->text.len - tail), tail);
	put_parsed(buf, kind, &line->stamp, ptk_buf_cstr(&rest));
	if (cache && ptk_line_cache_full(cache))
		ptk_line_cache_clear(cache);
	value = cache ? ptk_line_cache_add(cache, line, rest.len + 1) : NULL;
	if (value)
		memcpy(value, rest.data, rest.len);
	ptk_buf_free(&rest);
}

static int parse(struct ptk_text_reader *in, struct ptk_out *out,
		 const char *cache_size)
{
	struct ptk_line_cache *cache =
		cache_size ? ptk_line_cache_new(strtoul(cache_size, NULL, 10)) :
			     NULL;
	struct ptk_text_run run;
	struct ptk_error err;
	struct ptk_line line;
	size_t hits = 0;
	int rc;

	do {
		for (; cache && ptk_text_run(in, cache, &run);
		     hits += run.count)
			for (size_t i = 0; i < run.count; i++)
				put_parsed(&out->buf, run.kind, &run.stamp,
					   run.values[i]);
		rc = ptk_text_next(in, &line, &err);
		if (rc > 0 && !line.note)
			take_record(&line, cache, &out->buf);
	} while (rc > 0 && ptk_out_tick(out));
	if (cache)
		fprintf(stderr, "%zu hits\n", hits);
	ptk_line_cache_free(cache);
	return rc < 0 ? ptk_cli_fail(&err) : ptk_text_status(in, ptk_cli_warn);
}

static int put(const char *text, struct ptk_buf *buf)
{
	ptk_put_note(buf, "info", "key", text, NULL);
	ptk_put_head(buf, "mark", &(struct ptk_stamp){ 81000412337, 0, -1, 7 });
	ptk_put_field(buf, text);
	ptk_buf_text(buf, "\t0x1\t");
	ptk_put_module_name(buf, text);
	ptk_buf_char(buf, '!');
	ptk_put_symbol_name(buf, text);
	ptk_buf_text(buf, "+0x0");
	ptk_put_unknown(buf, 2);
	ptk_put_tag(buf, "text", text);
	ptk_put_tag(buf, "none", NULL);
	ptk_put_tag_dec(buf, "dec", UINT64_MAX);
	ptk_put_tag_hex(buf, "hex", 0xabc);
	ptk_buf_char(buf, '\n');
	return PTK_OK;
}

int main(int argc, char **argv)
{
	struct ptk_out out = ptk_cli_stdout();
	struct ptk_text_reader *in;
	struct ptk_error err;
	int status;

	if (argc < 2)
		return PTK_USAGE;
	if (strcmp(argv[1], "scanners") == 0)
		return compare_scanners();
	if (strcmp(argv[1], "put") == 0 && argc == 3)
		return ptk_cli_finish(&out, put(argv[2], &out.buf));
	in = ptk_text_open("-", &out, &err);
	if (!in)
		return ptk_cli_fail(&err);
	status = strcmp(argv[1], "copy") == 0 ? copy(in, &out) :
						parse(in, &out, argv[2]);
	ptk_text_close(in);
	return ptk_cli_finish(&out, status);
}
