/* print.c - the consumer that writes records as lines. */
#include "print/print.h"

#include "decode/decode.h"
#include "print/columns.h"
#include "print/flow.h"

#include <inttypes.h>
#include <stdlib.h>

struct held_gap {
	uint64_t time;
	char *line;
};

struct printer {
	struct ptk_consumer consumer;
	struct ptk_out *out;
	struct ptk_flow_printer *flow;
	struct ptk_buf notes; /* that the lines to come need */

	/* With --edges and --counts, the output must not depend on how the
	 * work was split. So notes and gaps wait, and are sorted before the
	 * first count. */
	bool holding;
	PTK_VEC(struct held_gap) gaps;
};

static int compare_gaps(const void *left, const void *right)
{
	const struct held_gap *a = left, *b = right;

	return a->time != b->time ? PTK_ORDER(a->time, b->time) :
				    strcmp(a->line, b->line);
}

/* "#trace" lines, then "#module" lines. */
static int compare_notes(const void *left, const void *right)
{
	const char *a = *(char *const *)left, *b = *(char *const *)right;

	return a[1] != b[1] ? PTK_ORDER(b[1], a[1]) : strcmp(a, b);
}

static void release_held(struct printer *p)
{
	PTK_VEC(char *) lines = { 0 };
	char *rest = (char *)ptk_buf_cstr(&p->notes), *line;

	while ((line = strsep(&rest, "\n")) && *line)
		*PTK_PUSH(lines) = line;
	PTK_SORT(lines, compare_notes);
	for (size_t i = 0; i < lines.count; i++)
		ptk_buf_printf(&p->out->buf, "%s\n", lines.at[i]);
	PTK_SORT(p->gaps, compare_gaps);
	for (size_t i = 0; i < p->gaps.count; i++) {
		ptk_buf_text(&p->out->buf, p->gaps.at[i].line);
		ptk_out_tick(p->out);
		free(p->gaps.at[i].line);
	}
	free(lines.at);
	free(p->gaps.at);
	p->notes.len = 0;
	p->holding = false;
}

static void put_only(struct printer *p, const struct ptk_trace_record *rec)
{
	ptk_module_announce(rec->ip.module, &p->notes);
	ptk_buf_text(&p->out->buf, "#only\t");
	ptk_buf_str(&p->out->buf, ptk_module_name(rec->ip.module));
	ptk_buf_printf(&p->out->buf, "\t0x%" PRIx64 "\t0x%" PRIx64 "\n",
		       rec->ip.offset, rec->target.offset);
}

/* Puts the notes before the line that starts at this length. */
static void insert_notes(struct printer *p, size_t at)
{
	struct ptk_buf *buf = &p->out->buf;

	ptk_buf_reserve(buf, p->notes.len);
	memmove(buf->data + at + p->notes.len, buf->data + at, buf->len - at);
	memcpy(buf->data + at, p->notes.data, p->notes.len);
	buf->len += p->notes.len;
	p->notes.len = 0;
}

static void put_record(struct ptk_consumer *c,
		       const struct ptk_trace_record *rec)
{
	struct printer *p = (struct printer *)c;
	struct ptk_buf *buf = &p->out->buf;
	size_t start;

	if (p->holding &&
	    (rec->kind == PTK_RECORD_BRANCH || rec->kind == PTK_RECORD_INSN ||
	     rec->kind == PTK_RECORD_END))
		release_held(p);
	start = buf->len;
	switch (rec->kind) {
	case PTK_RECORD_BEGIN:
		ptk_put_begin(buf);
		break;
	case PTK_RECORD_INFO:
		ptk_put_note(buf, "info", rec->tags->key, rec->tags->text,
			     NULL);
		break;
	case PTK_RECORD_ONLY:
		put_only(p, rec);
		break;
	case PTK_RECORD_MODULE:
		ptk_module_announce(rec->ip.module, &p->notes);
		break;
	case PTK_RECORD_END:
		ptk_put_end(buf, (int)rec->tags->number);
		__attribute__((fallthrough));
	case PTK_RECORD_PAUSE:
		c->stopped = !ptk_out_flush(p->out);
		return;
	default:
		ptk_put_head(buf, ptk_record_kind_name(rec->kind), &rec->stamp);
		ptk_put_tail(buf, &p->notes, rec);
		break;
	}
	if (p->holding && rec->kind == PTK_RECORD_GAP) {
		*PTK_PUSH(p->gaps) =
			(struct held_gap){ rec->stamp.time,
					   ptk_memdup(buf->data + start,
						      buf->len - start) };
		buf->len = start;
	} else if (!p->holding && p->notes.len) {
		insert_notes(p, start);
	}
	c->stopped = !ptk_out_tick(p->out);
}

static const uint64_t *put_steps(struct ptk_consumer *c,
				 const struct ptk_run *run,
				 const uint64_t *event, const uint64_t *end)
{
	struct printer *p = (struct printer *)c;

	event = ptk_flow_print(p->flow, run, event, end);
	c->stopped = p->out->error;
	return event;
}

int ptk_print(struct ptk_source *src, struct ptk_modules *mods,
	      const struct ptk_decode_options *opt, struct ptk_out *out,
	      struct ptk_error *err)
{
	struct printer p = { .consumer = { .record = put_record,
					   .steps = put_steps },
			     .out = out,
			     .flow = ptk_flow_printer_new(opt->mode, out),
			     .holding = opt->mode == PTK_DECODE_EDGES ||
					opt->mode == PTK_DECODE_COUNTS };
	int status = ptk_decode(src, mods, opt, &p.consumer, err);

	ptk_flow_printer_free(p.flow);
	ptk_buf_free(&p.notes);
	return status;
}
