/* reader.c - a stream of lines: its beginning, its end and its faults. */
#include "text/reader-private.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "cli/cli.h"
#include "file/container/frame.h"
#include "perf/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* How far past a bad line's start to look for signs of a binary file. */
#define SNIFFED 512

struct ptk_text_reader *ptk_text_open(const char *path, struct ptk_out *out,
				      struct ptk_error *err)
{
	int fd = ptk_file_open_input(path, err);
	struct ptk_text_reader *r;

	if (fd < 0)
		return NULL;
	r = PTK_NEW(struct ptk_text_reader);
	r->name = ptk_strdup(ptk_file_input_name(path));
	r->standard = ptk_file_is_standard(path);
	ptk_input_init(&r->in, fd, out);
	return r;
}

void ptk_text_close(struct ptk_text_reader *r)
{
	if (!r)
		return;
	ptk_input_free(&r->in);
	free(r->name);
	free(r);
}

const char *ptk_text_name(const struct ptk_text_reader *r)
{
	return r->name;
}

void ptk_text_watch(struct ptk_text_reader *r,
		    void (*progress)(uint64_t done_bytes, uint64_t total_bytes))
{
	if (!r->standard)
		r->in.progress = progress;
}

bool ptk_text_wait(struct ptk_text_reader *r, unsigned ms)
{
	return ptk_input_ready(&r->in) || r->in.ended ||
	       ptk_input_readable(&r->in, (int)PTK_MIN(ms, INT32_MAX));
}

int ptk_text_error(const struct ptk_text_reader *r, struct ptk_error *err,
		   const char *fmt, ...)
{
	char cause[sizeof(err->text)];
	va_list args;

	va_start(args, fmt);
	vsnprintf(cause, sizeof(cause), fmt, args);
	va_end(args);
	return ptk_error_set(err, "%s: line %" PRIu64 ": %s", r->name,
			     r->number, cause);
}

static bool is_recording(struct ptk_str bytes)
{
	return ptk_str_starts(bytes, PTK_PERF_MAGIC) ||
	       ptk_str_starts(bytes, "2ELIFREP") ||
	       ptk_frame_version((const uint8_t *)bytes.at, bytes.len);
}

static int refuse_recording(const struct ptk_text_reader *r,
			    struct ptk_error *err)
{
	const char *self = ptk_cli_invocation();
	struct ptk_buf file = { 0 };

	ptk_put_shell_word(&file, r->standard ? "FILE" : r->name);
	ptk_error_set(err,
		      "%s is a binary recording, not lines of text; decode it "
		      "first: ptk-decode %s | %s%s",
		      r->name, ptk_buf_cstr(&file),
		      ptk_starts(self, "ptk-symbolize") ? "" :
							  "ptk-symbolize | ",
		      self);
	ptk_buf_free(&file);
	return -1;
}

/* Reports the line at start. If it is no text at all, that is the cause. */
static int refuse(const struct ptk_text_reader *r, const char *start,
		  const char *cause, struct ptk_error *err)
{
	struct ptk_str rest = { start,
				(size_t)(r->in.data + r->in.len - start) };

	if (is_recording(rest))
		return refuse_recording(r, err);
	if (ptk_str_starts(rest, "\xff\xfe") ||
	    ptk_str_starts(rest, "\xfe\xff"))
		cause = "the text is UTF-16; convert it with "
			"iconv -f UTF-16 -t UTF-8";
	else if (ptk_str_starts(rest, "\x1f\x8b") ||
		 ptk_str_starts(rest, "\x28\xb5\x2f\xfd") ||
		 ptk_str_starts(rest, "\3757zXZ"))
		cause = "this is binary, compressed data; decompress it first "
			"(a recording then needs ptk-decode)";
	else if (memchr(start, '\0', PTK_MIN(rest.len, SNIFFED)))
		cause = "this is binary data, not lines of text; a recording "
			"goes through ptk-decode first";
	return ptk_text_error(r, err, "%s", cause);
}

static int refuse_length(const struct ptk_text_reader *r, const char *start,
			 struct ptk_error *err)
{
	char cause[80];

	snprintf(cause, sizeof(cause), "longer than the limit of %zu MiB",
		 PTK_LINE_LIMIT >> 20);
	return refuse(r, start, cause, err);
}

/* Returns 1 if a line is ready, 0 at the end, or -1. */
static int wait_for_line(struct ptk_text_reader *r, struct ptk_error *err)
{
	int rc = ptk_input_ready(&r->in) ? 1 : ptk_input_wait(&r->in);

	if (rc < 0 && errno != EMSGSIZE)
		return ptk_error_sys(err, "%s: cannot read", r->name);
	if (rc < 0) {
		r->number++;
		return refuse_length(r, r->in.data + r->in.at, err);
	}
	if (rc == 0 && !r->any)
		return ptk_error_set(err, "%s is empty%s", r->name,
				     r->in.may_block ?
					     "; did the command before this "
					     "one fail, or match nothing?" :
					     "");
	r->finished = rc == 0;
	return rc;
}

/* Joining files can leave a "#ptk" right after an "#end" that had no newline.
 * Returns the length of the line that text starts with. */
static size_t unjoin(struct ptk_str text)
{
	size_t at = strlen("#end\t");
	struct ptk_str rest;

	if (!ptk_str_starts(text, "#end\t"))
		return text.len;
	while (at < text.len && text.at[at] >= '0' && text.at[at] <= '9')
		at++;
	rest = (struct ptk_str){ text.at + at, text.len - at };
	return ptk_str_starts(rest, "#ptk") ||
			       ptk_str_starts(rest, BYTE_ORDER_MARK "#ptk") ?
		       at :
		       text.len;
}

