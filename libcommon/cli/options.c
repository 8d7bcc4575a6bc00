/* options.c - command lines and --help. */
#include "config.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/interrupt.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_OPTIONS 64
#define HELP_COLUMN 26

static const struct ptk_option standard[] = {
	{ 'h', "help", NULL, "show this help" },
	{ 'V', "version", NULL, "show the version" },
	{ 0 },
};

/* The option that was parsed last, for messages about its value. */
static const char *current = "";

static struct ptk_buf invocation;

static bool is_optional(const struct ptk_option *o)
{
	return strncmp(o->arg, "[=", 2) == 0;
}

static void put_lines(struct ptk_buf *buf, const char *first,
		      const char *others, const char *text)
{
	struct ptk_str rest = ptk_str_of(text), line;

	for (; ptk_parse_field(&rest, '\n', &line); first = others)
		ptk_buf_printf(buf, "%s%.*s\n", first, (int)line.len, line.at);
}

static void put_options(struct ptk_buf *buf, const struct ptk_option *o)
{
	char *indent = ptk_format("%*s", HELP_COLUMN, "");

	for (; o->key; o++) {
		size_t start = buf->len, width;

		if (o->key < PTK_LONG_ONLY)
			ptk_buf_printf(buf, "  -%c, --%s", o->key, o->name);
		else
			ptk_buf_printf(buf, "      --%s", o->name);
		if (o->arg)
			ptk_buf_printf(buf, "%s%s", is_optional(o) ? "" : " ",
				       o->arg);
		width = buf->len - start;
		if (width + 2 > HELP_COLUMN) {
			ptk_buf_char(buf, '\n');
			width = 0;
		}
		put_lines(buf, indent + width, indent, o->help);
	}
	free(indent);
}

static void put_help(struct ptk_buf *buf, const struct ptk_command *cmd)
{
	char *first = ptk_format("Usage: %s ", cmd->name);
	char *others = ptk_format("       %s ", cmd->name);

	put_lines(buf, first, others, cmd->usage);
	ptk_buf_printf(buf, "\n%s\n\nOptions:\n", cmd->summary);
	put_options(buf, cmd->options);
	put_options(buf, standard);
	ptk_buf_text(buf, "\nExample:\n");
	put_lines(buf, "  ", "  ", cmd->example);
	ptk_buf_printf(buf, "\nSee %s(1).\n", cmd->name);
	free(first);
	free(others);
}

static _Noreturn void describe(const struct ptk_command *cmd, int key)
{
	struct ptk_out out = ptk_cli_stdout();

	if (key == 'h')
		put_help(&out.buf, cmd);
	else
		ptk_buf_printf(&out.buf, "%s (%s) %s\n", cmd->name,
			       PACKAGE_NAME, PACKAGE_VERSION);
	exit(ptk_cli_finish(&out, PTK_OK));
}

struct getopt_tables {
	struct option longs[MAX_OPTIONS + 1];
	char shorts[3 * MAX_OPTIONS + 3];
	size_t count;
};

static void add_options(struct getopt_tables *t, const struct ptk_option *o)
{
	char *end = t->shorts + strlen(t->shorts);

	for (; o->key; o++) {
		int colons = !o->arg ? 0 : is_optional(o) ? 2 : 1;

		assert(t->count < MAX_OPTIONS);
		t->longs[t->count++] =
			(struct option){ o->name, colons, NULL, o->key };
		if (o->key >= PTK_LONG_ONLY)
			continue;
		*end++ = (char)o->key;
		while (colons--)
			*end++ = ':';
	}
}

/* Else a file could get one of those numbers, and messages or lines would go
 * into it. Reads and writes still fail, and a program that we run finds them
 * closed. */
static void occupy_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

