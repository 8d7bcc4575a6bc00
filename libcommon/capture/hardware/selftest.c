/* selftest.c - record the known workload with the installed commands, and hold
 * the decoded lines against its known answers. */
#include "capture/hardware/probe.h"

#include "base/file.h"
#include "capture/hardware/selftest-workload.h"
#include "chunk/payload.h"
#include "file/source.h"
#include "text/line.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTION "--routine"
/* Several PSB periods of trace; and some tenths of a second. */
#define TRACED_ROUNDS 20000
#define SAMPLED_ROUNDS 50000000
#define LEAST_SAMPLES 20
#define OUTSIDE UINT64_MAX
#define MOST_ARGUMENTS 16

struct tally {
	const char *module;
	uint64_t offset;
	struct ptk_workload_walk walk;
	uint64_t all, inside, exact, pairs;
	double instructions;
};

/* Each returns 0 or -1. A line's fault and the end's verdict go in err. */
typedef int line_fn(struct tally *t, const struct ptk_line *line,
		    struct ptk_error *err);
typedef int end_fn(struct tally *t, struct ptk_error *err);

/* From a place to its offset in the workload, or OUTSIDE. */
static uint64_t locate(const struct tally *t, struct ptk_str text)
{
	struct ptk_place_text place;

	if (!ptk_place_parse(text, &place) ||
	    !ptk_str_is(place.module, t->module) ||
	    place.offset - t->offset >= PTK_WORKLOAD_SIZE)
		return OUTSIDE;
	return place.offset - t->offset;
}

static int take_branch(struct tally *t, const struct ptk_line *line,
		       struct ptk_error *err)
{
	uint64_t from = locate(t, line->col[PTK_COL_PLACE]),
		 to = locate(t, line->col[PTK_COL_TARGET_PLACE]);
	const struct ptk_workload_branch *known;

	/* An interrupt leaves the workload, and comes back from nowhere. */
	if (!ptk_str_is(line->col[PTK_COL_KIND], "branch") || from == OUTSIDE ||
	    to == OUTSIDE)
		return 0;
	known = ptk_workload_next(&t->walk);
	t->all++;
	if (known && known->from == from && known->to == to &&
	    ptk_str_is(line->col[PTK_COL_WHAT], known->what))
		return 0;
	return ptk_error_set(err,
			     "branch %" PRIu64
			     " is a %.*s from %.*s to %.*s, which "
			     "the routine did not take there",
			     t->all, PTK_STR_ARGS(line->col[PTK_COL_WHAT]),
			     PTK_STR_ARGS(line->col[PTK_COL_PLACE]),
			     PTK_STR_ARGS(line->col[PTK_COL_TARGET_PLACE]));
}

static int judge_flow(struct tally *t, struct ptk_error *err)
{
	if (ptk_workload_next(&t->walk))
		return ptk_error_set(err,
				     "only %" PRIu64
				     " of the routine's branches "
				     "were decoded",
				     t->all);
	ptk_error_set(err, "all %" PRIu64 " branches, in order", t->all);
	return 0;
}

static int take_lbr(struct tally *t, struct ptk_str list, struct ptk_error *err)
{
	struct ptk_str source, target;

	while (ptk_parse_field(&list, ';', &source) &&
	       ptk_parse_field(&list, ';', &target)) {
		uint64_t from = locate(t, source), to = locate(t, target);

		if (from == OUTSIDE || to == OUTSIDE)
			continue;
		if (!ptk_workload_has_branch(from, to))
			return ptk_error_set(
				err,
				"the routine has no branch from %.*s to %.*s",
				PTK_STR_ARGS(source), PTK_STR_ARGS(target));
		t->pairs++;
	}
	return 0;
}

static int take_sample(struct tally *t, const struct ptk_line *line,
		       struct ptk_error *err)
{
	uint64_t at = locate(t, line->col[PTK_COL_PLACE]);
	struct ptk_str value;

	if (!ptk_str_is(line->col[PTK_COL_KIND], "sample"))
		return 0;
	t->all++;
	if (at == OUTSIDE)
		return 0;
	if (!ptk_workload_has_instruction(at))
		return ptk_error_set(err, "no instruction starts at %.*s",
				     PTK_STR_ARGS(line->col[PTK_COL_PLACE]));
	t->inside++;
	t->exact +=
		ptk_line_tag(line, "exact", &value) && ptk_str_is(value, "1");
	return ptk_line_tag(line, "lbr", &value) ? take_lbr(t, value, err) : 0;
}