/* Takes the line that is ready, without what editors add around it. */
static char *take_line(struct ptk_text_reader *r, size_t *len)
{
	struct ptk_line_input *in = &r->in;
	char *text = in->data + in->at;
	size_t whole = in->ends[in->next] - in->at;

	/* Only what is left of a joined line follows no newline. */
	r->number += in->at == 0 || text[-1] == '\n';
	*len = unjoin((struct ptk_str){ text, whole });
	in->at += *len;
	if (*len == whole) {
		in->at++;
		in->next++;
	}
	if (ptk_str_starts((struct ptk_str){ text, *len }, BYTE_ORDER_MARK)) {
		text += strlen(BYTE_ORDER_MARK);
		*len -= strlen(BYTE_ORDER_MARK);
	}
	while (*len && (text[*len - 1] == '\r' || text[*len - 1] == ' ' ||
			text[*len - 1] == '\t'))
		(*len)--;
	return text;
}

/* People who type "#ptk 1" and "#end 0" use a space. */
static void split_at_space(struct ptk_line *line)
{
	struct ptk_str rest = line->col[0];
	uint64_t number;

	if (!ptk_str_starts(rest, "#ptk ") && !ptk_str_starts(rest, "#end "))
		return;
	while (rest.len && (rest.at < line->col[0].at + 4 || *rest.at == ' ')) {
		rest.at++;
		rest.len--;
	}
	if (ptk_parse_number(rest, &number)) {
		line->col[0].len = 4;
		line->col[1] = rest;
	}
}

/* Keeps count of "#ptk" and "#end". Returns 0, or -1 with the cause. */
static int follow_note(struct ptk_text_reader *r, struct ptk_line *line,
		       struct ptk_error *err)
{
	uint64_t value;
	bool begin;

	split_at_space(line);
	begin = ptk_str_is(line->col[0], "#ptk");
	if (!begin && !ptk_str_is(line->col[0], "#end"))
		return 0;
	if (!ptk_parse_number(line->col[1], &value) || (begin && !value))
		return ptk_error_set(err, "%s '%.*s'",
				     begin ? "#ptk needs a version, not" :
					     "#end needs a status, not",
				     (int)PTK_MIN(line->col[1].len, 60),
				     line->col[1].at);
	if (begin && value > PTK_LINES_VERSION)
		return ptk_error_set(err,
				     "version %" PRIu64 " of the line format "
				     "needs a newer ptkit; this one reads %d",
				     value, PTK_LINES_VERSION);
	r->unended += begin ? 1 : -1;
	if (!begin && !r->writer_status)
		r->writer_status = value;
	return 0;
}

/* Whether the writer died, or head -c struck, inside the latest line. */
static bool was_cut(const struct ptk_text_reader *r)
{
	return r->unended > 0 && r->in.unterminated && r->in.at == r->in.len;
}

int ptk_text_next(struct ptk_text_reader *r, struct ptk_line *line,
		  struct ptk_error *err)
{
	int rc;

	while ((rc = wait_for_line(r, err)) > 0) {
		size_t len;
		char *text = take_line(r, &len);

		/* grep -A, -B and -C put "--" between their groups. */
		if (!len || ptk_str_is((struct ptk_str){ text, len }, "--"))
			continue;
		if (len > PTK_LINE_LIMIT)
			return refuse_length(r, text, err);
		r->any = true;
		line->number = r->number;
		if (ptk_line_parse(line, text, len, r->in.scanner, err) == 0 &&
		    (!line->note || follow_note(r, line, err) == 0))
			return 1;
		if (!was_cut(r))
			return refuse(r, text, err->text, err);
		r->dropped_last = true;
	}
	return rc;
}

int ptk_text_status(const struct ptk_text_reader *r, ptk_warn_fn *warn)
{
	if (!r->finished || (r->unended <= 0 && !r->writer_status))
		return PTK_OK;
	if (r->dropped_last)
		warn("%s: cut short inside line %" PRIu64 ", which is left "
		     "out; the results are partial",
		     r->name, r->number);
	else if (r->unended > 0)
		warn("%s: cut short (#ptk has no #end); the results are "
		     "partial",
		     r->name);
	else
		warn("%s: its writer ended with status %" PRIu64 " (%s); the "
		     "results are partial",
		     r->name, r->writer_status,
		     r->writer_status == PTK_DAMAGED ? "damaged or cut input" :
						       "a failure");
	return PTK_DAMAGED;
}

int ptk_text_filter_next(struct ptk_text_reader *r, struct ptk_line *line,
			 struct ptk_error *err)
{
	struct ptk_out *out = r->in.out;
	int rc = ptk_out_tick(out) ? ptk_text_next(r, line, err) : 0;

	if (rc <= 0)
		return rc;
	if (!r->begun)
		ptk_put_begin(&out->buf);
	r->begun = true;
	if (line->note && !ptk_str_is(line->col[0], "#ptk") &&
	    !ptk_str_is(line->col[0], "#end"))
		ptk_put_line(&out->buf, line);
	return 1;
}

int ptk_text_filter_end(struct ptk_text_reader *r, int result,
			const struct ptk_error *err, ptk_warn_fn *warn)
{
	int status = PTK_FAILED;

	if (result < 0)
		warn("%s", err->text);
	else
		status = ptk_text_status(r, warn) ?: result;
	if (r->begun)
		ptk_put_end(&r->in.out->buf, status);
	return status;
}

int ptk_text_bad_number(const struct ptk_text_reader *r, const char *key,
			struct ptk_str text, struct ptk_error *err)
{
	return ptk_text_error(r, err, "%s= is '%.*s', not a number below 2^64",
			      key, (int)PTK_MIN(text.len, 60), text.at);
}
