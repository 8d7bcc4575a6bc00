/* redact.c - take what is private out of a container's payloads.
 *
 * Facts and records are kept by lists of those known to be harmless, so that
 * a kind that is added later goes too.
 */
#include "edit/cut/redact.h"

#include "base/file.h"
#include "decode/samples.h"
#include "module/paths.h"
#include "perf/thread-event.h"

#include <ctype.h>
#include <stdlib.h>

#define RECORD_TEXT_POKE 20

/* A record about the machine, or with no bytes, a loss of them. */
struct change {
	uint64_t time, order;
	const uint8_t *raw;
	size_t size;
};

struct ptk_redactor {
	struct ptk_info info;
	struct ptk_events *events;
	struct ptk_modules *modules;
	struct ptk_machine *machine;
	struct ptk_samples *samples;
	bool has_stacks;

	PTK_VEC(struct change) changes;
	struct ptk_arena records;
	uint64_t watermark;
	bool in_doubt;

	PTK_VEC(char *) secrets; /* the host and user names */
	char *exposed; /* a name that has to stay, and holds one */
	struct ptk_table paths; /* to what is left of them */
	struct ptk_table base_names; /* to how many paths have each */
	struct ptk_buf text;
};

struct ptk_redactor *ptk_redactor_new(const struct ptk_search *search)
{
	struct ptk_redactor *r = PTK_NEW(struct ptk_redactor);

	r->events = ptk_events_new();
	r->modules = ptk_modules_new(search);
	r->machine = ptk_machine_new(r->modules);
	r->samples =
		ptk_samples_new(r->machine, r->events, &r->info, search->warn);
	return r;
}

void ptk_redactor_free(struct ptk_redactor *r)
{
	if (!r)
		return;
	ptk_samples_free(r->samples);
	ptk_machine_free(r->machine);
	ptk_modules_free(r->modules);
	ptk_events_free(r->events);
	ptk_info_clear(&r->info);
	free(r->changes.at);
	ptk_arena_clear(&r->records);
	for (size_t i = 0; i < r->secrets.count; i++)
		free(r->secrets.at[i]);
	free(r->secrets.at);
	free(r->exposed);
	ptk_table_clear(&r->paths);
	ptk_table_clear(&r->base_names);
	ptk_buf_free(&r->text);
	free(r);
}

static void add_change(struct ptk_redactor *r, uint64_t time,
		       const struct ptk_record *rec)
{
	struct change change = { time, r->changes.count, NULL, 0 };

	if (rec) {
		change.raw = ptk_arena_dup(&r->records, rec->raw, rec->size);
		change.size = rec->size;
	}
	*PTK_PUSH(r->changes) = change;
}

static void study_sideband(struct ptk_redactor *r,
			   const struct ptk_chunk *chunk)
{
	struct ptk_cursor c = ptk_chunk_cursor(chunk);
	struct ptk_record rec;
	struct ptk_error ignored;
	int rc;

	while ((rc = ptk_record_next(r->events, &c, &rec, &ignored)))
		if (rc > 0 && (rec.type == PERF_RECORD_MMAP2 ||
			       rec.type == PERF_RECORD_COMM ||
			       rec.type == PERF_RECORD_FORK))
			add_change(r, rec.time, &rec);
}

int ptk_redactor_study(struct ptk_redactor *r, struct ptk_source *src,
		       struct ptk_chunk *chunk, struct ptk_error *err)
{
	struct ptk_error ignored; /* the second pass reports what is wrong */

	if (chunk->type == PTK_CHUNK_SIDEBAND &&
	    ptk_source_load(src, chunk, err) < 0)
		return -1;
	if (chunk->flags & PTK_CHUNK_LOST_SIDEBAND)
		r->in_doubt = true;
	switch (chunk->type) {
	case PTK_CHUNK_INFO:
		ptk_info_add(&r->info, chunk);
		break;
	case PTK_CHUNK_EVENT:
		ptk_events_add(r->events, chunk, &ignored);
		break;
	case PTK_CHUNK_MODULE:
	case PTK_CHUNK_MODULE_DATA:
		return ptk_modules_take(r->modules, src, chunk, err);
	case PTK_CHUNK_SIDEBAND:
		study_sideband(r, chunk);
		break;
	case PTK_CHUNK_WATERMARK:
		if (r->in_doubt) {
			add_change(r, r->watermark, NULL);
			add_change(r, chunk->time_last, NULL);
		}
		r->in_doubt = false;
		r->watermark = chunk->time_last;
		break;
	default:
		break;
	}
	return 0;
}