int ptk_cli_option(const struct ptk_command *cmd, int argc, char **argv)
{
	struct getopt_tables t = { .shorts = "+:" };
	const char *word;
	int key;

	occupy_standard_descriptors();
	program_invocation_short_name = (char *)cmd->name;
	add_options(&t, cmd->options);
	add_options(&t, standard);
	key = getopt_long(argc, argv, t.shorts + !cmd->runs_command, t.longs,
			  NULL);
	if (key < 0) {
		ptk_buf_text(&invocation, cmd->name);
		for (int i = 1; i < optind; i++) {
			ptk_buf_char(&invocation, ' ');
			ptk_put_shell_word(&invocation, argv[i]);
		}
		return 0;
	}
	word = argv[optind - 1];
	if (key == 'h' || key == 'V')
		describe(cmd, key);
	if (key == ':')
		ptk_cli_usage("%s needs a value", word);
	if (key == '?' && optopt && strncmp(word, "--", 2) != 0)
		ptk_cli_usage("unknown option -%c", optopt);
	if (key == '?')
		ptk_cli_usage(optopt ? "%s: this option takes no value" :
				       "unknown option %s",
			      word);
	for (const struct ptk_option *o = cmd->options; o->key; o++)
		if (o->key == key)
			current = o->name;
	return key;
}

const char *ptk_cli_invocation(void)
{
	return ptk_buf_cstr(&invocation);
}

static uint64_t in_range(bool (*parse)(struct ptk_str, uint64_t *),
			 const char *noun, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (parse(ptk_str_of(optarg), &value) && value >= least &&
	    value <= most)
		return value;
	if (most >= INT32_MAX)
		ptk_cli_usage("--%s takes %s from %" PRIu64 " up, not '%s'",
			      current, noun, least, optarg);
	ptk_cli_usage("--%s takes %s from %" PRIu64 " to %" PRIu64 ", not '%s'",
		      current, noun, least, most, optarg);
}

uint64_t ptk_cli_number(uint64_t least, uint64_t most)
{
	return in_range(ptk_parse_number, "a whole number", least, most);
}

uint64_t ptk_cli_size(uint64_t least, uint64_t most)
{
	return in_range(ptk_parse_size, "a size in bytes (or with K, M or G)",
			least, most);
}

uint64_t ptk_cli_duration(void)
{
	uint64_t ns;

	if (!ptk_parse_duration(ptk_str_of(optarg), &ns))
		ptk_cli_usage("--%s takes a time such as 1.5, 100ms or 20us, "
			      "not '%s'",
			      current, optarg);
	return ns;
}

struct ptk_relative_span ptk_cli_span(void)
{
	struct ptk_relative_span span;

	if (!ptk_parse_relative_span(ptk_str_of(optarg), &span))
		ptk_cli_usage("--%s takes A,B as in the time column, with A "
			      "below B; either may be left out, or have + or - "
			      "to count from the start or the end. Not '%s'",
			      current, optarg);
	return span;
}

const regex_t *ptk_cli_regex(regex_t *re, bool again)
{
	struct ptk_error err;

	if (again)
		ptk_cli_usage(
			"--%s is given twice; join the expressions with |",
			current);
	if (ptk_parse_regex(re, optarg, &err) < 0)
		ptk_cli_usage("--%s: %s", current, err.text);
	return re;
}

const char *ptk_cli_directory(void)
{
	struct ptk_error err;
	struct stat st;

	if (stat(optarg, &st) == 0) {
		if (S_ISDIR(st.st_mode))
			return optarg;
		errno = ENOTDIR;
	}
	ptk_error_sys(&err, "--%s %s", current, optarg);
	exit(ptk_cli_fail(&err));
}

int ptk_cli_choice(const char *const *choices)
{
	static struct ptk_buf list;

	for (int i = 0; choices[i]; i++)
		if (strcmp(choices[i], optarg) == 0)
			return i;
	for (int i = 0; choices[i]; i++)
		ptk_buf_printf(&list, "%s%s",
			       !i	      ? "" :
			       choices[i + 1] ? ", " :
						" or ",
			       choices[i]);
	ptk_cli_usage("--%s takes %s, not '%s'", current, ptk_buf_cstr(&list),
		      optarg);
}

const char *ptk_cli_input(int argc, char **argv, const char *expects)
{
	const char *path = optind < argc ? argv[optind] : "-";

	if (optind + 1 < argc)
		ptk_cli_usage("one input at a time: '%s' is a second",
			      argv[optind + 1]);
	if (ptk_file_is_standard(path) && isatty(STDIN_FILENO))
		ptk_cli_warn("waiting on the terminal for %s; name a file or "
			     "add a pipe (Ctrl-D ends, --help explains)",
			     expects);
	if (ptk_file_is_standard(path))
		ptk_cli_defer_interrupt();
	return path;
}
