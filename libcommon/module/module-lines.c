/* module-lines.c - read the "#trace" and "#module" lines, by which a filter
 * finds the modules that a decoder meant. */
#include "module/modules-private.h"

#include "base/digits.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "module/paths.h"
#include "text/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define HELD_MAX ((size_t)4 << 20)

/* Goes through a recording's mappings so that its modules get the names that
 * the decoder gave them. Like the decoder, it holds a mapping back until a
 * watermark has passed its time, since its MODULE chunk may come up to then. */
struct replay {
	struct ptk_modules *mods;
	struct ptk_trace *trace;
	struct ptk_events *events;
	struct ptk_buf held;
	uint64_t watermark;
};

static void replay_mappings(struct replay *r, struct ptk_cursor payload)
{
	struct ptk_error ignored;
	struct ptk_record rec;
	int rc;

	while ((rc = ptk_record_next(r->events, &payload, &rec, &ignored))) {
		if (rc < 0 || rec.type != PERF_RECORD_MMAP2)
			continue;
		if (rec.time < r->watermark || r->held.len > HELD_MAX)
			ptk_modules_for_mapping(r->mods, &rec.mmap);
		else
			ptk_buf_add(&r->held, rec.raw, rec.size);
	}
}

static void release_mappings(struct replay *r, uint64_t watermark)
{
	struct ptk_buf held = r->held;

	r->held = (struct ptk_buf){ 0 };
	r->watermark = watermark;
	replay_mappings(r, (struct ptk_cursor){ (const uint8_t *)held.data,
						held.len, false });
	ptk_buf_free(&held);
}

/* Of two files with one base name, the first to be seen gets the plain name.
 * For a file with no MODULE chunk, that order depends on when the decoder
 * reached its mapping, which a replay cannot repeat. So such a name is marked
 * as uncertain, and gives no symbols. */
static void drop_uncertain_names(struct ptk_modules *mods)
{
	for (size_t i = 0; i < mods->modules.count; i++) {
		const struct ptk_module *mod = mods->modules.at[i];
		struct ptk_name *plain;

		if (mod->class != PTK_CLASS_FILE)
			continue;
		mods->scratch.len = 0;
		ptk_put_module_name(&mods->scratch, mod->plain);
		plain = ptk_table_get(&mods->names, mods->scratch.data,
				      mods->scratch.len);
		if (plain && mod->name.len != mods->scratch.len &&
		    !plain->module->listed)
			plain->uncertain = true;
	}
}

static int read_chunk(struct replay *r, struct ptk_chunk *chunk,
		      struct ptk_error *err)
{
	struct ptk_source *src = r->trace->source;

	if (chunk->type == PTK_CHUNK_MODULE ||
	    chunk->type == PTK_CHUNK_MODULE_DATA)
		return ptk_modules_take(r->mods, src, chunk, err);
	if (chunk->type == PTK_CHUNK_WATERMARK)
		release_mappings(r, chunk->time_last);
	if (!r->trace->names_modules || (chunk->type != PTK_CHUNK_EVENT &&
					 chunk->type != PTK_CHUNK_SIDEBAND))
		return 0;
	if (ptk_source_load(src, chunk, err) < 0)
		return -1;
	if (chunk->type == PTK_CHUNK_EVENT)
		return ptk_events_add(r->events, chunk, err);
	if (chunk->type == PTK_CHUNK_SIDEBAND)
		replay_mappings(r, ptk_chunk_cursor(chunk));
	return 0;
}

static int read_trace(struct ptk_modules *mods, struct ptk_trace *trace,
		      struct ptk_error *err)
{
	struct replay r = { mods, trace, .events = ptk_events_new() };
	struct ptk_chunk chunk;
	int rc;

	/* No record is this early, so the source skips all trace data. */
	ptk_source_narrow(trace->source, (struct ptk_span){ 1, 2 });
	while ((rc = ptk_source_next(trace->source, &chunk, err)) > 0)
		if ((rc = read_chunk(&r, &chunk, err)) < 0)
			break;
	release_mappings(&r, PTK_END_OF_TIME);
	ptk_buf_free(&r.held);
	ptk_events_free(r.events);
	return rc;
}

/* A decoder that read a pipe names a cache file for each module, so there can
 * be more to keep open than the usual limit on descriptors. */
static struct ptk_source *open_source(const char *path, struct ptk_error *err)
{
	struct ptk_source *src = ptk_source_open(path, err);
	struct rlimit files;

	if (src || err->code != EMFILE || getrlimit(RLIMIT_NOFILE, &files) < 0)
		return src;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return ptk_source_open(path, err);
}

static struct ptk_source_stamp stamp_of(const struct stat *st)
{
	return (struct ptk_source_stamp){ st->st_dev, st->st_ino,
					  (uint64_t)st->st_size };
}

