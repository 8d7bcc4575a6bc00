/* lines.c - fuzz the line reader, and the filters behind it. */
#include "common.h"

#include "report/callchain/filter.h"
#include "report/render/render.h"
#include "report/stat/stat.h"
#include "report/symbolize/symbolize.h"

static void run_symbolize(const char *path, struct ptk_out *out)
{
	struct ptk_symbolize_options opt = { .search = fuzz_search,
					     .lines = true,
					     .demangle = true };
	struct ptk_error err;
	struct ptk_text_reader *in = ptk_text_open(path, out, &err);

	ptk_symbolize(in, out, &opt);
	ptk_text_close(in);
}

static void run_filter(const char *path, struct ptk_out *out, unsigned mode)
{
	struct ptk_chain_options opt = { .user_only = mode == 1,
					 .fold_recursion = mode == 2,
					 .keep_empty = mode == 3,
					 .depth = mode };
	struct ptk_chain_filter *filter = ptk_chain_filter_new();
	struct ptk_error err;
	struct ptk_text_reader *in = ptk_text_open(path, out, &err);

	ptk_chain_filter_run(filter, &opt, in, out, &err);
	ptk_text_close(in);
	ptk_chain_filter_free(filter);
}

static void run_stat(const char *path, struct ptk_out *out, unsigned mode)
{
	struct ptk_stat_options opt = { .mode = mode / 2,
					.paths = &path,
					.path_count = 1,
					.keys = "symbol,target,tid,comm",
					.inclusive = mode % 2,
					.warn = fuzz_warn };
	struct ptk_page page = { out, .width = 60, .top = 5, .tsv = mode % 2 };
	struct ptk_error err;

	ptk_stat(&opt, &page, &err);
}

static void run_render(const char *path, struct ptk_out *out, unsigned mode)
{
	struct ptk_render_options opt = {
		.format = mode, .path = path, .top = 10, .warn = fuzz_warn
	};
	struct ptk_error err;

	ptk_render(&opt, out, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file("input", data, size);
	struct ptk_out out = fuzz_output();
	unsigned turn = fuzz_mode(size, 8);

	run_filter(path, &out, fuzz_mode(size, 5));
	/* Each of these sets tens of megabytes aside, which is slow under ASan.
	 */
	if (turn == 0)
		run_symbolize(path, &out);
	else if (turn == 1)
		run_stat(path, &out,
			 fuzz_mode(size / 8, 2 * (PTK_STAT_MERGE + 1)));
	else if (turn == 2)
		run_render(path, &out, fuzz_mode(size / 8, PTK_RENDER_DOT + 1));
	ptk_out_finish(&out);
	return 0;
}
