/* report.c - choose the pipelines that suit a recording, and make a page. */
#include "report/page/report.h"

#include "base/escape.h"
#include "process/outline.h"
#include "report/page/few-calls.h"
#include "report/page/sections.h"
#include "report/stat/page.h"

#include <stdlib.h>

/* Of PT, which the last calls are looked for in. */
#define TAIL_BYTES ((uint64_t)16 << 10)
#define ROWS "8"

struct page {
	const struct ptk_page_options *opt;
	struct ptk_outline outline;
	struct ptk_sections sections;
	struct ptk_buf file, search; /* as words of a command */
	struct ptk_buf text, command;
};

static void spell_arguments(struct page *p)
{
	const struct ptk_page_options *opt = p->opt;

	ptk_buf_text(&p->file, *opt->path == '-' ? "./" : "");
	ptk_put_shell_word(&p->file, opt->path);
	if (opt->sysroot) {
		ptk_buf_text(&p->search, " --sysroot ");
		ptk_put_shell_word(&p->search, opt->sysroot);
	}
	if (opt->debug_dir) {
		ptk_buf_text(&p->search, " --debug-dir ");
		ptk_put_shell_word(&p->search, opt->debug_dir);
	}
}

/* Takes what has been put into p->text. */
static void begin_section(struct page *p, const char *title)
{
	ptk_sections_add(&p->sections, title, ptk_buf_cstr(&p->text));
	p->text.len = 0;
}

/* Begins a pipeline. More options of ptk-decode may be appended. */
static void decode(struct page *p, const char *view)
{
	p->command.len = 0;
	ptk_buf_printf(&p->command, "ptk-decode%s%s", *view ? " " : "", view);
}

/* Either may be PTK_NO_TIME. last is included. */
static void between(struct page *p, uint64_t first, uint64_t last)
{
	if (first == PTK_NO_TIME && last == PTK_NO_TIME)
		return;
	ptk_buf_text(&p->command, " --time ");
	if (first != PTK_NO_TIME)
		ptk_put_time(&p->command, first);
	ptk_buf_char(&p->command, ',');
	if (last != PTK_NO_TIME)
		ptk_put_time(&p->command, last + 1);
}

/* Goes on to ptk-symbolize, and returns the pipeline so far. */
static const char *symbolize(struct page *p, bool lines)
{
	const char *search = ptk_buf_cstr(&p->search);

	ptk_buf_printf(&p->command, "%s %s | ptk-symbolize%s%s", search,
		       ptk_buf_cstr(&p->file), lines ? " --lines" : "", search);
	return ptk_buf_cstr(&p->command);
}

/* A command's output goes through a pipe, so it cannot see the terminal. */
static void put_filter(const struct page *p, const char *filter,
		       struct ptk_buf *out)
{
	ptk_buf_text(out, filter);
	if (p->opt->width && ptk_starts(filter, "ptk-stat"))
		ptk_buf_printf(out, " --width %u", p->opt->width);
}

/* Ends the pipeline with ptk-symbolize and a filter, and returns it. */
static const char *into(struct page *p, bool lines, const char *filter)
{
	symbolize(p, lines);
	ptk_buf_text(&p->command, " | ");
	put_filter(p, filter, &p->command);
	return ptk_buf_cstr(&p->command);
}

static void run(struct page *p, const char *title, bool lines,
		const char *filter)
{
	begin_section(p, title);
	ptk_sections_run(&p->sections, into(p, lines, filter));
}

static void add_facts(struct page *p)
{
	begin_section(p, "What was recorded");
	ptk_buf_printf(
		&p->command,
		"ptk-info%s %s | grep -E "
		"'^(command|date|backend|size|state|duration|cut|note) '",
		ptk_buf_cstr(&p->search), ptk_buf_cstr(&p->file));
	ptk_sections_run(&p->sections, ptk_buf_cstr(&p->command));
}

/* The signal that the wait status gave, where no record tells of one; or 0. */
static int32_t waited_signal(const struct ptk_outline *o)
{
	uint64_t number;

	return !(o->command_ending.flags & PTK_THREAD_FATAL) &&
			       ptk_info_number(&o->info, "exit-signal",
					       &number) ?
		       (int32_t)number :
		       0;
}