static int by_time(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return a->time != b->time ? PTK_ORDER(a->time, b->time) :
				    PTK_ORDER(a->order, b->order);
}

static void replay_changes(struct ptk_redactor *r)
{
	struct ptk_record rec;
	struct ptk_error ignored;

	if (r->in_doubt)
		add_change(r, r->watermark, NULL);
	PTK_SORT(r->changes, by_time);
	for (size_t i = 0; i < r->changes.count; i++) {
		const struct change *change = &r->changes.at[i];
		struct ptk_cursor c = { change->raw, change->size, false };

		if (!change->raw)
			ptk_machine_distrust(r->machine, change->time,
					     change->time);
		else if (ptk_record_next(r->events, &c, &rec, &ignored) > 0)
			ptk_machine_apply(r->machine, &rec);
	}
}

static void add_secret(struct ptk_redactor *r, const char *text,
		       const char *stops)
{
	size_t len = strcspn(text, stops);

	if (len && r->secrets.count < 16)
		*PTK_PUSH(r->secrets) = ptk_memdup(text, len);
}

void ptk_redactor_ready(struct ptk_redactor *r)
{
	const struct ptk_event *event;

	for (size_t i = 0; (event = ptk_events_at(r->events, i)); i++)
		r->has_stacks |=
			event->attr.sample_type & PERF_SAMPLE_STACK_USER;
	if (r->has_stacks)
		replay_changes(r);
	for (size_t i = 0; i < r->info.facts.count; i++) {
		const struct ptk_fact *fact = &r->info.facts.at[i];

		if (!strcmp(fact->key, "host")) {
			add_secret(r, fact->value, "");
			add_secret(r, fact->value, ".");
		} else if (!strcmp(fact->key, "user") &&
			   strncmp(fact->value, "uid ", 4) != 0) {
			add_secret(r, fact->value, " ");
		}
	}
}

/* The length of the secret that stands as a word at text + at, or 0. */
static size_t secret_at(const struct ptk_redactor *r, const char *text,
			size_t at)
{
	if (at && isalnum((unsigned char)text[at - 1]))
		return 0;
	for (size_t i = 0; i < r->secrets.count; i++) {
		size_t len = strlen(r->secrets.at[i]);

		if (!strncmp(text + at, r->secrets.at[i], len) &&
		    !isalnum((unsigned char)text[at + len]))
			return len;
	}
	return 0;
}

static void check_name(struct ptk_redactor *r, const char *name)
{
	for (size_t at = 0; !r->exposed && name[at]; at++)
		if (secret_at(r, name, at))
			r->exposed = ptk_strdup(name);
}

const char *ptk_redact_path(struct ptk_redactor *r, const char *path)
{
	const char *base = ptk_file_base_name(path), **left;
	uint64_t *count;

	r->text.len = 0;
	if (!*base)
		return "//anon";
	if (ptk_path_name(path, false, false, &r->text) != PTK_CLASS_FILE)
		return *path == '/' ? "//anon" : path;
	if (base == path || !strncmp(path, "/memfd:", strlen("/memfd:")))
		return path;
	left = ptk_table_put(&r->paths, path, strlen(path), sizeof(*left),
			     NULL);
	if (*left)
		return *left;
	check_name(r, base);
	count = ptk_table_put(&r->base_names, base, strlen(base),
			      sizeof(*count), NULL);
	r->text.len = 0;
	if (++*count > 1) {
		ptk_buf_dec(&r->text, *count);
		ptk_buf_char(&r->text, '/');
	}
	ptk_buf_text(&r->text, base);
	return *left = ptk_arena_dup(&r->paths.arena, r->text.data,
				     r->text.len);
}

/* The length of the directories in a word that starts at text + at, or 0. An
 * event's name, such as "cpu/mem-loads/", has none. */
static size_t directory_length(struct ptk_str text, size_t at)
{
	size_t len = 0;

	if (!strchr("/~.", text.at[at]) ||
	    (at && !strchr(" \t\n'\"(=:,*^", text.at[at - 1])))
		return 0;
	for (size_t i = at; i < text.len && !strchr(" \t\n'\"", text.at[i]);
	     i++)
		if (text.at[i] == '/')
			len = i + 1 - at;
	return len;
}

void ptk_put_without_directories(struct ptk_buf *out, struct ptk_str text)
{
	for (size_t at = 0, len; at < text.len; at += len ? len : 1) {
		len = directory_length(text, at);
		if (!len)
			ptk_buf_char(out, text.at[at]);
	}
}

