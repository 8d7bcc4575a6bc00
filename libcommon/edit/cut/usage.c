/* usage.c - find what a trace needs of its modules, by decoding it. */
#include "edit/cut/usage.h"

#include "decode/decode.h"

struct usage {
	struct ptk_consumer consumer;
	struct ptk_trimmer *trimmer;
};

static void take_places(struct usage *u, const struct ptk_place *places,
			size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (places[i].known && places[i].module)
			ptk_trimmer_touch(u->trimmer, places[i].module,
					  places[i].offset, 0);
}

static void take_record(struct ptk_consumer *c,
			const struct ptk_trace_record *rec)
{
	struct usage *u = (struct usage *)c;

	take_places(u, &rec->ip, 1);
	take_places(u, &rec->target, 1);
	for (size_t i = 0; i < rec->tag_count; i++)
		if (rec->tags[i].type == PTK_TAG_PLACES)
			take_places(u, rec->tags[i].list.at,
				    rec->tags[i].list.count);
}

PTK_PRINTF(1, 2) static void say_nothing(const char *fmt, ...)
{
	(void)fmt;
}

int ptk_usage_find(const struct ptk_source *src,
		   const struct ptk_cut_options *opt, bool flow_only,
		   struct ptk_trimmer *trimmer, struct ptk_error *err)
{
	struct ptk_decode_options decode = {
		.mode = flow_only ? PTK_DECODE_EDGES : PTK_DECODE_BRANCHES,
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