static struct ptk_trace *open_trace(struct ptk_modules *mods, const char *path,
				    struct ptk_error *err)
{
	struct ptk_source *src = open_source(path, err);
	struct ptk_trace *trace;
	struct stat st;

	if (!src)
		return NULL;
	trace = ptk_modules_new_trace(mods, src);
	trace->owned = true;
	if (stat(path, &st) == 0)
		trace->stamp = stamp_of(&st);
	return trace;
}

int ptk_modules_add_trace(struct ptk_modules *mods, const char *path,
			  struct ptk_error *err)
{
	struct ptk_trace *trace = open_trace(mods, path, err);

	if (!trace || read_trace(mods, trace, err) < 0)
		return -1;
	drop_uncertain_names(mods);
	return 0;
}

static int follow_trace(struct ptk_modules *mods, const char *path,
			struct ptk_error *err)
{
	struct ptk_source_stamp stamp;
	struct ptk_trace *trace;
	struct stat st;

	if (stat(path, &st) < 0)
		return ptk_error_sys(err, "%s: cannot open", path);
	if (!S_ISREG(st.st_mode) || !st.st_size || ptk_file_is_standard(path))
		return ptk_error_set(err, "%s: not a trace file", path);
	stamp = stamp_of(&st);
	for (size_t i = 0; i < mods->traces.count; i++) {
		trace = mods->traces.at[i];
		if (memcmp(&trace->stamp, &stamp, sizeof(stamp)) == 0) {
			trace->current = true;
			return 0;
		}
	}
	trace = open_trace(mods, path, err);
	if (!trace)
		return -1;
	trace->names_modules = false;
	trace->current = true;
	return read_trace(mods, trace, err);
}

static bool has_given_trace(const struct ptk_modules *mods)
{
	return mods->traces.count && mods->traces.at[0]->names_modules;
}

static void take_trace(struct ptk_modules *mods, struct ptk_str field)
{
	struct ptk_error err = { 0 };
	struct ptk_buf path = { 0 };

	ptk_unescape(&path, field);
	if (follow_trace(mods, ptk_buf_cstr(&path), &err) < 0 &&
	    !has_given_trace(mods))
		PTK_WARN(mods,
			 "%s; if the trace has moved, name it with --trace "
			 "FILE",
			 err.text);
	ptk_buf_free(&path);
}

static bool parse_build_id(struct ptk_str text, struct ptk_build_id *id)
{
	if (ptk_str_is(text, "-"))
		return true;
	if (!text.len || text.len % 2)
		return false;
	id->size = (uint8_t)PTK_MIN(text.len / 2, PTK_BUILD_ID_MAX);
	for (size_t i = 0; i < id->size; i++) {
		int high = ptk_hex_digit(text.at[2 * i]);
		int low = ptk_hex_digit(text.at[2 * i + 1]);

		if (high < 0 || low < 0)
			return false;
		id->bytes[i] = (uint8_t)(high << 4 | low);
	}
	*id = ptk_build_id_trim(id);
	return true;
}

/* Streams with the same "#module" line and the same embedded copy share one
 * module, so that its file is searched for, and warned of, only once. */
static struct ptk_module *intern(struct ptk_module *wanted, struct ptk_str line)
{
	struct ptk_modules *mods = wanted->owner;
	uintptr_t image = (uintptr_t)ptk_module_embedded(wanted);
	struct ptk_module **mod;
	bool added;

	mods->scratch.len = 0;
	ptk_buf_le(&mods->scratch, image, sizeof(image));
	ptk_buf_str(&mods->scratch, line);
	mod = ptk_table_put(&mods->described, mods->scratch.data,
			    mods->scratch.len, sizeof(void *), &added);
	if (added) {
		*mod = ptk_modules_add(mods, wanted->class, &wanted->desc,
				       wanted->plain);
		(*mod)->name = wanted->name;
		(*mod)->name.at = ptk_arena_dup(&mods->arena, wanted->name.at,
						wanted->name.len);
	}
	return *mod;
}

static struct ptk_module *module_of_line(struct ptk_modules *mods,
					 const struct ptk_line *line)
{
	struct ptk_module wanted = { .owner = mods, .name = line->col[1] };
	struct ptk_buf path = { 0 }, plain = { 0 };
	size_t prefix = strlen("[kernel");
	struct ptk_module *mod = NULL;

	ptk_unescape(&path, line->col[3]);
	wanted.desc.path = ptk_buf_cstr(&path);
	wanted.class = ptk_path_name(
		wanted.desc.path,
		wanted.name.len > prefix &&
			memcmp(wanted.name.at, "[kernel", prefix) == 0,
		true, &plain);
	wanted.plain = ptk_buf_cstr(&plain);
	if (parse_build_id(line->col[2], &wanted.desc.build_id) &&
	    path.len <= PTK_PATH_MAX)
		mod = intern(&wanted, line->text);
	else
		PTK_WARN(mods,
			 "line %llu: this #module line is malformed; its "
			 "module gets no names",
			 (unsigned long long)line->number);
	ptk_buf_free(&path);
	ptk_buf_free(&plain);
	return mod;
}