static void add_ending(struct page *p)
{
	const struct ptk_outline *o = &p->outline;
	const struct ptk_thread_event_body *ending = &o->command_ending;
	const char *unrecorded = ptk_info_text(&o->info, "no-thread-events");
	uint64_t status = (uint32_t)ending->number;
	uint64_t others = o->fatal_signals - (o->fatal_signals &&
					      ending->flags & PTK_THREAD_FATAL);

	if (ending->flags & PTK_THREAD_FATAL)
		ptk_buf_printf(&p->text, "%s killed the command.\n",
			       ptk_signal_name(ending->number).text);
	else if (waited_signal(o))
		ptk_buf_printf(
			&p->text,
			"%s killed the command. Only its wait status was "
			"recorded, so the thread and the\naddress are not "
			"known.\n",
			ptk_signal_name(waited_signal(o)).text);
	else if (ptk_info_number(&o->info, "exit-status", &status) ||
		 (ending->kind && !(ending->flags & PTK_THREAD_ALONE)))
		ptk_buf_printf(&p->text, "The command exited with status %s.\n",
			       ptk_figure_count(status).text);
	else
		ptk_buf_text(&p->text, "The recording does not say.\n");
	if (waited_signal(o) && unrecorded)
		ptk_buf_printf(&p->text,
			       "ptk-info says why, under no-thread-events.\n");
	if (others)
		ptk_buf_printf(&p->text, "Signals killed %s other process%s.\n",
			       ptk_figure_count(others).text,
			       others == 1 ? "" : "es");
	begin_section(p, "How it ended");
}

static void add_last_calls(struct page *p)
{
	const struct ptk_stamp *at = &p->outline.signal_stamp;

	decode(p, "--calls");
	ptk_buf_printf(&p->command, " --tid %d", at->tid);
	between(p, ptk_outline_tail(&p->outline, at->tid, at->time, TAIL_BYTES),
		at->time);
	run(p, "The last calls", true, "ptk-render --to tree --last 4");
}

/* Returns whether there are any to show. */
static bool add_stacks(struct page *p)
{
	const struct ptk_outline *o = &p->outline;
	uint64_t signal = o->signal.kind ? o->signal_stamp.time : PTK_NO_TIME;
	uint64_t snapshot = o->snapshot_time;
	const char *title = "The stacks at the signal";

	decode(p, "--stacks");
	if (signal != PTK_NO_TIME && snapshot != PTK_NO_TIME) {
		title = "The stacks at the last snapshot and at the signal";
		between(p, PTK_MIN(signal, snapshot),
			PTK_MAX(signal, snapshot));
	} else if (signal != PTK_NO_TIME) {
		between(p, signal, signal);
	} else if (waited_signal(o)) {
		title = "The last stacks";
		between(p, snapshot, PTK_NO_TIME);
	} else if (snapshot != PTK_NO_TIME) {
		title = "The stacks at the last snapshot";
		between(p, snapshot, snapshot);
	} else {
		return false;
	}
	run(p, title, true, "ptk-render --to backtrace");
	/* The thread may have slept since before a snapshot's oldest byte. */
	if (signal != PTK_NO_TIME &&
	    ptk_outline_has_flow(o, o->signal_stamp.tid))
		add_last_calls(p);
	return true;
}

/* Returns the path of the symbolized edges, or NULL. */
static const char *add_hot_code(struct page *p)
{
	struct ptk_buf filter = { 0 };
	const char *edges;

	decode(p, "--edges");
	put_filter(p, "ptk-stat --top 5", &filter);
	begin_section(p, "What ran most");
	edges = ptk_sections_run_saved(&p->sections, symbolize(p, false),
				       ptk_buf_cstr(&filter));
	ptk_buf_free(&filter);
	return edges;
}

