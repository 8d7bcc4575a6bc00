/* usage.c - find what a trace needs of its modules, by decoding it. */
#include "edit/cut/usage.h"

#include "text/line.h"

struct usage {
	struct ptk_modules *modules;
	struct ptk_trimmer *trimmer;
};

static void take_places(struct usage *u, struct ptk_str places)
{
	struct ptk_place_text place;
	struct ptk_str text;

	while (ptk_parse_field(&places, ';', &text)) {
		struct ptk_module *mod =
			ptk_place_parse(text, &place) ?
				ptk_modules_by_name(u->modules, place.module) :
				NULL;

		if (mod)
			ptk_trimmer_touch(u->trimmer, mod, place.offset, 0);
	}
}

static void take_line(struct usage *u, struct ptk_str line)
{
	struct ptk_str field, places;

	for (size_t i = 0; ptk_parse_field(&line, '\t', &field); i++) {
		if (i == PTK_COL_PLACE || i == PTK_COL_TARGET_PLACE)
			take_places(u, field);
		else if (i >= PTK_COLUMNS && ptk_tag_places(field, &places))
			take_places(u, places);
	}
}

/* The decoder hands over whole lines. */
static void take_lines(void *usage, struct ptk_str lines)
{
	struct ptk_str line;

	while (ptk_parse_field(&lines, '\n', &line))
		if (line.len && *line.at != '#')
			take_line(usage, line);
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
	struct usage usage = { .trimmer = trimmer };
	struct ptk_out out = { .take = take_lines, .user = &usage };
	int status;

	if (!again)
		return -1;
	usage.modules = ptk_modules_new(&search);
	status = ptk_decode(again, usage.modules, &decode, &out, err);
	ptk_out_finish(&out);
	ptk_modules_free(usage.modules);
	ptk_source_close(again);
	return status == PTK_FAILED ? -1 : 0;
}