static bool same_file(const struct ptk_module *a, const struct ptk_module *b)
{
	return a == b ||
	       (a && b && a->desc.build_id.size &&
		ptk_build_id_equal(&a->desc.build_id, &b->desc.build_id));
}

static bool take_module(struct ptk_modules *mods, const struct ptk_line *line)
{
	struct ptk_module *mod;
	struct ptk_name *name;
	bool added;

	if (!line->col[1].len)
		return false;
	if (mods->described.values.count >= PTK_MODULES_MAX) {
		if (!mods->refusing)
			PTK_WARN(mods,
				 "more than %zu modules, which is the limit; "
				 "the rest get no names",
				 PTK_MODULES_MAX);
		mods->refusing = true;
		name = ptk_table_get(&mods->declared, line->col[1].at,
				     line->col[1].len);
		if (name)
			name->uncertain = true;
		return name != NULL;
	}
	mod = module_of_line(mods, line);
	name = ptk_table_put(&mods->declared, line->col[1].at, line->col[1].len,
			     sizeof(*name), &added);
	/* Sorting brings together the "#" lines of different streams. */
	if (!added && !name->used && name->stream == mods->stream) {
		if (!name->uncertain && !same_file(name->module, mod)) {
			name->uncertain = true;
			PTK_WARN(mods,
				 "%s means two files in this input, so it "
				 "gets no names; symbolize each stream before "
				 "mixing them",
				 ptk_table_key(name, NULL));
		}
		return name->uncertain;
	}
	*name = (struct ptk_name){ .module = mod, .stream = mods->stream };
	return true;
}

static void take_mapping(struct ptk_modules *mods, const struct ptk_line *line)
{
	struct ptk_name *name = ptk_table_get(&mods->declared, line->col[1].at,
					      line->col[1].len);
	struct ptk_extent mapped;

	if (name && name->module &&
	    ptk_parse_number(line->col[2], &mapped.start) &&
	    ptk_parse_number(line->col[3], &mapped.size) &&
	    ptk_parse_number(line->col[4], &mapped.offset))
		name->module->mapped = mapped;
}

static bool take_dump(struct ptk_modules *mods, const struct ptk_line *line)
{
	struct ptk_buf path = { 0 };
	uint64_t pid;

	if (!ptk_parse_number(line->col[1], &pid) || pid > INT32_MAX)
		return false;
	ptk_unescape(&path, line->col[2]);
	ptk_modules_add_dump(mods,
			     (struct ptk_dump_file){
				     (int32_t)pid, ptk_buf_cstr(&path),
				     ptk_str_is(line->col[3], "monotonic") });
	ptk_buf_free(&path);
	return true;
}

/* Forgets the names of the stream that ends. Before any record has used one, a
 * "#ptk" or "#end" ends nothing: sort(1) has moved it there. */
static bool end_stream(struct ptk_modules *mods)
{
	mods->stream++;
	if (!mods->declared_used)
		return false;
	mods->declared_used = mods->same_release = false;
	ptk_table_clear(&mods->declared);
	ptk_map_clear(&mods->dumps, NULL);
	for (size_t i = 0; i < mods->traces.count; i++)
		mods->traces.at[i]->current = false;
	return true;
}

static bool is_running_release(struct ptk_str release)
{
	struct utsname self;

	return uname(&self) == 0 && ptk_str_is(release, self.release);
}

bool ptk_modules_take_header(struct ptk_modules *mods,
			     const struct ptk_line *line)
{
	struct ptk_str key = line->col[0];

	if (ptk_str_is(key, "#module"))
		return take_module(mods, line);
	if (ptk_str_is(key, "#jitdump"))
		return take_dump(mods, line);
	if (ptk_str_is(key, "#mapping"))
		take_mapping(mods, line);
	if (ptk_str_is(key, "#ptk") || ptk_str_is(key, "#end"))
		return end_stream(mods);
	if (ptk_str_is(key, "#info") && ptk_str_is(line->col[1], "kernel"))
		mods->same_release = is_running_release(line->col[2]);
	if (!ptk_str_is(key, "#trace"))
		return false;
	take_trace(mods, line->col[1]);
	return true;
}

struct ptk_module *ptk_modules_by_name(struct ptk_modules *mods,
				       struct ptk_str text)
{
	struct ptk_name *name =
		ptk_table_get(&mods->declared, text.at, text.len);

	mods->declared_used = true;
	if (!name)
		name = ptk_table_get(&mods->names, text.at, text.len);
	if (!name || name->uncertain)
		return NULL;
	name->used = true;
	return name->module;
}