/* A span for every call would cost many times what all the rest does. */
static void add_slowest_calls(struct page *p, const char *edges)
{
	static const char *const remarks[] = {
		[PTK_CHOSE_NONE] =
			"Not run, since the calls are too many to time "
			"quickly; --function RE picks some.\n",
		[PTK_CHOSE_SOME] = "The calls are too many to time quickly, so "
				   "these are of a few functions.\n",
		[PTK_CHOSE_PROGRAMS] =
			"The calls are too many to time quickly, "
			"so those of libraries are left out.\n",
		[PTK_CHOSE_ALL] = "",
	};
	const char *title = p->outline.switches ?
				    "The slowest calls, and waits" :
				    "The slowest calls";
	struct ptk_buf functions = { 0 };
	enum ptk_choice_of_calls choice =
		ptk_choose_few_calls(edges, &functions);

	ptk_buf_text(&p->text, remarks[choice]);
	decode(p, "--spans");
	if (functions.len) {
		ptk_buf_text(&p->command, " --function ");
		ptk_put_shell_word(&p->command, ptk_buf_cstr(&functions));
	}
	ptk_buf_free(&functions);
	if (choice != PTK_CHOSE_NONE) {
		run(p, title, false, "ptk-stat --latency --top 3");
		return;
	}
	begin_section(p, title);
	ptk_sections_suggest(&p->sections,
			     into(p, false, "ptk-stat --latency"));
}

static void add_flow(struct page *p)
{
	const struct ptk_outline *o = &p->outline;
	bool has_stacks = add_stacks(p);
	const char *edges = o->samples ? NULL : add_hot_code(p);

	if (ptk_info_text(&o->info, "only")) {
		decode(p, "--calls");
		run(p, "Callbacks", false, "ptk-callback-map --tree");
	} else if (edges && !has_stacks) {
		add_slowest_calls(p, edges);
	}
}

static void add_tables(struct page *p)
{
	const struct ptk_outline *o = &p->outline;
	/* The cheapest view of the flow that keeps the other records. */
	const char *view = o->flow_bytes ? "--profile 10000" : "";

	if (o->flow_bytes)
		add_flow(p);
	if (o->samples || o->counters) {
		decode(p, view);
		run(p, o->samples ? "Samples" : "Counters", false,
		    "ptk-stat --top " ROWS);
	}
	if (o->memory_samples) {
		decode(p, view);
		run(p, "Slow loads", false, "ptk-stat --mem --top " ROWS);
	}
}

static void add_losses(struct page *p)
{
	const struct ptk_outline *o = &p->outline;
	const struct ptk_table *messages = &p->sections.messages;

	if (o->losses)
		ptk_buf_printf(
			&p->text,
			"The recorder lost data %s time%s; ptk-info says "
			"when and why.\n",
			ptk_figure_count(o->losses).text,
			o->losses == 1 ? "" : "s");
	if (ptk_info_text(&o->info, "pt-snapshot"))
		ptk_buf_text(&p->text, "Only the newest trace before each "
				       "snapshot was kept.\n");
	if (!o->flow_bytes && !o->samples && !o->counters)
		ptk_buf_text(
			&p->text,
			"The recording holds no trace, sample or counter.\n");
	for (size_t i = 0; i < messages->values.count; i++)
		ptk_buf_printf(&p->text, "%s\n",
			       ptk_table_key(messages->values.at[i], NULL));
	if (!p->text.len)
		ptk_buf_text(&p->text, "Nothing was lost.\n");
	begin_section(p, "What is missing");
}

static int read_outline(struct page *p, struct ptk_error *err)
{
	struct ptk_source *src = ptk_source_open(p->opt->path, err);
	int rc = src ? ptk_outline_read(&p->outline, src, err) : -1;

	ptk_source_close(src);
	return rc;
}

int ptk_report_page(const struct ptk_page_options *opt, struct ptk_out *out,
		    struct ptk_error *err)
{
	struct page p = { .opt = opt };
	int status = read_outline(&p, err);

	if (status == 0) {
		spell_arguments(&p);
		add_facts(&p);
		add_ending(&p);
		add_tables(&p);
		ptk_sections_write(&p.sections, out);
		add_losses(&p);
		ptk_sections_write(&p.sections, out);
		status = p.sections.status	   ?:
				 p.outline.damages ? PTK_DAMAGED :
						     PTK_OK;
	}
	ptk_sections_clear(&p.sections);
	ptk_outline_clear(&p.outline);
	ptk_buf_free(&p.file);
	ptk_buf_free(&p.search);
	ptk_buf_free(&p.text);
	ptk_buf_free(&p.command);
	return status;
}