static int judge_samples(struct tally *t, struct ptk_error *err)
{
	ptk_error_set(err,
		      "%" PRIu64 " of %" PRIu64 " samples are on the routine's "
		      "instructions",
		      t->inside, t->all);
	return t->inside >= LEAST_SAMPLES && t->inside > t->all / 2 ? 0 : -1;
}

static int judge_pebs(struct tally *t, struct ptk_error *err)
{
	if (judge_samples(t, err))
		return -1;
	ptk_error_set(err,
		      "%" PRIu64 " of %" PRIu64
		      " samples in the routine are exact",
		      t->exact, t->inside);
	return t->exact > t->inside / 2 ? 0 : -1;
}

static int judge_lbr(struct tally *t, struct ptk_error *err)
{
	if (judge_samples(t, err))
		return -1;
	ptk_error_set(err,
		      "%" PRIu64 " branches in %" PRIu64
		      " samples are the routine's",
		      t->pairs, t->inside);
	return t->pairs >= t->inside ? 0 : -1;
}

/* A hybrid CPU has a line for each kind of core, and they add up. */
static int take_counter(struct tally *t, const struct ptk_line *line,
			struct ptk_error *err)
{
	struct ptk_str value;

	(void)err;
	if (ptk_str_is(line->col[PTK_COL_KIND], "counter") &&
	    ptk_line_tag(line, "value", &value))
		t->instructions += strtod(value.at, NULL);
	return 0;
}

static int judge_counter(struct tally *t, struct ptk_error *err)
{
	double known = (double)SAMPLED_ROUNDS * PTK_WORKLOAD_INSTRUCTIONS;

	ptk_error_set(err, "%.0f instructions, of which the routine has %.0f",
		      t->instructions, known);
	/* The program has to start as well. */
	return t->instructions >= known && t->instructions < 1.2 * known ? 0 :
									   -1;
}

static const struct test {
	const char *flags[4];
	line_fn *take;
	end_fn *judge;
} tests[PTK_WAYS] = {
	[PTK_WAY_COUNTERS] = { { "--count=instructions:uD" },
			       take_counter,
			       judge_counter },
	[PTK_WAY_PEBS] = { { "--sample=cycles:upp", "-c200003" },
			   take_sample,
			   judge_pebs },
	[PTK_WAY_PT] = { { "--backend=hardware" }, take_branch, judge_flow },
	[PTK_WAY_LBR] = { { "--sample=cycles:u", "--lbr" },
			  take_sample,
			  judge_lbr },
	[PTK_WAY_TIMER] = { { "--sample=cpu-clock:u" },
			    take_sample,
			    judge_samples },
	[PTK_WAY_SOFTWARE] = { { "--backend=software" },
			       take_branch,
			       judge_flow },
};

bool ptk_selftest_exists(enum ptk_way way)
{
	return tests[way].take && ptk_workload_offset();
}

static enum ptk_way parse_option(const char *value, uint64_t *offset)
{
	struct ptk_str rest = ptk_str_of(value), name = { 0 };

	ptk_parse_field(&rest, ':', &name);
	for (enum ptk_way way = 0; way < PTK_WAYS; way++)
		if (tests[way].take && ptk_str_is(name, ptk_way_names[way]) &&
		    rest.at && ptk_parse_hex(rest, offset))
			return way;
	return PTK_WAYS;
}

bool ptk_selftest_workload(const char *value)
{
	uint64_t offset;
	enum ptk_way way = parse_option(value, &offset);

	if (way != PTK_WAYS)
		ptk_workload_run(tests[way].take == take_branch ?
					 TRACED_ROUNDS :
					 SAMPLED_ROUNDS);
	return way != PTK_WAYS;
}

struct child {
	const char *name;
	pid_t pid;
	FILE *output;
};

static char *find_command(const char *name)
{
	char *self = realpath("/proc/self/exe", NULL), *path = NULL;

	if (self) {
		*strrchr(self, '/') = '\0';
		path = ptk_format("%s/%s", self, name);
	}
	free(self);
	if (path && access(path, X_OK) == 0)
		return path;
	free(path);
	return ptk_strdup(name);
}

/* Its standard output and standard error both come to c->output. */
static int start_child(struct child *c, const char **argv,
		       struct ptk_error *err)
{
	posix_spawn_file_actions_t actions;
	char *path;
	int ends[2], code;

