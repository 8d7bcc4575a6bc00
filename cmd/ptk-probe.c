/* ptk-probe - what this machine can record, why not, and the remedy. */
#include "config.h"

#include "base/escape.h"
#include "base/file.h"
#include "capture/hardware/catalog.h"
#include "capture/hardware/probe.h"
#include "cli/cli.h"

#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef CAPTURE_ONLY
#define HAS_DECODER false
#else
#define HAS_DECODER true
#endif

#define INDENT 19
#define NARROWEST 50

enum {
	OPT_REQUIRE = PTK_LONG_ONLY,
	OPT_TSV,
	OPT_EVENTS,
	OPT_SELFTEST,
	OPT_ROUTINE
};

static const struct ptk_option option_list[] = {
	{ OPT_REQUIRE, "require", "WAY",
	  "only this way, and fail without it; repeatable:\n"
	  "counters, pebs, pt, lbr, timer, kernel, software" },
	PTK_OPTION_TSV(OPT_TSV),
	{ OPT_EVENTS, "events", NULL,
	  "list the event names that are known here" },
	{ OPT_SELFTEST, "selftest", NULL,
	  "record a known routine each way and check it; or\n"
	  "check the FILEs that a target wrote" },
	{ OPT_ROUTINE, "routine", "TEST", "run that routine, for --selftest" },
	{ 0 },
};

static const struct ptk_command command = {
	.name = "ptk-probe",
	.usage = "[--require WAY]... [--tsv]\n"
		 "--selftest [--require WAY]... [--tsv] [FILE]...\n"
		 "--events",
	.summary =
		"Show what this machine can record; and if not, why, and the "
		"remedy.",
	.options = option_list,
	.example = "ptk-probe\n"
		   "ptk-probe --require pt --selftest",
};

struct report {
	struct ptk_out out;
	bool tsv, selftest, events;
	bool required[PTK_WAYS], any_required;
	int status;
};

static void put_field(struct ptk_buf *line, const char *text, char end)
{
	ptk_escape(line, ptk_str_of(text && *text ? text : "-"), "");
	ptk_buf_char(line, end);
}

/* Goes on from column INDENT, and at a terminal folds at spaces. */
static void put_folded(struct ptk_buf *out, const char *label, const char *text)
{
	unsigned width = ptk_cli_width(STDOUT_FILENO);
	size_t room = width ? PTK_MAX(width, NARROWEST) - INDENT - 1 : SIZE_MAX;
	char *whole = ptk_format("%s%s", label, text), *at = whole, *space;

	while (strlen(at) > room && ((space = memrchr(at, ' ', room + 1)) ||
				     (space = strchr(at, ' ')))) {
		ptk_escape_controls(
			out, (struct ptk_str){ at, (size_t)(space - at) });
		ptk_buf_printf(out, "\n%*s", INDENT, "");
		at = space + 1;
	}
	ptk_escape_controls(out, ptk_str_of(at));
	ptk_buf_char(out, '\n');
	free(whole);
}

static void put_row(struct report *r, enum ptk_way way, const char *state,
		    const char *cause, const char *evidence, const char *remedy)
{
	struct ptk_buf *out = &r->out.buf;

	if (r->tsv) {
		put_field(out, ptk_way_names[way], '\t');
		put_field(out, state, '\t');
		put_field(out, cause, '\t');
		put_field(out, evidence, '\t');
		put_field(out, remedy, '\n');
	} else {
		ptk_buf_printf(out, "%-10s%-9s", ptk_way_names[way], state);
		put_folded(out, "", evidence);
	}
	if (!r->tsv && *remedy) {
		ptk_buf_printf(out, "%*s", INDENT, "");
		put_folded(out, "Remedy: ", remedy);
	}
	ptk_out_flush(&r->out);
}

static void check_file(struct report *r, const char *path)
{
	struct ptk_error verdict;
	enum ptk_way way;
	bool failed = ptk_selftest_check(path, &way, &verdict) < 0;

	if (way == PTK_WAYS)
		ptk_cli_fail(&verdict);
	else
		put_row(r, way, failed ? "FAILED" : "passed", NULL,
			verdict.text, "");
	if (failed)
		r->status = PTK_FAILED;
}

