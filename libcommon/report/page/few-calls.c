/* few-calls.c - choose functions whose calls are few enough to time quickly. */
#include "report/page/few-calls.h"

#include "report/stat/tally.h"
#include "text/reader.h"

/* A span costs about a microsecond on its way through a pipeline. */
#define CALLS_MAX 30000
/* These keep the expression short enough to read. */
#define FUNCTIONS_MAX 8
#define NAME_LENGTH_MAX 60

struct calls {
	uint64_t all, own;
	struct ptk_tally functions, programs; /* that are in no library */
};

static bool is_library(struct ptk_str module)
{
	return ptk_str_starts(module, "[") ||
	       memmem(module.at, module.len, ".so", 3);
}

/* The linker adds these to every program. */
static bool is_startup(struct ptk_str symbol)
{
	static const char *const names[] = {
		"_start",
		"_init",
		"_fini",
		"frame_dummy",
		"register_tm_clones",
		"deregister_tm_clones",
		"__do_global_dtors_aux",
		"[lazy-binder]",
	};

	for (size_t i = 0; i < PTK_COUNT(names); i++)
		if (ptk_str_is(symbol, names[i]))
			return true;
	return false;
}

static void count_edge(struct calls *c, const struct ptk_line *line,
		       uint64_t count)
{
	struct ptk_amount amount = { count, count };
	struct ptk_place_text to;

	/* A jump to a function's start is a tail call. */
	if (!ptk_place_parse(line->col[PTK_COL_TARGET_PLACE], &to) ||
	    (to.offset && !ptk_str_is(line->col[PTK_COL_WHAT], "call")) ||
	    memmem(to.symbol.at, to.symbol.len, "@plt", 4))
		return;
	c->all += count;
	if (!to.symbol.len || is_library(to.module) || is_startup(to.symbol))
		return;
	c->own += count;
	ptk_tally_add(&c->functions, &to.function, 1, amount);
	ptk_tally_add(&c->programs, &to.module, 1, amount);
}

static void put_literal(struct ptk_buf *expression, struct ptk_str name)
{
	for (size_t i = 0; i < name.len; i++) {
		if (strchr("\\.[]()*+?{}|^$", name.at[i]))
			ptk_buf_char(expression, '\\');
		ptk_buf_char(expression, name.at[i]);
	}
}

/* The most called of the rows that fit. Returns whether there are any. */
static bool put_rows(struct ptk_tally *tally, const char *end,
		     struct ptk_buf *expression)
{
	uint64_t calls = 0;
	size_t taken = 0;

	ptk_tally_rank(tally);
	for (size_t i = 0;
	     i < tally->rows.values.count && taken < FUNCTIONS_MAX; i++) {
		const struct ptk_amount *row = tally->rows.values.at[i];

		if (row->count > CALLS_MAX - calls ||
		    ptk_row_key(row).len > NAME_LENGTH_MAX)
			continue;
		calls += row->count;
		ptk_buf_text(expression, taken++ ? "|" : "^(");
		put_literal(expression, ptk_row_key(row));
	}
	ptk_buf_text(expression, taken ? end : "");
	return taken;
}

static enum ptk_choice_of_calls choose(struct calls *c,
				       struct ptk_buf *expression)
{
	if (c->all <= CALLS_MAX)
		return PTK_CHOSE_ALL;
	if (c->own <= CALLS_MAX &&
	    c->programs.rows.values.count <= FUNCTIONS_MAX &&
	    put_rows(&c->programs, ")!", expression))
		return PTK_CHOSE_PROGRAMS;
	return put_rows(&c->functions, ")$", expression) ? PTK_CHOSE_SOME :
							   PTK_CHOSE_NONE;
}

enum ptk_choice_of_calls ptk_choose_few_calls(const char *edges_path,
					      struct ptk_buf *expression)
{
	struct ptk_error ignored; /* ptk-stat reads the same lines, and says */
	struct ptk_text_reader *in = ptk_text_open(edges_path, NULL, &ignored);
	enum ptk_choice_of_calls choice;
	struct calls c = { 0 };
	struct ptk_line line;
	uint64_t count;

	if (!in)
		return PTK_CHOSE_NONE;
	while (ptk_text_next(in, &line, &ignored) > 0)
		if (!line.note && ptk_line_number(in, &line, "count", 1, &count,
						  &ignored) == 0)
			count_edge(&c, &line, count);
	ptk_text_close(in);
	choice = choose(&c, expression);
	ptk_tally_clear(&c.functions);
	ptk_tally_clear(&c.programs);
	return choice;
}
