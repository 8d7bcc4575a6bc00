/* ptk - list the verbs, or run one. */
#include "base/alloc.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static const struct verb {
	const char *heading; /* set on the first verb of each group */
	const char *name, *summary;
} verbs[] = {
	{ "Record", "probe", "what this machine can record, and if not, why" },
	{ NULL, "capture", "record control flow, samples or counters" },
	{ NULL, "mark", "label this moment in a running capture" },
	{ "Handle recordings", "report",
	  "explain one on a page: a crash, a hang, hot spots" },
	{ NULL, "info", "what one holds, and if it is whole" },
	{ NULL, "cut", "make a smaller one, or one that is fit to share" },
	{ NULL, "import", "make one from perf.data, raw Intel PT or raw PEBS" },
	{ NULL, "export", "write one as a perf.data" },
	{ "Make and filter lines", "decode", "write a recording as lines" },
	{ NULL, "symbolize", "turn offsets into names" },
	{ NULL, "filter-callchain", "clean and select call chains" },
	{ NULL, "callback-map", "tell why control entered a module" },
	{ "Sum up lines", "stat", "in tables" },
	{ NULL, "render", "as a flame graph, a timeline or a call graph" },
	{ NULL, "diff",
	  "what has changed between two runs, or where they part" },
	{ 0 }
};

static const struct ptk_option options[] = { { 0 } };

static const struct ptk_command command = {
	.name = "ptk",
	.usage = "[VERB [ARGUMENT]...]\n"
		 "help VERB",
	.summary = "Run ptk-VERB, or show its help. With no verb, list them.",
	.options = options,
	.example = "ptk capture -o t.ptk -- ls /\n"
		   "ptk decode t.ptk | ptk symbolize | ptk stat",
	.runs_command = true,
};

static int list_verbs(void)
{
	struct ptk_out out = ptk_cli_stdout();

	ptk_buf_text(&out.buf, "Usage: ptk VERB [ARGUMENT]...\n");
	for (const struct verb *v = verbs; v->name; v++) {
		if (v->heading)
			ptk_buf_printf(&out.buf, "\n%s:\n", v->heading);
		ptk_buf_printf(&out.buf, "  %-18s%s\n", v->name, v->summary);
	}
	ptk_buf_text(&out.buf,
		     "\nSee 'ptk help VERB', ptk(1) and ptk-recipes(7).\n");
	return ptk_cli_finish(&out, PTK_OK);
}

static char *program_in(struct ptk_str directory, const char *verb)
{
	char *path = ptk_format("%.*s/ptk-%s", (int)directory.len, directory.at,
				verb);
	struct stat st;

	if (stat(path, &st) == 0 && S_ISREG(st.st_mode) &&
	    access(path, X_OK) == 0)
		return path;
	free(path);
	return NULL;
}

/* Our own directory comes first, so that two versions never mix. */
static char *find_program(const char *verb)
{
	char *self = realpath("/proc/self/exe", NULL), *path = NULL;
	const char *search = getenv("PATH");
	struct ptk_str rest = ptk_str_of(search ? search : DEFAULT_PATH), dir;

	if (self) {
		*strrchr(self, '/') = '\0';
		path = program_in(ptk_str_of(self), verb);
		free(self);
	}
	while (!path && ptk_parse_field(&rest, ':', &dir))
		path = program_in(dir.len ? dir : ptk_str_of("."), verb);
	return path;
}

static bool is_ours(const char *verb)
{
	for (const struct verb *v = verbs; v->name; v++)
		if (strcmp(v->name, verb) == 0)
			return true;
	return false;
}

/* args[0] is the verb. Returns only on failure. */
static int run(char **args)
{
	const char *verb = args[0];
	char *path = strchr(verb, '/') ? NULL : find_program(verb);

	if (!path && !is_ours(verb))
		ptk_cli_usage("unknown verb '%s'; 'ptk' alone lists them",
			      verb);
	if (!path) {
		ptk_cli_warn("ptk-%s is neither beside ptk nor in PATH; "
			     "install ptkit again",
			     verb);
		return PTK_FAILED;
	}
	args[0] = path;
	execv(path, args);
	ptk_cli_warn("%s: cannot run it: %s", path, strerror(errno));
	free(path);
	return PTK_FAILED;
}

int main(int argc, char **argv)
{
	char **args;

	ptk_cli_option(&command, argc, argv);
	args = argv + optind;
	if (optind >= argc)
		return list_verbs();
	if (strcmp(args[0], "help") != 0)
		return run(args);
	if (args[1] && args[2])
		ptk_cli_usage("help takes one verb: '%s' is a second", args[2]);
	return args[1] ? run((char *[]){ args[1], "--help", NULL }) :
			 list_verbs();
}