	c->name = argv[0];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return ptk_error_sys(err, "cannot run %s", c->name);
	path = find_command(c->name);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	code = posix_spawnp(&c->pid, path, &actions, NULL, (char **)argv,
			    environ);
	posix_spawn_file_actions_destroy(&actions);
	free(path);
	close(ends[1]);
	c->output = code ? NULL : fdopen(ends[0], "r");
	if (c->output)
		return 0;
	close(ends[0]);
	return ptk_error_set(err, "cannot run %s: %s", c->name,
			     strerror(code ? code : ENOMEM));
}

/* Gives the child's records to take, unless that is NULL, and waits for it. */
static int read_child(struct child *c, line_fn *take, struct tally *t,
		      struct ptk_error *err)
{
	char *text = NULL;
	struct ptk_line line;
	struct ptk_error last_word, not_a_record;
	size_t room = 0;
	int rc = 0, status = 0;

	ptk_error_set(&last_word, "%s failed", c->name);
	while (getline(&text, &room, c->output) > 0) {
		size_t len = strcspn(text, "\n");

		room = len + PTK_SCAN_SLACK + 1;
		text = ptk_realloc(text, room, 1);
		memset(text + len, 0, room - len);
		if (strncmp(text, c->name, strlen(c->name)) == 0)
			ptk_error_set(&last_word, "%s", text);
		else if (take && !rc && len &&
			 !ptk_line_parse(&line, text, len, ptk_scanner_get(0),
					 &not_a_record))
			rc = take(t, &line, err);
	}
	free(text);
	fclose(c->output);
	waitpid(c->pid, &status, 0);
	return status ? ptk_error_set(err, "%s", last_word.text) : rc;
}

int ptk_selftest_record(enum ptk_way way, const char *path,
			struct ptk_error *err)
{
	const char *argv[MOST_ARGUMENTS] = { "ptk-capture", "-o", path };
	char *self = realpath("/proc/self/exe", NULL);
	char *value = ptk_format("%s:%" PRIx64, ptk_way_names[way],
				 ptk_workload_offset());
	struct child c = { .name = argv[0] };
	size_t count = 3;
	int rc;

	for (const char *const *flag = tests[way].flags; *flag; flag++)
		argv[count++] = *flag;
	argv[count++] = self;
	argv[count++] = OPTION;
	argv[count] = value;
	rc = self ? start_child(&c, argv, err) :
		    ptk_error_sys(err,
				  "cannot find this program through /proc");
	if (!rc)
		rc = read_child(&c, NULL, NULL, err);
	free(value);
	free(self);
	return rc;
}

/* The recorded command line, for the caller to free; or NULL. */
static char *read_command(const char *path, struct ptk_error *err)
{
	struct ptk_source *src = ptk_source_open(path, err);
	struct ptk_info info = { 0 };
	const char *command = NULL;
	struct ptk_chunk chunk;
	char *copy;

	if (!src)
		return NULL;
	if (ptk_source_next(src, &chunk, err) > 0 &&
	    chunk.type == PTK_CHUNK_INFO &&
	    !ptk_source_load(src, &chunk, err) && ptk_info_add(&info, &chunk))
		command = ptk_info_text(&info, "command");
	copy = ptk_strdup(command ? command : "");
	ptk_info_clear(&info);
	ptk_source_close(src);
	return copy;
}

int ptk_selftest_check(const char *path, enum ptk_way *way,
		       struct ptk_error *verdict)
{
	const char *argv[] = { "ptk-decode", "--", path, NULL };
	struct tally t = { .walk.rounds = TRACED_ROUNDS };
	char *command = read_command(path, verdict);
	char *option = command ? strstr(command, " " OPTION " ") : NULL;
	struct child c = { 0 };
	int rc = -1;

	*way = option ? parse_option(option + sizeof(OPTION) + 1, &t.offset) :
			PTK_WAYS;
	if (option && *way != PTK_WAYS) {
		/* A path with a space in it was quoted. */
		option[option > command && option[-1] == '\'' ? -1 : 0] = '\0';
		t.module = ptk_file_base_name(command);
		if (!start_child(&c, argv, verdict) &&
		    !read_child(&c, tests[*way].take, &t, verdict))
			rc = tests[*way].judge(&t, verdict);
	} else if (command) {
		ptk_error_set(
			verdict,
			"%s: ptk-probe --selftest did not write this file",
			path);
	}
	free(command);
	return rc;
}