static void record_and_check(struct report *r, enum ptk_way way,
			     const char *path)
{
	struct ptk_error outcome;

	if (ptk_selftest_record(way, path, &outcome) < 0) {
		put_row(r, way, "FAILED", NULL, outcome.text, "");
		r->status = PTK_FAILED;
	} else if (HAS_DECODER) {
		check_file(r, path);
	} else {
		ptk_error_set(&outcome,
			      "this build has no decoder; where there is one, "
			      "run: ptk-probe --selftest %s",
			      path);
		put_row(r, way, "written", NULL, outcome.text, "");
	}
}

static void test_way(struct report *r, enum ptk_way way)
{

	char *directory =
		ptk_format("%s/ptk-probe.XXXXXX", ptk_file_temporary_dir());
	struct ptk_error err;
	char *path;

	if (HAS_DECODER && !mkdtemp(directory)) {
		ptk_error_sys(&err, "%s: cannot create it for the recording",
			      directory);
		r->status = ptk_cli_fail(&err);
		free(directory);
		return;
	}
	path = ptk_format("%s/selftest-%s.ptk", HAS_DECODER ? directory : ".",
			  ptk_way_names[way]);
	record_and_check(r, way, path);
	if (HAS_DECODER) {
		unlink(path);
		rmdir(directory);
	}
	free(path);
	free(directory);
}

static void probe_all(struct report *r)
{
	bool tested = false;

	for (enum ptk_way way = 0; way < PTK_WAYS; way++) {
		bool required = r->required[way], available;
		struct ptk_finding found;

		if (!required && (r->any_required ||
				  (r->selftest && !ptk_selftest_exists(way))))
			continue;
		available = ptk_probe(way, &found);
		if (required && !available)
			r->status = PTK_FAILED;
		tested |= available;
		if (r->selftest && available && ptk_selftest_exists(way))
			test_way(r, way);
		else if (r->selftest && !required)
			put_row(r, way, "skipped", found.cause, found.evidence,
				"");
		else
			put_row(r, way, available ? "yes" : "no", found.cause,
				found.evidence, found.remedy);
	}
	if (r->selftest && !tested && !r->status) {
		ptk_cli_warn("nothing could be tested here");
		r->status = PTK_FAILED;
	}
}

static void list_events(struct report *r)
{
	ptk_words names = { 0 };

	ptk_catalog_list(&names);
	for (size_t i = 0; i < names.count; i++)
		put_field(&r->out.buf, names.at[i], '\n');
	ptk_words_free(&names);
}

static void parse_options(struct report *r, int argc, char **argv)
{
	int key;

	while ((key = ptk_cli_option(&command, argc, argv))) {
		r->tsv |= key == OPT_TSV;
		r->events |= key == OPT_EVENTS;
		r->selftest |= key == OPT_SELFTEST;
		r->any_required |= key == OPT_REQUIRE;
		if (key == OPT_REQUIRE)
			r->required[ptk_cli_choice(ptk_way_names)] = true;
		if (key == OPT_ROUTINE && !ptk_selftest_workload(optarg))
			ptk_cli_usage("--routine is for the use of --selftest");
		if (key == OPT_ROUTINE)
			_exit(PTK_OK);
	}
	if (optind < argc && (!r->selftest || r->any_required))
		ptk_cli_usage("a FILE goes with --selftest alone");
	if (r->events && (r->selftest || r->any_required))
		ptk_cli_usage("--events goes alone");
}

int main(int argc, char **argv)
{
	struct report r = { 0 };

	parse_options(&r, argc, argv);
	r.out = ptk_cli_stdout();
	if (r.tsv && !r.events)
		ptk_buf_text(&r.out.buf,
			     "#way\tstate\tcause\tevidence\tremedy\n");
	if (r.events)
		list_events(&r);
	else if (optind == argc)
		probe_all(&r);
	for (int i = optind; i < argc; i++)
		check_file(&r, argv[i]);
	return ptk_cli_finish(&r.out, r.status);
}
