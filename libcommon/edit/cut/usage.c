/* usage.c - find what a trace needs of its modules, by decoding it. */
#include "edit/cut/usage.h"

#include "decode/decode.h"
#include "process/outline.h"

struct usage {
	struct ptk_consumer consumer;
	struct ptk_trimmer *trimmer;
};

/* A return address is named by the byte before it, which is the call's. */
static void take_place(struct usage *u, const struct ptk_place *place,
		       bool is_return)
{
	if (place->known && place->module)
		ptk_trimmer_touch(u->trimmer, place->module,
				  place->offset - (is_return && place->offset),
				  0);
}

static bool is_resumed(const struct ptk_tag *resume, size_t frame)
{
	for (size_t i = 0; resume && i < resume->list.count; i++)
		if (((const uint64_t *)resume->list.at)[i] == frame)
			return true;
	return false;
}

static void take_record(struct ptk_consumer *c,
			const struct ptk_trace_record *rec)
{
	const struct ptk_tag *end = rec->tags + rec->tag_count, *resume = NULL;
	struct usage *u = (struct usage *)c;

	take_place(u, &rec->ip, false);
	take_place(u, &rec->target, false);
	for (const struct ptk_tag *tag = rec->tags; tag < end; tag++)
		if (tag->type == PTK_TAG_NUMBERS && !strcmp(tag->key, "resume"))
			resume = tag;
	for (const struct ptk_tag *tag = rec->tags; tag < end; tag++) {
		bool chain = tag->type == PTK_TAG_PLACES &&
			     !strcmp(tag->key, "chain");

		for (size_t i = 0;
		     tag->type == PTK_TAG_PLACES && i < tag->list.count; i++)
			take_place(u,
				   (const struct ptk_place *)tag->list.at + i,
				   chain && i && !is_resumed(resume, i));
	}
}

PTK_PRINTF(1, 2) static void say_nothing(const char *fmt, ...)
{
	(void)fmt;
}

static int decode_view(const struct ptk_source *src,
		       const struct ptk_cut_options *opt,
		       enum ptk_decode_mode mode, struct ptk_trimmer *trimmer,
		       struct ptk_error *err)
{
	struct ptk_decode_options decode = {
		.mode = mode,
		.span = opt->span,
		.tids = opt->tids,
		.warn = say_nothing,
		.progress = opt->progress,
		.touch = ptk_trimmer_touch,
		.user = trimmer,
	};
	struct ptk_search search = { .sysroot = opt->search.sysroot };
	struct ptk_source *again = ptk_source_reopen(src, err);
	struct usage usage = { { .record = take_record }, trimmer };
	struct ptk_modules *modules;
	int status;

	if (!again)
		return -1;
	modules = ptk_modules_new(&search);
	status = ptk_decode(again, modules, &decode, &usage.consumer, err);
	ptk_modules_free(modules);
	ptk_source_close(again);
	return status == PTK_FAILED ? -1 : 0;
}

/* Returns 1 if the recording is of a crash or has snapshots, 0 if not, or -1.
 */
static int has_stacks(const struct ptk_source *src, struct ptk_error *err)
{
	struct ptk_source *again = ptk_source_reopen(src, err);
	struct ptk_outline o = { 0 };
	int rc = again ? ptk_outline_read(&o, again, err) : -1;

	if (rc == 0)
		rc = o.flow_bytes &&
		     (o.signal.kind || ptk_info_text(&o.info, "exit-signal") ||
		      ptk_info_text(&o.info, "pt-snapshot"));
	ptk_outline_clear(&o);
	ptk_source_close(again);
	return rc;
}

int ptk_usage_find(const struct ptk_source *src,
		   const struct ptk_cut_options *opt, bool flow_only,
		   struct ptk_trimmer *trimmer, struct ptk_error *err)
{
	int stacks = has_stacks(src, err);

	/* Saved stacks name code that ran before the trace begins. */
	if (stacks < 0 || (stacks && decode_view(src, opt, PTK_DECODE_STACKS,
						 trimmer, err) < 0))
		return -1;
	if (stacks)
		ptk_trimmer_keep_lines(trimmer);
	return decode_view(src, opt,
			   flow_only ? PTK_DECODE_EDGES : PTK_DECODE_BRANCHES,
			   trimmer, err);
}