const char *ptk_redact_text(struct ptk_redactor *r, const char *whole)
{
	struct ptk_buf shorter = { 0 };
	const char *text;

	ptk_put_without_directories(&shorter, ptk_str_of(whole));
	text = ptk_buf_cstr(&shorter);
	r->text.len = 0;
	for (size_t at = 0, len; text[at]; at += len) {
		len = secret_at(r, text, at);
		if (len)
			ptk_buf_text(&r->text, "[redacted]");
		else
			ptk_buf_add(&r->text, text + at, len = 1);
	}
	ptk_buf_free(&shorter);
	return ptk_buf_cstr(&r->text);
}

static bool is_harmless(const char *key)
{
	static const char *const keys[] = {
		"writer",  "date", "kernel", "arch",
		"backend", "cpu",  "cpus",   "cut"
	};
	static const char *const prefixes[] = { "cpu-", "tsc-", "pt-", "cut-",
						"exit-" };

	for (size_t i = 0; i < PTK_COUNT(keys); i++)
		if (!strcmp(key, keys[i]))
			return true;
	for (size_t i = 0; i < PTK_COUNT(prefixes); i++)
		if (!strncmp(key, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

/* "0xSTART 0xEND PATH", where the path must change as the mappings' do. */
static void redact_filter(struct ptk_redactor *r, const char *key,
			  const char *value, struct ptk_buf *out)
{
	const char *space = strchr(value, ' ');

	space = space ? strchr(space + 1, ' ') : NULL;
	if (space)
		ptk_info_put(out, key, "%.*s %s", (int)(space - value), value,
			     ptk_redact_path(r, space + 1));
	else
		ptk_info_put(out, key, "%s", value);
}

void ptk_redact_fact(struct ptk_redactor *r, const char *key, const char *value,
		     struct ptk_buf *out)
{
	if (!strcmp(key, "only") || !strcmp(key, "stop"))
		redact_filter(r, key, value, out);
	else if (!strcmp(key, "note") || !strcmp(key, "kernel") ||
		 !strcmp(key, "no-thread-events"))
		ptk_info_put(out, key, "%s", ptk_redact_text(r, value));
	else if (is_harmless(key))
		ptk_info_put(out, key, "%s", value);
}

bool ptk_redact_event(struct ptk_redactor *r, const struct ptk_chunk *chunk,
		      struct ptk_buf *out)
{
	struct ptk_events *one = ptk_events_new();
	struct ptk_error ignored;
	bool whole = ptk_events_add(one, chunk, &ignored) == 0;

	if (whole) {
		struct ptk_event event = *ptk_events_at(one, 0);
		char *name = ptk_strdup(ptk_redact_text(r, event.name));

		event.name = name;
		event.asked = ptk_redact_text(r, event.asked);
		ptk_samples_redact_attr(&event.attr);
		ptk_event_put(out, &event);
		free(name);
	}
	ptk_events_free(one);
	return whole;
}

bool ptk_redact_record(struct ptk_redactor *r, const struct ptk_record *rec,
		       struct ptk_buf *out)
{
	struct ptk_record copy = *rec;
	struct ptk_error ignored;

	switch (rec->type) {
	case PERF_RECORD_SAMPLE:
		return ptk_samples_redact(r->samples, rec, out, &ignored) == 0;
	case PERF_RECORD_MMAP2:
		/* One with no known id is laid out as the first event says. */
		if (!copy.event)
			copy.event = ptk_events_at(r->events, 0);
		copy.mmap.path = ptk_redact_path(r, rec->mmap.path);
		ptk_record_put(out, &copy);
		break;
	case PERF_RECORD_COMM:
		check_name(r, rec->comm.name);
		/* fall through */
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_AUX:
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
	case PERF_RECORD_READ:
	case RECORD_TEXT_POKE:
	case PTK_RECORD_AUX_OUTPUT_HW_ID:
	case PTK_RECORD_THREAD_EVENT:
		ptk_buf_add(out, rec->raw, rec->size);
		break;
	default:
		break;
	}
	return true;
}

bool ptk_redactor_report(struct ptk_redactor *r, ptk_warn_fn *warn)
{
	const char *damage;
	bool whole = true;

	while ((damage = ptk_modules_next_damage(r->modules))) {
		warn("%s", damage);
		whole = false;
	}
	warn("removed: the host and user names, directories, the command "
	     "line, DWARF, and stack and register contents%s",
	     r->has_stacks ? " (unwound first)" : "");
	warn("remains: the names of files, threads and symbols; code; control "
	     "flow; addresses; marks; times, the date and process ids; the "
	     "kernel's and the CPU's versions");
	if (r->exposed)
		warn("the name '%s' remains, and holds the host or user name",
		     r->exposed);
	return whole;
}
